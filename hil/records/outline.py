"""What can be read of a record in a moment, however long and wide it is: its extent, its outcome and its trends."""

import contextlib
import json
import math
import sqlite3
import struct
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from hil import folders
from hil.errors import Mistake
from hil.records.blocks import Rows, unpacked
from hil.records.extremes import Extremes
from hil.records.firings import firings

FORMAT = 1
SUFFIX = ".sqlite"


class Outline:
    """The record may still be growing. No read stays open, since that would keep its log from being reused."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem
        with contextlib.ExitStack() as stack:
            try:
                uri = f"{path.absolute().as_uri()}?mode=ro"
                self._database = stack.enter_context(
                    contextlib.closing(sqlite3.connect(uri, uri=True, isolation_level=None))
                )
                self._database.execute("BEGIN")
                self._load()
                self._database.execute("COMMIT")
            except (sqlite3.Error, LookupError, ValueError, TypeError) as error:
                raise Mistake(f"{path} is not a record that can be read: {error}.") from None
            stack.pop_all()

    def _load(self) -> None:
        if (version := self._database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise Mistake(f"{self.path} has format {version}, and this hil reads up to {FORMAT}. Upgrade hil.")
        query = "SELECT * FROM facts WHERE key IN ('rig', 'mode', 'period', 'started', 'result', 'deleted')"
        self.facts: dict[str, Any] = {key: json.loads(value) for key, value in self._database.execute(query)}
        self.rig, self.mode, self.period = (self.facts[key] for key in ("rig", "mode", "period"))
        self.started = datetime.fromisoformat(self.facts["started"]).timestamp()
        """Unix time at the run's second 0."""
        found = self._database.execute("SELECT * FROM segments").fetchall()
        self.extents: dict[int, tuple[float, float]] = {segment: (first, last) for segment, first, last, _ in found}
        """The times of the first and last scan of each segment that has any."""
        self.first: float = found[0][1] if found else 0.0
        self.last: float = found[-1][2] if found else 0.0
        self.scans: int = sum(scans for *_, scans in found)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def size(self) -> int:
        """In bytes, once its log has been written back."""
        with self._reading() as database:
            return database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]

    def has(self, name: str) -> bool:
        with self._reading() as database:
            return bool(database.execute("SELECT 1 FROM signals WHERE name = ?", (name,)).fetchone())

    def extremes(self, names: Sequence[str], level: int, start: float, end: float) -> Extremes:
        """Of time and these signals. The latest scans, which a level lacks as yet, come from those below."""
        parts = [Extremes.of(0, np.empty((len(names) + 1, 0)))]
        query = "SELECT rowid, first, last FROM blocks WHERE segment = ? AND level = ? AND last > ? ORDER BY last"
        with self._reading() as database:
            for segment, (first, last) in self.extents.items():
                if first > end or last < start:
                    continue
                places, done = self._places(segment, ["time", *names]), math.nextafter(start, -math.inf)
                for rung in range(level, -1, -1):
                    for block, begins, ends in database.execute(query, (segment, rung, done)):
                        if begins > end:
                            done = math.inf
                            break
                        parts.append(Extremes.of(rung, self._block(block, places)))
                        done = ends
        whole = Extremes.joined(parts)
        whole.mark_gaps(self.period, start)
        return whole.at((whole.last >= start) & (whole.first <= end))

    def summary(self) -> dict[str, Any]:
        query = "SELECT text FROM events WHERE kind = ? ORDER BY rowid"
        with self._reading() as database:
            (trip,) = database.execute(query, ("trip",)).fetchone() or (None,)
            programs = firings(text for (text,) in database.execute(query, ("program",)))
        if (result := self.facts.get("result")) is None:
            outcome = "running" if self.id in folders.running(self.path.parent.parent) else "interrupted"
        elif result["state"] == "tripped":
            outcome = "tripped"
        elif result["complete"] is False:
            outcome = "cut short"
        elif result["problems"]:
            outcome = "failed"
        elif short := [program for program in programs if program["outcome"] != "complete"]:
            outcome = f"ended, with {short[-1]['program']} {short[-1]['outcome']}"
        else:
            outcome = "ended after a trip" if trip else "ended"
        return {
            "run": self.id,
            **{key: self.facts[key] for key in ("rig", "mode", "started")},
            "duration": self.last,
            "scans": self.scans,
            "outcome": outcome,
            "trip": trip,
            "programs": programs,
            "deleted": self.facts.get("deleted"),
        }

    def _places(self, segment: int, names: Sequence[str]) -> list[int]:
        query = "SELECT place FROM signals WHERE name = ? AND segment = ?"
        return [(self._database.execute(query, (name, segment)).fetchone() or [-1])[0] for name in names]

    def _block(self, block: int, places: Sequence[int] | None) -> Rows:
        with self._database.blobopen("blocks", "data", block, readonly=True) as data:
            return unpacked(data, places)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database as database:
                database.execute("BEGIN")
                yield database
        except (sqlite3.Error, zlib.error, struct.error, ValueError, IndexError, TypeError) as error:
            raise Mistake(f"{self.path} is damaged: {error}.") from None
