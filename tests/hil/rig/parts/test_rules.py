import json

import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.command import EXAMPLES, hil_json
from tests.support.manual import fenced
from tests.support.rigs import Simulated, oven, scenario_file, simulate, step
from tests.support.stands import Played
from tests.support.zones import played, rig_file, rule, setpoints

GIVEN = setpoints(x=0, y=0, z=0) + "setpoints.goal = { value = 10, range = [0, 100] }\n"


def story(folder, rules, *changes):
    """Each change is made 2 s after the last, and looked at 1 s later, through `after`."""
    steps = "".join(step(2 * n + 2, set=change) for n, change in enumerate(changes))
    run = played(folder, f"{2 * len(changes) + 2} s", GIVEN + rules, steps)
    assert run.failures == []
    run.after = lambda name: list(run[name][3::2])
    return run


def test_a_chain_fires_in_one_scan_and_is_withdrawn_with_its_support(tmp_path):
    run = story(tmp_path, rule("c", "b") + rule("b", "a or y") + rule("a", "x > 1"), "x = 2", "y = 1", "x = 0", "y = 0")
    assert list(run["c"][1:3]) == [0, 1]
    assert run.after("c") == [1, 1, 1, 0]
    assert "a fires, since x > 1 (x = 2)" in run.told("rule")
    assert "a lets go, since no longer x > 1 (x = 0)" in run.told("rule")


def test_facts_that_support_each_other_fall_together(tmp_path):
    rules = rule("a", "x or c", "certainty = 0.9") + rule("b", "a") + rule("c", "b or y")
    run = story(tmp_path, rules, "x = 1", "x = 0", "y = 1", "y = 0")
    assert run.after("b") == run.after("c") == [1, 0, 1, 0]
    assert run.after("c.certainty") == pytest.approx([0.9, 0, 1, 0])


@pytest.mark.parametrize("seed", range(10))
def test_a_random_base_gives_the_least_set_of_facts_that_it_is_closed_under(tmp_path, seed):
    random, facts = np.random.default_rng(seed), [f"f{n}" for n in range(12)]
    base = [(fact, list(random.choice([*facts, *"xyzxyz"], random.integers(1, 3)))) for fact in facts * 2]
    rules = "".join(rule(f"r{n}", " and ".join(needs), f'conclude = "{fact}"') for n, (fact, needs) in enumerate(base))
    cases = [dict(zip("xyz", random.integers(0, 2, 3), strict=True)) for _ in range(8)]
    run = story(tmp_path, rules, *(", ".join(f"{k} = {v}" for k, v in case.items()) for case in cases))
    for number, case in enumerate(cases):
        known = {name for name, value in case.items() if value}
        for _ in facts:
            known |= {fact for fact, needs in base if known.issuperset(needs)}
        assert {fact for fact in facts if run.after(fact)[number]} == known - set("xyz")


def test_evidence_adds_up_and_certainty_is_carried_along_a_chain(tmp_path):
    rules = rule("p", "x", 'conclude = "leak", certainty = 0.6') + rule("q", "y", 'conclude = "leak", certainty = 0.5')
    rules += rule("r", "z", 'deny = "leak", certainty = 0.7') + rule("s", "leak and x", "certainty = 0.5")
    run = story(tmp_path, rules + "conclusions.leak.threshold = 0.55", "y = 1", "x = 1", "z = 1")
    assert run.after("leak.certainty") == pytest.approx([0.5, 0.8, 0.1])
    assert run.after("leak") == [0, 1, 0]
    assert run.after("s.certainty") == pytest.approx([0, 0.4, 0])


def test_priority_decides_between_a_fact_and_its_denial_and_a_tie_is_an_alarm(tmp_path):
    rules = rule("a", "x") + rule("no", "y", 'deny = "a"') + rule("yes", "z", 'conclude = "a", priority = 1')
    assert story(tmp_path, rules, "x = 1", "y = 1", "z = 1").after("a") == [1, 0, 1]
    assert "rules a and no contradict each other about a" in story(tmp_path, rules, "x = 1, y = 1").alarms[0]


