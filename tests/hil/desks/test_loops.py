"""Manual, auto and cascade."""

import pytest

from hil.errors import Mistake
from hil.keeping import Keeping
from hil.rig.faceplate import faceplate_of
from hil.rig.parts.loops import Loops
from hil.rig.rig import Rig
from tests.support.command import EXAMPLES
from tests.support.rigs import oven, simulate, step

QUIET = '[emulator]\nnoise = 0\n[rig]\nperiod = "1 s"\n'
CASCADE = """
[inputs.element]
address = "30002"
type = "int16"
scale = 0.1
unit = "°C"
range = [-50, 1400]
emulate = "temp"

[blocks.master]
kind = "pid"
pv = "temp"
sp = "target"
kp = 0.3
ti = "100 s"
limits = [0, 600]

[blocks.loop]
pv = "element"
sp = "master"
"""
FILTERED = '[blocks.slow]\nkind = "rate_limit"\ninput = "loop"\nrate = 50\n[outputs.heat]\nsource = "slow"\n'
CONTROLLERS = {
    "a PID": "",
    "a slow PID": '[blocks.loop]\nevery = "7 s"\n',
    "a PID with feedforward": '[outputs.heat]\nsource = "loop + target / 20"\n',
    "an expression": '[outputs.heat]\nsource = "2 * (target - temp) + target / 20"\ntransfer = "100 s"\n',
}
BROKEN = 'kind = "broken", tag = "temp"'
NO_INTERLOCK = '[interlocks.too_hot]\nwhen = "false"\n'


def mode(at, loop="heat", mode=None, **numbers):
    keys = [f'loop = "{loop}"', *([f'mode = "{mode}"'] if mode else []), *(f"{k} = {v}" for k, v in numbers.items())]
    return step(at, mode=", ".join(keys))


def plates(run):
    return run.panel.tiers.status()["loops"]


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_manual_and_back_moves_the_output_without_a_bump(tmp_path, controller):
    steps = mode(600, mode="manual") + mode(620, output=25) + mode(898, output=35) + mode(900, mode="auto")
    run = simulate(tmp_path, "1 h", QUIET + CONTROLLERS[controller], steps)
    assert not run.refusals
    assert set(run["heat"][600:620]) == {run["heat"][599]}
    assert set(run["heat"][620:898]) == {25}
    assert abs(run.at("temp", 900) - 200) > 20
    assert run.at("heat", 900) == pytest.approx(35, abs=0.1)
    # No more than one turn of integral action, where the proportional term alone would be over 40 %.
    turn = 2 * abs(run.at("temp", 900) - 200) / 120 * (7 if "slow" in controller else 1)
    assert run.largest_move("heat", 900, 905) < turn + (3 if "slow" in controller else 0.5)
    assert run["temp"][-1] == pytest.approx(200, abs=3)


def test_an_operators_output_passes_the_rate_limit(tmp_path):
    run = simulate(tmp_path, "20 min", QUIET + "[outputs.heat]\nrate = 2\n", mode(900, mode="manual", output=90))
    assert run.largest_move("heat", 900, 1000) == pytest.approx(2, abs=0.011)
    assert run.at("heat", 1000) == 90


def test_a_trip_wins_and_the_loop_is_then_in_manual_at_the_safe_value(tmp_path):
    steps = mode(5, mode="manual", output=100) + step(2000, command="reset") + step(2001, command="arm")
    run = simulate(tmp_path, "40 min", QUIET + '[interlocks.too_hot]\nwhen = "temp > 300"\n', steps)
    assert len(run.trips) == 1
    assert run["armed"][-1]
    assert not run["heat"][run.trips[0].scan :].any()
    assert plates(run)["loop"]["mode"] == "manual"


def test_an_output_cannot_be_set_in_auto_or_before_arming(tmp_path):
    steps = mode(5, output=10) + step(6, command="disarm") + mode(8, mode="manual", output=10)
    run = simulate(tmp_path, "10 s", QUIET, steps)
    assert "Put it in manual" in run.refusals[0] and "Arm it first" in run.refusals[1]
    assert plates(run)["loop"]["mode"] == "auto"


@pytest.mark.parametrize(("changes", "loop"), [("", "heat"), (FILTERED, "loop")])
def test_manual_carries_on_with_a_bad_sensor_and_auto_is_refused(tmp_path, changes, loop):
    steps = step(600, fault=BROKEN) + mode(602, loop, "manual") + mode(650, loop, output=30) + mode(700, loop, "auto")
    run = simulate(tmp_path, "15 min", QUIET + NO_INTERLOCK + changes, steps)
    assert not run.trips
    assert (run.at("heat", 640), run["heat"][-1]) == (run.at("heat", 599), 30)
    assert "stays in manual, since temp is bad" in run.refusals[0]


def test_an_interlock_that_needs_the_bad_sensor_still_trips_in_manual(tmp_path):
    run = simulate(tmp_path, "1 min", QUIET, mode(5, mode="manual") + step(10, fault=BROKEN))
    assert "interlock too_hot needs it" in run.trips[0].cause


