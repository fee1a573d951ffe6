"""The process models: first and second order, and integrating, each with dead time."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from controllers.design.identification.trace import Array, delayed, recur

Form = Literal["fopdt", "sopdt", "integrating"]


@dataclass(frozen=True)
class Process:
    """gain * exp(-dead_time s) / (inertia s² + lag s + 1), or gain * exp(-dead_time s) / s without a `lag`."""

    gain: float
    dead_time: float
    lag: float | None = None
    inertia: float = 0.0

    @property
    def form(self) -> Form:
        return "integrating" if self.lag is None else "sopdt" if self.inertia else "fopdt"

    @property
    def denominator(self) -> list[float]:
        return [1.0, 0.0] if self.lag is None else [self.inertia, self.lag, 1.0][not self.inertia :]

    @property
    def damping(self) -> float:
        return (self.lag or 0.0) / (2 * math.sqrt(self.inertia)) if self.inertia else math.inf

    @property
    def time_constants(self) -> tuple[float, float] | None:
        """The longer first. None if it integrates or rings."""
        if self.lag is None or self.damping < 1:
            return None
        longer = self.lag / 2 + math.sqrt(max(self.lag**2 / 4 - self.inertia, 0))
        return longer, self.inertia / longer

    @property
    def time_scale(self) -> float:
        return self.dead_time + max(self.lag or 0.0, math.sqrt(self.inertia))

    def at(self, frequencies: Array) -> NDArray[np.complex128]:
        s = 1j * frequencies
        return self.gain * np.exp(-self.dead_time * s) / np.polyval(self.denominator, s)

    def response(self, change: Array, period: float) -> Array:
        """From rest, and exact for an input that is held between samples."""
        whole, part = divmod(self.dead_time / period, 1.0)
        newer = delayed(change, int(whole) + 1)
        total = np.zeros(len(change))
        for pole, residue in self._modes():
            late = _held(pole, (1 - part) * period)
            drive = residue * late * newer
            drive[1:] += residue * (_held(pole, period) - late) * newer[:-1]
            total += recur(_exp(pole * period), drive).real
        return total

    def free_motions(self, count: int, period: float) -> Array:
        """Columns that span what it can do by itself, from any state."""
        waves = [np.exp(np.maximum(pole.real * period * np.arange(count), -60)) for pole, _ in self._modes()]
        if self.damping < 1:
            angle = self._modes()[0][0].imag * period * np.arange(count)
            waves = [waves[0] * np.cos(angle), waves[0] * np.sin(angle)]
        return np.column_stack(waves)

    def _modes(self) -> list[tuple[Any, Any]]:
        """Partial fractions: poles and residues. One of a complex pair stands for both."""
        if self.lag is None:
            return [(0.0, self.gain)]
        if not self.inertia:
            return [(-1 / self.lag, self.gain / self.lag)]
        # A double pole has no partial fractions, and two that lie this close respond alike.
        square = self.lag**2 - 4 * self.inertia
        square = square if abs(square) > 1e-8 * self.lag**2 else 1e-8 * self.lag**2
        if square < 0:
            root = cmath.sqrt(square)
            return [((root - self.lag) / (2 * self.inertia), 2 * self.gain / root)]
        gap = math.sqrt(square)
        return [(-2 / (self.lag + gap), self.gain / gap), (-(self.lag + gap) / (2 * self.inertia), -self.gain / gap)]


def _exp(value: Any) -> Any:
    return cmath.exp(value) if isinstance(value, complex) else math.exp(value)


def _held(pole: Any, time: float) -> Any:
    """What 1 / (s - pole) makes of a unit input in that time."""
    return np.expm1(pole * time) / pole if pole else time
