"""The ways down the error. Each yields the weights after every epoch, and ends when it can do no better."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from controllers.design.networks.slopes import Fit
from controllers.execution.compiler.kernels import offline_code
from controllers.execution.networks.model import Numbers
from controllers.execution.networks.passes import backward, forward

REMEMBERED = 100
"""The most steps from which L-BFGS estimates the curvature."""
FASTER, SLOWER, TOLERATED = 1.05, 0.7, 1.04
"""The adaptive rate of Vogl and others (1988): up after a good epoch, down after one that is this much worse."""
JOLTED, COOLER = 3.0, 0.98
"""With steps on few samples, every other epoch is worse by chance. Only one that is this much worse is undone."""


class Slopes(Protocol):
    def error(self, weights: Numbers) -> float: ...
    def gradient(self, weights: Numbers) -> tuple[float, Numbers]: ...
    def curvature(self, weights: Numbers) -> tuple[float, Numbers, Numbers]: ...


@dataclass(frozen=True)
class Cost:
    """The error, plus `decay` times each weight's square. Only the `free` weights move."""

    fit: Slopes
    decay: Numbers
    free: NDArray[np.bool_]

    def value(self, weights: Numbers) -> float:
        return self.fit.error(weights) + float(self.decay @ weights**2)

    def gradient(self, weights: Numbers) -> tuple[float, Numbers]:
        return self._with_decay(weights, *self.fit.gradient(weights))

    def curvature(self, weights: Numbers) -> tuple[float, Numbers, Numbers]:
        error, gradient, curvature = self.fit.curvature(weights)
        curvature.flat[:: len(weights) + 1] += 2 * self.decay
        curvature[~self.free] = curvature[:, ~self.free] = 0.0
        return *self._with_decay(weights, error, gradient), curvature

    def _with_decay(self, weights: Numbers, error: float, gradient: Numbers) -> tuple[float, Numbers]:
        return error + float(self.decay @ weights**2), (gradient + 2 * self.decay * weights) * self.free


def levenberg_marquardt(cost: Cost, weights: Numbers) -> Iterator[Numbers]:
    """With Nielsen's rule for the damping: it follows how well the last step's gain was foreseen."""
    damping, unit = 0.0, np.eye(len(weights))
    while True:
        value, gradient, curvature = cost.curvature(weights)
        size = curvature.diagonal().max()
        if not (0 < size < np.inf and gradient.any()):
            return
        damping, growth = max(damping or 0.01 * size, 1e-14 * size), 2.0
        while True:
            step = np.linalg.solve(curvature + damping * unit, -gradient)
            if (gain := value - cost.value(weights + step)) > 0:
                break
            damping, growth = damping * growth, 2 * growth
            if damping > 1e10 * size:
                return
        foreseen = 0.5 * float(step @ (damping * step - gradient))
        damping *= max(0.1, 1 - (2 * min(gain / foreseen, 1.0) - 1) ** 3)
        weights = weights + step
        yield weights


def lbfgs(cost: Cost, weights: Numbers) -> Iterator[Numbers]:
    recent, (value, gradient) = _Recent(len(weights)), cost.gradient(weights)
    recent.scale = 1 / max(float(np.linalg.norm(gradient)), 1.0)
    while gradient.any():
        step = -recent.times_inverse_curvature(gradient)
        for _ in range(40):
            new_value, new_gradient = cost.gradient(weights + step)
            if new_value < value + 1e-4 * min(float(gradient @ step), 0.0):
                break
            step *= 0.4
        else:
            return
        recent.add(step, new_gradient - gradient)
        weights, value, gradient = weights + step, new_value, new_gradient
        yield weights


