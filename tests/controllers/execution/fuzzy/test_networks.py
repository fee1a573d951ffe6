"""What makes a fuzzy system a network: divisions, beliefs, rule blocks and neurons."""

import math

import numpy as np
import pytest

from controllers.design.fuzzy.conversion import convert
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.gaps import gap_notes
from tests.support.fuzzy import results

BELIEFS = """
    rules = ["if x is low then u is up with 1.4", "if x is any then u is up with 0.1", "if x is high then u is down"]
    inputs.x = { range = [0, 1], sets = ["low", "high"] }
    outputs.u.steepness = 3
    outputs.u.sets = { down.belief = [-2, 0.5, -0.4], keep.belief = [0, 2, -0.1], up.belief = [3, 1, -0.7] }
"""
BLOCKS = """
    recogniser = "state"
    rules = "if x is high then u is one"
    rule_blocks = { calm = "if x is low then u is zero", busy = "if x is low or x is high then u is ten" }
    inputs.x = { range = [0, 1], sets = ["low", "high"] }
    inputs.state = { range = [0, 1], step = 1, sets = ["calm", "busy"] }
    outputs.u.sets = { zero = 0, one = 1, ten = 10 }
"""


def divided(division, concluded="normal"):
    return f"""
        rules = "if t is {concluded} then grade is one"
        inputs.t = {{ range = [1000, 1500], sets = ["low", "normal", "high"], division = {division} }}
        outputs.grade = {{ sets.one = 1, defuzzifier = "weighted_sum", default = 0 }}
    """


def grades(division, *values):
    return np.array([results(divided(division, name), *values) for name in ("low", "normal", "high")]).T


def test_a_three_way_division_gives_the_published_memberships():
    expected = [[0.894350, 0.105650, 0], [0.006210, 0.987581, 0.006210]]
    assert grades([1230, 8, 1270, 8], 1220, 1250) == pytest.approx(np.array(expected), abs=5e-7)


def test_unequal_sigmas_give_no_negative_grade_and_the_grades_still_add_up_to_one():
    found = grades([1240, 2, 1260, 40], *range(1100, 1400, 5))
    assert found.min() == 0 and (found[:, 1] == 0).sum() > 10
    assert found.sum(axis=1) == pytest.approx(1)


def test_rules_with_one_conclusion_add_to_its_belief_and_the_output_weighs_centres_by_width_and_belief():
    supports = {(-2, 0.5, -0.4): 0.3, (0, 2, -0.1): 0, (3, 1, -0.7): 0.7 * 1.4 + 0.1}
    parts = {h: d / (1 + math.exp(-3 * (support + bias))) for (h, d, bias), support in supports.items()}
    expected = sum(h * part for h, part in parts.items()) / sum(parts.values())
    assert results(BELIEFS, 0.3, 0.3) == pytest.approx([expected] * 2)


def test_the_recogniser_picks_a_block_and_the_other_rules_hold_in_all():
    assert results(BLOCKS, (0.25, 0), (0.25, 1), (0.25, 0.4)) == pytest.approx([0.25, 7.75, 0.25])


def test_a_number_in_a_premise_is_the_weight_of_an_and_neuron():
    text = """
        and_method = "product"
        rules = "if (a is high or 0.2) and (b is high or 0.5) then u is one"
        inputs = { a = { range = [0, 1], sets = ["low", "high"] }, b = { range = [0, 1], sets = ["low", "high"] } }
        outputs.u = { sets.one = 1, defuzzifier = "weighted_sum" }
    """
    assert results(text, (0.5, 0.4), (0, 0)) == pytest.approx([0.6 * 0.7, 0.1])
    assert gap_notes(read_system(text, "neuron.toml")) == []


@pytest.mark.parametrize("text", [BELIEFS, BLOCKS, divided([1230, 8, 1270, 9])])
def test_our_toml_holds_them(text):
    system = read_system(text, "a.toml")
    assert read_system(convert(system, "a.toml").text, "a.toml") == system


@pytest.mark.parametrize("file", ["a.fis", "a.fll"])
@pytest.mark.parametrize(("text", "word"), [(BELIEFS, "beliefs"), (divided([1, 1, 2, 1]), "division")])
def test_other_formats_refuse_what_they_lack(text, word, file):
    with pytest.raises(ValueError, match=word):
        convert(read_system(text, "a.toml"), file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (divided([1270, 8, 1230, 8]), "out of order"),
        (divided([1230, -8, 1270, 8]), "sigma is -8"),
        (divided([1230, 8, 1270]), "a division takes 4 numbers"),
        (divided([1, 1, 2, 1]).replace('"normal", ', ""), "three sets"),
        (BELIEFS.replace("[0, 2, ", "[0, 0, "), "width is 0"),
        (BELIEFS.replace("keep.belief = [0, 2, -0.1]", "keep = 0"), "each set is a"),
        (BELIEFS + "outputs.u.default = 0", "Leave out default"),
        (BELIEFS.replace("x is any", "1.5"), "degree is 1.5"),
        (BLOCKS + "outputs.u.steepness = 2", "has none"),
        (BLOCKS.replace('recogniser = "state"', ""), "nothing picks"),
        (BLOCKS.replace("busy =", "bussy ="), "has no set 'bussy'"),
        (BLOCKS.replace('calm = "if x is low then u is zero",', ""), "no block for state is calm"),
    ],
    ids=lambda text: text if len(text) < 40 else "",
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        read_system(text, "a.toml")
