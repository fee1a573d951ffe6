"""Trains a network's weights: part of the data is held back, and the weights that do best on that part are kept."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from controllers.design.networks import descents
from controllers.design.networks.descents import Cost, Slopes
from controllers.design.networks.samples import held_back
from controllers.design.networks.slopes import Fit, Table, by_layer, weight_count
from controllers.execution.networks.model import MOST_WEIGHTS, Numbers, layer_table

Method = Literal["lm", "lbfgs", "backprop"]
LM_BY_DEFAULT, MOST_FOR_LM = 600, 5000
"""Weights. An epoch of Levenberg-Marquardt costs their square for each sample."""
EPOCHS = {"lm": 300, "lbfgs": 5000, "backprop": 5000}
PATIENCE = {"lm": 15, "lbfgs": 150, "backprop": 300}
"""The epochs in which the held-back error must fall by `PROGRESS`."""
PROGRESS = 0.99
EXACT = 1e-5
"""An error of this share of the output's spread is finer than any sensor."""
PRUNING_DECAY, NEGLIGIBLE = 1e-4, 0.03
"""Weights that this decay leaves under that size are cut."""


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...] = (8,)
    linear_path: bool | None = None
    """By default, as suits the job."""
    method: Method | None = None
    """By default, the quickest for the network's size."""
    epochs: int | None = None
    goal: float | None = None
    """A root mean square error that is good enough, in the output's unit."""
    hold_back: float = 1 / 3
    decay: float = 0.0
    prune: bool = False
    rate: float | None = None
    """Back-propagation's first. By default 0.001 for each sample of a batch, and 0.01 at most."""
    momentum: float = 0.9
    batch: int | None = None
    seed: int = 0
    progress: Callable[[int, float], None] = lambda epoch, error: None
    """Is told the least error so far after each epoch, as a share of the output's spread."""

    def method_for(self, weights: int) -> Method:
        return self.method or ("lm" if weights <= LM_BY_DEFAULT else "lbfgs")

    def layers(self, inputs: int, outputs: int, samples: int) -> Table:
        layers = layer_table([inputs, *self.hidden, outputs], bool(self.linear_path))
        count, taught = weight_count(layers), round(samples * (1 - self.hold_back))
        if count > (most := MOST_FOR_LM if self.method == "lm" else MOST_WEIGHTS):
            raise ValueError(f"the network would have {count:,} weights, and {most:,} is the most for this method.")
        # Without held-back rows nothing is claimed about other rows, so a truth table may be learned by heart.
        if samples < 2 or (self.hold_back and taught * outputs < count):
            raise ValueError(
                f"{taught} rows to train on are too few for {count} weights. "
                "Log for longer, or take fewer neurons or lags."
            )
        return layers


@dataclass(frozen=True)
class Outcome:
    weights: Numbers
    method: Method
    epochs: int
    ended: str
    """Why the training stopped."""


def first_weights(layers: Table, random: np.random.Generator) -> Numbers:
    """Small enough that each neuron starts on its slope, so that the network is no more bent than the data asks."""
    weights = np.empty(weight_count(layers))
    for _, neurons, part in by_layer(layers, weights):
        part[:] = random.normal(0, 1 / math.sqrt(part.shape[1]), part.shape)
        part *= 0.1 if neurons.stop == layers[-1, 2] else 0.7
    return weights


def train_on_table(
    features: Numbers, targets: Numbers, recipe: Recipe, goal: float = 0.0
) -> tuple[Table, Outcome, NDArray[np.bool_]]:
    """For scaled data with a column for each sample. Also gives the samples that were held back."""
    random = np.random.default_rng(recipe.seed)
    layers = recipe.layers(len(features), len(targets), targets.shape[1])
    held = held_back(targets.shape[1], recipe.hold_back, random)
    # L-BFGS never gets to errors that single precision would blur, and takes half as long with it.
    kind: Any = np.float32 if recipe.method_for(weight_count(layers)) == "lbfgs" else np.float64
    taught, check = (
        Fit(layers, *(table.take(columns, axis=1).astype(kind, copy=False) for table in (features, targets)))
        for columns in (random.permutation(np.flatnonzero(~held)), np.flatnonzero(held))
    )
    judge = check if held.any() else taught
    return layers, train(layers, first_weights(layers, random), taught, judge.error, recipe, goal), held


def train(
    layers: Table, weights: Numbers, fit: Slopes, judge: Callable[[Numbers], float], recipe: Recipe, goal: float
) -> Outcome:
    """`judge` gives the mean squared error on the held-back samples, and `goal` is a scaled root of such an error."""
    decaying = np.ones(len(weights), bool)
    for _, _, part in by_layer(layers, decaying):
        part[:, 0] = False
    free, goal = np.ones(len(weights), bool), goal or EXACT
    if not recipe.prune:
        return _descend(Cost(fit, recipe.decay * decaying, free), weights, judge, recipe, goal)
    # The decay needs time to do its work, so the held-back error does not stop it.
    cost = Cost(fit, (recipe.decay or PRUNING_DECAY) * decaying, free)
    decayed = _descend(cost, weights, cost.value, recipe, 0.0)
    free = ~decaying | (np.abs(decayed.weights) >= NEGLIGIBLE)
    outcome = _descend(Cost(fit, np.zeros(len(weights)), free), decayed.weights * free, judge, recipe, goal)
    return replace(outcome, epochs=decayed.epochs + outcome.epochs)


def _descend(cost: Cost, weights: Numbers, judge: Callable[[Numbers], float], recipe: Recipe, goal: float) -> Outcome:
    method = recipe.method_for(len(weights))
    most = recipe.epochs or EPOCHS[method]
    best, least, epoch, ended = weights, math.sqrt(judge(weights)), 0, "the error could fall no further"
    mark, marked = least, 0
    with np.errstate(all="ignore"):
        for epoch, trial in enumerate(islice(_steps(method, cost, weights, recipe), most), 1):
            if (error := math.sqrt(judge(trial))) < least:
                best, least = trial, error
            if least < PROGRESS * mark:
                mark, marked = least, epoch
            recipe.progress(epoch, least)
            reasons = {
                "the goal was reached": least <= goal,
                "the error had stopped falling": epoch - marked >= PATIENCE[method],
                "the epochs were used up": epoch == most,
            }
            if reason := next(filter(reasons.get, reasons), None):
                ended = reason
                break
    return Outcome(best, method, epoch, ended)


def _steps(method: Method, cost: Cost, weights: Numbers, recipe: Recipe) -> Iterator[Numbers]:
    if method == "backprop":
        random = np.random.default_rng(recipe.seed)
        rate = recipe.rate or 0.001 * min(recipe.batch or 10, 10)
        return descents.back_propagation(cost, weights, float(rate), recipe.momentum, recipe.batch, random)
    return (descents.levenberg_marquardt if method == "lm" else descents.lbfgs)(cost, weights)
