"""The routes that read records. Child processes do the work, and this thread only passes their bytes on."""

import asyncio
import json
import math
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from hil.api.access import Routes
from hil.api.door import Door
from hil.errors import Failure, Mistake, Stop
from hil.runtime import pipe

MOST_EXPORTS = 2
MOST_SIGNALS = 64
MOST_POINTS = 5000
PATIENCE = 60.0
"""Seconds for an answer to begin."""
From = Annotated[float | None, Query(alias="from", ge=-1e12, le=1e12)]
To = Annotated[float | None, Query(ge=-1e12, le=1e12)]
_MEDIA = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class Archivist:
    """Our end of a `hil.records.archivist` process. That ends by itself when this one does."""

    def __init__(self, folder: Path, nice: int) -> None:
        try:
            self._child, self._end = pipe.spawn("hil.records.archivist", {"folder": str(folder), "nice": nice})
        except OSError as error:
            raise Failure(f"the records' reader could not be started: {error.strerror}.") from None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    @property
    def lives(self) -> bool:
        return self._child.poll() is None

    async def ask(self, **question: Any) -> pipe.Message:
        """Returns the answer's head. Its `body` must be read next."""
        try:
            self._streams = self._streams or await asyncio.open_unix_connection(sock=self._end, limit=1 << 20)
            self._streams[1].write(pipe.line(**question))
            head = json.loads(await asyncio.wait_for(self._streams[0].readline(), PATIENCE))
        except (OSError, ValueError):
            await self.close()
            raise Failure("the records' reader gave no answer.") from None
        if head["errors"]:
            raise (Mistake if head["is_mistake"] else Failure)(*head["errors"])
        return head

    async def body(self) -> AsyncIterator[bytes]:
        assert self._streams
        while length := int.from_bytes(await self._streams[0].readexactly(4), "big"):
            yield await self._streams[0].readexactly(length)

    async def close(self) -> None:
        self._child.kill()
        (self._streams[1] if self._streams else self._end).close()
        await asyncio.to_thread(self._child.wait)


def _span(start: float | None, end: float | None) -> dict[str, float]:
    span = {"start": -math.inf if start is None else start, "end": math.inf if end is None else end}
    if span["start"] > span["end"]:
        raise Mistake("from is later than to.")
    return span


def routes(door: Door) -> list[Routes]:
    router, status, turn = Routes("viewer"), door.status, asyncio.Lock()
    reader: Archivist | None = None
    exports: list[Archivist] = []

    async def consult(**question: Any) -> Response:
        """One process answers all of these, since it remembers what it has read."""
        nonlocal reader
        async with turn:
            reader = reader if reader and reader.lives else Archivist(door.folder, nice=5)
            try:
                await reader.ask(**question)
                return Response(b"".join([part async for part in reader.body()]), media_type="application/json")
            except Stop:
                raise
            except BaseException:
                await reader.close()
                raise

    @router.get("/history")
    async def history(
        signal: Annotated[list[str], Query(max_length=MOST_SIGNALS)],
        start: From = None,
        to: To = None,
        points: Annotated[int, Query(ge=2, le=MOST_POINTS)] = 600,
        run: str | None = None,
    ) -> Response:
        """Each signal's low and high at up to `points` times, and null where it was bad or nothing was recorded.

        Times are Unix time, across this rig's runs. With `run`, they are seconds of that run.
        """
        known = [name for name in signal if name in status.rig.program.columns]
        mode = "live" if status.mode == "live" else "emulated"
        whose = {"rig": status.rig.name, "mode": mode} if run is None else {"run": run}
        return await consult(job="history", names=signal, known=known, points=points, **whose, **_span(start, to))

    @router.get("/runs")
    async def runs() -> Response:
        """The runs in the data folder, oldest first."""
        return await consult(job="runs")

    @router.get("/export")
    async def export(
        run: str | None = None,
        form: Annotated[Literal["csv", "parquet"], Query(alias="format")] = "csv",
        table: Literal["scans", "events"] = "scans",
        signal: Annotated[list[str] | None, Query()] = None,
        start: From = None,
        to: To = None,
        utc: bool = False,
    ) -> Response:
        """Download a run, by default the present one. `from` and `to` are its seconds, and `utc` adds wall time."""
        part = {"run": run or status.run, "names": signal or [], "utc": utc, **_span(start, to)}
        exports[:] = [other for other in exports if other.lives]
        if len(exports) >= MOST_EXPORTS:
            raise Failure(f"{MOST_EXPORTS} exports are running. Try again when one has ended.")
        exports.append(archivist := Archivist(door.folder, nice=19))
        try:
            name = (await archivist.ask(job="export", table=table, form=form, **part))["run"]
        except BaseException:
            await archivist.close()
            raise
        name = f"{quote(name)}{'-events' * (table == 'events')}.{form}"
        return _Download(archivist, _MEDIA[form], name)

    return [router]


class _Download(StreamingResponse):
    def __init__(self, archivist: Archivist, media: str, name: str) -> None:
        super().__init__(archivist.body(), 200, {"content-disposition": f'attachment; filename="{name}"'}, media)
        self._archivist = archivist

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._archivist.close()
