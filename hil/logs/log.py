"""What a log is, before and after it is made even."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]
MOST_ROWS = 20_000_000
MOST_CELLS = 100_000_000
"""Of the columns that are read. Each takes 8 bytes."""


@dataclass(frozen=True)
class Reading:
    """What a user can say about a log, where the file itself leaves a doubt."""

    time: str | None = None
    """The time's column. By default one with a name such as "time", if there is one."""
    period: float | None = None
    """Seconds: between the rows of a log without times, or to resample one that has them."""
    time_unit: str | None = None
    decimal: str | None = None
    dates: str | None = None
    """"dmy" or "mdy"."""
    data: Path | None = None
    """The data folder in which to look for a run."""


@dataclass
class Rows:
    """As they stand in the file, with NaN for an empty cell."""

    name: str
    time: Column | None
    columns: dict[str, Column]
    units: dict[str, str]
    place: Callable[[int], str]
    """Where a row is, for a message."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Log:
    """Every value is finite. Within a stretch, the samples are `period` apart."""

    name: str
    period: float
    timed: bool
    """False without times or a given period. Then time counts rows, and a row with an empty cell is a gap."""
    time: Column
    """Seconds from the first sample."""
    columns: dict[str, Column]
    """By the names that were asked for."""
    units: dict[str, str]
    stretches: list[slice]
    """The runs of samples between long gaps. A model with memory must not look back over a stretch's start."""
    notes: list[str]
    """What was mended or assumed, to tell the user."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def matrix(self, names: Sequence[str]) -> Column:
        """A row for each sample."""
        return np.column_stack([self.columns[name] for name in names])
