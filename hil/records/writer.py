"""Writes a record. docs/records.md gives the format.

Each commit adds a small block of scans. Once there are enough, they become one block, and its summary is added to
the level above in the same way. So the blocks of a level that are later than all of the next are yet to be joined.
"""

import contextlib
import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hil.records.blocks import Rows, packed, unpacked
from hil.records.extremes import TOP, Extremes
from hil.records.outline import FORMAT
from hil.records.record import Event

_SCHEMA = f"""
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = MEMORY;
    BEGIN;
    PRAGMA user_version = {FORMAT};
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE events (
        time REAL NOT NULL, wall REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, who TEXT NOT NULL
    );
    CREATE TABLE segments (
        segment INTEGER PRIMARY KEY, first REAL NOT NULL, last REAL NOT NULL, scans INTEGER NOT NULL
    );
    CREATE TABLE signals (
        name TEXT, segment INTEGER, place INTEGER NOT NULL, PRIMARY KEY (name, segment)
    ) WITHOUT ROWID;
    CREATE TABLE blocks (
        segment INTEGER NOT NULL, level INTEGER NOT NULL, first REAL NOT NULL, last REAL NOT NULL,
        count INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE TABLE journal (segment INTEGER NOT NULL, tick INTEGER NOT NULL, kind TEXT NOT NULL, data BLOB NOT NULL);
    CREATE INDEX blocks_by_time ON blocks (segment, level, last, first, count);
    CREATE INDEX events_by_kind ON events (kind);
    CREATE INDEX snapshots ON journal (tick) WHERE kind = 'snapshot';
"""
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 4096, 1 << 20, 64
_MOST_PIECES, _MOST_PIECES_ABOVE = 128, 16
"""A trend has to read each block that is yet to be joined."""
_LOG_BYTES = 1 << 23
_UNJOINED = """FROM blocks WHERE segment = ?1 AND level = ?2
    AND last > (SELECT coalesce(max(last), -1) FROM blocks WHERE segment = ?1 AND level = ?2 + 1)"""


