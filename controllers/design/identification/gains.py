"""The PID that a process model calls for, by Skogestad's SIMC rules, and the margins that a PID leaves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from controllers.design.identification.fitting import fit_from
from controllers.design.identification.process import Process
from controllers.design.identification.trace import Array, Trace, rms

MOST_MS = 1.75
"""SIMC itself leaves 1.59 on a lag and 1.70 on an integrator."""
MOST_CHATTER = 0.05
"""What noise may move the output by, as a share of its range."""


@dataclass(frozen=True)
class Gains:
    """In standard form. `kp` has the plant's sign."""

    kp: float
    ti: float | None
    td: float = 0.0
    derivative_filter: float = 10.0


@dataclass(frozen=True)
class Margins:
    stable: bool
    ms: float
    gain_margin: float | None
    phase_margin: float | None
    """In degrees."""


def margins(process: Process, gains: Gains, period: float) -> Margins:
    """Holding the output for a period delays it by half of one."""
    slowest = max(process.time_scale, gains.ti or 0.0, period)
    w = np.geomspace(1e-3 / slowest, math.pi / period, 6000)
    s = 1j * w
    pid = 1 + (1 / (gains.ti * s) if gains.ti else 0) + gains.td * s / (1 + gains.td * s / gains.derivative_filter)
    delay = process.dead_time + period / 2
    prompt = gains.kp * pid * replace(process, dead_time=0).at(w)
    # Turned a quarter forward, two integrators start clear of the cut at -180°.
    size, phase = np.abs(prompt), np.unwrap(np.angle(prompt * 1j)) - math.pi / 2 - delay * w
    distance = 1 + size * np.exp(1j * phase)
    crossings = np.flatnonzero(np.diff(size > 1))
    turns = np.flatnonzero(np.diff(np.floor((phase + math.pi) / (2 * math.pi))) < 0)
    stable = gains.kp * process.gain > 0 and size[-1] < 1 and bool((phase[crossings] > -math.pi).all())
    return Margins(
        bool(stable),
        float(1 / np.abs(distance).min()),
        float(1 / size[turns].max()) if len(turns) else None,
        float(np.degrees(phase[crossings].min()) + 180) if len(crossings) else None,
    )


def simc(process: Process, period: float, derivative: bool = True, noise: float = 0.0) -> Gains:
    """With the closed loop's time constant at the dead time, or slower where the margins or the noise need that.

    `noise` is the measurement's, divided by the output's range.
    """
    delay = process.dead_time + period / 2
    # With next to no dead time the rule would ask for a gain that rests on the sampling alone.
    pace = max(delay, min(process.time_scale / 20, 10 * period), 2 * period)
    for _ in range(60):
        gains = _simc(process, delay, pace, derivative)
        chatter = noise * abs(gains.kp) * (1 + gains.td / (gains.td / gains.derivative_filter + period))
        if chatter <= MOST_CHATTER and (left := margins(process, gains, period)).stable and left.ms <= MOST_MS:
            break
        pace *= 1.2
    return gains


def _simc(process: Process, delay: float, pace: float, derivative: bool) -> Gains:
    if process.lag is None:
        return Gains(1 / (process.gain * (pace + delay)), 4 * (pace + delay))
    if derivative and process.damping < 0.7:
        # It rings, so the PID's zeros go on its poles.
        return Gains(process.lag / (process.gain * (pace + delay)), process.lag, process.inertia / process.lag)
    longer, shorter = process.time_constants or (process.lag / 2, process.lag / 2)
    if not derivative:
        # The half rule: the shorter lag goes half to the longer, and half to the dead time.
        longer, delay, pace, shorter = longer + shorter / 2, delay + shorter / 2, pace + shorter / 2, 0.0
    longer = max(longer, delay / 10)
    kp, ti = longer / (process.gain * (pace + delay)), min(longer, 4 * (pace + delay))
    return Gains(kp * (1 + shorter / ti), ti + shorter, shorter / (1 + shorter / ti))


def simplest(trace: Trace) -> Process:
    """The process model of a clean response: of second order only if that is much the better."""
    fits = [fit_from("rest", trace, form) for form in ("integrating", "fopdt", "sopdt")]
    errors = [rms(fit.simulate(trace) - trace.output) + 0.005 * trace.output.std() for fit in fits]
    return min(zip(fits, errors, (1, 1.05, 2), strict=True), key=lambda entry: entry[1] * entry[2])[0].process


def of_step(response: Array, period: float) -> Process:
    """From the answer to a unit step at the first sample."""
    moving = np.flatnonzero(np.abs(response - response[-1]) > 0.002 * np.ptp(response))
    output = np.r_[np.zeros(5), response[: 2 * moving.max(initial=0) + 30]]
    return simplest(Trace(period, (np.arange(len(output)) >= 5)[None].astype(float), output, [slice(0, len(output))]))
