"""A plant model that is fed its own outputs, as it is in use, and the slopes of the error that it then makes.

Trained only to foresee the next sample, a model copies the last reading with its noise, and is poor by itself.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.design.networks.samples import Rows
from controllers.design.networks.slopes import Sweep, Table
from controllers.execution.block import clip
from controllers.execution.compiler.kernels import offline_code
from controllers.execution.networks.model import Numbers, Signal
from controllers.execution.networks.passes import forward


class FreeRun:
    """The last rows of `features` are the output's lags. The model takes those from the log only at the start of a
    stretch, and after every `horizon` samples."""

    def __init__(self, layers: Table, features: Numbers, output: Signal, rows: Rows, horizon: int | None) -> None:
        self.sweep, self.lags = Sweep(layers, features.copy()), np.array(output.lags, np.int64)
        self.bounds = [(bound - output.centre) / output.spread for bound in output.bounds]
        places = np.arange(len(rows))
        self.ages = places - np.maximum.accumulate(places * (np.diff(rows, prepend=-2) != 1))
        """How many samples the model has run by itself."""
        self.ages %= horizon or len(rows)
        self._last: tuple[bytes, Numbers] | None = None

    def results(self, weights: Numbers) -> Numbers:
        if not self._last or self._last[0] != weights.tobytes():
            results = np.empty(len(self.ages))
            _kernels()[0](self.sweep.layers, weights, self.sweep.features, self.lags, self.ages, *self.bounds, results)
            self._last = weights.tobytes(), results
        return self._last[1]


class FreeFit:
    """The mean squared error of a free run, over the samples that count."""

    def __init__(self, run: FreeRun, targets: Numbers, counts: NDArray[np.bool_]) -> None:
        self.run, self.targets, self.shares = run, targets, counts / np.sqrt(counts.sum())

    def error(self, weights: Numbers) -> float:
        return float(np.square((self.run.results(weights) - self.targets) * self.shares).sum())

    def gradient(self, weights: Numbers) -> tuple[float, Numbers]:
        return self._slopes(weights, 0)[:2]

    def curvature(self, weights: Numbers) -> tuple[float, Numbers, Numbers]:
        return self._slopes(weights, len(weights))

    def _slopes(self, weights: Numbers, size: int) -> tuple[float, Numbers, Numbers]:
        run, inputs = self.run, len(self.run.sweep.features)
        misses = (run.results(weights) - self.targets) * self.shares
        gradient, curvature = np.zeros(len(weights)), np.zeros((size, size))
        recent = np.zeros((run.lags.max() + 1, len(weights)))
        for columns, units in run.sweep.tiles(weights):
            direct, slopes = run.sweep.jacobian(weights, units, 0)
            jacobian, fed_back = direct.T.copy(), slopes[inputs - len(run.lags) : inputs]
            _kernels()[1](jacobian, fed_back, run.lags, run.ages, columns.start, recent)
            jacobian *= self.shares[columns, np.newaxis]
            gradient += misses[columns] @ jacobian
            if size:
                curvature += jacobian.T @ jacobian
        return float(misses @ misses), 2 * gradient, 2 * curvature


@cache
def _kernels() -> tuple[Any, Any]:
    return (
        offline_code(_run_freely, "void(i8[:, ::1], f8[::1], f8[:, ::1], i8[::1], i8[::1], f8, f8, f8[::1])"),
        offline_code(_carry_on, "void(f8[:, ::1], f8[:, ::1], i8[::1], i8[::1], i8, f8[:, ::1])"),
    )


def _run_freely(
    layers: Any, weights: Any, features: Any, lags: Any, ages: Any, low: float, high: float, results: Any
) -> None:
    units = np.empty((layers[-1, 2], 1))
    for k in range(len(results)):
        for i in range(len(lags)):
            if lags[i] <= ages[k]:
                features[len(features) - len(lags) + i, k] = results[k - lags[i]]
        for unit in range(len(features)):
            units[unit, 0] = features[unit, k]
        forward(layers, weights, units)
        results[k] = clip(units[-1, 0], low, high)


def _carry_on(jacobian: Any, fed_back: Any, lags: Any, ages: Any, start: int, recent: Any) -> None:
    """dy(k)/dw gains df/dy(k - lag) times dy(k - lag)/dw. `recent` is a ring of the last such rows."""
    for row in range(len(jacobian)):
        k = start + row
        for i in range(len(lags)):
            if lags[i] <= ages[k]:
                earlier, slope = (k - lags[i]) % len(recent), fed_back[i, row]
                for w in range(jacobian.shape[1]):
                    jacobian[row, w] += slope * recent[earlier, w]
        now = k % len(recent)
        for w in range(jacobian.shape[1]):
            recent[now, w] = jacobian[row, w]