def test_a_setpoint_goes_to_the_highest_priority_and_back_when_the_rules_let_go(tmp_path):
    rules = rule("low", "x", 'set.goal = "goal + 5"') + rule("high", "y", 'set.goal = "500 * y", priority = 1')
    run = story(tmp_path, rules, "x = 1", "y = 1", "y = 0", "x = 0", "goal = 30", "x = 1")
    assert run.after("goal") == [15, 100, 15, 10, 30, 35]


@pytest.mark.parametrize("value", [20, 50])
def test_an_operators_setpoint_wins_and_stays_until_the_rule_fires_anew(tmp_path, value):
    run = story(tmp_path, rule("r", "x", "set.goal = 50"), "x = 1", f"goal = {value}", "x = 0", "x = 1", "x = 0")
    assert run.after("goal") == [50, value, value, 50, value]
    assert sum("was changed while a rule held it" in text for text in run.told("rule")) == 1


def test_with_keep_each_firing_counts_once_and_stays(tmp_path):
    run = story(tmp_path, rule("r", "x", 'set.goal = "goal + 1", keep = true'), "x = 1", "x = 0", "x = 1", "x = 0")
    assert run.after("goal") == [11, 11, 12, 12]


def test_a_bad_condition_makes_the_fact_bad_and_leaves_the_setpoint_as_it_is(tmp_path):
    run = story(tmp_path, rule("r", "sqrt(x) > 1", "set.goal = 50"), "x = 4", "x = -1", "x = 0", "x = -1")
    assert run.after("goal") == [50, 50, 10, 10]
    assert np.isnan(run.after("r")).tolist() == [False, True, False, True]
    assert json.loads(json.dumps(run.panel.tiers.status()["rules"], allow_nan=False))["blind"] == ["r"]


def test_a_latch_outlives_a_bad_reading(tmp_path):
    run = story(tmp_path, rule("on", "sqrt(x) > 3 or (previous(on) and sqrt(x) > 1)"), "x = 16", "x = -1", "x = 4")
    assert run.after("on")[-1] == 1


def test_a_fact_that_feeds_the_block_that_it_reads_recovers_from_a_glitch(tmp_path):
    changes = 'blocks.loop.sp = "100 if pushing else target"\n' + rule("pushing", "loop > 500")
    run = simulate(tmp_path, "20 s", changes, step(5, fault='tag = "temp", kind = "broken", for = "0.3 s"'))
    assert np.isnan(run["pushing"]).any()
    assert (run["pushing"][-1], run.trips) == (0, [])


def test_an_interlock_on_a_fact_trips_on_the_bad_sensor_behind_it(tmp_path):
    changes = 'outputs.heat.source = 5\ninterlocks.too_hot.when = "hot"\n' + rule("hot", "temp > 900")
    run = simulate(tmp_path, "20 s", changes, step(5, fault='tag = "temp", kind = "broken"'))
    assert run.trips[0].cause.startswith("temp is bad")


def test_rules_that_clash_only_while_running_are_named_by_an_alarm(tmp_path):
    run = story(tmp_path, rule("a", "x", "set.goal = 1") + rule("b", "y", "set.goal = 2"), "y = 1", "x = 1")
    assert run.after("goal") == [2, 1]
    assert run.alarms == ["rules a and b contradict each other about goal. a comes first, so it wins"]


def test_a_rule_that_undoes_itself_is_named_by_an_alarm_and_does_not_flood_the_record(tmp_path):
    rules = GIVEN + rule("cut", "goal > 5 and not x", "set.goal = 0")
    run = played(tmp_path, "10 min", rules)
    assert [text.partition(".")[0] for text in run.alarms] == ["rule cut does not settle"]
    assert len(run.told("rule")) < 15
    assert played(tmp_path, "10 min", rules, step(100, set="x = 1")).alarms == []


def test_a_rule_raises_an_alarm_while_it_holds(tmp_path):
    rules = rule("r", "x > 1", 'alarm = "Too much"')
    assert story(tmp_path, rules, "x = 2").alarms == ["r: Too much (x = 2)"]
    assert story(tmp_path, rules, "x = 2", "x = 0").alarms == []


FLAG = "setpoints.x.value = 0\n"
ON_AND_OFF = step(900, set="x = 1") + step(1000, set="x = 0")


