"""Logged columns, and the scaled and lagged rows that a network learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from controllers.execution.networks.model import Numbers, Signal, taps_of

Rows = NDArray[np.intp]
PIECES = 30
"""A log is cut into this many, of which some are held back. Single rows would each have a twin in the training."""
MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Samples:
    """Finite columns of one length. Within a stretch, the rows are `period` seconds apart."""

    columns: Mapping[str, Numbers]
    stretches: Sequence[slice]
    period: float
    telling: NDArray[np.bool_] | None = None
    """The rows to learn from, if not all. The others are still their past."""

    def signal(self, name: str, lags: Sequence[int] = ()) -> Signal:
        values = self.columns[name]
        low, high = float(values.min()), float(values.max())
        if max(-low, high) > 1e100:
            raise ValueError(f"{name} reaches {max(low, high, key=abs):g}, which is no reading. Empty such cells.")
        if high - low <= 1e-12 * max(-low, high, 1e-100):
            raise ValueError(f"{name} stays at {low:g}, so nothing can be learned of it. Move it, or leave it out.")
        centre, spread, start = float(values.mean()), float(values.std()), float(values[0])
        return Signal(name=name, lags=list(lags), range=(low, high), start=start, centre=centre, spread=spread)

    def rows(self, back: int, ahead: int = 0) -> Rows:
        """Those with that many rows before and after them in their stretch."""
        rows = np.concatenate([np.arange(stretch.start + back, stretch.stop - ahead) for stretch in self.stretches])
        return rows if self.telling is None else rows[self.telling[rows]]

    def scaled(self, signals: Sequence[Signal], taps: Sequence[tuple[int, int]], rows: Rows) -> Numbers:
        """A row for each tap, and a column for each of the log's rows."""
        if len(taps) * len(rows) > MOST_CELLS:
            raise ValueError(f"{len(rows):,} rows of {len(taps)} values are too many. Give a longer --period.")
        table = np.empty((len(taps), len(rows)))
        for into, (number, lag) in zip(table, taps, strict=True):
            signal = signals[number]
            into[:] = (self.columns[signal.name][rows - lag] - signal.centre) / signal.spread
        return table

    def features(self, signals: Sequence[Signal], rows: Rows) -> Numbers:
        return self.scaled(signals, taps_of(signals), rows)

    def targets(self, outputs: Sequence[Signal], rows: Rows) -> Numbers:
        return self.scaled(outputs, [(number, 0) for number in range(len(outputs))], rows)


def longest_lag(signals: Sequence[Signal]) -> int:
    return max(lag for _, lag in taps_of(signals))


def held_back(count: int, share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """Which rows to hold back: whole pieces, from all along the log."""
    pieces = min(PIECES, count)
    held = np.zeros(pieces, bool)
    if share > 0 and pieces > 1:
        for neighbours in np.array_split(np.arange(pieces), np.clip(round(pieces * share), 1, pieces // 2)):
            held[random.choice(neighbours)] = True
    return held[np.arange(count) * pieces // count]
