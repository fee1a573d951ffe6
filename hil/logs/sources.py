"""The rows of a table or of a record, read piece by piece so that only the wanted columns are ever held."""

import bisect
import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.files import pieces
from hil.logs.log import MOST_CELLS, MOST_ROWS, Column, Reading, Rows
from hil.logs.stamps import Stamps, read_stamps, seconds
from hil.logs.time_units import stated_unit, unit_of_numbers
from hil.records.record import Record
from hil.table_layout import MISSING, NUMBER, SAMPLE, STAMP, folded
from hil.tables import Table

FIRST_PIECE, PIECE = 400_000, 4_000_000
LONGEST_STAMP = 64
_TIME = re.compile(r"(elapsed|date)?(time(stamp)?|zeit(stempel)?|uhrzeit)(m?s|sec(onds)?|min(utes)?|h(ours)?)?|t")


def from_record(path: Path, names: Sequence[str], reading: Reading) -> Rows:
    with Record(path) as record:
        name, names = f"run {record.id}", names or record.columns[1:]
        for wanted in (*names, reading.time or "time"):
            if wanted not in record.columns:
                raise Mistake(f"{name} has no signal {wanted!r}. {nearest(wanted, record.columns)}")
        scans = record.scans
        _refuse_if_large(name, scans, len(names))
        values, done = np.empty((len(names) + 1, scans)), 0
        for block in record.blocks(["time", *names]):
            values[:, done : done + len(block)] = block.T
            done += len(block)
        units = {wanted: record.facts["units"].get(wanted) or "" for wanted in names}
    return Rows(name, values[0], dict(zip(names, values[1:], strict=True)), units, lambda i: f"{name}, scan {i + 1}")


def from_csv(path: Path, names: Sequence[str], reading: Reading) -> Rows:
    with contextlib.closing(pieces(path, FIRST_PIECE, PIECE)) as texts:
        expect = [name for name in (*names, reading.time) if name and not name.isdecimal()]
        head = Table(next(texts, ""), path.name, expect, reading.decimal)
        if not len(head):
            raise Mistake(f"{path.name} has no rows below its header.")
        clock = _time_columns(head, reading.time)
        columns = {name: head.column(name) for name in names} or _all_columns(head, clock)
        stamped = clock if clock and _holds(head, clock[-1], STAMP) else []
        numeric = list(dict.fromkeys([*columns.values(), *(() if stamped else clock)]))
        body = _Body(head, numeric, stamped, reading.decimal)
        body.read(texts)
    rows = Rows(path.name, None, {}, {name: head.unit(column) for name, column in columns.items()}, body.place)
    values = {column: np.concatenate(body.numbers.pop(column)) for column in numeric}
    rows.columns = {name: values[column] for name, column in columns.items()}
    unit = stated_unit(reading.time_unit)
    if stamped:
        stamps = Stamps(*map(np.concatenate, zip(*body.stamps, strict=True)))
        body.stamps.clear()
        rows.time = seconds(stamps, reading.dates, unit, body.place)
        if unit is None and stamps.short.all():
            rows.notes.append("The times are taken as hours and minutes. For minutes and seconds, give --time-unit s.")
    elif clock:
        time = values[clock[0]]
        time[np.isinf(time)] = np.nan
        # Unix time in nanoseconds is below 1e19.
        if len(wild := np.flatnonzero(np.abs(time) > 1e20)):
            raise Mistake(f"{body.place(int(wild[0]))}: {time[wild[0]]:g} is too large for a time. Delete that row.")
        rows.time = (time - np.fmin.reduce(time)) * (unit or unit_of_numbers(head, clock[0], time))
    return rows