def test_a_gain_changes_without_a_bump_and_goes_back(tmp_path):
    rules = FLAG + rule("r", "x", 'set = { loop.kp = 6, loop.ti = "40 s" }')
    steps = step(890, set="target = 210") + ON_AND_OFF + step(950, set="target = 212") + step(1100, set="target = 214")
    heat = simulate(tmp_path, "20 min", rules, steps)["heat"]
    assert np.abs(np.diff(heat[8995:9005])).max() < 2.5
    assert (heat[9500] - heat[9499], heat[11000] - heat[10999]) == pytest.approx((12, 4), abs=1.5)


@pytest.mark.parametrize(
    "other", ['kind = "pid", pv = "temp", sp = 260, kp = 1, ti = "99 s"', 'kind = "expression", value = 40']
)
def test_a_rule_switches_controller_without_a_bump(tmp_path, other):
    rules = FLAG + f"blocks.other = {{ {other} }}\n" + rule("r", "x", 'use.heat = "other"')
    run = simulate(tmp_path, "25 min", rules, ON_AND_OFF)
    assert np.abs(np.diff(run["heat"][8900:10100])).max() < 4
    assert run.at("heat", 990) == pytest.approx(run.at("other", 990), abs=0.01)
    assert run.at("temp", 1000) > 215
    assert run["temp"][-1] == pytest.approx(200, abs=3)


def test_a_rule_puts_a_loop_in_manual_and_gives_it_back_unless_an_operator_has_taken_over(tmp_path):
    rules = FLAG + rule("r", "x", "output.heat = 5")
    run = simulate(tmp_path, "30 min", rules, ON_AND_OFF)
    assert (run.at("heat", 950), run["temp"][-1]) == pytest.approx((5, 200), abs=0.5)
    steps = ON_AND_OFF + step(950, mode='loop = "heat", output = 7')
    assert simulate(tmp_path, "20 min", rules, steps)["heat"][-1] == 7


def test_a_rule_that_holds_before_arming_gives_its_output_once_armed(tmp_path):
    steps = step(5, command="disarm") + step(10, command="arm")
    run = simulate(tmp_path, "20 s", rule("r", "true", "output.heat = 5"), steps)
    assert [run.at("heat", time) for time in (4, 9, 19)] == [5, 0, 5]


