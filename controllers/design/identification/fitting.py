"""Fits a process model to the simulated output, so that sensor noise does not bias it.

The level and the starting state enter linearly and are solved for inside each trial. Under feedback, disturbances reach
the input, so there the fit is to what the errors' own past does not foretell: a prediction-error method.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from controllers.design.identification import evidence
from controllers.design.identification.guesses import guesses
from controllers.design.identification.process import Form, Process
from controllers.design.identification.trace import Array, Trace, rms

SEARCHED, REFINED = 3000, 200_000
"""Samples. A longer log is averaged down as far as the plant's speed allows."""


@dataclass(frozen=True)
class Fit:
    process: Process
    at_rest: bool
    """Whether the log was taken to start in a steady state."""
    input_rest: float
    output_rest: float
    """A steady state."""
    doubts: tuple[float, ...]
    """Standard errors: of the gain, the dead time and, with a lag, of that, of gain / lag and of dead time + lag."""

    @property
    def vagueness(self) -> float:
        """The larger standard error, as a share: of the gain, or of the times together."""
        times = self.doubts[4] / self.process.time_scale if self.process.lag else 0.0
        return max(self.doubts[0] / abs(self.process.gain or 1e-300), times)

    def simulate(self, trace: Trace, known: int | None = None) -> Array:
        """The free run, NaN where it cannot be known. A starting state is fitted to the outputs before sample `known`,
        or in a later stretch to its own."""
        result = np.empty(len(trace))
        for number, part in enumerate(trace.stretches):
            u, y = trace.inputs[0, part], trace.output[part]
            drift = self.process.gain * (u[0] - self.input_rest)
            run = result[part]
            run[:] = self.process.response(u - u[0], trace.period) + self.output_rest
            run += drift * trace.period * np.arange(len(u)) if self.process.lag is None else drift
            if number or not self.at_rest:
                skip = _unknown_start(self.process, trace.period, len(u))
                reach = len(u) if self.process.lag is None else int(60 * _slowest(self.process) / trace.period) + 4
                motions = self.process.free_motions(min(len(u) - skip, reach), trace.period)
                seen = len(motions) if known is None or known <= part.start + skip + 3 else known - part.start - skip
                moved = run[skip : skip + len(motions)]
                moved += motions @ evidence.weights((y[skip : skip + len(motions)] - moved)[:seen], motions[:seen])
                run[:skip] = np.nan
        return result


def _slowest(process: Process) -> float:
    return max(process.lag or 0.0, 2 * process.inertia / (process.lag or 1.0))


