"""From the record of a test on a loop to a model, and the gains that it calls for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from controllers.design.identification.evidence import noise_of
from controllers.design.identification.fitting import Fit, fit_process
from controllers.design.identification.gains import Gains, Margins, margins, simc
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
    moved, measured, phase = (f"{BLOCK}.{result}" for result in ("moved", "measured", "phase"))
    log = read_log(record, [moved, measured, phase], held=[moved, phase])
    tested = np.flatnonzero(log[phase] == experiment.TESTING)
    start, stop = max(int(tested[0]) - round(test.settle / log.period), 0), int(tested[-1]) + 2
    trace = Trace(log.period, log[moved][None], log[measured], log.stretches).between(start, min(stop, len(log)))
    fits = [fit_process(trace, form) for form in ("integrating", "fopdt", "sopdt")]
    errors = [rms(trace.output - fit.simulate(trace)) for fit in fits]
    # Each further parameter has to earn its place.
    fit = min(zip(fits, errors, (1, 1.02, 1.1), strict=True), key=lambda entry: entry[1] * entry[2])[0]
    process = fit.process
    result = study(trace, lambda part: fit if part is trace else fit_process(part, process.form), closed=False)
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
    return Proposal(result, log.time[start : start + len(trace)], gains, margins(process, gains, test.period), before)