def test_a_rule_is_stated_once_for_every_zone(tmp_path):
    rules = "zones = { x.most = 1, y.most = 5 }\n" + rule('"{zone}_high"', "{zone} > {zone.most}")
    run = story(tmp_path, rules, "x = 3, y = 3")
    assert (run.after("x_high"), run.after("y_high")) == ([1], [0])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (rule("a", "not b") + rule("b", "a"), r"\[rules.a\] when: it may never settle: by way of a, b.*previous\(b\)"),
        (rule("a", "x") + rule("b", "a", 'deny = "a"'), "may never settle"),
        (rule("a", "x or held(a, '1 s')"), "may never settle"),
        (
            rule("a", "temp > 300", "set.target = 1") + rule("b", "400 < temp <= 500", "set.target = 2"),
            r"\[rules.b\]: it contradicts \[rules.a\] about target",
        ),
        (rule("a", "x") + rule("b", "x", 'deny = "a"'), r"contradicts \[rules.a\] about a"),
        (rule("a", "x", 'mode.heat = "manual"') + rule("b", "x", 'mode.loop = "auto"'), "about the mode of loop"),
        (rule("a", "x", 'deny = "a"'), "contradicts itself"),
        (rule("a", "x", 'deny = "b"'), "no rule concludes 'b'"),
        (rule("a", "x", "set.target = 5000"), "5000 is outside the range of target"),
        (rule("a", "x", "set.targt = 5"), "Did you mean 'target'"),
        (rule("a", "x", "set.loop.kp = -1"), "kp is negative"),
        (rule("a", "x", "set.loop.ti = 5"), "has no unit"),
        (rule("a", "x", "set.loop.sp = 5"), "is now a number"),
        (rule("a", "x", "set.target = [1]"), "is not an expression"),
        (rule("a", "x", 'set.target = "nope"'), "there is no signal 'nope'"),
        (rule("a", "x", 'use.heet = "loop"'), "Did you mean 'heat'"),
        (rule("a", "x", 'mode.heat = "cascade"'), "has no cascade mode"),
        (rule("a", "x", "output.heat = 500"), "outside the range"),
        (rule("temp", "x"), "the name 'temp' is taken"),
        (rule("a", "x", 'conclude = "b c"'), "cannot name a fact"),
        (rule("a", "hott"), "there is no signal 'hott'"),
        ('rules.a.if = "x"', "Write when"),
        ("conclusions.a.threshold = 0.5", "no rule concludes it"),
        ("".join(rule(f"r{n}", f"r{(n + 1) % 200}") for n in range(200)), "200 facts support each other in a circle"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_rule_is_named_at_load(tmp_path, rules, message):
    with pytest.raises(Mistake, match=message):
        Rig.load(oven(tmp_path, FLAG + rules))


def test_rules_that_cannot_hold_at_once_do_not_contradict(tmp_path):
    rules = rule("a", "x > y", "set.goal = 1") + rule("b", "x <= y", "set.goal = 2")
    rules += rule("c", "z and x < 3", "set.goal = 3") + rule("d", "not z and x < 9", "set.goal = 4")
    assert "d" in Rig.load(rig_file(tmp_path, GIVEN + rules)).program.signals


@pytest.mark.long
def test_5000_rules_chain_in_one_scan(tmp_path):
    rules = rule("r0", "x") + "".join(rule(f"r{n}", f"r{n - 1} and y < {n}") for n in range(3999, 0, -1))
    rules += "".join(rule(f"s{n}", f"r3999 and {n} <= z < {n + 1}", f"set.goal = {n / 10}") for n in range(1000))
    run = story(tmp_path, rules, "x = 1, z = 555", "y = 2")
    assert list(run["r3999"][1:5]) == [0, 1, 1, 0]
    assert run.after("goal") == [55.5, 10]
    assert len(run.told("rule")) == 2 * 4001 - 1


def test_rules_can_rest_on_the_states_of_a_map(tmp_path):
    folder = EXAMPLES / "heat-exchanger"
    rules = rule("loaded", "state.heavy", "set.loop.kp = 2") + rule("odd", "state.unseen", 'alarm = "Never seen"')
    (tmp_path / "rig.toml").write_text(f'extends = "{folder}/states.toml"\n{rules}')
    steps = step(300, plant="demand = 1.4") + step(900, set="target = 70")
    run = Simulated(scenario_file(tmp_path, "30 min", steps))
    assert run["loaded"].any() and (run["loaded"] == run["state.heavy"]).all()
    assert any(text.startswith("odd: Never seen") for text in run.told("alarm"))


@pytest.mark.long
@pytest.mark.parametrize("name", ["expert/scenario", "expert/indirect-hunting", "shared-limit/scenario"])
def test_over_the_wire_the_tiers_do_to_the_bit_what_they_do_in_simulation(tmp_path, name):
    Played(EXAMPLES / f"{name}.toml", folder=tmp_path).assert_as_simulated()


@pytest.mark.long
def test_tuning_runs_the_rules(tmp_path):
    oven(tmp_path, FLAG + rule("r", "x", "output.heat = 5") + rule("s", "time > 1100", "set.target = 220"))
    expect = '[[expect]]\neventually = "heat.manual and heat == 5"\n[[expect]]\neventually = "abs(temp - 220) < 1"'
    scenario = scenario_file(tmp_path, "30 min", ON_AND_OFF + expect)
    hil_json("tune", scenario, "--setting", "loop.kp=1..6", "--nominal", "--budget", 100, cwd=tmp_path)
    assert Rig.load(tmp_path / "rig-tuned.toml").circuit.blocks["loop"].block.kp != 2


@pytest.mark.parametrize("text", fenced("rules.md", "toml"))
def test_the_manuals_rules_run_on_the_oven(tmp_path, text):
    zones = setpoints(top_temp=1000, floor_temp=1000) * ("zones" in text)
    run = simulate(tmp_path, "20 s", zones + text)
    assert not run.trips and run["heat"][-1] > 0
    assert len(run.alarms) == bool(zones)


def test_those_who_read_a_wrong_rules_fact_are_not_blamed(tmp_path):
    rules = rule("a", "x", 'conclude = "f", certainty = 7') + rule("b", "f") + "conclusions.f.threshold = 0.5"
    with pytest.raises(Mistake) as mistake:
        Rig.load(rig_file(tmp_path, GIVEN + rules))
    assert [message.partition(":")[0] for message in mistake.value.messages] == ["rig.toml, [rules.a] certainty"]
