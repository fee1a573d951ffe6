"""The samples that a model is fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
HELD_BACK = 0.3
SHORTEST_STRETCH = 10


class Unfit(ValueError):
    """The log cannot give the model. The message says why, and what to do."""


@dataclass(frozen=True)
class Trace:
    """An input's sample acts from its own time to the next one's."""

    period: float
    inputs: Array
    """A row for each input."""
    output: Array
    stretches: list[slice]
    """The runs of samples between gaps."""

    def __len__(self) -> int:
        return len(self.output)

    def joined(self, parts: list[slice]) -> "Trace":
        """Only these parts, each a stretch."""
        edges = np.cumsum([0, *(part.stop - part.start for part in parts)]).tolist()
        rows: Any = parts[0] if len(parts) == 1 else np.r_[tuple(parts)]
        return Trace(self.period, self.inputs[:, rows], self.output[rows], list(map(slice, edges, edges[1:])))

    def between(self, start: int, stop: int) -> "Trace":
        return self.joined(self.parts_between(start, stop))

    def parts_between(self, start: int, stop: int) -> list[slice]:
        parts = [slice(max(part.start, start), min(part.stop, stop)) for part in self.stretches]
        return [part for part in parts if part.stop - part.start >= SHORTEST_STRETCH] or [slice(start, stop)]

    def coarser(self, factor: int) -> "Trace":
        """Means of an odd number of samples: the input's over the step that follows, the output's around its time."""
        factor -= 1 - factor % 2
        if factor <= 1:
            return self
        inputs, output, edges, half = [], [], [0], factor // 2
        for part in self.stretches:
            if (count := (part.stop - part.start - half) // factor) > 0:
                start, size = part.start, count * factor
                held = self.inputs[:, start + half : start + half + size].reshape(-1, count, factor)
                # A mean's rounding would make a steady input seem to move.
                inputs.append(np.where(np.ptp(held, axis=2) == 0, held[:, :, 0], held.mean(axis=2)))
                output.append(self.output[start : start + size].reshape(count, factor).mean(axis=1))
                edges.append(edges[-1] + count)
        if not output:
            return self
        return Trace(self.period * factor, np.hstack(inputs), np.hstack(output), list(map(slice, edges, edges[1:])))

    def liveliest(self, count: int) -> "Trace":
        """At most this many samples, from where the inputs vary most."""
        if len(self) <= count:
            return self
        stride = max(count // 2000, 1)
        scale = np.ptp(self.inputs[:, ::stride], axis=1) + 1e-300

        def variety(start: int) -> float:
            return float((self.inputs[:, start : start + count : stride].std(axis=1) / scale).sum())

        starts = [*range(0, len(self) - count, max(count // 4, len(self) // 500)), len(self) - count]
        start = max(starts, key=variety)
        return self.between(start, start + count)

    def first_move(self) -> int:
        """The first sample at which an input has left its starting value by more than a flicker."""
        moved = [int((np.abs(row - row[0]) > 0.02 * np.ptp(row)).argmax()) for row in self.inputs]
        return min(moved)

    def split(self) -> int:
        """Where the held-back samples start: the last share of those after the first move."""
        first = self.first_move()
        return first + round((1 - HELD_BACK) * (len(self) - first))


def recur(pole: complex, drive: NDArray[Any]) -> NDArray[Any]:
    """y[k] = pole * y[k - 1] + drive[k], from zero. Each pass doubles the reach, so few passes are needed."""
    if pole == 1:
        return np.cumsum(drive)
    block = 65536
    result = drive.astype(np.result_type(drive, pole))
    for start in range(0, len(result), block):
        part, reach, weight = result[start : start + block], 1, pole
        if start:
            part[0] += pole * result[start - 1]
        while reach < len(part) and abs(weight) > 1e-17:
            part[reach:] += weight * part[:-reach]
            reach, weight = 2 * reach, weight * weight
    return result


def delayed(values: NDArray[Any], samples: int) -> NDArray[Any]:
    """With zeros before the start."""
    result = np.zeros_like(values)
    result[samples:] = values[: max(len(values) - samples, 0)]
    return result


def rms(values: Array) -> float:
    """Of those that are not NaN."""
    if np.isnan(total := values @ values):
        return rms(values[np.isfinite(values)])
    return float(np.sqrt(total / max(len(values), 1)))
