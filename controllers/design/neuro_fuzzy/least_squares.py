"""Sugeno conclusions by least squares, for given memberships."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from controllers.design.neuro_fuzzy.knobs import Knobs
from controllers.design.neuro_fuzzy.lesson import Lesson
from controllers.execution.fuzzy.system import Numbers

MOST_UNKNOWNS = 2000
ROWS_AT_A_TIME = 2048
RIDGES = 10.0 ** np.arange(-11, 0, 0.5)


class LeastSquares:
    """Each conclusion is drawn towards the one that went in, so a rule that the data seldom fire keeps its own.

    How hard is settled at the first solution, on the held-back rows, or else by generalised cross-validation.
    """

    def __init__(self, knobs: Knobs, lesson: Lesson, output: str) -> None:
        system, self._lesson = knobs.system, lesson
        self._column = list(system.outputs).index(output)
        first = sum(len(o.sets) for o in list(system.outputs.values())[: self._column])
        self._sets, self._places = slice(first, first + len(knobs.solved[output])), np.array(knobs.solved[output])
        if self._places.size > min(MOST_UNKNOWNS, lesson.rows):
            limit = (
                f"the limit is {MOST_UNKNOWNS:,}" if lesson.rows > MOST_UNKNOWNS else f"there are {lesson.rows} rows"
            )
            raise ValueError(
                f"the conclusions of {output} have {self._places.size:,} numbers to fit, and {limit}. "
                "Take fewer sets or inputs."
            )
        self._prior = knobs.start[self._places]
        # With each input centred and scaled to its range, one ridge suits all the factors.
        low, high = np.array([variable.span for variable in system.inputs.values()]).T
        self._basis = np.diag(np.r_[2 / (high - low), 1.0])
        self._basis[-1, :-1] = -(high + low) / (high - low)
        self._ridge: float | None = None

    def solve(self, vector: Numbers) -> float:
        """Put the best conclusions in the vector. Returns what their departure adds to the lesson's error."""
        gram, moments, square = self._sums(vector)
        if self._ridge is None:
            self._ridge = self._best_ridge(vector.copy(), gram, moments, square)
        gram[np.diag_indices_from(gram)] += self._ridge
        change = cho_solve(cho_factor(gram, check_finite=False), moments, check_finite=False)
        self._put(vector, change)
        return float(self._ridge * (change @ change) * self._lesson.emphasis[self._column])

    def _sums(self, vector: Numbers) -> tuple[Numbers, Numbers, float]:
        lesson, size = self._lesson, self._places.size
        gram, moments, square = np.zeros((size, size)), np.zeros(size), 0.0
        for first in range(0, lesson.rows, ROWS_AT_A_TIME):
            targets = lesson.targets[first : first + ROWS_AT_A_TIME, self._column]
            inputs, shares = lesson.layers(vector, first, len(targets))
            terms, shares = np.column_stack([inputs, np.ones(len(inputs))]), shares[:, self._sets]
            rest = targets - ((shares @ self._prior) * terms).sum(axis=1)
            design = (shares[:, :, None] * (terms @ self._basis)[:, None, :]).reshape(len(targets), size)
            gram += design.T @ design
            moments += rest @ design
            square += rest @ rest
        return gram / lesson.rows, moments / lesson.rows, square / lesson.rows

    def _put(self, vector: Numbers, change: Numbers) -> Numbers:
        vector[self._places] = self._prior + change.reshape(self._places.shape) @ self._basis.T
        return vector

    def _best_ridge(self, vector: Numbers, gram: Numbers, moments: Numbers, square: float) -> float:
        powers, directions = np.linalg.eigh(gram)
        powers, along, ridges = powers.clip(0), moments @ directions, RIDGES[:, None]
        if self._lesson.held_rows:
            changes = along / (powers + ridges) @ directions.T
            errors = np.array([self._lesson.held_error(self._put(vector, change)) for change in changes])
        else:
            left = square - (along**2 * (powers + 2 * ridges) / (powers + ridges) ** 2).sum(axis=1)
            freedom = (powers / (powers + ridges)).sum(axis=1)
            errors = left.clip(0) / (1 - freedom / (self._lesson.rows + 1)) ** 2
        return float(RIDGES[errors.argmin()])
