"""Variation that learns the directions in which the cost falls.

The better half are crossed all at once, into their weighted mean, and children are that mean with a mutation whose
covariance adapts. The rates are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import math

import numpy as np
from numpy.random import Generator

from controllers.design.genetic.bowl import MEMORY, MOST_FOR_BOWL, bottoms, terms
from controllers.design.genetic.selection import Numbers

MARGIN = 0.02
"""Genes turn back this far beyond 0 and 1, so that a bound itself can be reached."""
LEAST_JUMP = 0.3
"""The least deviation of a gene that moves in steps, in steps. With less it would never move again."""


def folded(genes: Numbers) -> Numbers:
    """Genes from anywhere, mirrored into 0..1."""
    width = 1 + 2 * MARGIN
    return np.clip(width - np.abs((genes + MARGIN) % (2 * width) - width) - MARGIN, 0.0, 1.0)


class Cloud:
    KEPT = ("mean", "stride", "covariance", "trail", "stride_trail", "tried", "costs")

    def __init__(self, mean: Numbers, stride: float, size: int, steps: Numbers) -> None:
        """`steps` has the step of each gene that is a whole number, and zero for the others."""
        n = len(mean)
        self.mean, self.stride, self.covariance = mean, np.float64(stride), np.eye(n)
        self.trail, self.stride_trail = np.zeros(n), np.zeros(n)
        self.tried, self.costs = np.empty(0), np.empty(0)
        """The latest children, end to end, to which a bowl is fitted."""
        self._size, self._least = size, (LEAST_JUMP * steps) ** 2
        ranks = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, poor = ranks[: size // 2], ranks[size // 2 :]
        parents = self._parents = good.sum() ** 2 / (good**2).sum()
        self._by_trail = 2 / ((n + 1.3) ** 2 + parents)
        self._by_rank = min(1 - self._by_trail, 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents))
        shunning = min(
            1 + self._by_trail / self._by_rank,
            1 + 2 * poor.sum() ** 2 / (poor**2).sum() / (parents + 2),
            (1 - self._by_trail - self._by_rank) / (n * self._by_rank),
        )
        self._weights = np.concatenate([good / good.sum(), -shunning * poor / poor.sum()])
        self._fading = (4 + parents / n) / (n + 4 + 2 * parents / n)
        self._stride_fading = (parents + 2) / (n + parents + 5)
        self._damping = 1 + 2 * max(0.0, math.sqrt((parents - 1) / (n + 1)) - 1) + self._stride_fading
        self._usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    def children(self, random: Generator) -> Numbers:
        variances, axes = np.linalg.eigh(self.covariance)
        lengths = np.sqrt(np.maximum(variances, variances[-1] * 1e-16))
        root = (axes * lengths) @ axes.T
        self._normal = random.standard_normal((self._size, len(self.mean)))
        if len(self.costs):
            seen = (self.tried.reshape(len(self.costs), -1) - self.mean) @ ((axes / lengths) @ axes.T) / self.stride
            guesses = bottoms(seen, self.costs, 1.5 * self._usual_length)
            self._normal[: len(guesses)] = guesses
        self._moves = self._normal @ root
        return folded(self.mean + self.stride * self._moves)

    def learn(self, children: Numbers, costs: Numbers) -> None:
        order, half, n = np.argsort(costs, kind="stable"), self._size // 2, len(self.mean)
        normal, moves, weights = self._normal[order], self._moves[order], self._weights.copy()
        if n <= MOST_FOR_BOWL:
            self.tried = np.append(self.tried, self.mean + self.stride * self._moves)[-MEMORY * terms(n) * n :]
            self.costs = np.append(self.costs, costs)[-MEMORY * terms(n) :]
        move = weights[:half] @ moves[:half]
        self.mean = self.mean + self.stride * move
        self.stride_trail = self._followed(self.stride_trail, weights[:half] @ normal[:half], self._stride_fading)
        length = math.sqrt(self.stride_trail @ self.stride_trail) / self._usual_length
        # While the stride is far too short, the trail would stretch the covariance in its place.
        self.trail = self._followed(self.trail, move * (length < 1.4 + 2 / (n + 1)), self._fading)
        kept = 1 - self._by_trail - self._by_rank * weights.sum()
        weights[half:] *= n / (normal[half:] ** 2).sum(axis=1)
        learned = self._by_trail * np.outer(self.trail, self.trail) + self._by_rank * (moves.T * weights) @ moves
        self.covariance = kept * self.covariance + learned
        growth = min(self._stride_fading / self._damping * (length - 1), 1.0)
        # A plateau shows no way down, so look further.
        growth += 0.3 * (costs[order[0]] == costs[order[-self._size // 4]])
        variances = self.covariance.diagonal()
        self.stride = np.clip(self.stride * math.exp(growth), 1e-16, 0.5 / math.sqrt(variances.max()))
        np.fill_diagonal(self.covariance, np.maximum(variances, self._least / self.stride**2))

    def _followed(self, trail: Numbers, move: Numbers, fading: float) -> Numbers:
        return (1 - fading) * trail + math.sqrt(fading * (2 - fading) * self._parents) * move
