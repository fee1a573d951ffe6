"""First guesses of a process model, from a grid of lags and every whole dead time."""

from dataclasses import replace

import numpy as np

from controllers.design.identification.process import Form, Process
from controllers.design.identification.trace import Array, Trace


def guesses(trace: Trace, form: Form, free: bool, closed: bool) -> list[Process]:
    """`free` if the log need not start at rest, and `closed` if it was made under feedback."""
    part = max(trace.stretches, key=lambda part: (part.stop - part.start) * trace.inputs[0, part].std())
    u, y, period = trace.inputs[0, part], trace.output[part], trace.period
    free = free or part.start > 0
    lags = np.geomspace(0.5, 2 * len(u), 14) * period
    shapes = {
        "integrating": [Process(1, 0)],
        "fopdt": [Process(1, 0, lag) for lag in lags],
        "sopdt": [
            Process(1, 0, 2 * damping * t, t * t)
            for t in np.geomspace(1, len(u), 24) * period
            for damping in (0.25, 1.2)
        ],
    }[form]
    found = []
    for differences in range(1 + closed):
        tried = sorted(
            (pair for shape in shapes for pair in _delays(shape, u, y, period, free, differences)), key=lambda p: p[0]
        )
        short = next(guess for _, guess in tried if guess.dead_time <= tried[0][1].dead_time / 2)
        found += [tried[0][1], short]
    return list(dict.fromkeys(found))


def _delays(
    shape: Process, u: Array, y: Array, period: float, free: bool, differences: int
) -> list[tuple[float, Process]]:
    """The shape with its best dead time, its best short one and none, each after its error, by one correlation."""
    count = len(u)
    level = np.arange(count, dtype=float) if shape.lag is None else np.ones(count)
    unknown = np.c_[level, shape.free_motions(count, period)] if free else np.ones((count, 1))
    run, y, unknown = (np.diff(x, differences, axis=0) for x in (shape.response(u - u[0], period), y, unknown))
    count, basis = len(run), np.linalg.qr(unknown[:, np.abs(unknown).max(axis=0) > 0])[0]
    y = y - basis @ (basis.T @ y)
    size = 1 << (2 * count).bit_length()
    spectra = np.fft.rfft(np.c_[y, basis], size, axis=0) * np.fft.rfft(run, size).conj()[:, None]
    overlap = np.fft.irfft(spectra, size, axis=0)[: int(0.6 * count)]
    whole = np.cumsum(run**2)[::-1][: len(overlap)]
    gains = overlap[:, 0] / (np.abs(whole - (overlap[:, 1:] ** 2).sum(axis=1)) + 1e-10 * whole[0] + 1e-300)
    errors = y @ y - gains * overlap[:, 0]
    best = int(errors.argmin())
    return [
        (errors[delay], replace(shape, gain=float(gains[delay]) or 1e-9, dead_time=delay * period))
        for delay in {best, int(errors[: best // 2 + 1].argmin()), 0}
    ]
