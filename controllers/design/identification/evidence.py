"""Whether a log can bear a model: its excitation, feedback in it, and the disturbances that blur it."""

import math
from itertools import pairwise

import numpy as np

from controllers.design.identification.trace import Array, Trace, Unfit, delayed, rms

FEWEST_SAMPLES = 20
MORE = "Log a test in which the input steps up and down by more, and each step is held until the output has answered."
ONE_WAVE = f"too little excitation: the input is a single wave or ramp, which many models fit. {MORE}"
SETPOINT = "Log a test with steps of the setpoint, or with steps of the input in manual."


def check_movement(trace: Trace, inputs: list[str], output: str) -> None:
    """Raises Unfit for what shows before any fit."""
    if max(part.stop - part.start for part in trace.stretches) < FEWEST_SAMPLES:
        raise Unfit(f"it has fewer than {FEWEST_SAMPLES} samples in a row, which is too short to fit. {MORE}")
    for name, row in zip(inputs, trace.inputs, strict=True):
        if all(np.ptp(row[part]) <= 1e-9 * abs(row[part.start]) for part in trace.stretches):
            raise Unfit(f"too little excitation: {name} never changes. {MORE} Start the log before the first step.")
    if len(trace) - trace.first_move() < FEWEST_SAMPLES / 2:
        raise Unfit(f"too little excitation: the log ends just after the input first moves. {MORE}")
    if not np.ptp(trace.output):
        raise Unfit(f"too little excitation: {output} never changes. {MORE}")
    rows = trace.inputs[:, :: len(trace) // 50_000 + 1]
    rows = rows - rows.mean(axis=1, keepdims=True)
    for i in range(len(inputs) - 1, 0, -1):
        if rms(unexplained(rows[i], rows[:i].T)) < 0.03 * rms(rows[i]):
            raise Unfit(
                f"too little excitation: {inputs[i]} only moves together with {' and '.join(inputs[:i])}, so their "
                "effects cannot be told apart. Log a test that steps them at different times."
            )


def is_level(values: Array, reach: float, scale: float) -> bool:
    """Whether their trend is within chance or, kept up for `reach` samples, a trifle beside `scale`."""
    if len(values) < 4:
        return True
    time = np.arange(len(values)) - (len(values) - 1) / 2
    slope = values @ time / (time @ time)
    chance = 3 * np.std(values - slope * time) / math.sqrt(time @ time)
    return bool(abs(slope) <= chance or abs(slope) * reach < 0.02 * scale)


def is_one_wave(row: Array) -> bool:
    """A sine, a ramp or a decay follows from two of its own samples. It shows two numbers of a plant, and no third."""
    row = row[:: len(row) // 20_000 + 1]
    return all(
        rms(unexplained(row[2 * m :], np.c_[row[m:-m], row[: -2 * m], np.ones(len(row) - 2 * m)])) < 0.03 * row.std()
        for m in (len(row) // 31 + 1, len(row) // 7)
    )


def unexplained(values: Array, columns: Array) -> Array:
    """What least squares leaves."""
    return values - columns @ weights(values, columns)


def weights(values: Array, columns: Array) -> Array:
    scale = np.sqrt(np.einsum("ij,ij->j", columns, columns)) + 1e-300
    return np.linalg.lstsq(columns / scale, values, rcond=1e-10)[0] / scale


def recent_means(values: Array, reach: int) -> Array:
    """Columns of the past at ever coarser steps: the last sample, the one before, the two before those, and so on."""
    sums, edges = np.cumsum(values), [1, 2, 3]
    while edges[-1] <= reach:
        edges.append(math.ceil(1.6 * edges[-1]))
    return np.column_stack([delayed(sums, near) - delayed(sums, far) for near, far in pairwise(edges)])


def surprises(values: Array, start: int = 20) -> Array:
    """What a signal's own past does not foretell, from a sample on that has some past."""
    reach = min(len(values) // 10, 100)
    past, start = np.c_[recent_means(values - values[:3].mean(), reach), np.ones(len(values))], min(reach, start) + 1
    return unexplained(values[start:], past[start:])


def responds(output: Array, error: Array) -> bool:
    """Whether the input explains more than the output's own past does. A drift can mimic a step, but not its timing."""
    if rms(error) < 0.1 * output.std():
        return True
    for size in {max(len(output) // count, 1) for count in (2000, 200, 50)}:
        alone, aided = (
            rms(surprises(x[: len(x) // size * size].reshape(-1, size).mean(axis=1), 1)) for x in (output, error)
        )
        # Twice the log of the likelihood ratio. Chance gives about 15 at most, with the dead time free.
        if 2 * (len(output) // size) * math.log((alone + 1e-300) / (aided + 1e-300)) > 30:
            return True
    return False


def has_feedback(trace: Trace) -> bool:
    """Whether an input's moves follow from the output's, as a controller's do."""
    trace = trace.liveliest(20_000)
    return any(_follows(row, trace.output) for row in trace.inputs)


def _follows(row: Array, output: Array) -> bool:
    move, rise = np.diff(row), np.diff(output)
    if np.count_nonzero(move) < max(0.1 * len(move), 30):
        return False
    own = np.column_stack([np.ones(len(move)), row[:-1], *(delayed(move, lag) for lag in range(1, 9))])
    both = np.column_stack([own, *(delayed(rise, lag) for lag in range(4))])
    # A setpoint's steps are the largest moves, and would hide the rest.
    jumps = np.abs(move) > np.quantile(np.abs(move), 0.98)
    usual = np.convolve(jumps, np.ones(2))[: len(move)] == 0
    usual[:8] = False
    if usual.sum() < 4 * both.shape[1]:
        return False
    alone, aided = (rms(unexplained(move[usual], columns[usual])) for columns in (own, both))
    return bool(aided < 0.9 * alone and 2 * usual.sum() * math.log(alone / (aided + 1e-300)) > 40)


def covariance(jacobian: Array, error: Array) -> Array:
    """Of least-squares estimates whose errors are correlated in time, by the errors' own spectrum."""
    count = len(error)
    scale = np.linalg.norm(jacobian, axis=0) + 1e-100
    power = np.abs(np.fft.rfft(error, 2 * count)) ** 2 / count
    # The fit has emptied just the frequencies that matter, so each takes the largest of its neighbours' means.
    smooth = np.convolve(np.pad(power, 8, "reflect"), np.ones(5) / 5, "valid")
    power = np.lib.stride_tricks.sliding_window_view(smooth, 13).max(axis=1)
    spectra = np.fft.rfft(jacobian / scale, 2 * count, axis=0)
    middle = (spectra.conj().T @ (spectra * power[:, None])).real / count
    inverse = np.linalg.inv((jacobian / scale).T @ (jacobian / scale) + 1e-12 * np.eye(len(scale)))
    return inverse @ middle @ inverse / np.outer(scale, scale)


def noise_of(values: Array) -> float:
    """The part of a signal that changes from sample to sample, as one standard deviation."""
    return rms(np.diff(values[:200_000], 2)) / math.sqrt(6)