def _unknown_start(process: Process, period: float, count: int) -> int:
    """For one dead time, the output answers inputs from before the log."""
    return min(math.ceil(process.dead_time / period), count // 2)


class _Problem:
    def __init__(self, trace: Trace, form: Form, guess: Process, start: str, closed: bool) -> None:
        """`start` is "free", or "rest" with the level fitted, or "read" with the level as it was before any move."""
        self.trace, self.form, self.guess, self.start, self.closed = trace, form, guess, start, closed
        self.at_rest = start != "free"
        self._level = float(trace.inputs[0, 0])
        longer = replace(guess, dead_time=1.2 * guess.dead_time + trace.period)
        self._skips = [_unknown_start(longer, trace.period, part.stop - part.start) for part in trace.stretches]
        self._skips[0] *= not self.at_rest
        self._rest = float(trace.output[: trace.first_move() + 1].mean())

    def process(self, x: Array) -> Process:
        lag = math.exp(x[2]) * self.trace.period if len(x) > 2 else None
        gain, dead_time = float(x[0] * self.guess.gain), float(x[1] * self.trace.period)
        return Process(gain, dead_time, lag, math.exp(x[3]) * lag**2 if lag and len(x) > 3 else 0.0)

    def errors(self, process: Process) -> tuple[Array, tuple[float, float]]:
        """Also an input and an output at which it rests."""
        trace, parts = self.trace, []
        for number, (part, skip) in enumerate(zip(trace.stretches, self._skips, strict=True)):
            u, ones = trace.inputs[0, part], np.ones(part.stop - part.start)
            level = trace.period * np.arange(len(u)) if process.lag is None else ones
            run = process.response(u - u[0], trace.period) + process.gain * (u[0] - self._level) * level
            # What is still unknown: a slope if it integrates from a free start, and else the output's level.
            unknown = level if process.lag is not None or not self.at_rest else ones
            pair = np.c_[trace.output[part] - self._rest - run, unknown][skip:]
            if number or not self.at_rest:
                motions = process.free_motions(len(pair), trace.period)
                pair -= motions @ np.linalg.lstsq(motions, pair, rcond=1e-10)[0]
            parts.append(pair)
        error, unknown = np.concatenate(parts).T
        offset = 0.0 if self.start == "read" else float(unknown @ error / (unknown @ unknown + 1e-300))
        if process.lag is None and not self.at_rest:
            return error - offset * unknown, (self._level - offset / (process.gain or 1e-300), self._rest)
        return error - offset * unknown, (self._level, self._rest + offset)

    def residuals(self, x: Array) -> Array:
        error = self.errors(self.process(x))[0]
        return evidence.surprises(error) if self.closed else error

    def solve(self) -> tuple[Fit, float]:
        from scipy.optimize import least_squares

        start, period, count = self.guess, self.trace.period, len(self.trace)
        lag = start.lag or period
        size = {"integrating": 2, "fopdt": 3, "sopdt": 4}[self.form]
        x = [1.0, start.dead_time / period, math.log(lag / period), math.log(start.inertia / lag**2 or 0.1)]
        low, high = np.array([[-np.inf, 0, -3, -9], [np.inf, 0.8 * count, math.log(100 * count), 7]])[:, :size]
        scale = rms(self.trace.output - self.trace.output.mean()) + 1e-300
        steps = [1.0, max(start.time_scale / period / 3, 1.0), 1.0, 1.0][:size]
        found = least_squares(
            lambda x: self.residuals(x) / scale,
            np.clip(x[:size], low + 1e-3, high - 1e-3),
            bounds=(low, high),
            x_scale=steps,
            ftol=1e-7,
            max_nfev=60,
        )
        process = self.process(np.where((found.x < 1e-4) & (np.arange(size) == 1), 0.0, found.x))
        # A second lag within a sample or two only trades with the dead time, and their sum is what is known.
        size -= bool(size == 4 and process.lag and process.inertia / process.lag < 2 * period)
        spread = evidence.covariance(found.jac[:, :size], found.fun)
        doubts = [abs(start.gain) * _root(spread[0, 0]), period * _root(spread[1, 1])]
        if process.lag is not None:
            slope = np.array([1 / (found.x[0] or 1e-300), 0, -1, 0][:size])
            total = np.array([0, period, process.lag, 0][:size])
            doubts += [
                process.lag * _root(spread[2, 2]),
                abs(process.gain) / process.lag * _root(slope @ spread @ slope),
                _root(total @ spread @ total),
            ]
        return Fit(process, self.at_rest, *self.errors(process)[1], tuple(map(float, doubts))), rms(found.fun) * scale


def _root(variance: float) -> float:
    return math.sqrt(variance) if variance >= 0 else math.inf


def fit_from(start: Literal["rest", "free"], trace: Trace, form: Form) -> Fit:
    """For a log that is known to start at rest, or known not to."""
    guess = _first_fit(trace, form, start, False)
    return _Problem(_averaged(trace, guess), form, guess, start, False).solve()[0]


def fit_process(trace: Trace, form: Form, closed: bool = False) -> Fit:
    """`closed` says that the log was made under feedback."""
    starts = {start: _first_fit(trace, form, start, closed) for start in ("rest", "free")}
    fine = _averaged(trace, min(starts.values(), key=lambda process: process.time_scale))
    used = fine.liveliest(REFINED)
    loose = _Problem(used, form, starts["free"], "free", closed)
    free = loose.solve()[0]
    if used is not fine:
        return free
    resting = _Problem(used, form, starts["rest"], "rest", closed)
    rest = resting.solve()[0]
    # Over the same samples, so that the two can be compared.
    free_errors = loose.errors(free.process)[0]
    rest_errors = resting.errors(rest.process)[0][-len(free_errors) :]
    floor, steady = 1e-6 * np.ptp(used.output), _leads_steadily(used, rest.process)
    # The answer to one early step looks just like a free start, which would then fit with any gain.
    later = used.inputs[0, len(used) - len(free_errors) :]
    blind = steady and (np.ptp(later) < 0.05 * np.ptp(used.inputs[0]) or free.vagueness > 3 * rest.vagueness + 0.1)
    noisy = rms(free_errors) < 1.2 * evidence.noise_of(free_errors) + floor
    if closed or noisy:
        sizes = [rms(evidence.surprises(e) if closed else e) + floor for e in (rest_errors, free_errors)]
        if 2 * len(free_errors) * math.log(sizes[0] / sizes[1]) < 9:
            return rest
    # A free start also soaks up what the model lacks, so it must do much better to overrule a steady lead.
    if blind or (steady and not closed and rms(rest_errors) < (1 if noisy else 2) * rms(free_errors)):
        return _Problem(used, form, rest.process, "read", closed).solve()[0]
    return free


def _averaged(trace: Trace, guess: Process) -> Trace:
    quickest = max(guess.time_scale / 10, min(guess.time_scale, 10 * guess.dead_time))
    return trace.coarser(min(int(quickest / trace.period / 20), len(trace) // SEARCHED))


def _leads_steadily(trace: Trace, process: Process) -> bool:
    """Whether the output, before the input's first move can have reached it, has no trend that would matter."""
    lead = trace.output[: trace.first_move() + int(process.dead_time / trace.period / 2) + 1]
    reach = len(trace) if process.lag is None else process.lag / trace.period
    return evidence.is_level(lead, reach, float(np.ptp(trace.output)))


def _first_fit(trace: Trace, form: Form, start: str, closed: bool) -> Process:
    """The best of some guesses, at each time scale that the log has."""
    fits, factor = [], len(trace) // SEARCHED + 1
    while factor:
        view = trace.liveliest(SEARCHED * factor).coarser(factor)
        tried = guesses(view, form, start == "free", closed)
        solved = [_Problem(view, form, guess, start, closed).solve() for guess in tried]
        # Of equals, such as a periodic input gives, the shortest dead time.
        least = min(error for _, error in solved) + 1e-7 * np.ptp(view.output)
        fits.append(min((fit.process for fit, error in solved if error <= 1.02 * least), key=lambda p: p.dead_time))
        resolved = fits[-1].time_scale > 20 * view.period and least < 0.5 * view.output.std()
        factor = 0 if factor == 1 or resolved else max(factor // 15, 1)
    if len(fits) == 1:
        return fits[0]
    judge = trace.liveliest(REFINED)
    return min(fits, key=lambda process: rms(_Problem(judge, form, process, "free", False).errors(process)[0]))
