"""What rules hold, through a swap."""

import pytest

from hil.commands.mode import Mode
from hil.commands.setpoint import Set
from tests.support.swapping import GAIN_RULE


def test_a_new_rule_that_holds_at_once_gives_its_gain_back(start):
    rig = start()
    rig.apply(GAIN_RULE + 'blocks.loop.ti = "100 s"')
    kp = rig.live.rig.circuit.blocks["loop"]["kp"]
    assert rig.live.panel.get(kp) == 1
    rig.obey(Set(name="target", value=210))
    rig.scans(3)
    assert rig.live.panel.get(kp) == 2


def test_a_shadow_of_the_same_rig_agrees_while_a_rule_holds(start):
    rig = start(rule := 'rules.fixed = { when = "target < 205", use = { heat = "35" } }\n')
    rig.apply(rule, shadow=True)
    assert rig.live.swapping.shadow._comparison.summary()["heat"]["largest_difference"] == 0


def holding(keys, name="held", when="temp > 100"):
    return f'rules.{name} = {{ when = "{when}", {keys} }}\n'


def watched(rig, text, name):
    """The values that a signal goes through during a live change."""
    seen, before = [], rig.live.after_scan
    rig.live.after_scan = lambda: seen.append(rig[name])
    rig.wait(rig.change(text))
    rig.wait(rig.stand.advance(5))
    rig.live.after_scan = before
    return list(dict.fromkeys(seen))


# A block sees what a rule has given at the start of a scan, and `target` itself is recorded at its end.
SEEN = 'blocks.seen = { kind = "expression", value = "%s" }\n'
LOWERED, FIXED = holding("set.target = 150"), holding('use.heat = "35"')


@pytest.mark.parametrize(
    ("old", "new", "signal", "values"),
    [
        (LOWERED, holding("set.target = 140"), "target", [150, 140]),
        (LOWERED, holding('set.target = "target - 60"'), "target", [150, 140]),
        (LOWERED, holding("set.target = 150, priority = 3"), "target", [150]),
        (LOWERED, holding("set.target = 9", "other", "temp < 0") + LOWERED, "target", [150]),
        (LOWERED, holding('set.target = "target - 50"', "renamed"), "target", [150]),
        (LOWERED, holding("set.target = 9", "other", "temp < 0"), "target", [150, 200]),
        (FIXED, holding('use.heat = "9"', "other", "temp < 0") + FIXED, "heat.choice", [1, 2]),
    ],
)
def test_an_edit_of_the_rules_does_not_release_what_they_hold(start, old, new, signal, values):
    seen = SEEN % signal
    assert watched(start(old + seen), new + seen, "seen") == values


def test_a_rule_whose_condition_is_bad_holds_on_when_another_is_added(start):
    rule = "setpoints.x.value = 1\n" + holding("set.target = 150", when="sqrt(x) > 0")
    rig = start(rule)
    rig.obey(Set(name="x", value=-1))
    assert watched(rig, holding('alarm = "hot"', "other", "temp < 0") + rule, "target") == [150]


def test_an_operator_who_has_overruled_a_rule_keeps_the_setpoint(start):
    rig = start(LOWERED)
    rig.obey(Set(name="target", value=180))
    rig.scans(2)
    assert watched(rig, holding("set.target = 140"), "target") == [180]


def test_an_operator_who_has_overruled_a_rule_keeps_the_mode(start):
    rig = start(rule := holding("output.heat = 20", when="target < 190"))
    rig.obey(Set(name="target", value=180))
    assert rig.scans(3)[-1] == 20
    rig.obey(Mode(loop="heat", output=60))
    rig.scans(2)
    assert [watched(rig, f"{rule}blocks.loop.kp = {kp}", "heat") for kp in (3, 4)] == [[60], [60]]


@pytest.mark.parametrize("kp", [3, 1])
def test_a_gain_that_is_edited_while_a_rule_holds_it_is_the_one_given_back(start, kp):
    rig = start(GAIN_RULE)
    rig.apply(f"{GAIN_RULE}blocks.loop.kp = {kp}")
    rig.obey(Set(name="target", value=210))
    rig.scans(3)
    assert rig.live.panel.get(rig.live.rig.circuit.blocks["loop"]["kp"]) == kp


def test_what_a_rule_has_changed_for_good_stays_so(start):
    rig = start(rule := holding('use.heat = "35", set.loop.kp = 1, keep = true', when="target < 205"))
    rig.obey(Set(name="target", value=210))
    rig.scans(20)
    assert set(rig.apply(rule + "setpoints.target.range = [0, 900]")) == {35}
    assert rig.live.panel.get(rig.live.rig.circuit.blocks["loop"]["kp"]) == 1


def test_a_shadow_without_a_rule_has_the_setpoint_back(start):
    rig = start(LOWERED + 'outputs.heat.source = "target / 10"')
    rig.apply('outputs.heat.source = "target / 10"', shadow=True)
    assert rig.live.swapping.shadow._comparison.summary()["heat"]["asked"] == 20