class _Body:
    """Arrow reads a regular piece many times faster than `Table`, which takes the rest and explains what is wrong."""

    def __init__(self, head: Table, numeric: list[int], stamped: list[int], decimal: str | None) -> None:
        self.numbers: dict[int, list[Column]] = {column: [] for column in numeric}
        self.stamps: list[Stamps] = []
        self._head, self._stamped, self._decimal = head, stamped, decimal
        self._starts = [0]
        self._lines: list[Any] = []
        self._add_table(head)

    def place(self, row: int) -> str:
        piece = bisect.bisect_right(self._starts, row) - 1
        return f"{self._head.name}, line {self._lines[piece][row - self._starts[piece]]}"

    def read(self, texts: Iterator[str]) -> None:
        line = self._head.end + 1
        for text in texts:
            count = text.count("\n") + (text[-1] != "\n")
            if not self._add_regular(text, range(line, line + count)):
                self._add_table(self._head.continued(text, line, self._decimal))
            line += count

    def _add_table(self, table: Table) -> None:
        cells = map(" ".join, zip(*map(table.texts, self._stamped), strict=True))
        stamps = np.array([cell.encode()[:LONGEST_STAMP] for cell in cells], dtype=np.bytes_)
        self._add([table.numbers(column) for column in self.numbers], stamps, np.array(table.lines))
        signs = {table.decimal(column) for column in self.numbers} - {None}
        self._decimal = signs.pop() if len(signs) == 1 else self._decimal

    def _add_regular(self, text: str, lines: range) -> bool:
        import pyarrow as arrow
        from pyarrow import csv

        if text[0] == "#" or ("#" in text and "\n#" in text):
            return False
        types = {f"f{c}": arrow.float64() for c in self.numbers} | {f"f{c}": arrow.binary() for c in self._stamped}
        try:
            table = csv.read_csv(
                arrow.py_buffer(text.encode()),
                csv.ReadOptions(autogenerate_column_names=True),
                csv.ParseOptions(delimiter=self._head.separator),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[*MISSING, *map(str.upper, MISSING)],
                    decimal_point=self._decimal or ("," if self._head.separator == ";" else "."),
                ),
            )
        except arrow.ArrowException:
            return False
        first = text[: text.find("\n")].rstrip(self._head.separator)
        if len(table) != len(lines) or ('"' not in first and first.count(self._head.separator) >= self._head.width):
            return False
        stamps = np.empty(0, np.bytes_)
        for column in self._stamped:
            cells = _fixed_width(table[f"f{column}"].combine_chunks())
            stamps = np.strings.add(np.strings.add(stamps, b" "), cells) if len(stamps) else cells
        self._add([np.array(table[f"f{column}"]) for column in self.numbers], stamps, lines)
        return True

    def _add(self, numbers: list[Column], stamps: Any, lines: Any) -> None:
        before = self._starts[-1]
        self._starts.append(before + len(lines))
        self._lines.append(lines)
        _refuse_if_large(self._head.name, self._starts[-1], len(numbers))
        for parts, values in zip(self.numbers.values(), numbers, strict=True):
            parts.append(values)
        if len(stamps):
            self.stamps.append(read_stamps(stamps, lambda row: self.place(before + row)))


def _fixed_width(cells: Any) -> Any:
    _, offsets, data = cells.buffers()
    widths = np.diff(np.frombuffer(offsets, np.int32, len(cells) + 1))
    if 0 < widths.min() == widths.max():
        return np.frombuffer(data, f"S{widths[0]}", len(cells))
    return cells.to_numpy(zero_copy_only=False).astype(f"S{np.clip(widths.max(), 1, LONGEST_STAMP)}")


def _refuse_if_large(name: str, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise Mistake(
            f"{name} is too long: a log may have {MOST_ROWS:,} rows, and {MOST_CELLS:,} cells in the columns "
            "that are read. Cut out the part that matters."
        )


def _holds(table: Table, column: int, pattern: re.Pattern[str]) -> bool:
    cells = [cell for cell in table.texts(column) if cell.lower() not in MISSING][:SAMPLE]
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _time_columns(table: Table, name: str | None) -> list[int]:
    """The time's column, after that of the date if the two stand apart."""
    stamps = {
        column: next(filter(None, map(STAMP.fullmatch, table.texts(column))))
        for column in range(table.width)
        if _holds(table, column, STAMP)
    }
    named = [column for column, cell in enumerate(table.header or ()) if _TIME.fullmatch(folded(cell))]
    # A column called T is a temperature as often as a time.
    named = [column for column in named if table.header and not re.match(r"T\b", table.header[column])]
    chosen = [table.column(name)] if name else (named or list(stamps))[:1]
    dates = [column for column, found in stamps.items() if not found["hour"]]
    clocks = [column for column, found in stamps.items() if not found["date"]]
    return [*dates, *clocks] if len(dates) == len(clocks) == 1 and chosen[0] in dates + clocks else chosen


def _all_columns(table: Table, clock: list[int]) -> dict[str, int]:
    names = table.header or [str(column + 1) for column in range(table.width)]
    found = {name: table.column(name) for c, name in enumerate(names) if name and _holds(table, c, NUMBER)}
    if not (found := {name: column for name, column in found.items() if column not in clock}):
        raise Mistake(f"{table.name} has no column of numbers.")
    return found
