"""ARX models: A(q) y = B1(q) u1 + B2(q) u2 + ... + a constant."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.design.identification import evidence
from controllers.design.identification.trace import Array, Trace, delayed, recur, rms

FITTED = 200_000
"""The most samples that a fit takes."""


@dataclass(frozen=True)
class Orders:
    poles: int
    terms: tuple[int, ...]
    delays: tuple[int, ...]
    """For each input, the age in samples of the newest term."""

    @property
    def ages(self) -> list[range]:
        return [range(delay, delay + terms) for delay, terms in zip(self.delays, self.terms, strict=True)]

    @property
    def size(self) -> int:
        return self.poles + sum(self.terms) + 1


@dataclass(frozen=True)
class Arx:
    orders: Orders
    a: Array
    """It starts with 1."""
    b: list[Array]
    input_means: Array
    output_mean: float
    constant: float
    """In the equation of the departures from those means."""
    at_rest: bool
    """Whether the log was taken to start in a steady state, which then stands in for the means."""

    @property
    def is_stable(self) -> bool:
        return self.settles_in(1e12)

    def settles_in(self, samples: float) -> bool:
        return bool(np.abs(np.roots(self.a)).max(initial=0) < 1 - 1 / samples)

    @property
    def gains(self) -> list[float]:
        return [float(b.sum() / (self.a.sum() or 1e-300)) for b in self.b]

    def mse(self, trace: Trace) -> float:
        """Of its predictions one sample ahead."""
        reach, errors = max(self.orders.poles, *(ages[-1] for ages in self.orders.ages)), []
        for part in trace.stretches:
            y = trace.output[part] - self.output_mean
            errors.append((np.convolve(y, self.a)[: len(y)] - self._drive(trace, part))[reach:])
        return rms(np.concatenate(errors)) ** 2

    def simulate(self, trace: Trace, known: int | None = None) -> Array:
        """The free run. A starting state is fitted to the outputs before `known`, or in a later stretch to its own."""
        result, poles = np.empty(len(trace)), np.roots(self.a)
        for part in trace.stretches:
            run, y = filtered(self._drive(trace, part), poles), trace.output[part] - self.output_mean
            seen = min(len(y) if known is None or known <= part.start + len(self.a) else known - part.start, FITTED)
            if len(poles) and (part.start or not self.at_rest):
                state = evidence.weights((y - run)[:seen], motions(poles, len(y[:seen])))[: len(y)]
                run += filtered(np.pad(state, (0, len(y) - len(state))), poles)
            result[part] = run + self.output_mean
        return result

    def _drive(self, trace: Trace, part: slice) -> Array:
        """Before a stretch, the inputs are taken to have stood at their first values."""
        drive = np.full(part.stop - part.start, self.constant)
        for u, mean, b, delay in zip(trace.inputs[:, part], self.input_means, self.b, self.orders.delays, strict=True):
            drive += delayed(np.convolve(u - u[0], b)[: len(u)], delay) + b.sum() * (u[0] - mean)
        return drive


def filtered(values: Array, poles: NDArray[Any]) -> Array:
    with np.errstate(all="ignore"):
        for pole in poles:
            values = recur(pole if pole.imag else pole.real, values)
    return np.nan_to_num(values.real, nan=1e100).clip(-1e100, 1e100)


def motions(poles: NDArray[Any], count: int) -> Array:
    pulse = filtered(1.0 * (np.arange(count) == 0), poles)
    return np.column_stack([delayed(pulse, age) for age in range(len(poles))])
