"""Works out how a user's table is laid out: its separator, its header, and where its data start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from hil.errors import Mistake

SAMPLE = 300
_HISTORIANS = {"bad", "bad input", "i/o timeout", "comm fail", "no data", "scan off", "intf shut", "calc failed"}
MISSING = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none", "#value!", "#div/0!", "#num!", *_HISTORIANS}
EXPONENT = r"(?:[eE][-+]?\d+)?"
NUMBER = re.compile(rf"[-+−]?(?:\d+(?:[.,'’ \xa0\u202f]\d+)*\.?|[.,]\d+){EXPONENT}|(?i:[-+]?(?:nan|inf))")
STAMP = re.compile(
    r"""\s*(?=\w)(?:[^\W\d]{2,9}\.?,?\ (?=\w+\.?[-/.\ ]+\w+\.?[-/.,\ ]+\d+(?![\d:])))?  # a weekday
    (?P<date>(?P<a>\d{4}|\d\d?|[^\W\d]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/]|\.\ ?|\.?\ (?=[^\W\d])|(?<=[^\W\d])\.?\ )
        (?P<b>\d\d?|[^\W\d]{3,9})(?:st|nd|rd|th)?(?:(?P=mark)|[.,]?\ )(?P<c>\d{4}|\d\d?)(?![\d:]))?
    (?:(?(date)(?:T|_|,?\s+))(?P<hour>\d{1,5}):(?P<minute>\d\d?)(?::(?P<second>\d\d?))?(?:[.,:](?P<fraction>\d{1,9}))?
        (?:\s*(?P<half>[AaPp])\.?[Mm]\.?)?
        \s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?\s*""",
    re.VERBOSE,
)
"""A date, a clock time, or both."""
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%]|°\w?|[mµk]?[sVAWKgmN](?:/\w+²?)?|sec|min|h|deg\w*|rad(?:/s)?|m?bar|k?Pa|rpm|"
    r"(?i:seconds|minutes|hours|[hmsdy]+[-:/.][-:/. hmsdy]+)"
)

_Row = tuple[int, list[str]]


def find_separator(text: str, name: str, wanted: set[str], decimal: str | None) -> str:
    samples = {separator: first_rows(text, separator) for separator in "\t;,| "}
    fits = [s for s, rows in samples.items() if _usual_width(rows) > 1]
    spaced = [row for _, row in samples[" "][-5:] if any(map(NUMBER.fullmatch, row))]
    if fits[:1] not in (["\t"], [";"]) and " " in fits and spaced:
        if all(_is_value(cell) for row in spaced for cell in row):
            return " "
        fits.remove(" ")
    if fits[:1] == [","] and decimal != ".":
        # One column with decimal commas looks like two of whole numbers.
        lines = [",".join(row).strip() for _, row in samples[","]]
        first = next((i for i, line in enumerate(lines) if re.fullmatch(r"[-+]?\d+(,\d+)?", line)), None)
        if first is not None and all(re.fullmatch(r"[-+]?\d+(,\d+)?", line) for line in lines[first:]):
            above = lines[first - 1] if first else ","
            if decimal or ("," not in above and folded(above) in wanted):
                return ";"
            if "," not in above:
                raise Mistake(
                    f"{name}, line {samples[','][first][0]}: {lines[first]} could be one number or "
                    "two. Give each column a name in the header, or give --decimal."
                )
    return fits[0] if fits else "\t"


def row_reader(text: str, separator: str, strict: bool = False, skip: int = 0) -> Any:
    lines = io.StringIO(text.replace("\t", " ") if separator == " " else text, newline=None)
    return csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True, strict=strict)


def first_rows(text: str, separator: str) -> list[_Row]:
    """The first rows that hold anything, each with the line that it starts on."""

    def rows() -> Iterator[_Row]:
        reader, line = row_reader(text[: text.find("\n", 300_000) + 1 or None], separator), 1
        try:
            for row in reader:
                if trimmed(row):
                    yield line, trimmed(row) if separator == " " else row
                line = reader.line_num + 1
        except csv.Error:
            return

    return list(islice(rows(), SAMPLE))


def _usual_width(rows: list[_Row]) -> int:
    """The commonest in the second half, which no title reaches."""
    widths = [len(row) for _, row in rows if not is_comment(row)]
    counts = Counter(widths[len(widths) // 2 :])
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_header(sample: list[_Row], wanted: set[str]) -> tuple[list[str] | None, list[str], int]:
    """The header if there is one, the row of units below it, and the line on which the data start."""
    width, late = _usual_width(sample), [row for _, row in sample[len(sample) // 2 :]]
    numeric = {i for row in late for i, cell in enumerate(row) if NUMBER.fullmatch(cell.strip())}
    rows = [_uncommented(row, width) for _, row in sample]
    filled = max(len(trimmed(row)) for row in late)

    def values(row: list[str]) -> list[bool]:
        return [_is_value(cell) for i, cell in enumerate(row) if i in numeric and cell.strip()]

    def names(row: list[str]) -> bool:
        named = sum(bool(cell.strip()) for cell in row)
        return named >= max(min(filled, width) / 2, min(filled, 2)) and not any(values(row))

    hits = [len(wanted & set(map(folded, row))) for row in rows]
    whole = (i for i, (_, row) in enumerate(sample) if len(row) >= min(width, filled) and values(row))
    first = next((i for i in whole if all(values(sample[i][1]))), len(rows))
    if max(hits):
        # Of equals, the nearest above the data: a title may hold the names too.
        best = [i for i, count in enumerate(hits) if count == max(hits)]
        at = max((i for i in best if i < first < len(rows)), default=best[0])
    elif above := [i for i in range(first) if names(rows[i])]:
        at = above[-1] if first < len(rows) else above[0]
        at -= at - 1 in above and _are_units(rows[at])
    else:
        data = (line for line, row in sample if any(values(row)) and not is_comment(row))
        return None, [], next(data, sample[0][0])
    after = at + 1 + (at + 1 < len(rows) and bool(numeric) and _are_units(rows[at + 1]))
    units = rows[at + 1] if after > at + 1 else []
    return trimmed(rows[at]), units, sample[after][0] if after < len(sample) else sample[-1][0] + 1


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip())) or cell.strip().lower() in MISSING


def _are_units(row: list[str]) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in row)


def is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not re.fullmatch(r"#(\d+|[A-Z/0]+[!?]|N/A)", row[0].strip())


def _uncommented(row: list[str], width: int) -> list[str]:
    """numpy writes a header as a comment. A lone # may also be the name of a column of row numbers."""
    first = row[0].lstrip("# ")
    if not row[0].startswith("#") or (not first and len(row) <= width):
        return row
    return [first] * bool(first) + row[1:]


def trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\S)\s*[\[(][^\[\]()]*[\])]\s*$", "", name)).casefold() or name
