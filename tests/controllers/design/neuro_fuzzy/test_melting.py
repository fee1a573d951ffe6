import numpy as np
import pytest

from controllers.design.fuzzy.conversion import differences
from controllers.design.neuro_fuzzy.knobs import Knobs
from controllers.design.neuro_fuzzy.melting import melt
from controllers.design.neuro_fuzzy.network import Network
from controllers.execution.fuzzy.formats import read_system
from tests.support.fuzzy import PUBLIC, ball_tracker, from_manual
from tests.support.neuro_fuzzy import planted, rule_base
from tests.support.outside import shared_data

TABLE = read_system(planted(0)[1], "a.toml")
ONE_RULE = 'rules = "if a is x then y is f"\ninputs.a = { range = [0, 1], sets.x = %s }\noutputs.y.sets.f = %s'
FORMS = [("expert", False), ("expert", True), ("anfis", False), ("weighted", False), ("weighted", True)]


@pytest.mark.parametrize("form", ["expert", "anfis", "weighted"])
def test_smooth_sets_cross_half_height_where_the_triangles_did(form):
    sets = melt(TABLE, form).inputs["a"].sets
    halves = [sets["low"].grades([-0.5]), sets["normal"].grades([-0.5, 0.5]), sets["high"].grades([0.5])]
    assert np.concatenate(halves) == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(("form", "neurons"), FORMS)
def test_a_network_comes_out_of_its_file_and_of_another_melting_as_it_went_in(form, neurons):
    system = melt(TABLE, form, neurons)
    assert melt(system) == system
    assert differences(system, read_system(Network(system, None).text(), "a.json"))["y"] < 1e-15


@pytest.mark.parametrize("system", [from_manual("balance").system, ball_tracker().system], ids=["balance", "follow"])
@pytest.mark.parametrize("form", ["expert", "anfis"])
def test_a_melted_table_stays_near_the_table(system, form):
    (output,) = system.outputs.values()
    assert differences(system, melt(system, form))[output.name] < 0.2 * np.ptp(output.span)


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "approximation"])
def test_other_tools_systems_melt_and_any_numbers_within_the_bounds_can_be_saved(name):
    path = next(shared_data("fuzzy").rglob(f"{name}.fll"))
    knobs = Knobs(melt(read_system(path.read_text(), path.name)))
    for vector in (knobs.low, knobs.high):
        system = knobs.turned(vector)
        assert read_system(Network(system, None).text(), "a.json").inputs == system.inputs


@pytest.mark.parametrize(
    ("text", "form", "message"),
    [
        (rule_base(["if a is low then y is very low"]), None, "no hedge after"),
        (rule_base(["if a is low then y is low"], "abcdefg"), "weighted", "6,561 rules"),
        (ONE_RULE % ("0.5", "1"), None, "no width"),
        (ONE_RULE % ("{ s = [0, 1] }", '"a * a"'), None, "not linear"),
    ],
    ids=lambda text: text if text and len(text) < 20 else "",
)
def test_what_no_network_can_hold_is_named(text, form, message):
    with pytest.raises(ValueError, match=message):
        melt(read_system(text, "a.toml"), form)
