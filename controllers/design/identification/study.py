"""A fit with its checks: on held-back data, and of whether the log can bear it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from controllers.design.identification import evidence
from controllers.design.identification.fitting import Fit, fit_process
from controllers.design.identification.process import Form
from controllers.design.identification.trace import SHORTEST_STRETCH, Array, Trace, Unfit, rms

MOST_STRETCHES = 100
POOR, USELESS = 60.0, 15.0
"""Fits, in %."""
VAGUE, UNKNOWN = 0.1, 0.25
"""Standard errors, as shares of the value."""


class Simulates(Protocol):
    def simulate(self, trace: Trace, known: int | None = None) -> Array: ...


Model = TypeVar("Model", bound=Simulates)


@dataclass(frozen=True)
class Study(Generic[Model]):
    model: Model
    """Fitted to the whole log."""
    run: Array
    """Its free run."""
    split: int
    blind: Model
    """A second model, which has seen no output from sample `split` on."""
    blind_run: Array
    trace: Trace
    closed: bool
    """Whether the log was made under feedback."""

    @property
    def rmse(self) -> float:
        return rms(self.trace.output - self.run)

    @property
    def held_back_rmse(self) -> float:
        return rms(self.trace.output[self.split :] - self.blind_run[self.split :])

    def fit(self, rmse: float) -> float:
        """In %: 100 is perfect, and 0 is no better than the log's mean."""
        return 100 * (1 - rmse / float(self.trace.output.std()))


def usable(trace: Trace) -> list[slice]:
    """The stretches that are worth a starting state of their own."""
    longest = sorted(trace.stretches, key=lambda part: part.start - part.stop)[:MOST_STRETCHES]
    return sorted([p for p in longest if p.stop - p.start >= SHORTEST_STRETCH] or longest[:1], key=lambda p: p.start)


def study(trace: Trace, fit: Callable[[Trace], Model], closed: bool) -> Study[Model]:
    split = trace.split()
    model, blind = fit(trace), fit(trace.between(0, split))
    result = Study(model, model.simulate(trace), split, blind, blind.simulate(trace, split), trace, closed)
    known = np.flatnonzero(np.isfinite(result.run))
    rows = slice(known[0], None) if len(known) and len(known) == len(trace) - known[0] else known
    output = trace.output[rows]
    if len(output) < 0.65 * len(trace) or not evidence.responds(output, output - result.run[rows]):
        raise Unfit(
            "too little excitation: the output's answer to the input does not stand out from its noise and drift. "
            + (evidence.SETPOINT if closed else evidence.MORE)
        )
    if result.fit(result.rmse) < USELESS:
        raise Unfit(
            "too little excitation: the log was made under feedback, and the input mostly answers disturbances. "
            + evidence.SETPOINT
            if closed
            else "this model explains almost none of the output. Try another --model. If none fits, there is too "
            f"little excitation. {evidence.MORE}"
        )
    return result


def study_process(trace: Trace, form: Form) -> Study[Fit]:
    closed = evidence.has_feedback(trace)
    result = study(trace, lambda part: fit_process(part, form, closed), closed)
    process, doubt = result.model.process, result.model.vagueness
    if not result.model.at_rest and evidence.is_one_wave(trace.inputs[0]):
        raise Unfit(evidence.ONE_WAVE)
    too_slow = process.lag is not None and process.lag > 3 * len(trace) * trace.period
    if doubt > UNKNOWN or too_slow:
        ramps = process.lag is not None and result.model.doubts[3] < VAGUE * abs(process.gain / process.lag)
        raise Unfit(
            "the output is never seen to settle, so there is too little excitation to tell the gain from the time "
            "constant. Hold the steps for longer, or use --model integrating."
            if (ramps or too_slow) and not closed
            else f"too little excitation: the model would be uncertain by {min(doubt, 9.99):.0%}. "
            + (evidence.SETPOINT if closed else evidence.MORE)
        )
    return result
