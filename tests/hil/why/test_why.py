import json

import pytest

from hil.cli.why import lines
from hil.commands.why import Why
from hil.errors import Mistake
from hil.runtime.upstairs import Upstairs
from tests.support.command import EXAMPLES, Running, hil, hil_json, until
from tests.support.rigs import Simulated, oven, scenario_file, simulate, step
from tests.support.zones import played, rule, setpoints


def why(run, name=None):
    answer = run.panel.obey(Why(name=name))
    return list(lines(json.loads(json.dumps(answer, allow_nan=False))))


def test_with_no_rules_an_output_is_traced_through_the_wiring(tmp_path):
    found = why(simulate(tmp_path, "10 s", "", step(5, set="target = 300")), "heat")
    assert found[0].startswith("heat = 100 %")
    assert found[1] == "  loop = 100, from the pid loop (pv = temp, sp = target). Its result is cut off at a limit"
    assert found[2].startswith("    temp = 2") and found[2].endswith("°C, read from plc")
    assert found[3] == "    target = 300 °C, as it was last commanded"


def test_only_what_decided_a_value_is_named(tmp_path):
    text = setpoints(a=1, b=2, c=3, d=0, e=9) + 'blocks.x = { kind = "expression", value = "e if d else min(a, b, c)" }'
    assert [line.split()[0] for line in why(played(tmp_path, "2 s", text), "x")] == ["x", "a", "d"]


def test_a_setpoint_is_traced_through_rules_and_facts_to_a_reading(tmp_path):
    rules = rule("cold", "temp < 50 or target > 900") + rule("gently", "cold", "set.target = 80")
    found = why(simulate(tmp_path, "2 s", rules), "target")
    assert found[:3] == [
        "target = 80 °C, held by a rule. It goes back to 200 when that lets go",
        "  rule gently holds: cold, so it sets target to 80",
        "    rule cold holds: temp < 50 or target > 900",
    ]
    assert [line.split()[0] for line in found[3:]] == ["temp"]


def test_a_false_fact_says_what_it_lacks(tmp_path):
    rules = setpoints(a=1, b=0) + rule("both", "a and b", 'conclude = "ready"')
    assert why(played(tmp_path, "2 s", rules), "ready") == [
        "ready is false",
        "  rule both does not hold: a and b",
        "    b = 0, as the rig file says",
    ]


def test_a_trip_is_explained_by_the_readings_at_that_moment(tmp_path):
    run = simulate(tmp_path, "30 min", 'interlocks.too_hot.when = "hot"\n' + rule("hot", "temp > 150"))
    found = why(run)
    assert run["temp"][-1] < 140
    assert found[0].startswith("the rig tripped")
    assert found[1:3] == ["  interlock too_hot holds: hot", "    rule hot holds: temp > 150"]
    assert found[3].startswith("      temp = 150.")
    assert why(run, "heat") == ["heat = 0 %, its safe value, since it is tripped", *(f"  {line}" for line in found)]


def test_it_says_why_the_rig_cannot_arm(tmp_path):
    found = why(simulate(tmp_path, "2 s", "", step(0, fault='tag = "temp", kind = "broken"')))
    assert found[0].startswith("the rig cannot arm: temp is bad")
    assert "    temp is bad: invalid code -32768 (0x8000), read from plc" in found


def test_an_alarm_is_traced_to_its_reading(tmp_path):
    run = simulate(tmp_path, "2 s", 'alarms.chilly = { value = "temp", below = 50 }')
    found = why(run, "chilly")
    assert found[0].startswith("alarm: chilly: temp is below 50")
    assert found[-1].endswith("read from plc")
    assert why(run)[0] == "the rig is armed, and has not tripped"


def test_a_zone_says_that_the_shared_limit_has_cut_it(tmp_path):
    found = why(Simulated(scenario_file(tmp_path, "20 s", rig=EXAMPLES / "shared-limit" / "rig.toml")), "bake_heat")
    assert found[1].endswith("the zones of power ask for 16000, and its limit is 7000")
    assert found[2] == "    supply = 7000 W, as the rig file says"


def test_a_long_chain_or_a_circle_is_cut_short_and_says_so(tmp_path):
    rules = rule("r0", "r1 or true") + "".join(rule(f"r{n}", f"r{n - 1}") for n in range(1, 300))
    run = played(tmp_path, "2 s", setpoints(x=0) + rules)
    assert why(run, "r299")[-1].strip() == "... and more: ask why r269"
    assert why(run, "r1")[-1].endswith("[explained elsewhere here]")


@pytest.mark.parametrize(
    "rig", ["expert/rig", "expert/direct", "expert/indirect", "shared-limit/coupled", "oven/rig", "pendulum/rig"]
)
def test_every_signal_of_an_example_can_be_explained(tmp_path, rig):
    run = Simulated(scenario_file(tmp_path, "2 s", rig=EXAMPLES / f"{rig}.toml"))
    assert all(why(run, name) for name in run.simulation.rig.program.signals)


def test_an_unknown_name_is_refused(tmp_path):
    with pytest.raises(Mistake, match="Did you mean 'heat'"):
        why(simulate(tmp_path, "1 s"), "heet")


@pytest.mark.long
def test_a_live_rig_answers_and_keeps_its_rules_through_a_change(tmp_path):
    rules = "setpoints.idle.value = 0\n" + rule("r", "idle", "set = { target = 80, loop.kp = 7 }")
    rig, data = oven(tmp_path, rules), ("--data", tmp_path / "data")

    def target():
        return hil_json("why", "target", *data)["because"][0]

    with Running(rig, data[1], "--emulate", "--arm") as run:
        run.reaches("armed")
        hil("set", "idle", 1, *data)
        until(lambda: target()["value"] == 80)
        assert "rule r holds: idle" in hil("why", "heat", *data).stdout
        assert hil_json("status", *data)["tiers"]["rules"]["holding"][0]["name"] == "r"
        oven(tmp_path, rules + "setpoints.target.value = 210\nblocks.loop.kp = 3")
        hil("apply", rig, *data)
        assert target()["text"] == "target = 80 °C, held by a rule. It goes back to 210 when that lets go"
        assert "A rule holds loop.kp at 7" in hil("why", "loop", *data).stdout
        oven(tmp_path, "setpoints.target.value = 210")
        hil("apply", rig, *data)
        assert target()["value"] == 210
        hil("why", "nothing", *data, status=2)
        run.stop()
    hil("replay", "last", *data)


@pytest.mark.long
def test_a_live_rig_says_what_stood_in_the_way_of_arming(tmp_path):
    rig = oven(tmp_path, 'setpoints.stop.value = 1\ninterlocks.stopped.when = "stop"')
    data = ("--data", tmp_path / "data")
    with Running(rig, data[1], "--emulate") as run:
        run.reaches("monitoring")
        hil("arm", *data, status=1)
        assert "  interlock stopped holds: stop\n" in hil("why", *data).stdout
        hil("set", "stop", 0, *data)
        until(lambda: "Arming was last refused: interlock stopped" in hil("why", *data).stdout, patience=30)


def test_a_fast_rig_works_out_one_reason_after_each_scan(tmp_path):
    panel = simulate(tmp_path, "1 s", 'rig.period = "5 ms"').panel
    whole, upstairs = panel.obey(Why(name="heat")), Upstairs(panel, None, True)
    answer, scans = panel.obey(Why(name="heat")), 0
    while not answer.done():
        upstairs.after_scan(-1.0)
        scans += 1
    assert (answer.result(), scans) == (whole, 5)
