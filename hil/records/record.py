"""A run's record: one SQLite file in WAL mode, which a crash leaves whole up to its last commit.

Format 1, which is the file's `user_version`:
- `facts(key, value)`: JSON values, such as the rig's files, the column names and the result.
- `events(time, wall, kind, text, who)`: `time` counts from the first scan, `wall` is Unix time, and `who` is the name
  of the token whose command it was.
- `samples(first, last, count, segment, data)`: blocks of scans, from time `first` to `last`. `data` is zlib over
  little-endian float64, column after column, with NaN for a bad value: the `columns`, then the raw numbers of `wires`.
- `journal(segment, tick, kind, data)`: what was written into the arena after a scan, as zlib over int64 slots and then
  their float64 values. A "snapshot" has each slot that differs from its start, and a "gap" marks an unrecorded scan.

Each live change begins a segment. The fact "segment N" has its `version`, `source`, `columns`, `units` and `wires`.
"""

import contextlib
import itertools
import json
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from controllers.execution.expressions.syntax import nearest
from hil import folders
from hil.errors import Mistake
from hil.records.firings import firings

FORMAT = 1
SUFFIX = ".sqlite"
Rows = NDArray[np.float64]
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    BEGIN;
    PRAGMA user_version = {FORMAT};
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE events (
        time REAL NOT NULL, wall REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, who TEXT NOT NULL
    );
    CREATE TABLE samples (
        first REAL NOT NULL, last REAL NOT NULL, count INTEGER NOT NULL, segment INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE TABLE journal (segment INTEGER NOT NULL, tick INTEGER NOT NULL, kind TEXT NOT NULL, data BLOB NOT NULL);
    CREATE INDEX samples_by_time ON samples (first, last, count);
"""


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


def new_run_id() -> str:
    """Ids sort by their start, in UTC."""
    now = time.time()
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 256):02x}{secrets.token_hex(1)}"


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
    paths = {path.stem: path for path in record_paths(data)}
    if run == "last" and paths:
        return list(paths.values())[-1]
    if run not in paths:
        raise Mistake(f"there is no run {run!r} in {data or folders.root()}. {nearest(run, reversed(paths))}")
    return paths[run]


class RecordWriter:
    def __init__(self, path: Path, facts: Mapping[str, Any]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self.commit(facts, (), None)

    def commit(
        self,
        facts: Mapping[str, Any],
        events: Iterable[Event],
        rows: Rows | None,
        segment: int = 0,
        journal: Iterable[tuple[int, int, str, bytes]] = (),
    ) -> None:
        """All of it or none."""
        with self._database as database:
            database.executemany("REPLACE INTO facts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in facts.items()])
            database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", events)
            entries = [(*place, zlib.compress(data, 1)) for *place, data in journal]
            database.executemany("INSERT INTO journal VALUES (?, ?, ?, ?)", entries)
            if rows is not None and len(rows):
                data = zlib.compress(rows.astype("<f8", copy=False).tobytes("F"), 1)
                block = (rows[0, 0], rows[-1, 0], len(rows), segment, data)
                database.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?)", block)

    def close(self) -> None:
        try:
            # Out of WAL mode, the finished record is one file that opens from read-only media too.
            self._database.execute("PRAGMA busy_timeout = 0")
            self._database.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.Error:
            pass
        self._database.close()


class Record:
    """A record to read. It may still be growing."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem
        self._database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        try:
            if (version := self._database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise Mistake(f"{path} has format {version}, and this hil reads up to {FORMAT}. Upgrade hil.")
            self.facts = {key: json.loads(value) for key, value in self._database.execute("SELECT * FROM facts")}
            later = itertools.takewhile(bool, (self.facts.get(f"segment {n}", {}) for n in itertools.count(1)))
            self.segments: list[dict[str, Any]] = [self.facts, *later]
            self.columns: list[str] = list(dict.fromkeys(name for facts in self.segments for name in facts["columns"]))
            """Of all segments. A signal is bad where the version that ran did not have it."""
            self.units = {name: unit for facts in self.segments for name, unit in facts.get("units", {}).items()}
        except BaseException as error:
            self._database.close()
            if isinstance(error, sqlite3.Error | KeyError):
                raise Mistake(f"{path} is not a record that can be read: {error}.") from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def events(self) -> list[Event]:
        return [Event(*row) for row in self._database.execute("SELECT * FROM events ORDER BY rowid")]

    def blocks(self) -> Iterator[Rows]:
        """All the scans, with `columns`."""
        for number, facts in enumerate(self.segments):
            places = [self.columns.index(name) for name in facts["columns"]] if len(self.segments) > 1 else None
            for rows in self.raw_blocks(number):
                if places is None:
                    yield rows[:, : len(self.columns)]
                else:
                    spread = np.full((len(rows), len(self.columns)), np.nan)
                    spread[:, places] = rows[:, : len(places)]
                    yield spread

    def raw_blocks(self, segment: int) -> Iterator[Rows]:
        """One segment's scans, with its own columns and wires."""
        query = "SELECT count, data FROM samples WHERE segment = ? ORDER BY rowid"
        with self._undamaged():
            for count, data in self._database.execute(query, (segment,)):
                yield np.frombuffer(zlib.decompress(data), "<f8").reshape(-1, count).T

    def journal(self, segment: int) -> Iterator[Entry]:
        query = "SELECT tick, kind, data FROM journal WHERE segment = ? ORDER BY rowid"
        with self._undamaged():
            for tick, kind, data in self._database.execute(query, (segment,)):
                slots, values = np.frombuffer(zlib.decompress(data), "<i8").reshape(2, -1)
                yield Entry(tick, kind, slots, values.view("<f8"))

    @contextlib.contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error) as error:
            raise Mistake(f"{self.path} is damaged: {error}.") from None

    def summary(self) -> dict[str, Any]:
        scans, duration = self._database.execute("SELECT total(count), max(last) FROM samples").fetchone()
        trips = [text for (text,) in self._database.execute("SELECT text FROM events WHERE kind = 'trip'")]
        told = self._database.execute("SELECT text FROM events WHERE kind = 'program' ORDER BY rowid")
        programs, result = firings(text for (text,) in told), self.facts.get("result")
        if result is None:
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
            outcome = "ended after a trip" if trips else "ended"
        return {
            "run": self.id,
            **{key: self.facts[key] for key in ("rig", "mode", "started")},
            "duration": duration or 0.0,
            "scans": int(scans),
            "outcome": outcome,
            "trip": trips[0] if trips else None,
            "programs": programs,
        }
