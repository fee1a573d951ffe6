"""The Boltzmann machine that chooses between operations that could serve, with one unit for each.

Rivals inhibit each other without limit, so one unit of each group is on. The energy of a choice is minus the sum, over
the units that are on, of their leanings, their biases and the weights between them. A leaning comes from the
operation's own expected cost. Biases and weights are learned from what whole tasks cost, so they also hold what a
choice does to the other steps.
"""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from controllers.coordination.experience import FADING

Choice = tuple[str, ...]
Groups = Sequence[Mapping[str, float]]
"""For each step that has rivals, their leanings by name."""

THRIFT = 4.0
"""Before any learning, an operation that costs twice as much as its rival is 2**THRIFT times less likely."""
RATE = 1.0
HEAVIEST = 12.0
"""The bound on a weight, so that a change in the plant can be learned in a few tasks."""
ANNEALING = (8.0, 4.0, 2.0, 1.5, *[1.0] * 8)
MOST_CHOICES = 4096


def leanings(costs: Mapping[str, float]) -> dict[str, float]:
    return {name: THRIFT * math.log(min(costs.values()) / cost) for name, cost in costs.items()}


@dataclass
class Machine:
    """The memory of one task, with one set of parameters, from one state of the plant."""

    weights: dict[str, float] = field(default_factory=dict)
    """Under one unit's name its bias, and under two names their weight."""
    costs: dict[str, float] = field(default_factory=dict)
    """What the task has cost of late, by the names of the choice."""

    def energy(self, groups: Groups, choice: Choice) -> float:
        leaning = sum(group[unit] for group, unit in zip(groups, choice, strict=True))
        return -leaning - sum(self.weights.get(link, 0.0) for link in _links(choice))

    def chances(self, groups: Groups, choices: Iterable[Choice] | None = None) -> dict[Choice, float]:
        """Boltzmann's distribution at a temperature of 1, over some choices or all."""
        energies = {choice: self.energy(groups, choice) for choice in choices or product(*groups)}
        odds = _odds(list(energies.values()), 1.0)
        total = sum(odds)
        return {choice: odd / total for choice, odd in zip(energies, odds, strict=True)}

    def settle(self, groups: Groups, choice: Choice) -> Choice:
        """At zero temperature, as a Hopfield network: downhill, one group at a time, until none would change."""
        before = None
        while choice != before:
            before = choice
            for i in range(len(groups)):
                choice = min([choice, *_variants(groups, choice, i)], key=lambda c: round(self.energy(groups, c), 9))
        return choice

    def anneal(self, groups: Groups, choice: Choice, chance: random.Random) -> Choice:
        """Cool to a temperature of 1, so that each choice comes up about as often as `chances` says."""
        for temperature in ANNEALING:
            for i in range(len(groups)):
                variants = _variants(groups, choice, i)
                choice = chance.choices(variants, _odds([self.energy(groups, c) for c in variants], temperature))[0]
        return choice

    def learn(self, groups: Groups, choice: Choice, cost: float) -> None:
        """Hebb's rule, dw = RATE (p_clamped - p_free), with the units clamped to the cheapest choice on record.

        The free phase too runs over the choices on record, so nothing is held against one that has not been tried.
        """
        key = " ".join(choice)
        self.costs[key] = FADING * self.costs.get(key, cost) + (1 - FADING) * cost
        tried = {
            units: recorded
            for names, recorded in self.costs.items()
            if len(units := tuple(names.split())) == len(groups) and all(map(_has, groups, units))
        }
        changes = dict.fromkeys(_links(min(tried, key=tried.__getitem__)), 1.0)
        for free, chance in self.chances(groups, tried).items():
            for link in _links(free):
                changes[link] = changes.get(link, 0.0) - chance
        for link, change in changes.items():
            weight = self.weights.get(link, 0.0) + RATE / len(groups) * change
            self.weights[link] = max(-HEAVIEST, min(weight, HEAVIEST))


def _has(group: Mapping[str, float], unit: str) -> bool:
    return unit in group


def _links(choice: Choice) -> list[str]:
    units = sorted(set(choice))
    return [*units, *map(" ".join, combinations(units, 2))]


def _variants(groups: Groups, choice: Choice, i: int) -> list[Choice]:
    return [(*choice[:i], unit, *choice[i + 1 :]) for unit in groups[i]]


def _odds(energies: Sequence[float], temperature: float) -> list[float]:
    lowest = min(energies)
    return [math.exp((lowest - energy) / temperature) for energy in energies]
