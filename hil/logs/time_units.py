"""The unit of a column of times that are plain numbers."""

import re

import numpy as np

from hil.errors import Mistake
from hil.logs.log import Column
from hil.tables import Table

_UNITS = {
    r"ns|nanos(ec(onds?)?)?": 1e-9,
    r"[uµμ]s(ec)?|micros(ec(onds?)?)?": 1e-6,
    r"ms(ecs?)?|millis(ec(onds?)?)?": 1e-3,
    r"s|se[ck]s?|seconds?|sekunden": 1.0,
    r"mins?|minute[sn]?": 60.0,
    r"h|hrs?|hours?|stunden": 3600.0,
    r"d|days?": 86400.0,
}


def _unit(word: str) -> float | None:
    return next((size for names, size in _UNITS.items() if re.fullmatch(names, word.lower().strip(". "))), None)


def stated_unit(word: str | None) -> float | None:
    if word and not _unit(word):
        raise Mistake(f"--time-unit: write ns, us, ms, s, min, h or d, not {word!r}.")
    return _unit(word) if word else None


def unit_of_numbers(table: Table, column: int, time: Column) -> float:
    """In seconds: what the header says, else what the size of a Unix time shows, else a second."""
    words = re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+", table.header[column]) if table.header else []
    if unit := _unit(table.unit(column)) or _unit("".join(words[-1:])):
        return unit
    if len(time := time[:1000][np.isfinite(time[:1000])]) < 2:
        return 1.0
    for unit in (1e-3, 1e-6, 1e-9):
        if 1e9 < time[0] * unit < 4e9:
            return unit
    # A spreadsheet keeps a date as the days since 1900, and a clock time as a fraction of a day.
    step = abs(time[-1] - time[0]) / (len(time) - 1)
    whole_seconds = abs(step * 86400 - max(round(step * 86400), 1)) < 0.002
    if (36526 < time[0] < 73051 or 0 < time[0] < 1) and step < 0.05 and whole_seconds and round(step * 1e4, 3) % 1:
        raise Mistake(
            f"{table.place(0, column)}: {time[0]:g} could be seconds, or a spreadsheet's days. "
            "Give --time-unit s or --time-unit d."
        )
    return 1.0
