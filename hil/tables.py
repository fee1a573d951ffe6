"""Reads users' tables as loggers, spreadsheets and editors save them."""

import copy
import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.files import read_text
from hil.table_layout import (
    EXPONENT,
    MISSING,
    NUMBER,
    SAMPLE,
    find_header,
    find_separator,
    first_rows,
    folded,
    is_comment,
    row_reader,
    trimmed,
)

LARGEST = 200_000_000
_GROUPS = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})"


class Table:
    """Rows of cells. Empty rows, `#` comments and whatever stands above the header are left out."""

    def __init__(self, text: str, name: str, expect: Sequence[str] = (), decimal: str | None = None) -> None:
        """`expect` are names that the header may hold, which help to find it. `decimal` is "." or ","."""
        self.name, self._decimal = name, decimal
        if decimal not in (None, ".", ","):
            raise Mistake(f'the decimal sign is "." or ",", not {decimal!r}.')
        hint = re.match(r'"?sep=(.)"?\n', text)
        text = text[hint.end() - 1 :] if hint else text
        wanted = {folded(name) for name in expect}
        self.separator = hint[1] if hint else find_separator(text, name, wanted, decimal)
        sample = first_rows(text, self.separator)
        if not sample:
            raise Mistake(f"{name} is empty.")
        header, units, start = find_header(sample, wanted)
        self.header = [cell.strip() for cell in header] if header else None
        """The columns' names, or None if the file has none."""
        self._units = [cell.strip(" []()") for cell in units]
        rows = [row for line, row in sample if line >= start]
        self.width = len(header) if header else max(len(trimmed(row)) for row in rows)
        self.lines: list[int] = []
        """The line of the file that each row is on."""
        self.end = text.count("\n")
        """The last whole line of the text."""
        self._cells: list[str] = []
        self._read(text, start)

    def __len__(self) -> int:
        return len(self.lines)

    def continued(self, text: str, line: int, decimal: str | None) -> Self:
        """More rows of the same file, which start on this line."""
        more = copy.copy(self)
        more.lines, more._cells, more._decimal = [], [], decimal
        more._read(text, 1, line - 1)
        return more

    def find(self, name: str) -> int | None:
        """The column of a name, which may differ in case and signs, or be followed by a unit in brackets."""
        for spelling in (str.strip, folded):
            found = [i for i, cell in enumerate(self.header or ()) if spelling(cell) == spelling(name)]
            if len(found) > 1:
                raise Mistake(f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}.")
            if found:
                return found[0]
        return None

    def column(self, name: str) -> int:
        """The column that a user means by a name, or by a number from 1."""
        if (found := self.find(name)) is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        if name.strip() in map(str.strip, self._cells[: SAMPLE * self.width]) and not NUMBER.fullmatch(name):
            raise Mistake(f"{self.name} has {name!r} in its rows. Export it with a column for each tag instead.")
        hint = nearest(name, self.header) if self.header else f"It has no header. Write 1 to {self.width}."
        raise Mistake(f"{self.name} has no column {name!r}. {hint}")

    def unit(self, column: int) -> str:
        """From brackets after the column's name, or from a row of units below it."""
        named = re.search(r"[\[(]([^\[\]()]*)[\])]$", self.header[column]) if self.header else None
        return named[1].strip() if named else "".join(self._units[column : column + 1]).strip("-")

    def decimal(self, column: int) -> str | None:
        """The column's decimal sign, if it was stated or the column has one."""
        text = "\0".join(self._cells[column :: self.width])
        return self._decimal_of(column, text) if self._decimal or "," in text or "." in text else None

    def texts(self, column: int) -> list[str]:
        return [cell.strip() for cell in self._cells[column :: self.width]]

    def numbers(self, column: int) -> NDArray[np.float64]:
        """NaN where a cell is empty. Any other cell that is no number is a mistake."""
        cells = self._cells[column :: self.width]
        text = "\0".join(cells).replace("−", "-")
        if self._decimal_of(column, text) == ",":
            text = text.translate(str.maketrans(".,", ",."))
        if re.search(r"[,'’\xa0\u202f]", text) or re.search(r" (?<=\d )\d", text):
            grouped = r"(?<![^\0 ])" + _GROUPS % r"[,'’ \xa0\u202f]" + r"+(?![\d,])"
            text = re.sub(grouped, lambda number: re.sub(r"[^-\d]", "", number[0]), text)
        # Python reads 1_0 as ten.
        words = text.replace("_", "?").split("\0")
        try:
            return np.array([word or "nan" for word in words[: len(cells)]], dtype=np.float64)
        except ValueError:
            return np.array([self._number(word, row, column) for row, word in enumerate(words)])

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        name = self.header[column] if self.header and self.header[column] else column + 1
        return f"{self.name}, line {self.lines[row]}, column {name}"

    def _number(self, word: str, row: int, column: int) -> float:
        try:
            return math.nan if word.strip().lower() in MISSING else float(word)
        except ValueError:
            cell = self._cells[row * self.width + column].strip()[:60]
            hint = "Use one decimal sign throughout." if NUMBER.fullmatch(cell) else "Write one, or nothing."
            raise Mistake(f"{self.place(row, column)}: {cell!r} is not a number. {hint}") from None

    def _decimal_of(self, column: int, text: str) -> str:
        """1,234 and 1.234 can be read two ways, so other cells must show which sign is the decimal one."""
        if self._decimal:
            return self._decimal
        others = "\0".join(self._cells[: SAMPLE * self.width])
        if "," not in text and ("," not in others or not _shows(",", others)):
            return "."
        own = [sign for sign in ".," if _shows(sign, text)]
        if own:
            sign, other = own[0], ",."[".,".index(own[0])]
            # 1,234 beside 2.5 is a thousand only if the column also has the like of 1,234.5.
            if re.search(rf"\d[{other}]\d{{3}}[{sign}]", text) or other not in text:
                return sign
        else:
            shown = [sign for sign in ".," if _shows(sign, others)] or [","] * (self.separator == ";")
            if "." not in text and ("," not in text or shown == [","]):
                return ","
            other = "," if "," in text else "."
        for row, cell in enumerate(self.texts(column)):
            if other in cell and NUMBER.fullmatch(cell):
                raise Mistake(
                    f"{self.place(row, column)}: it is not clear whether the {other!r} in {cell} is the "
                    "decimal sign. Save the numbers without thousands signs, or give --decimal."
                )
        return "."

    def _read(self, text: str, start: int, above: int = 0) -> None:
        reader = row_reader(text, self.separator, strict=True, skip=start - 1)
        cells, lines, width, before = self._cells, self.lines, self.width, above + start - 1
        try:
            for row in reader:
                if len(row) != width or not row[0] or not row[-1] or row[0][0] in "# \t":
                    row = self._fitted(row, before + reader.line_num)
                    if not row:
                        continue
                cells += row
                lines.append(before + reader.line_num)
        except csv.Error as error:
            line = lines[-1] + 1 if lines else before + 1
            raise Mistake(f"{self.name}, line {line}: a quote is not closed, or misplaced ({error}).") from None
        if "\0" in text:
            raise Mistake(f"{self.name} is not text. Save it as CSV, with the encoding UTF-8.")

    def _fitted(self, row: list[str], line: int) -> list[str]:
        row = trimmed(row)
        if not row or is_comment(row):
            return []
        if len(row) > self.width or (len(row) < self.width and self.separator == " "):
            hint = "With decimal commas, separate the cells by semicolons." if self.separator == "," else ""
            raise Mistake(f"{self.name}, line {line} has {len(row)} cells, not {self.width}. {hint}".strip())
        return row + [""] * (self.width - len(row))


def read_table(path: Path, expect: Sequence[str] = (), decimal: str | None = None) -> Table:
    return Table(read_text(path, LARGEST), path.name, expect, decimal)


def _shows(sign: str, cells: str) -> bool:
    """Whether some cell has this sign where it cannot be a thousands sign."""
    s, other = f"[{sign}]", "[,]" if sign == "." else "[.]"
    plain = rf"(?!{_GROUPS % s} *(?:\0|$))[-+]?\d*{s}\d+{EXPONENT}"
    return sign in cells and bool(
        re.search(rf"(?:^|\0) *(?:{plain}|{_GROUPS % other}+{s}\d+) *(?:\0|$)", cells)
        or re.search(rf"(?:^|\0) *{_GROUPS % other}{{2,}} *(?:\0|$)", cells)
    )
