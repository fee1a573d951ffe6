"""The backward pass, in whole rigs on the oven."""

import numpy as np
import pytest

from tests.support.rigs import simulate, step

HOT = 'emulator = { start = 500, heat = 30, noise = 0 }\nsetpoints.target.value = 530\noutputs.heat.transfer = "0 s"\n'
OTHER = 'blocks.other = { kind = "pid", pv = "temp", sp = 600, kp = 3, ti = "50 s" }\n'
THROUGH = 'outputs.heat.source = "via"\nblocks.via = '
WIRINGS = {
    "direct": "",
    "arithmetic": 'outputs.heat.source = "10 + (loop - 5) * 2 / 3"',
    "negated": 'outputs.heat.source = "50 - loop"\nblocks.loop.action = "cooling"',
    "clipped": 'outputs.heat.source = "clip(loop, 0, 90)"',
    "selector": OTHER + 'outputs.heat.source = "min(other, loop)"',
    "switch": OTHER + 'outputs.heat.source = "other if target > 1000 else loop"',
    "named": THROUGH + '{ kind = "expression", value = "loop + 3" }',
    "lookup": THROUGH + '{ kind = "lookup", input = "loop", x = [0, 50, 100], y = [0, 20, 100] }',
    "lag": THROUGH + '{ kind = "lag", input = "loop", time_constant = "2 s" }',
    "ramp": THROUGH + '{ kind = "rate_limit", input = "loop", rate = 5 }',
    "slow": 'blocks.loop.every = "1 s"',
    "cascade": """
        inputs.element = { address = "30002", type = "int16", scale = 0.1 }
        blocks.inner = { kind = "pid", pv = "element", sp = "loop", kp = 1.5, ti = "10 s" }
        outputs.heat.source = "inner"
    """,
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_arming_is_bumpless_and_the_loop_then_settles(tmp_path, wiring):
    run = simulate(tmp_path, "25 min", HOT + WIRINGS[wiring])
    assert run["heat"][:4] == pytest.approx(30, abs=1.0)
    assert run["temp"][-1] == pytest.approx(530, abs=0.3)


@pytest.mark.parametrize("wiring", WIRINGS)
def test_an_hour_at_the_limit_winds_nothing_up(tmp_path, wiring):
    # With the door open, the oven cannot reach 990.
    steps = step(10, set="target = 990", plant="door = 1") + step(3600, set="target = 450")
    changes = HOT + WIRINGS[wiring].replace("sp = 600", "sp = 1100")
    run = simulate(tmp_path, "61 min", changes.replace("noise = 0", "door_losses = 3"), steps)
    assert run.at("heat", 3599) >= 89
    assert run.at("heat", 3630) < 1


def test_an_override_takes_over_at_its_own_setpoint_and_hands_back(tmp_path):
    limit = 'blocks.limit = { kind = "pid", pv = "temp", sp = 300, kp = 2, ti = "120 s" }\n'
    steps = step(600, set="target = 400") + step(2400, set="target = 250")
    run = simulate(tmp_path, "1 h", limit + 'outputs.heat.source = "min(loop, limit)"', steps)
    assert run.at("limit", 599) == pytest.approx(run.at("heat", 599) + 2 * (300 - run.at("temp", 599)), abs=8)
    assert run.at("temp", 2399) == pytest.approx(300, abs=1)
    assert run.at("heat", 2401) == 0
    assert run["temp"][-1] == pytest.approx(250, abs=1)


def test_switching_between_two_controllers_is_bumpless(tmp_path):
    changes = HOT + OTHER + 'setpoints.mode.value = 0\noutputs.heat.source = "other if mode else loop"'
    run = simulate(tmp_path, "10 min", changes, step(300, set="mode = 1"))
    assert np.abs(np.diff(run["heat"])).max() < 0.6
    assert run["temp"][-1] > 580


def test_a_split_range_takes_over_from_the_half_that_is_active(tmp_path):
    cool = 'outputs.cool = { address = "40002", type = "uint16", range = [0, 100], safe = 0, source = "-loop" }'
    run = simulate(tmp_path, "5 min", HOT + cool, step(100, set="target = 100"))
    assert run["heat"][:4] == pytest.approx(30, abs=0.5)
    assert (run.at("heat", 101), run.at("cool", 101)) == (0, 100)


def test_a_source_without_state_fades_in_from_the_present_value(tmp_path):
    heat = simulate(tmp_path, "2 s", 'emulator.heat = 30\noutputs.heat.source = "80"')["heat"]
    assert heat[:13] == pytest.approx([30, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 80])


def test_a_lower_setpoint_just_after_arming_does_not_leave_the_heater_stuck_off(tmp_path):
    run = simulate(tmp_path, "1 min", "setpoints.target.value = 1000", step(1, set="target = 60"))
    assert run.at("heat", 20) > 5


def test_a_setpoint_tracks_its_input_until_armed(tmp_path):
    run = simulate(tmp_path, "2 min", HOT + 'setpoints.target.track = "temp"')
    assert set(run["target"]) == {500}
    assert run["temp"].min() < 499.5


def test_an_output_is_taken_over_from_its_readback(tmp_path):
    valve = 'inputs.valve = { address = "30002", type = "uint16", emulate = 55 }\noutputs.heat.readback = "valve"'
    assert simulate(tmp_path, "1 s", HOT + valve)["heat"][1] == 55


@pytest.mark.parametrize(
    "use",
    [
        'blocks.gain = { kind = "lookup", input = "smooth", x = [100, 300], y = [1, 2] }\nblocks.loop.kp = "gain"',
        'outputs.heat = { source = "loop + smooth / 20", range = [0, 20] }',
        'outputs.heat.source = "min(loop, smooth / 100)"',
    ],
    ids=["schedule", "feedforward", "selector"],
)
def test_a_filtered_measurement_is_not_bent_by_a_limit_on_one_of_its_uses(tmp_path, use):
    smooth = 'blocks.smooth = { kind = "lag", input = "temp", time_constant = "1 s" }\nblocks.loop.pv = "smooth"\n'
    run = simulate(tmp_path, "60 s", HOT.replace('outputs.heat.transfer = "0 s"', "") + smooth + use)
    assert np.abs(run["smooth"] - run["temp"]).max() < 1
