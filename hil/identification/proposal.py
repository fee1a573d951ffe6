"""From the record of a test on a loop to a model, and the gains that it calls for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from controllers.design.identification.evidence import noise_of
from controllers.design.identification.fitting import Fit, fit_from
from controllers.design.identification.gains import Gains, Margins, margins, simc
from controllers.design.identification.stalls import bridged, sound_parts, stalls_in
from controllers.design.identification.study import POOR, UNKNOWN, Study, study
from controllers.design.identification.trace import Array, Trace, Unfit, rms
from controllers.execution.blocks import experiment
from hil.desks.experiment import ENDINGS
from hil.identification.loop_test import BLOCK, LoopTest
from hil.logs import read_log
from hil.records.record import Record

_ADVICE = {
    experiment.TOO_FAR: "Give a smaller --amplitude, or a larger --excursion.",
    experiment.OUT_OF_TIME: "Give a longer --for, or a larger --amplitude.",
    experiment.NEVER_STEADY: "Give a longer --for, or a larger --excursion.",
    experiment.SWINGING: "Calm it for the test, with a lower gain: --set blocks.NAME.kp=...",
    experiment.NO_ROOM: "Move the setpoint, or use --test step.",
    experiment.TOO_NOISY: "Give a larger --excursion, or filter the measurement.",
}


@dataclass(frozen=True)
class Proposal:
    study: Study[Fit]
    time: Array
    gains: Gains
    margins: Margins
    before: Margins | None


def unfinished(record: Path, test: LoopTest) -> str | None:
    """Why the test gave nothing, if it did not."""
    ending = 0
    with Record(record) as opened:
        column = opened.columns.index(f"{BLOCK}.ending")
        for rows in opened.blocks():
            ending = max(ending, int(np.nan_to_num(rows[:, column]).max()))
    if ending == experiment.DONE:
        return None
    words = ENDINGS.get(ending, "the run ended before the test did")
    return f"{words}. {_ADVICE.get(ending, '').replace('NAME', test.name)}".strip()


def propose(record: Path, test: LoopTest, derivative: bool) -> Proposal:
    """Raises Unfit."""
    fit, trace, time = _fitted(*_tested_part(record, test))
    process = fit.process
    result = study(trace, lambda part: fit if part is trace else fit_from("free", part, process.form), closed=False)
    # What a PID needs is the gain at the loop's own speed. With a long lag, that is gain / lag.
    doubt = fit.doubts[0] / abs(process.gain)
    doubt = min(doubt, fit.doubts[3] * process.lag / abs(process.gain)) if process.lag else doubt
    if result.fit(result.rmse) < POOR or doubt > UNKNOWN:
        raise Unfit(
            f"the best model fits the test to only {result.fit(result.rmse):.0f} %, with its gain uncertain by "
            f"{doubt:.0%}. Test again while nothing disturbs the plant, or with a larger --amplitude and --excursion."
        )
    if (process.gain > 0) != (test.pid.action == "heating"):
        raise Unfit(
            f'the plant answers the other way than action = "{test.pid.action}" says. Check that, and the wiring.'
        )
    noise = noise_of(trace.output) / (test.limits[1] - test.limits[0])
    gains = replace(simc(process, test.period, derivative, noise), derivative_filter=test.pid.derivative_filter)
    before = margins(process, test.gains, test.period) if test.gains else None
    return Proposal(result, time, gains, margins(process, gains, test.period), before)


def _tested_part(record: Path, test: LoopTest) -> tuple[Trace, Array]:
    """With the steady time before it."""
    moved, measured, phase = (f"{BLOCK}.{result}" for result in ("moved", "measured", "phase"))
    # Held, a missed scan looks like one with a late reply, and is mended with those.
    log = read_log(record, [moved, measured, phase], held=[moved, measured, phase])
    tested = np.flatnonzero(log[phase] == experiment.TESTING)
    start, stop = max(int(tested[0]) - round(test.settle / log.period), 0), min(int(tested[-1]) + 2, len(log))
    whole = Trace(log.period, log[moved][None], log[measured], log.stretches)
    parts = whole.parts_between(start, stop)
    return whole.joined(parts), log.time[np.r_[tuple(parts)]]


def _fitted(trace: Trace, time: Array) -> tuple[Fit, Trace, Array]:
    """With the trace as it was mended, and that one's times."""
    fit, mended, parts = _best_fit(trace), trace, trace.stretches
    # The first model is itself bent by any stalls, so it finds and bridges them only roughly.
    for _ in range(3):
        if not (stalls := stalls_in(trace.output, run := fit.simulate(trace))):
            break
        parts = sound_parts(trace, stalls)
        fit = _best_fit(mended := bridged(trace, stalls, run).joined(parts))
    return fit, mended, time[np.r_[tuple(parts)]]


def _best_fit(trace: Trace) -> Fit:
    # A loop that its PID holds steady is not at rest: the output moves with the noise.
    fits = [fit_from("free", trace, form) for form in ("integrating", "fopdt", "sopdt")]
    errors = [rms(trace.output - fit.simulate(trace)) for fit in fits]
    # Each further parameter has to earn its place.
    return min(zip(fits, errors, (1, 1.02, 1.1), strict=True), key=lambda entry: entry[1] * entry[2])[0]
