import json

import numpy as np
import pytest

from controllers.design.genetic import Recipe, Search, minimise
from controllers.design.genetic.selection import chances

RECIPES = [
    {},
    {"variation": "differential"},
    {"variation": "blend"},
    {"selection": "tournament"},
    {"selection": "roulette"},
    {"coding": "binary"},
    {"coding": "binary", "selection": "roulette"},
]


def bowl(x):
    return ((x - 0.7) ** 2).sum(axis=1)


def valley(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


@pytest.mark.parametrize("keys", RECIPES, ids=str)
def test_every_recipe_finds_the_bottom_of_a_bowl(keys):
    search = minimise(bowl, [-5] * 4, [5] * 4, Recipe(goal=1e-3, budget=20_000, stall=100, **keys))
    assert search.stopped == "goal"
    assert search.best == pytest.approx(0.7, abs=0.04)
    assert search.history == sorted(search.history, reverse=True)


@pytest.mark.parametrize("genes", [2, 10])
def test_the_defaults_follow_rosenbrocks_valley_to_its_end(genes):
    # From four genes on, there is a second, shallower valley at a first gene of -1.
    assert minimise(
        valley, [-2] * genes, [2] * genes, Recipe(goal=1e-10, restarts=3, budget=50_000)
    ).best == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("genes", [30, 60])
def test_the_defaults_solve_a_narrow_bowl_that_lies_askew(genes):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(genes, genes)))[0] * np.logspace(0, 1.5, genes)
    search = minimise(lambda x: (((x - 1) @ turn) ** 2).sum(axis=1), [-5] * genes, [5] * genes, Recipe(goal=1e-6))
    assert search.stopped == "goal"


def test_restarts_find_the_deepest_of_many_valleys():
    def rastrigin(x):
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)

    assert minimise(rastrigin, [-4] * 2, [6] * 2, Recipe(restarts=20, budget=30_000, goal=1e-6)).stopped == "goal"


@pytest.mark.parametrize("keys", RECIPES, ids=str)
def test_a_search_taken_up_from_its_state_ends_as_one_that_ran_through(keys):
    recipe = Recipe(seed=3, budget=640, **keys)
    search = Search([-2] * 3, [2] * 3, recipe)
    while not search.stopped:
        state, search = json.dumps(search.state()), Search([-2] * 3, [2] * 3, recipe)
        search.restore(json.loads(state))
        search.tell(valley(search.ask()))
    assert search.state() == minimise(valley, [-2] * 3, [2] * 3, recipe).state()
    assert search.state() != minimise(valley, [-2] * 3, [2] * 3, recipe.model_copy(update={"seed": 4})).state()


def test_binary_genes_move_in_steps_of_the_range_over_two_to_the_bits_less_one():
    search = Search([1], [8], Recipe(coding="binary", bits=3))
    for _ in range(3):
        asked = search.ask()
        assert set(asked.round(9).ravel()) <= set(range(1, 9))
        search.tell(-asked)
    assert search.best == [8]


def test_whole_and_logarithmic_genes_and_a_best_on_the_bound():
    def cost(x):
        return (x[:, 0] - 3) ** 2 + np.log(x[:, 1] / 2e-4) ** 2 + x[:, 2]

    search = minimise(cost, [-9, 1e-6, 1], [9, 1e3, 2], whole=[True, False, False], logarithmic=[False, True, False])
    assert search.best.tolist() == [3, pytest.approx(2e-4, rel=0.01), 1]
    assert search.stopped == "stall"


def test_the_start_is_tried_exactly_and_never_lost():
    start = [0.123, 45.6]
    search = minimise(lambda x: (x != start).any(axis=1), [0.01, 1], [1, 99], start=start, logarithmic=True)
    assert (search.best.tolist(), search.cost) == (start, 0)


def test_a_cost_that_is_not_a_number_is_the_worst():
    search = minimise(lambda x: np.where(x[:, 0] > 0.5, bowl(x), np.nan), [-5, -5], [1, 1])
    assert search.best == pytest.approx(0.7, abs=0.01)


def test_chances_of_each_selection():
    costs = np.array([1.0, 2.0, 2.0, 2.0])
    assert chances("truncation", costs).tolist() == [0.5, 0.5, 0, 0]
    assert chances("tournament", costs) * 64 == pytest.approx([37, 19, 7, 1])
    assert chances("roulette", costs) == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
