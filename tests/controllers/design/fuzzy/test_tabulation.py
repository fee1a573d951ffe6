import numpy as np
import pytest

from controllers.design.fuzzy.tabulation import lookup_table, relation
from tests.support.fuzzy import ball_tracker, from_manual


def compose(matrix, *inputs):
    """Max-min composition: the output's grades, for each input given as a grade at each of its levels."""
    for grades in inputs:
        matrix = np.minimum(np.reshape(grades, (-1, *[1] * (matrix.ndim - 1))), matrix).max(axis=0)
    return matrix


def test_the_relation_matrix_gives_the_same_answers_as_rule_by_rule_inference():
    system = ball_tracker().system
    matrix, levels = relation(system, "accel"), system.outputs["accel"].levels
    sets = [compose(matrix, dx, dv) for dx in np.eye(7) for dv in np.eye(7)]
    assert [levels[grades == grades.max()].mean() for grades in sets] == lookup_table(system, 2)[1][:, 0].tolist()


def test_a_fuzzy_input_composes_to_the_set_that_its_rule_concludes():
    system = ball_tracker().system
    dx, dv = (variable.sets["NB"].grades(variable.levels) for variable in system.inputs.values())
    assert compose(relation(system, "accel"), dx, dv)[-3:].tolist() == [0.5, 0.5, 1]


def test_a_lookup_table_is_in_the_plants_units():
    inputs, results = lookup_table(from_manual("balance").system, 7)
    assert inputs[8].tolist() == [-20, -20]
    np.testing.assert_allclose(results[:, 0], -np.clip(inputs.sum(axis=1), -30, 30), atol=1e-12)


def test_what_cannot_be_tabulated_is_refused():
    system = from_manual("balance").system
    with pytest.raises(ValueError, match="Give e a step"):
        relation(system, "u")
    with pytest.raises(ValueError, match="Take fewer points"):
        lookup_table(system, 10**10)
