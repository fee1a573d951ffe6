"""A run's record: one SQLite file, which a crash leaves whole up to its last commit. docs/records.md has the format."""

import itertools
import json
import math
import secrets
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import nearest
from hil import folders
from hil.errors import Failure, Mistake
from hil.records.blocks import Rows as Rows
from hil.records.outline import SUFFIX as SUFFIX
from hil.records.outline import Outline

ID_TIME = "%Y%m%d-%H%M%S"
_AT_A_TIME = 256


class Event(NamedTuple):
    time: float
    wall: float
    kind: str
    text: str
    who: str = ""


class Entry(NamedTuple):
    tick: int
    kind: str
    slots: NDArray[np.int64]
    values: Rows


def new_run_id(not_before: float = 0.0) -> str:
    """Ids sort by their start, in UTC."""
    now = max(time.time(), not_before)
    return f"{time.strftime(ID_TIME, time.gmtime(now))}-{int(now % 1 * 256):02x}{secrets.token_hex(1)}"


def record_paths(data: Path | None) -> list[Path]:
    """The records in a data folder, or in all the default ones, oldest first."""
    if data and not data.is_dir():
        raise Mistake(f"--data {data}: there is no such folder.")
    places = [data] if data else folders.all_defaults()
    return sorted(
        (path for folder in places for path in (folder / folders.RUNS).glob(f"*{SUFFIX}")),
        key=lambda p: p.name,
    )


def find_record(run: str, data: Path | None) -> Path:
    """By a run's id, "last", or the path of its file."""
    if run.endswith(SUFFIX) and Path(run).is_file():
        return Path(run)
    path = record_of(run, data)
    if run == "last" and not data and len(folders.all_defaults()) > 1:
        print(f"last is {path.stem}, of {path.parents[1].name}. For another rig's, give --data.", file=sys.stderr)
    return path


def record_of(run: str, data: Path | None) -> Path:
    """By a run's id, or "last"."""
    paths = {path.stem: path for path in record_paths(data)}
    if run == "last" and paths:
        return list(paths.values())[-1]
    if run not in paths:
        raise Mistake(f"there is no run {run!r} in {data or folders.root()}. {nearest(run, reversed(paths))}")
    return paths[run]


def summaries(data: Path | None) -> tuple[list[dict[str, Any]], list[str]]:
    """Of each record, and why some cannot be read."""
    found, faults = [], []
    for path in record_paths(data):
        try:
            with Outline(path) as record:
                found.append(record.summary())
        except Mistake as mistake:
            faults.append(str(mistake))
    return found, faults


def deleted_line(deleted: dict[str, Any]) -> str:
    return f"keep has deleted the first {spell_duration(deleted['until'])}: {deleted['scans']:,} scans and their events"


class Record(Outline):
    """All of a record. Of one that is growing, it gives the scans that were there when it was opened."""

    def _load(self) -> None:
        super()._load()
        self.facts = {key: json.loads(value) for key, value in self._database.execute("SELECT * FROM facts")}
        later = itertools.takewhile(bool, (self.facts.get(f"segment {n}", {}) for n in itertools.count(1)))
        self.segments: list[dict[str, Any]] = [self.facts, *later]
        self.columns: list[str] = list(dict.fromkeys(name for facts in self.segments for name in facts["columns"]))
        """Of all segments. A signal is bad where the version that ran did not have it."""
        self.units = {name: unit for facts in self.segments for name, unit in facts.get("units", {}).items()}

    def events(self) -> list[Event]:
        return list(self.events_between(-math.inf, math.inf))

    def events_between(self, start: float, end: float) -> Iterator[Event]:
        return itertools.starmap(Event, self._each("events", "time BETWEEN ? AND ?", start, end))

    def events_of(self, kind: str, most: int) -> list[Event]:
        query = "SELECT * FROM events WHERE kind = ? ORDER BY rowid LIMIT ?"
        with self._reading() as database:
            return [Event(*row) for row in database.execute(query, (kind, most))]

    def outer_events(self, each: int) -> tuple[list[Event], int]:
        """The first and the last so many, and how many there are in all."""
        query = "SELECT * FROM (SELECT rowid AS number, * FROM events ORDER BY rowid {} LIMIT ?1)"
        with self._reading() as database:
            found = database.execute(f"{query.format('ASC')} UNION {query.format('DESC')} ORDER BY 1", (each,))
            return [Event(*row) for _, *row in found], database.execute("SELECT count() FROM events").fetchone()[0]

    def blocks(
        self, names: Sequence[str] | None = None, start: float = -math.inf, end: float = math.inf
    ) -> Iterator[Rows]:
        """The scans from `start` to `end`, with these columns or all. Time must come first."""
        for segment in self.extents:
            own = {name: place for place, name in enumerate(self.segments[segment]["columns"])}
            yield from self._scans(segment, [own.get(name, -1) for name in names or self.columns], start, end)

    def raw_blocks(self, segment: int) -> Iterator[Rows]:
        """One segment's scans, with its own columns and wires."""
        return self._scans(segment, None, -math.inf, math.inf) if segment in self.extents else iter(())

    def journal(self, segment: int) -> Iterator[Entry]:
        for _, tick, kind, data in self._each("journal", "segment = ?", segment):
            with self._reading():
                slots, values = np.frombuffer(zlib.decompress(data), "<i8").reshape(2, -1)
            yield Entry(tick, kind, slots, values.view("<f8"))

    def _scans(self, segment: int, places: Sequence[int] | None, start: float, end: float) -> Iterator[Rows]:
        """It goes by time, since the latest blocks may be joined meanwhile."""
        query = "SELECT rowid, last FROM blocks WHERE segment = ? AND level = 0 AND last > ? ORDER BY last LIMIT 1"
        done, end = math.nextafter(start, -math.inf), min(end, self.extents[segment][1])
        while done < end:
            with self._reading() as database:
                (first,) = database.execute("SELECT min(first) FROM segments").fetchone()
                if first > max(self.first, done):
                    raise Failure(f"`keep` has just deleted some of run {self.id}. Try again.")
                block, last = database.execute(query, (segment, done)).fetchone()
                rows = self._block(block, places).T
            rows, done = rows[slice(*np.searchsorted(rows[:, 0], (done, end), "right"))], last
            if len(rows):
                yield rows

    def _each(self, table: str, condition: str, *values: object) -> Iterator[list[Any]]:
        query = f"SELECT rowid, * FROM {table} WHERE rowid > ? AND {condition} ORDER BY rowid LIMIT {_AT_A_TIME}"
        done = 0
        while True:
            with self._reading() as database:
                found = database.execute(query, (done, *values)).fetchall()
            yield from (row for _, *row in found)
            if len(found) < _AT_A_TIME:
                return
            done = found[-1][0]