class RecordWriter:
    def __init__(self, path: Path, facts: Mapping[str, Any] | None = None) -> None:
        """With `facts` it makes the record, unless an earlier try has. Raises OSError or sqlite3.Error."""
        if facts and not path.exists():
            _create(path, facts)
        self._segment = 0
        self._database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None)
        try:
            _enter_wal(self._database)
            self._database.executescript(f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {_LOG_BYTES}")
            self._period: float = self._fact("period")
        except sqlite3.Error:
            self._database.close()
            raise

    def commit(
        self,
        facts: Mapping[str, Any],
        events: Iterable[Event],
        rows: Rows | None,
        segment: int = 0,
        journal: Iterable[tuple[int, int, str, bytes]] = (),
    ) -> None:
        """All of it or none."""
        with self._transaction() as database:
            _add_facts(database, facts)
            database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", events)
            entries = [(*place, zlib.compress(data, 1)) for *place, data in journal]
            database.executemany("INSERT INTO journal VALUES (?, ?, ?, ?)", entries)
            if segment != self._segment:
                self._join_all(self._segment)
            if rows is not None and len(rows):
                database.execute(
                    "INSERT INTO segments VALUES (?1, ?2, ?3, ?4)"
                    " ON CONFLICT (segment) DO UPDATE SET last = ?3, scans = scans + ?4",
                    (segment, rows[0, 0], rows[-1, 0], len(rows)),
                )
                for at in range(0, len(rows), full := _full(rows.shape[1])):
                    self._add(segment, 0, rows[at : at + full].T)
        self._segment = segment

    def finish(self) -> None:
        """Summarise the last scans too, if the disk allows, and close."""
        with contextlib.suppress(sqlite3.Error), self._transaction():
            self._join_all(self._segment)
        self.close()

    def close(self) -> None:
        # Out of WAL mode, the finished record is one file that opens from read-only media too.
        with contextlib.suppress(sqlite3.Error):
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY")
        self._database.close()

    def cut(self, horizon: float, most_bytes: int) -> bool:
        """Delete about `most_bytes` at most, up to a snapshot no later than `horizon`. Returns whether it did."""
        with self._transaction() as database:
            if (snapshot := self._snapshot(horizon, most_bytes)) is None:
                return False
            entry, tick = snapshot
            # A snapshot is taken after its scan, so what remains begins with the next.
            edge, gone = (tick + 0.5) * self._period, 0
            for (segment,) in database.execute("SELECT segment FROM segments WHERE first < ?", (edge,)).fetchall():
                gone += self._cut_segment(segment, edge)
            database.execute("DELETE FROM journal WHERE rowid < ?", (entry,))
            database.execute("DELETE FROM events WHERE time < ?", (tick * self._period,))
            gone += (self._fact("deleted") or {"scans": 0})["scans"]
            _add_facts(database, {"deleted": {"until": round(tick * self._period, 9), "scans": gone}})
        self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint")
        return True

    def _snapshot(self, horizon: float, most_bytes: int) -> tuple[int, int] | None:
        database, size = self._database, 0
        first = database.execute("SELECT min(first) FROM segments").fetchone()[0]
        query = "SELECT last, length(data) FROM blocks WHERE segment = ? AND level = 0 ORDER BY last"
        reach = horizon
        for (segment,) in database.execute("SELECT segment FROM segments").fetchall():
            for last, length in database.execute(query, (segment,)):
                if last > reach or (size := size + length) > most_bytes:
                    reach = min(reach, last)
                    break
        if first is None:
            return None
        query = "SELECT rowid, tick FROM journal WHERE kind = 'snapshot' AND tick BETWEEN ? AND ? ORDER BY tick"
        least = round(first / self._period)
        within = database.execute(f"{query} DESC, rowid DESC", (least, reach / self._period)).fetchone()
        return within or database.execute(f"{query}, rowid DESC", (least, horizon / self._period)).fetchone()

    def _cut_segment(self, segment: int, edge: float) -> int:
        database, gone = self._database, 0
        for level in range(TOP + 1):
            where, place = "FROM blocks WHERE segment = ? AND level = ? AND last", (segment, level, edge)
            gone += database.execute(f"SELECT total(count) {where} < ?", place).fetchone()[0] * (level == 0)
            database.execute(f"DELETE {where} < ?", place)
            astride = database.execute(f"SELECT rowid, first, count, data {where} > ? ORDER BY last", place).fetchone()
            if astride and astride[1] < edge:
                columns = unpacked(astride[3])
                whole = Extremes.of(level, columns)
                kept = whole.last > edge
                database.execute("DELETE FROM blocks WHERE rowid = ?", astride[:1])
                self._insert(segment, level, whole.at(kept).stored() if level else columns[:, kept])
                gone += (astride[2] - int(kept.sum())) * (level == 0)
        database.execute("DELETE FROM segments WHERE segment = ? AND last < ?", (segment, edge))
        first = "SELECT first FROM blocks WHERE segment = ?1 AND level = 0 ORDER BY last"
        database.execute(
            f"UPDATE segments SET first = ({first}), scans = scans - ?2 WHERE segment = ?1", (segment, gone)
        )
        return int(gone)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _fact(self, key: str) -> Any:
        found = self._database.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return found and json.loads(found[0])

    def _add(self, segment: int, level: int, columns: Rows) -> None:
        pieces, count = self._database.execute(f"SELECT count(), total(count) {_UNJOINED}", (segment, level)).fetchone()
        most_pieces = _MOST_PIECES_ABOVE if level else _MOST_PIECES
        has_room = count + columns.shape[1] // (3 if level else 1) < _full(len(columns)) and pieces + 1 < most_pieces
        if has_room or level == TOP:
            self._insert(segment, level, columns)
        else:
            self._join(segment, level, [columns])

    def _join(self, segment: int, level: int, more: list[Rows]) -> None:
        found = self._database.execute(f"SELECT data {_UNJOINED} ORDER BY last", (segment, level))
        if not (parts := [*(unpacked(data) for (data,) in found), *more]):
            return
        self._database.execute(f"DELETE {_UNJOINED}", (segment, level))
        columns = Extremes.joined([Extremes.of(level, p) for p in parts]).stored() if level else np.hstack(parts)
        self._insert(segment, level, columns)
        self._add(segment, level + 1, Extremes.of(level, columns).raised(level + 1, self._period).stored())

    def _join_all(self, segment: int) -> None:
        for level in range(TOP):
            self._join(segment, level, [])

    def _insert(self, segment: int, level: int, columns: Rows) -> None:
        count, time = columns.shape[1] // (3 if level else 1), columns[0]
        block = segment, level, time[0], time[2 * count - 1 if level else -1], count, packed(columns)
        self._database.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", block)


def _full(columns: int) -> int:
    return min(max(math.ceil(_MOST_CELLS / columns), _LEAST_ROWS), _MOST_ROWS)


def _create(path: Path, facts: Mapping[str, Any]) -> None:
    """Under another name until it can be read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    try:
        with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            _add_facts(database, facts)
            database.execute("COMMIT")
            _enter_wal(database)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _enter_wal(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        # A kill could leave a rollback journal behind, and that bars all who may only read.
        database.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL")


def _add_facts(database: sqlite3.Connection, facts: Mapping[str, Any]) -> None:
    for key, value in facts.items():
        database.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))
        if key == "columns" or key.startswith("segment "):
            segment, names = (0, value) if key == "columns" else (int(key.split()[1]), value["columns"])
            database.executemany("INSERT INTO signals VALUES (?, ?, ?)", [(n, segment, p) for p, n in enumerate(names)])
