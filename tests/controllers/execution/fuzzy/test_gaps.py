from dataclasses import replace

import numpy as np
import pytest

from controllers.design.fuzzy.evaluation import evaluate
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.gaps import find_gaps, gap_notes, notes_beyond_ranges, notes_on_idle_sets
from tests.support.fuzzy import ball_tracker, from_manual


def without(system, *rules):
    return replace(system, rules=tuple(rule for i, rule in enumerate(system.rules) if i not in rules))


def test_the_examples_have_no_gaps():
    for example in (ball_tracker(), from_manual("fan"), from_manual("balance")):
        assert example.cautions() == []


def test_one_missing_rule_leaves_a_single_point_which_is_found():
    system = without(from_manual("balance").system, 4 * 7 + 1)
    assert gap_notes(system) == ["no rule sets u where e is 1 and ec is -2. There it is bad."]


def test_a_missing_row_is_one_gap_for_any_value_of_the_other_input():
    system = without(from_manual("balance").system, *range(14))
    assert [str(gap) for gap in find_gaps(system)] == ["e is from -3 to -2"]


@pytest.mark.parametrize("seed", range(10))
def test_the_gaps_are_just_where_the_engine_gives_no_value(seed):
    system = without(ball_tracker().system, *np.random.default_rng(seed).choice(25, 7))
    inputs = np.array([(dx, dv) for dx in range(-3, 4) for dv in range(-3, 4)], dtype=float)
    boxes = [[gap.spans.get(name, (-3, 3)) for name in system.inputs] for gap in find_gaps(system)]
    found = [any(a <= dx <= b and c <= dv <= d for (a, b), (c, d) in boxes) for dx, dv in inputs]
    assert found == np.isnan(evaluate(system, inputs)[:, 0]).tolist()


def test_a_set_outside_its_outputs_range_is_named_and_closes_no_gap():
    text = """
        rules = ["if e is lo then u is off", "if e is hi then u is full"]
        inputs.e = { range = [0, 1], sets = ["lo", "hi"] }
        outputs.u = { range = [0, 10], sets = { off.triangle = [0, 1, 2], full.triangle = [80, 90, 100] } }
    """
    system = read_system(text, "slip.toml")
    [note] = notes_on_idle_sets(system)
    assert note.startswith("the set full of u is zero all over its range, 0 to 10")
    assert gap_notes(system) == ["no rule sets u where e is 1. There it is bad."]
    assert np.isnan(evaluate(system, np.array([[1.0]]))[0, 0])


def test_a_gap_that_only_the_bounded_norm_opens_is_found():
    system = from_manual("balance").system
    assert find_gaps(replace(system, and_method=type(system.and_method).BOUNDED))


def test_a_system_with_too_many_combinations_is_sampled():
    lines = [f'inputs.x{i} = {{ range = [0, 1], sets = ["lo", "mid", "hi"] }}' for i in range(14)]
    lines += ['rules = "if x3 is lo or x3 is mid then y is one"', "outputs.y.sets.one = 1"]
    assert {gap.spans["x3"] for gap in find_gaps(read_system("\n".join(lines), "wide.toml"))} == {(1, 1)}


def test_an_input_that_is_not_clipped_is_followed_beyond_its_range():
    system = from_manual("balance").system
    unclipped = replace(system, inputs=system.inputs | {"ec": replace(system.inputs["ec"], clip=False)})
    assert notes_beyond_ranges(system) == []
    assert "as where ec is from -9 to -4. There it is bad." in notes_beyond_ranges(unclipped)[0]