def test_a_cascade_opens_and_closes_without_a_bump(tmp_path):
    steps = mode(3000, "loop", "auto") + mode(3020, "loop", setpoint=260) + mode(5000, "loop", "cascade")
    run = simulate(tmp_path, "3 h", QUIET + CASCADE, steps)
    assert not run.refusals
    assert set(run["loop.sp"][3000:3020]) == {run["loop.sp"][2999]}
    assert run.at("temp", 4999) == pytest.approx(260, abs=0.5)
    assert run.at("master", 4999) == pytest.approx(260)
    assert run.largest_move("loop.sp", 5000, 5020) < 0.3
    assert run.largest_move("heat", 5000, 5020) < 0.7
    assert run["temp"][-1] == pytest.approx(200, abs=0.5)


def test_a_master_has_a_manual_of_its_own(tmp_path):
    steps = mode(10, "master", "manual", output=150) + mode(2000, "master", "auto")
    steps += mode(2100, "loop", "manual") + mode(2101, "master", "manual", output=100)
    run = simulate(tmp_path, "40 min", QUIET + CASCADE, steps)
    assert run.at("temp", 1999) == pytest.approx(150, abs=0.5)
    assert run.largest_move("master", 2000, 2020) < 0.3
    assert run.refusals == ["master moves nothing while loop is in manual."]


def test_a_plain_rig_has_a_faceplate_with_nothing_declared(tmp_path):
    assert plates(simulate(tmp_path, "1 s")) == {
        "loop": {
            "value": {"signal": "temp", "unit": "°C", "range": (-50, 1400)},
            "setpoint": {"signal": "target", "unit": "°C", "range": (0, 1200)},
            "output": {"signal": "heat", "unit": "%", "range": (0, 100)},
            "description": "",
            "mode": "auto",
            "modes": ["manual", "auto"],
            "normal": "auto",
            "adjusts": "target",
            "feeds": [],
            "groups": ["main"],
        }
    }


def test_faceplates_of_a_cascade_and_of_a_controller_that_is_no_pid(tmp_path):
    found = plates(simulate(tmp_path, "1 s", QUIET + CASCADE))
    assert (found["loop"]["mode"], found["loop"]["adjusts"]) == ("cascade", None)
    assert found["loop"]["setpoint"] == {"signal": "loop.sp", "unit": "°C", "range": (0, 600)}
    assert found["master"]["output"] == {"signal": "master", "unit": "°C", "range": (0, 600)}
    assert (found["master"]["adjusts"], found["master"]["feeds"]) == ("target", ["loop"])
    plain = plates(simulate(tmp_path, "1 s", QUIET + CONTROLLERS["an expression"]))["heat"]
    assert (plain["value"]["signal"], plain["adjusts"]) == ("temp", "target")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/rig.toml")), ids=lambda path: path.parent.name)
def test_every_example_has_a_loop_for_each_output(path):

    rig = Rig.load(path)
    shown = {faceplate_of(rig, loop).output.signal for loop in rig.part(Loops).loops.values()}
    assert set(rig.outputs) <= shown <= set(rig.program.columns)


def test_modes_cross_a_restart_but_a_manual_output_starts_from_the_present_value(tmp_path):
    steps = mode(5, "loop", "auto", setpoint=77) + mode(6, "master", "manual")
    kept = Keeping(simulate(tmp_path, "10 s", QUIET + CASCADE, steps).panel).taken()
    run = simulate(tmp_path, "1 s", QUIET + CASCADE)
    Keeping(run.panel).restore(kept, 5.0)
    desk = run.panel.tiers.desks["loops"]
    assert {name: plate["mode"] for name, plate in desk.status().items()} == {"loop": "auto", "master": "manual"}
    assert desk.kept()["loop"]["setpoint"] == 77


def test_a_loop_can_start_in_manual_and_expressions_see_its_mode(tmp_path):
    changes = '[loops.heat]\nmode = "manual"\n[blocks.lamp]\nkind = "expression"\nvalue = "heat.manual"\n'
    run = simulate(tmp_path, "20 s", QUIET + changes, mode(10, mode="auto"))
    assert not run["heat"][:10].any()
    assert list(run["lamp"][9:11]) == [1, 0]


@pytest.mark.parametrize(
    ("changes", "steps", "message"),
    [
        ("", mode(1, "haet", "manual"), "no loop 'haet'. Did you mean 'heat'?"),
        ("", mode(1, mode="cascade"), "has no cascade mode. It has manual and auto"),
        ("", mode(1, mode="manual", output=101), "101 is outside the range of the output of heat"),
        ("", mode(1, mode="auto", output=5), "only in manual"),
        ("", mode(1, setpoint=5000), "outside the range of target"),
        ("", mode(1), "give heat a mode"),
        ('[loops.heat]\nmodes = ["auto"]', mode(1, mode="manual"), "has no manual mode"),
        ('[loops.heat]\nmodes = ["cascade"]', "", "has no cascade mode"),
        ("[loops.heat]\n[loops.loop]", "", "are one loop"),
        ('[loops.heat]\nvalue = "tmp"', "", "Did you mean 'temp'"),
    ],
)
def test_mistakes_are_named_at_load(tmp_path, changes, steps, message):
    with pytest.raises(Mistake, match=message):
        simulate(tmp_path, "2 s", changes, steps)


def test_a_plain_rig_records_no_more_than_its_signals(tmp_path):
    assert list(Rig.load(oven(tmp_path)).program.columns) == [
        "time",
        "temp",
        "target",
        "loop",
        "heat",
        "armed",
        "tripped",
    ]