class _Recent:
    """A ring of steps, and of the gradient's change over each. Nocedal's two loops are written as products with the
    inverse of the triangle of steps times later changes (Byrd, Nocedal and Schnabel, 1994)."""

    def __init__(self, weights: int) -> None:
        size = int(np.clip(2_000_000 // weights, 10, REMEMBERED))
        self.steps, self.changes = np.zeros((2, size, weights))
        self.inverse, self.bends, self.scale, self.count = np.zeros((size, size)), np.zeros(size), 1.0, 0

    def add(self, step: Numbers, change: Numbers) -> None:
        place, self.count = self.count % len(self.bends), self.count + 1
        self.inverse[place] = self.inverse[:, place] = 0.0
        if (bend := float(step @ change)) <= 1e-10 * float(change @ change):
            # The error bends the wrong way here, so longer steps will pay.
            self.scale *= 2
            return
        self.inverse[:, place] = self.inverse @ (self.steps @ change) / -bend
        self.inverse[place, place], self.bends[place], self.scale = 1 / bend, bend, bend / float(change @ change)
        self.steps[place], self.changes[place] = step, change

    def times_inverse_curvature(self, gradient: Numbers) -> Numbers:
        shares = self.inverse @ (self.steps @ gradient)
        rest = self.scale * (gradient - shares @ self.changes)
        return rest + (self.bends * shares - self.changes @ rest) @ self.inverse @ self.steps


def back_propagation(
    cost: Cost, weights: Numbers, rate: float, momentum: float, batch: int | None, random: np.random.Generator
) -> Iterator[Numbers]:
    """Steps after each `batch` samples, or after all. With no hidden layer this is the delta rule."""
    velocity, value = np.zeros(len(weights)), cost.value(weights)
    while rate > 1e-12:
        trial = weights.copy()
        if batch is None:
            velocity = momentum * velocity - rate * cost.gradient(weights)[1]
            trial += velocity
        else:
            fit = cost.fit
            assert isinstance(fit, Fit)
            samples = fit.sweep.features, fit.targets, random.permutation(fit.targets.shape[1]), batch
            _epoch()(fit.sweep.layers, trial, velocity, *samples, rate * cost.free, momentum, cost.decay)
        new_value = cost.value(trial)
        if new_value <= (TOLERATED if batch is None else JOLTED) * value:
            # Steps on few samples leave a noise that only a slowly falling rate takes away.
            rate *= FASTER if new_value < value else 1.0 if batch is None else COOLER / FASTER
            weights, value = trial, new_value
        else:
            rate, velocity = rate * SLOWER, np.zeros(len(weights))
        yield weights


@cache
def _epoch() -> Any:
    samples = "f8[:, ::1], f8[:, ::1], i8[::1], i8"
    return offline_code(_in_batches, f"void(i8[:, ::1], f8[::1], f8[::1], {samples}, f8[::1], f8, f8[::1])")


def _in_batches(
    layers: Any,
    weights: Any,
    velocity: Any,
    features: Any,
    targets: Any,
    order: Any,
    batch: int,
    rates: Any,
    momentum: float,
    decay: Any,
) -> None:
    outputs, batch = layers[-1, 1], min(batch, len(order))
    units, slopes = np.empty((layers[-1, 2], batch)), np.empty((layers[-1, 2], batch))
    for start in range(0, len(order) - batch + 1, batch):
        for unit in range(len(features)):
            for s in range(batch):
                units[unit, s] = features[unit, order[start + s]]
        forward(layers, weights, units)
        for output in range(len(targets)):
            for s in range(batch):
                miss = units[outputs + output, s] - targets[output, order[start + s]]
                slopes[outputs + output, s] = 2 * miss / (batch * len(targets))
        backward(layers, weights, units, slopes)
        at = 0
        for layer in range(len(layers)):
            source, first = layers[layer, 0], layers[layer, 1]
            for neuron in range(first, layers[layer, 2]):
                for unit in range(source - 1, first):
                    slope = 2 * decay[at] * weights[at]
                    for s in range(batch):
                        slope += slopes[neuron, s] * (units[unit, s] if unit >= source else 1.0)
                    velocity[at] = momentum * velocity[at] - rates[at] * slope
                    weights[at] += velocity[at]
                    at += 1
