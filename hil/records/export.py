"""Scans and events as CSV or Parquet. A bad value is empty, and every digit is kept."""

import csv
import fnmatch
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.files import replacing
from hil.records.record import Record, Rows

_CSV_CELLS = 1 << 15
_GROUP_CELLS = 1 << 22
_EVENTS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class Extract:
    """A part of a record."""

    record: Record
    columns: list[str]
    start: float = -math.inf
    end: float = math.inf
    utc: bool = False
    """Whether the scans get a last column with their wall time."""

    def write(self, file: BinaryIO, table: str, form: str) -> int:
        """Returns the number of rows."""
        if table == "events":
            return self._events_as_csv(file) if form == "csv" else self._events_as_parquet(file)
        blocks = self.record.blocks(self.columns, self.start, self.end)
        if form == "csv":
            return _scans_as_csv(file, self.columns, blocks, self.record.started if self.utc else None)
        return self._scans_as_parquet(file, blocks)

    def _events(self) -> Iterator[tuple[NDArray[np.datetime64], list[Any]]]:
        events = self.record.events_between(self.start, self.end)
        while some := list(itertools.islice(events, _EVENTS_AT_A_TIME)):
            yield _instants(self.record.started, np.array([event.time for event in some])), some

    def _events_as_csv(self, file: BinaryIO) -> int:
        file.write(b"time,utc,kind,text,who\n")
        lines, count = csv.writer(_Encoding(file), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"), 0
        for instants, events in self._events():
            for utc, event in zip(np.datetime_as_string(instants, timezone="UTC").tolist(), events, strict=True):
                lines.writerow([event.time, utc, *map(_as_text, event[2:])])
            count += len(events)
        return count

    def _events_as_parquet(self, file: BinaryIO) -> int:
        import pyarrow as pa

        fields = [("time", pa.float64()), ("utc", pa.timestamp("us", "UTC"))]
        fields += [(name, pa.string()) for name in ("kind", "text", "who")]

        def groups() -> Iterator[list[Any]]:
            for instants, events in self._events():
                time, _, *texts = zip(*events, strict=True)
                yield [time, instants, *texts]

        return self._parquet(file, fields, groups(), use_dictionary=True)

    def _scans_as_parquet(self, file: BinaryIO, blocks: Iterable[Rows]) -> int:
        import pyarrow as pa

        units = self.record.units | {"time": "s"}
        fields = [pa.field(name, pa.float64(), metadata={"unit": units.get(name) or ""}) for name in self.columns]

        def groups() -> Iterator[list[Any]]:
            for columns in _gathered(blocks, _GROUP_CELLS):
                arrays = [pa.array(column, mask=bad if (bad := np.isnan(column)).any() else None) for column in columns]
                yield arrays + ([_instants(self.record.started, columns[0])] if self.utc else [])

        fields += [(_utc_name(self.columns), pa.timestamp("us", "UTC"))] * self.utc
        return self._parquet(file, fields, groups(), use_dictionary=False)

    def _parquet(self, file: BinaryIO, fields: list[Any], groups: Iterable[list[Any]], use_dictionary: bool) -> int:
        import pyarrow as pa
        import pyarrow.parquet as pq

        about = {"run": self.record.id} | {key: self.record.facts[key] for key in ("rig", "mode", "period", "started")}
        schema, count = pa.schema(fields, {"hil": json.dumps(about)}), 0
        with pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=use_dictionary) as writer:
            for arrays in groups:
                writer.write_table(pa.table(arrays, schema=schema))
                count += len(arrays[0])
        return count


def chosen_columns(record: Record, patterns: Sequence[str]) -> list[str]:
    """Time, and the signals that these name. A * in one stands for anything."""
    chosen, known = ["time"], set(record.columns)
    for pattern in patterns:
        if not (found := [pattern] if pattern in known else fnmatch.filter(record.columns, pattern)):
            raise Mistake(f"run {record.id} has no signal {pattern!r}. {nearest(pattern, record.columns)}")
        chosen += found
    return list(dict.fromkeys(chosen)) if patterns else record.columns


def write_csv(path: Path, columns: Sequence[str], blocks: Iterable[Rows]) -> int:
    """Returns the number of rows."""
    with replacing(path) as file:
        return _scans_as_csv(file.buffer, columns, blocks, None)


def _scans_as_csv(file: BinaryIO, columns: Sequence[str], blocks: Iterable[Rows], started: float | None) -> int:
    header = [*columns, *[_utc_name(columns)] * (started is not None)]
    csv.writer(_Encoding(file), lineterminator="\n").writerow(map(_as_text, header))
    count, step = 0, max(_CSV_CELLS // len(columns), 1)
    for block in blocks:
        for at in range(0, len(block), step):
            text = _lines(rows := block[at : at + step])
            if started is not None:
                stamps = np.datetime_as_string(_instants(started, rows[:, 0]), timezone="UTC").astype("S").tolist()
                text = b"\n".join(map(b",".join, zip(text.splitlines(), stamps, strict=True))) + b"\n"
            file.write(text)
        count += len(block)
    return count


def _lines(rows: Rows) -> bytes:
    # A JSON list is nearly CSV, and this encoder finds shortest digits faster than `repr`.
    text = np.frombuffer(bytearray(to_json(rows.ravel().tolist(), inf_nan_mode="null")), np.uint8)[1:]
    text[np.flatnonzero(text == ord(","))[rows.shape[1] - 1 :: rows.shape[1]]] = text[-1] = ord("\n")
    return text.tobytes() if np.isfinite(rows).all() else text.tobytes().translate(None, b"nul")


def _gathered(blocks: Iterable[Rows], cells: int) -> Iterator[Rows]:
    """Several blocks as one, with a row for each column."""
    held, size = [], 0
    for rows in blocks:
        held.append(rows.T)
        if (size := size + rows.size) >= cells:
            yield np.hstack(held)
            held, size = [], 0
    if held:
        yield np.hstack(held)


def _instants(started: float, time: Rows) -> NDArray[np.datetime64]:
    return (round(started * 1e6) + np.rint(time * 1e6).astype(np.int64)).view("datetime64[us]")


def _utc_name(columns: Sequence[str]) -> str:
    return "time.utc" if "utc" in columns else "utc"


def _as_text(cell: str) -> str:
    """A spreadsheet takes a cell that begins with one of these for a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


@dataclass(frozen=True)
class _Encoding:
    file: BinaryIO

    def write(self, text: str) -> None:
        self.file.write(text.encode())
