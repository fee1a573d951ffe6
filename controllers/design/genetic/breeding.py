"""Variation in a population of parents: blending, crossing of bits, and differences. Genes lie in 0..1."""

import numpy as np
from numpy.random import Generator

from controllers.design.genetic.recipe import Recipe
from controllers.design.genetic.selection import Numbers, chances

OVERREACH = 0.5
"""How far beyond its parents a blended gene may lie, as a share of their distance (Eshelman's BLX)."""


class Brood:
    """The members, best first."""

    KEPT = ("members", "costs")

    def __init__(self, recipe: Recipe, members: Numbers, costs: Numbers) -> None:
        self._recipe, self._size = recipe, len(members)
        self._rank(members, costs)

    def _rank(self, members: Numbers, costs: Numbers) -> None:
        order = np.argsort(costs, kind="stable")[: self._size]
        self.members, self.costs = members[order], costs[order]

    def _parents(self, random: Generator) -> Numbers:
        return self.members[random.choice(self._size, self._size, p=chances(self._recipe.selection, self.costs))]

    def children(self, random: Generator) -> Numbers:
        mothers, fathers = self._parents(random), self._parents(random)
        fathers = np.where(random.random((self._size, 1)) < self._recipe.crossover, fathers, mothers)
        cross = self._cross_bits if self._recipe.coding == "binary" else self._blend
        return cross(mothers, fathers, random)

    def learn(self, children: Numbers, costs: Numbers) -> None:
        elite = self._recipe.elite
        self._rank(np.vstack([self.members[:elite], children]), np.concatenate([self.costs[:elite], costs]))

    def _blend(self, mothers: Numbers, fathers: Numbers, random: Generator) -> Numbers:
        shape, recipe = mothers.shape, self._recipe
        children = mothers + random.uniform(-OVERREACH, 1 + OVERREACH, shape) * (fathers - mothers)
        mutated = random.random(shape) < (1 / shape[1] if recipe.mutation is None else recipe.mutation)
        # Steps of every size, so that mutation both explores and polishes.
        steps = recipe.spread * random.standard_normal(shape) * 10 ** random.uniform(-3, 0.5, shape)
        return np.clip(children + mutated * steps, 0.0, 1.0)

    def _cross_bits(self, mothers: Numbers, fathers: Numbers, random: Generator) -> Numbers:
        """Two-point crossover of Gray codes, in which neighbouring values differ by one bit."""
        bits, mutation = self._recipe.bits, self._recipe.mutation
        top, places = 2**bits - 1, np.arange(bits - 1, -1, -1)
        levels = np.rint(np.stack([mothers, fathers]) * top).astype(np.int64)
        first, second = ((levels ^ levels >> 1)[..., np.newaxis] >> places & 1).reshape(2, self._size, -1)
        length = first.shape[1]
        cuts = random.integers(0, length + 1, (2, self._size, 1))
        strings = np.where((np.arange(length) < cuts[0]) ^ (np.arange(length) < cuts[1]), second, first)
        strings ^= random.random(strings.shape) < (1 / length if mutation is None else mutation)
        plain = np.bitwise_xor.accumulate(strings.reshape(*mothers.shape, bits), axis=2)
        return (plain << places).sum(axis=2) / top


class Differences(Brood):
    """Each member moves towards a parent and along the difference of two others, and its child replaces it if
    no worse (Storn and Price's differential evolution)."""

    def children(self, random: Generator) -> Numbers:
        members, (size, genes) = self.members, self.members.shape
        pull = self._parents(random) - members + members[random.permutation(size)] - members[random.permutation(size)]
        crossed = random.random((size, genes)) < self._recipe.crossover
        crossed[np.arange(size), random.integers(genes, size=size)] = True
        return np.clip(members + crossed * random.uniform(0.4, 0.9, (size, 1)) * pull, 0.0, 1.0)

    def learn(self, children: Numbers, costs: Numbers) -> None:
        better = costs <= self.costs
        self._rank(np.where(better[:, np.newaxis], children, self.members), np.minimum(costs, self.costs))
