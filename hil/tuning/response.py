"""How the emulated plant answers a small step of one output, found by running it."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from controllers.design.genetic.selection import Numbers
from controllers.execution.engine import RECORD, Engine
from hil.rig.emulation import MOVE
from hil.simulation import Setup

STEP = 0.01
"""As a share of the output's range."""
LONGEST = 1 << 20
_RIPPLE, _BEND = 0.2, 0.1
_IRREGULAR = 0.01
"""The share of its peak by which a pulse response may miss a geometric decay, where it is cut off."""


@dataclass(frozen=True)
class Response:
    pulse: Numbers
    """What the true value gains in each period after a unit step."""
    period: float
    is_linear: bool
    """Whether a smaller step gives the same. A cart that runs into its end stop does not."""

    @cached_property
    def decay(self) -> float | None:
        """From one period to the next at its end: 1 for an integrator, and None if it has not settled into that."""
        peak, span = np.abs(self.pulse).max(), len(self.pulse) // 8
        if not (0 < peak < np.inf and self.is_linear):
            return None
        if np.abs(self.pulse[-span:]).max() < 1e-6 * peak:
            return 0.0
        tail = self.pulse[-2 * span - 1 :]
        with np.errstate(all="ignore"):
            ratio = float(np.clip(np.nan_to_num(tail[-1] / tail[0]), 0.0, 1.0) ** (1 / (2 * span)))
        missed = np.abs(tail - tail[0] * ratio ** np.arange(len(tail))).max()
        return ratio if missed < _IRREGULAR * peak * (1 if ratio < 1 else 0.1) else None

    @cached_property
    def is_complete(self) -> bool:
        """Whether a longer run would show no more: it has a `decay`, or has settled but for a ripple."""
        step, later = self.pulse.cumsum(), slice(len(self.pulse) // 2, None)
        with np.errstate(all="ignore"):
            is_level = np.ptp(step[later]) < _RIPPLE * np.abs(step).max()
        return self.decay is not None or bool(self.is_linear and is_level and np.abs(self.pulse).argmax() < later.start)

    @cached_property
    def dead_time(self) -> float:
        """Where the steepest tangent of the step response leaves zero. For a plant that runs away, its first move."""
        if not self.is_complete:
            return self.period * (1 + float(np.argmax(self.pulse != 0)))
        pulse = self.pulse * np.sign(self.pulse.sum())
        steepest = int(np.argmax(pulse >= 0.98 * pulse.max()))
        return self.period * max(steepest + 1 - pulse[: steepest + 1].sum() / pulse[steepest], 1.0)

    def reach(self, seconds: float) -> float:
        """The furthest that a unit step has moved it by a time."""
        return float(np.abs(self.pulse[: round(seconds / self.period)].cumsum()).max())

    def at(self, frequencies: Numbers) -> NDArray[np.complex128]:
        """The frequency response, with the tail summed in closed form."""
        assert self.decay is not None
        turn, size = -1j * frequencies * self.period, int(len(self.pulse) ** 0.5) + 1
        rows = np.pad(self.pulse, (0, size * size - len(self.pulse))).reshape(size, size)
        within, between = (np.exp(np.outer(np.arange(size) * stride, turn)) for stride in (1, size))
        tail = self.pulse[-1] * self.decay * np.exp(turn * len(self.pulse)) / (1 - self.decay * np.exp(turn))
        return (((rows @ within) * between).sum(axis=0) + tail) * np.exp(turn)


def responses(setup: Setup, output: str, inputs: list[str]) -> dict[str, Response]:
    """From the start of the scenario, with all other outputs held. It runs until they settle, within reason."""
    program, limits = copy.copy(setup.rig.program), setup.rig.outputs[output].limits
    program.columns = {name: setup.emulation.truths[name] for name in inputs}
    engine, actuator = Engine(program), setup.emulation.actuators[output]
    sequence = engine.sequence(MOVE, RECORD)
    sequence.run(ticks=0)
    sequence.run()
    start, scans = engine.arena.copy(), min(max(setup.scenario.last_scan, 256), LONGEST // 16)
    upper = start[0, actuator["out"]] > (limits.low + limits.high) / 2
    step = STEP * (limits.high - limits.low) * (-1 if upper else 1)
    for _ in range(3):
        rows = np.empty((3, scans, len(inputs)))
        for size, record in zip((0.0, step, step / 2), rows, strict=True):
            engine.arena[:] = start
            engine.arena[0, actuator["raw"]] += size / limits.scale
            sequence.run(scans, rows=record)
        with np.errstate(all="ignore"):
            pulses = np.diff(rows[1] - rows[0], axis=0, prepend=0.0).T / step
            bends = np.abs(rows[1] + rows[0] - 2 * rows[2]).max(axis=0) / np.abs(rows[1] - rows[0]).max(axis=0)
        found = {name: Response(pulses[i], program.period, bends[i] < _BEND) for i, name in enumerate(inputs)}
        if all(response.is_complete or not response.is_linear for response in found.values()):
            break
        scans *= 4
    return found
