"""Trains a network on examples, by gradient or by the genetic algorithm. Least squares finds linear conclusions."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize

from controllers.design.genetic import Recipe, Search
from controllers.design.neuro_fuzzy.knobs import LAYERS, Knobs, Layer
from controllers.design.neuro_fuzzy.least_squares import LeastSquares
from controllers.design.neuro_fuzzy.lesson import Examples, Lesson
from controllers.execution.fuzzy.system import Numbers, System

Method = Literal["gradient", "genetic"]
Penalty = Callable[[Numbers], tuple[float, Numbers | float]]
"""From the vector of `Knobs` to what it adds to the error, and the slopes of that."""
PATIENCE = 100
"""Epochs without a better held-back error."""
FIRST_STEPS = 0.05
"""Of each number's range: a melted network is near a good one already."""


@dataclass(frozen=True)
class Course:
    method: Method = "gradient"
    epochs: int = 500
    """Steps along the gradient, or generations."""
    layers: Collection[Layer] = LAYERS
    seed: int = 0
    progress: Callable[[int, float], None] = lambda epoch, error: None
    """Told the least error so far, as a share of the targets' spread."""


class Trainee:
    """The error as a function of the numbers that move. It keeps those that do best on the held-back rows."""

    def __init__(self, knobs: Knobs, lesson: Lesson, penalty: Penalty = lambda _: (0.0, 0.0)) -> None:
        self.knobs, self._lesson, self._free, self._penalty = knobs, lesson, knobs.free, penalty
        self._solvers = [LeastSquares(knobs, lesson, output) for output in knobs.solved]
        self.low, self.high = knobs.low[self._free], knobs.high[self._free]
        self.start = knobs.start[self._free].clip(self.low, self.high)
        self.best, self._least, self.idle, self.epoch = self.start, math.inf, 0, -1
        self._last: tuple[Numbers, Numbers, float] | None = None
        self.note(self.start)

    def error(self, numbers: Numbers) -> float:
        vector, drawn = self._whole(numbers)
        return self._lesson.error(vector) + drawn + self._penalty(vector)[0]

    def gradient(self, numbers: Numbers) -> tuple[float, Numbers]:
        """The conclusions are at their best, so their moving with the memberships adds nothing to the slopes."""
        vector, drawn = self._whole(numbers)
        error, slopes = self._lesson.gradient(vector)
        added, added_slopes = self._penalty(vector)
        return error + drawn + added, (slopes + added_slopes)[self._free]

    def note(self, numbers: Numbers) -> None:
        """After each epoch."""
        vector, _ = self._whole(numbers)
        error = self._lesson.held_error(vector) if self._lesson.held_rows else self._lesson.error(vector)
        error += self._penalty(vector)[0]
        self.idle, self.epoch = self.idle + 1, self.epoch + 1
        if error < self._least:
            self.best, self._least, self.idle = numbers, error, 0

    @property
    def error_so_far(self) -> float:
        return math.sqrt(self._least / len(self.knobs.system.outputs))

    def result(self) -> System:
        vector, _ = self._whole(self.knobs.rounded(self.best))
        for places in self.knobs.solved.values():
            vector[np.ravel(places)] = [float(f"{x:.8g}") for x in vector[np.ravel(places)]]
        return self.knobs.turned(vector)

    def _whole(self, numbers: Numbers) -> tuple[Numbers, float]:
        if not (self._last and np.array_equal(self._last[0], numbers)):
            vector = self.knobs.start.copy()
            vector[self._free] = numbers
            self._last = numbers.copy(), vector, sum(solver.solve(vector) for solver in self._solvers)
        return self._last[1:]


def train(system: System, learn: Examples, held: Examples, course: Course) -> System:
    """`system` is melted. Raises ValueError if the examples cannot train it."""
    knobs = Knobs(system, course.layers)
    if not (len(knobs.free) or knobs.solved):
        raise ValueError(f"its {' and '.join(course.layers)} have nothing that training moves.")
    return teach(Trainee(knobs, Lesson(system, learn, held)), course)


def teach(trainee: Trainee, course: Course) -> System:
    if len(trainee.start) and course.epochs:
        (_descend if course.method == "gradient" else _breed)(trainee, course)
    return trainee.result()


def genetic_search(knobs: Knobs, **recipe: Any) -> Search:
    """Over the free numbers, from where they stand."""
    free = knobs.free
    return Search(
        knobs.low[free],
        knobs.high[free],
        Recipe(spread=FIRST_STEPS, **recipe),
        start=knobs.start[free],
        logarithmic=knobs.by_ratio[free],
    )


def _descend(trainee: Trainee, course: Course) -> None:
    """L-BFGS on the logarithm of the error, so that neither its size nor the numbers' units matter."""
    low, high = trainee.low, trainee.high
    # Its first step has length 1.
    size = FIRST_STEPS * (high - low)

    def numbers(steps: Numbers) -> Numbers:
        return np.clip(trainee.start + steps * size, low, high)

    def objective(steps: Numbers) -> tuple[float, Numbers]:
        error, slopes = trainee.gradient(numbers(steps))
        return math.log(error + 1e-16), slopes * size / (error + 1e-16)

    def epoch(steps: Numbers) -> None:
        trainee.note(numbers(steps))
        course.progress(trainee.epoch, trainee.error_so_far)
        if trainee.idle >= PATIENCE:
            raise StopIteration

    bounds = np.column_stack([low - trainee.start, high - trainee.start]) / size[:, None]
    options = {"maxiter": course.epochs, "maxfun": 20 * course.epochs, "maxcor": 30, "ftol": 1e-8}
    minimize(objective, 0 * size, jac=True, method="L-BFGS-B", bounds=bounds, callback=epoch, options=options)


def _breed(trainee: Trainee, course: Course) -> None:
    """The least error E is the greatest fitness 1 / E."""
    search = genetic_search(trainee.knobs, seed=course.seed, budget=10**9, stall=PATIENCE)
    while not search.stopped and search.generation < course.epochs and trainee.idle < PATIENCE:
        search.tell([trainee.error(numbers) for numbers in search.ask()])
        trainee.note(search.best)
        course.progress(trainee.epoch, trainee.error_so_far)
