"""A network's error on a table of samples, and the error's slopes by its weights."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.execution.compiler.kernels import offline_code
from controllers.execution.networks.model import Numbers
from controllers.execution.networks.passes import backward, forward

Table = NDArray[np.int64]
TILE = 1024
"""The samples that go through a pass together. They stay in the processor's cache."""
CURVATURE_SAMPLES = 8192
"""The curvature only shapes a step, so this many samples do for it. With 3,072, models came out a tenth worse."""
COARSE = 1e-4
"""While the error is above this, single precision does for the curvature too, at twice the speed."""


@cache
def passes(size: int) -> tuple[Any, Any]:
    """For numbers of so many bytes."""
    given = f"i8[:, ::1], f{size}[::1], f{size}[:, ::1]"
    return offline_code(forward, f"void({given})"), offline_code(backward, f"void({given}, f{size}[:, ::1])")


def weight_count(layers: Table) -> int:
    return int(((layers[:, 2] - layers[:, 1]) * (1 + layers[:, 1] - layers[:, 0])).sum())


def by_layer(layers: Table, weights: NDArray[Any]) -> Iterator[tuple[slice, slice, NDArray[Any]]]:
    """The units that each layer reads, its own units, and a view of its weights with a row for each neuron."""
    at = 0
    for source, first, stop in layers.tolist():
        size = (stop - first) * (1 + first - source)
        shape = (stop - first, 1 + first - source, *weights.shape[1:])
        yield slice(source, first), slice(first, stop), weights[at : at + size].reshape(shape)
        at += size


class Sweep:
    """Takes the columns of `features` through a network, a tile at a time, in their own precision."""

    def __init__(self, layers: Table, features: Numbers) -> None:
        self.layers, self.features = layers, features
        self.outputs = slice(int(layers[-1, 1]), int(layers[-1, 2]))
        self.forward, self.backward = passes(features.itemsize)
        self._spaces: dict[tuple[str, int, Any], Numbers] = {}

    def space(self, name: str, rows: int, columns: int, kind: type | None = None) -> Numbers:
        if (name, columns, kind) not in self._spaces:
            self._spaces[name, columns, kind] = np.empty((rows, columns), kind or self.features.dtype)
        return self._spaces[name, columns, kind]

    def tiles(self, weights: Numbers) -> Iterator[tuple[slice, Numbers]]:
        """Each tile's columns, and its units after the forward pass."""
        (inputs, count), weights = self.features.shape, weights.astype(self.features.dtype, copy=False)
        for first in range(0, count, TILE):
            columns = slice(first, min(first + TILE, count))
            units = self.space("units", self.outputs.stop, columns.stop - first)
            units[:inputs] = self.features[:, columns]
            self.forward(self.layers, weights, units)
            yield columns, units

    def results(self, weights: Numbers) -> Numbers:
        results = np.empty((self.outputs.stop - self.outputs.start, self.features.shape[1]))
        for columns, units in self.tiles(weights):
            results[:, columns] = units[self.outputs]
        return results

    def slopes(self, weights: Numbers, units: Numbers, at_outputs: Numbers) -> Numbers:
        slopes = self.space("slopes", *units.shape)
        slopes[self.outputs] = at_outputs
        self.backward(self.layers, weights.astype(units.dtype, copy=False), units, slopes)
        return slopes

    def jacobian(
        self, weights: Numbers, units: Numbers, output: int, kind: type = np.float64
    ) -> tuple[Numbers, Numbers]:
        """The slope of one output in each sample of a tile: by each weight, and by each unit."""
        chosen = np.arange(self.outputs.stop - self.outputs.start)[:, np.newaxis] == output
        slopes: Numbers = self.slopes(weights, units, chosen.astype(float)).astype(kind, copy=False)
        jacobian, units = self.space("jacobian", len(weights), units.shape[1], kind), units.astype(kind, copy=False)
        for sources, neurons, part in by_layer(self.layers, jacobian):
            part[:, 0] = slopes[neurons]
            np.multiply(slopes[neurons, np.newaxis], units[sources], out=part[:, 1:])
        return jacobian, slopes


class Fit:
    """The mean squared error of a network on some samples, which should be in no order."""

    def __init__(self, layers: Table, features: Numbers, targets: Numbers) -> None:
        self.sweep, self.targets = Sweep(layers, features), targets

    def error(self, weights: Numbers) -> float:
        misses = self.sweep.results(weights) - self.targets
        return float(np.square(misses, out=misses).mean())

    def gradient(self, weights: Numbers) -> tuple[float, Numbers]:
        """The error, and its slope by each weight."""
        sweep, error, gradient = self.sweep, 0.0, np.zeros(len(weights))
        parts = list(by_layer(sweep.layers, gradient))
        for columns, units in sweep.tiles(weights):
            misses = units[sweep.outputs] - self.targets[:, columns]
            error += float(np.vdot(misses, misses))
            slopes = sweep.slopes(weights, units, misses)
            for sources, neurons, part in parts:
                part[:, 0] += slopes[neurons].sum(axis=1)
                part[:, 1:] += slopes[neurons] @ units[sources].T
        return error / self.targets.size, 2 * gradient / self.targets.size

    def curvature(self, weights: Numbers) -> tuple[float, Numbers, Numbers]:
        """Those two, and Gauss and Newton's estimate of the second derivatives."""
        sweep, (error, gradient) = self.sweep, self.gradient(weights)
        curvature, seen = np.zeros((len(weights), len(weights))), 0
        for columns, units in sweep.tiles(weights):
            for output in range(len(self.targets)):
                jacobian, _ = sweep.jacobian(weights, units, output, np.float32 if error > COARSE else np.float64)
                curvature += jacobian @ jacobian.T
                seen += jacobian.shape[1]
            if columns.stop >= max(CURVATURE_SAMPLES, 20 * len(weights)):
                break
        return error, gradient, 2 * curvature / seen
