import math
import random
from collections import Counter

import pytest

from controllers.organization.boltzmann import Machine, leanings

GROUPS = [{"a": 0.0, "b": -1.0}, {"c": 0.0, "d": 0.0}]


def test_annealing_draws_each_choice_as_often_as_boltzmanns_law_says():
    machine, chance = Machine({"b d": 1.5, "a": -0.5}), random.Random(1)
    odds = {("a", "c"): math.exp(-0.5), ("a", "d"): math.exp(-0.5), ("b", "c"): math.exp(-1), ("b", "d"): math.exp(0.5)}
    law = {choice: odd / sum(odds.values()) for choice, odd in odds.items()}
    drawn = Counter(machine.anneal(GROUPS, ("a", "c"), chance) for _ in range(1500))
    assert machine.chances(GROUPS) == pytest.approx(law)
    assert {choice: times / 1500 for choice, times in drawn.items()} == pytest.approx(law, abs=0.035)


def test_at_zero_temperature_it_only_goes_downhill_and_keeps_a_tie():
    assert Machine().settle(GROUPS, ("b", "d")) == ("a", "d")
    assert Machine({"b d": 1.5}).settle(GROUPS, ("a", "d")) == ("b", "d")


def test_twice_the_cost_gets_one_turn_in_17():
    assert Machine().chances([leanings({"a": 5, "b": 10})])[("b",)] == pytest.approx(1 / 17)


def test_hebbs_rule_moves_each_weight_by_clamped_less_free():
    machine, groups = Machine(), [{"a": 0.0, "b": 0.0, "untried": 0.0}]
    machine.learn(groups, ("a",), 20)
    assert machine.weights == {"a": 0}
    machine.learn(groups, ("b",), 10)
    assert machine.weights == {"a": -0.5, "b": 0.5}


@pytest.mark.parametrize("seed", range(5))
def test_it_learns_a_pair_that_is_cheap_only_together_and_unlearns_it_when_the_plant_changes(seed):
    machine, chance, groups = Machine(), random.Random(seed), [{"a": 0.0, "b": 0.0}, {"c": 0.0, "d": 0.0}]
    for costs in ({("a", "c"): 9, ("b", "d"): 5}, {("a", "c"): 9, ("b", "d"): 30}):
        for _ in range(150):
            choice = machine.anneal(groups, ("a", "c"), chance)
            machine.learn(groups, choice, costs.get(choice, 12) * chance.uniform(0.95, 1.05))
        assert machine.chances(groups)[min(costs, key=costs.get)] > 0.9
