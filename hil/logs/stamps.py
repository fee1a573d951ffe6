"""Dates and clock times as seconds. Cells of one shape are parsed once, and their digits are read as arrays."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.errors import Mistake
from hil.logs.log import Column
from hil.table_layout import MISSING, STAMP

DAY = 86400.0
_MONTHS = (
    "jan|ene feb|f[eé]v m[aä]r|mrz|mrt a[pbv]r ma[yi]|mei jun|juin jul|juil aug|ago|ao[uû] sep o[ck]t nov d[eéi][cz]"
)


class Stamps(NamedTuple):
    clock: Column
    """Seconds into the day, less the zone's offset. NaN for an empty cell."""
    day_first: NDArray[np.float32]
    """Days since 1970 if 01/02 is in February. NaN where there is no such date, and infinite without a date."""
    month_first: NDArray[np.float32]
    short: NDArray[np.bool_]
    """Where the cell is like 12:30, which was taken as hours and minutes but could be minutes and seconds."""


def read_stamps(cells: NDArray[np.bytes_], place: Callable[[int], str]) -> Stamps:
    count = len(cells)
    codes = cells.view(np.uint8).reshape(count, cells.itemsize)
    digits = codes - np.uint8(ord("0"))
    shapes = (codes - digits * (digits < 10)).view(cells.dtype)[:, 0]
    undated = np.full(count, np.inf, np.float32)
    stamps = Stamps(np.full(count, np.nan), undated, undated.copy(), np.zeros(count, bool))
    left = np.arange(count)
    while len(left):
        shape = shapes[left[0]]
        same = (shapes if len(left) == count else shapes[left]) == shape
        rows, left = left[same], left[~same]
        text = shape.decode(errors="replace")
        if text.strip().lower() in MISSING:
            continue
        found = STAMP.fullmatch(text)
        wrong = _fill(stamps, rows, found, digits if len(rows) == count else digits[rows]) if found else rows
        if len(wrong):
            cell = cells[wrong[0]].decode(errors="replace").strip()[:60]
            raise Mistake(f"{place(wrong[0])}: {cell!r} is not a time. Write 2025-01-31 14:05:09, 14:05:09 or seconds.")
    return stamps


def _fill(stamps: Stamps, rows: NDArray[np.intp], found: re.Match[str], digits: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Returns the rows that are no time after all."""

    def number(group: str) -> Any:
        if not found[group]:
            return 0
        start, total = len(found.string[: found.start(group)].encode()), np.zeros(len(rows), np.int64)
        for at in range(start, start + len(found[group])):
            total *= 10
            total += digits[:, at]
        return total

    hour, minute, second = number("hour"), number("minute"), number("second")
    wrong = np.zeros(len(rows), bool) | (minute > 59) | (second > 60)
    if found["half"]:
        wrong |= hour > 12
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    clock = hour * 3600.0 + minute * 60 + second
    if found["hour"] and not found["second"] and not (found["date"] or found["half"]):
        # A spreadsheet shows times with fractions of a second as 12:30.5.
        clock = clock / 60 if found["fraction"] else clock
        stamps.short[rows] = not found["fraction"]
    zone = (number("zone_hour") * 3600 + number("zone_minute") * 60) * (-1 if found["sign"] == "-" else 1)
    stamps.clock[rows] = clock + number("fraction") / 10 ** len(found["fraction"] or "") - zone
    if found["date"]:
        orders = _orders(found, number)
        stamps.day_first[rows] = first = _days(*orders[0])
        stamps.month_first[rows] = last = _days(*orders[1]) if len(orders) > 1 else first
        wrong |= (np.isnan(first) & np.isnan(last)) | (hour > 24)
    return rows[wrong]


def _orders(found: re.Match[str], number: Callable[[str], Any]) -> list[tuple[Any, Any, Any]]:
    """The date as year, month and day, in each way that it can be meant."""
    a, b, c = (number(part) if found[part].isdecimal() else _month(found[part]) for part in "abc")
    if not found["a"].isdecimal():
        return [(c, a, b)]
    if len(found["a"]) == 4:
        return [(a, b, c)]
    return [(c, b, a)] if "." in found["date"] or not found["b"].isdecimal() else [(c, b, a), (c, a, b)]


def _month(name: str) -> int:
    return next((n for n, start in enumerate(_MONTHS.split(), 1) if re.match(start, name.lower())), 0)


def _days(year: Any, month: Any, day: Any) -> Column:
    # Dates change seldom, and the calendar is slow.
    packed = year * 10000 + month * 100 + day
    starts = np.flatnonzero(np.diff(packed, prepend=-1))
    year, month, day = packed[starts] // 10000, packed[starts] // 100 % 100, packed[starts] % 100
    months = ((np.where(year < 100, (year + 30) % 100 + 1970, year) - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    real = (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months)
    return np.repeat(np.where(real, dates.astype(np.int64), np.nan), np.diff(starts, append=len(packed)))


def seconds(stamps: Stamps, dates: str | None, unit: float | None, place: Callable[[int], str]) -> Column:
    """From the start of the first day. `unit` is that of the last part of a time such as 12:30."""
    timed = ~np.isnan(stamps.clock)
    dated = ~np.isinf(stamps.day_first)
    if not dated.any():
        return _over_midnight(stamps, timed, unit, place)
    if (bare := timed & ~dated).any():
        raise Mistake(f"{place(int(bare.argmax()))} has no date, as other rows have. Give each row its date.")
    orders = {"dmy": stamps.day_first, "mdy": stamps.month_first}
    possible = [days for order, days in orders.items() if dates in (None, order) and not np.isnan(days).any()]
    if not possible:
        row = int(np.isnan(orders[dates or "dmy"]).argmax())
        raise Mistake(f"{place(row)}: the day and the month are in another order than in other rows, or in --dates.")
    first = int(timed.argmax())
    elapsed = [days - days[first] for days in possible]
    if len(elapsed) == 2 and not np.array_equal(*elapsed):
        # A log that runs through midnight steps by less than a day there, and by a month if it is read the wrong way.
        clock = np.diff(stamps.clock[timed])
        elapsed = [days for days in elapsed if np.abs(np.diff(days[timed]) * DAY + clock).max() < DAY]
        if len(elapsed) != 1:
            raise Mistake(f"{place(first)}: it is not clear whether the day or the month is first. Give --dates.")
    return elapsed[0].astype(np.float64) * DAY + stamps.clock


def _over_midnight(stamps: Stamps, timed: NDArray[np.bool_], unit: float | None, place: Callable[[int], str]) -> Column:
    time, clock = stamps.clock, stamps.clock[timed]
    if not len(clock):
        return time
    turn = DAY
    if stamps.short[timed].all():
        if unit is None and (clock[0] < 3600 or clock.max() >= DAY):
            raise Mistake(
                f"{place(int(timed.argmax()))}: the times could be hours and minutes, or minutes and seconds. "
                "Give --time-unit min for the first, or --time-unit s for the second."
            )
        if unit == 1:
            clock /= 60
    steps = np.diff(clock)
    if 3540 <= clock.max() < 3600 and steps.min(initial=0) < -3480:
        turn = 3600.0
    time[timed] = clock - turn * np.cumsum(np.rint(np.r_[0, steps] / turn) * (np.abs(np.r_[0, steps]) < turn))
    return time
