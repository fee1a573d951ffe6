"""The routes by which people and programs watch a rig."""

import asyncio
import contextlib
import json
import math
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from hil.api.access import Json, Routes, Who, holder_of
from hil.api.door import Door
from hil.errors import Failure

QUICKEST = 0.05
"""Seconds between the messages of a stream."""
MOST_BUSY = 0.1
"""The share of the time that making statuses for streams may take."""


class Bulletin:
    """The status as JSON, made once for all who are streaming."""

    def __init__(self, door: Door) -> None:
        self._status, self._text, self._good_until = door.status, "", -math.inf

    def read(self) -> str:
        if (began := time.monotonic()) >= self._good_until:
            busy = time.thread_time()
            # With the time at which it was made, a client can tell that it has been held up on the way.
            self._text = json.dumps(self._status.full() | {"wall": time.time()}, separators=(",", ":"))
            self._good_until = began + max(QUICKEST * 0.8, (time.thread_time() - busy) / MOST_BUSY)
        return self._text


def routes(door: Door) -> list[Routes]:
    router, status, bulletin = Routes("viewer"), door.status, Bulletin(door)

    @router.get("/status")
    async def read_status() -> Response:
        """The state, every signal, the alarms, the upper tiers, the links and the timing."""
        return Json(status.full())

    @router.get("/health")
    async def health() -> Response:
        """200 while the rig scans, and otherwise 503. A tripped rig is healthy: a restart would not help it."""
        brief, stale = status.brief(), status.is_stale()
        return Json({"healthy": not stale, "state": brief["state"], "scans": brief["scans"]}, 503 if stale else 200)

    @router.get("/events")
    async def events(after: int = 0) -> dict[str, Any]:
        """This run's latest events, numbered from 1. The record has all of them."""
        return {"run": status.run, "events": status.events_after(after)}

    @router.get("/whoami")
    async def whoami(who: Who) -> dict[str, str]:
        """The name and role of the request's token."""
        return who._asdict()

    @router.get("/stream")
    async def stream(
        request: Request, every: Annotated[float, Query(ge=QUICKEST, le=3600)] = 0.25, after: int | None = None
    ) -> Response:
        """Server-sent events: a `status` at each interval of `every` seconds, and an `event` for each that happens."""

        async def messages() -> AsyncIterator[str]:
            seen, due = status.event_count if after is None else after, 0.0
            with contextlib.suppress(Failure):
                while not door.closing.is_set() and holder_of(request, door):
                    text = ""
                    for event in status.events_after(seen):
                        seen, text = event["number"], f"{text}event: event\ndata: {json.dumps(event)}\n\n"
                    if time.monotonic() >= due:
                        due = time.monotonic() + every * 0.9
                        text += f"event: status\ndata: {bulletin.read()}\n\n"
                    if text:
                        yield text
                    await asyncio.sleep(min(every, 0.25))

        return StreamingResponse(messages(), media_type="text/event-stream")

    return [router]
