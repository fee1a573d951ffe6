"""Each gradient beside finite differences of the block that a rig runs."""

from dataclasses import replace

import numpy as np
import pytest

from controllers.design.neuro_fuzzy.discovery import Rivalry
from controllers.design.neuro_fuzzy.knobs import Knobs
from controllers.design.neuro_fuzzy.lesson import Examples, Lesson
from controllers.design.neuro_fuzzy.melting import melt
from controllers.design.neuro_fuzzy.training import Trainee
from controllers.execution.fuzzy.formats import read_system
from tests.support.neuro_fuzzy import planted

# Its first run compiles the backward pass.
pytestmark = pytest.mark.long

MIXED = """
    and_method = "%s"
    or_method = "%s"
    recogniser = "state"
    rules = '''
        if a is low and b is not near then y is up and z is down with 0.8
        if a is very high or (b is far and a is somewhat normal) then y is down with 0.6
        if a is extremely normal and b is seldom wide then z is up with 0.7
        if a is normal or b is near then y is up with 0.4
    '''
    rule_blocks.calm = "if b is wide then y is down with 0.9"
    rule_blocks.busy = "if a is high and b is far then z is up with 0.5"
    inputs.a = { range = [-1, 1], sets = ["low", "normal", "high"], division = [-0.2, 0.15, 0.1, 0.6] }
    inputs.b.range = [-2, 2]
    inputs.b.scale = 2
    inputs.b.sets = { near.gaussian = [0, 0.7], far.sigmoid = [1, -3], wide = { bell = [-1, 1, 2], height = 0.9 } }
    inputs.state = { range = [0, 1], step = 1, sets = ["calm", "busy"] }
    outputs.y = { aggregation = "%s", scale = 3, sets = { down.belief = [-1, 1, -0.5], up.belief = [1, 2, -0.4] } }
    outputs.z = { steepness = 3, sets = { down.belief = [-1, 1, -0.2], up.belief = [2, 1, -0.5] } }
"""
TABLE = read_system(planted(0)[1], "table.toml")
NETWORKS = {
    "expert": melt(TABLE, "expert"),
    "anfis": melt(TABLE, "anfis"),
    "weighted": melt(TABLE, "weighted"),
    "neurons": melt(TABLE, "weighted", neurons=True),
    "min, max": read_system(MIXED % ("min", "max", "max"), "mixed.toml"),
    "product, probabilistic": read_system(MIXED % ("product", "probabilistic", "probabilistic"), "mixed.toml"),
    "product, sum": read_system(MIXED % ("product", "sum", "sum"), "mixed.toml"),
}


def examples_for(system, random):
    return Examples(random.uniform(-1, 1, (60, len(system.inputs))), random.normal(size=(60, len(system.outputs))))


def differences(function, vector, places, step=1e-6):
    steps = step * np.eye(len(vector))[places]
    return np.array([function(vector + along) - function(vector - along) for along in steps]) / (2 * step)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gradient_of_every_number_agrees_with_finite_differences(name):
    system, random = NETWORKS[name], np.random.default_rng(1)
    knobs, examples = Knobs(system), examples_for(system, random)
    places = [*knobs.free, *(at for sets in knobs.solved.values() for numbers in sets for at in numbers)]
    vector = knobs.start.copy()
    vector[places] = vector[places] * random.uniform(0.8, 0.99, len(places)) + 0.002

    def error(vector):
        return (np.square(list(examples.rmse(knobs.turned(vector)).values())) / examples.targets.var(axis=0)).sum()

    found, slopes = Lesson(system, examples).gradient(vector)
    assert found == pytest.approx(error(vector))
    assert slopes[places] == pytest.approx(differences(error, vector, places), rel=1e-5, abs=1e-8)
    assert np.count_nonzero(slopes[places]) >= 0.9 * len(places) >= 20


def test_the_gradient_through_least_squares_agrees_with_finite_differences():
    system = NETWORKS["anfis"]
    trainee = Trainee(Knobs(system), Lesson(system, examples_for(system, np.random.default_rng(2))))
    expected = differences(trainee.error, trainee.start, slice(None))
    assert trainee.gradient(trainee.start)[1] == pytest.approx(expected, rel=1e-5, abs=1e-8)
    assert abs(expected).min() > 1e-6


def test_the_gradient_of_the_candidates_rivalry_agrees_with_finite_differences():
    system = NETWORKS["weighted"]
    system = replace(system, rules=(*system.rules, replace(system.rules[0], premise=system.rules[0].premise.parts[0])))
    rivalry, vector = Rivalry(system), np.random.default_rng(3).random(len(Knobs(system).start))
    assert rivalry(vector)[1] == pytest.approx(differences(lambda x: rivalry(x)[0], vector, slice(None)), abs=1e-8)
