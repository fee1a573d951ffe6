import math

import numpy as np
import pytest

from controllers.design.networks.slopes import Sweep
from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.bench import Bench, block
from tests.support.command import EXAMPLES
from tests.support.networks import lag_model, model_file, signal
from tests.support.rigs import oven, simulate, step

HEATER = EXAMPLES / "heat-exchanger"
WIRING = {"x - target": "a", "th1": "b", "th2": 0.01, "v": 0, "w1": "a * b", "w2": -0.2}


def copied_pi(folder):
    """The oven's PI, kp 2 and ti 120 s, in its incremental form."""
    weights = [[[0.0, 2 + 2 * 0.1 / 120, -2.0]]]
    error, heat = signal("target - temp", [0, 1], (-200.0, 200.0)), signal("heat", span=(0.0, 100.0))
    model_file(folder, "copy", [error], [heat], weights, incremental=True, sample_time=0.1)
    return 'blocks.loop = { kind = "network", file = "copy.json" }\n'


def internal_model(folder):
    """With a gain that is a fifth too low."""
    lag_model(folder, 18, math.exp(-1 / 2000), delay=15, span=(0.0, 1400.0))
    keys = 'pv = "temp", sp = "target", horizon = "60 s", filter = "40 s", every = "1 s"'
    return f'blocks.loop = {{ kind = "internal_model", file = "plant.json", {keys} }}\n'


def pendulum(lanes=1):
    network = block("network", file=EXAMPLES / "double-pendulum" / "neural.json", inputs=WIRING)
    return network.network, Bench({"net": network}, "ab", lanes=lanes)


def test_the_block_gives_what_the_trainer_gave():
    network, bench = pendulum()
    scaled = [
        [(x - s.centre) / s.spread] for x, s in zip([0.1, -0.02, 0.01, 0, -0.002, -0.2], network.inputs, strict=True)
    ]
    (output,), (result,) = network.outputs, Sweep(network.table, np.array(scaled)).results(network.weights)[0]
    assert bench.run(a=0.1, b=-0.02)["net"][0] == output.centre + output.spread * result


@pytest.mark.long
def test_lanes_run_in_packs_and_agree_with_one_lane_to_the_bit():
    (_, one), (_, many) = pendulum(), pendulum(17)
    values = np.linspace(-0.02, 0.02, 17)
    many.run(256, a=values, b=-values)
    assert many.sequence.packs.scans == 16 * 256
    wanted = one.feed("net", a=values, b=-values)
    assert many.engine.arena[:, many.program.signals["net"]].tolist() == wanted


def test_lags_count_samples_even_after_missed_scans_and_start_at_the_first_value(tmp_path):
    outputs = [signal("late"), signal("sum (a)", span=(-99.0, 99.0))]
    file = model_file(tmp_path, "sensor", [signal("x", [0, 3])], outputs, [[[0, 0, 1], [0, 1, 1]]], sample_time=0.1)
    bench = Bench({"net": block("network", file=file)}, "x")
    assert bench.feed("net.late", x=[5, 6, 7, 8, 9]) == [5, 5, 5, 5, 6]
    assert bench.run(ticks=2, x=1)["net.sum_a_"][0] == 1 + 8


def test_a_plant_model_takes_its_input_as_held_over_the_last_period(tmp_path):
    bench = Bench({"net": block("network", file=lag_model(tmp_path, 2, 0.5, 2), start=4)}, ["heat"], 1.0)
    assert bench.feed("net", heat=[0, 0, 1, 1, 1]) == [2, 1, 0.5, 1.25, 1.625]


def test_it_tells_while_any_value_that_it_reads_is_outside_the_trained_range(tmp_path):
    file = model_file(tmp_path, "sensor", [signal("x", [0, 1])], [signal("y")], [[[0, 1, 0]]], sample_time=0.1)
    bench = Bench({"net": block("network", file=file)}, "x")
    assert bench.feed("net.outside", x=[10, 10.9, 11.1, 0, 0, -11.1]) == [0, 0, 1, 1, 0, 1]
    assert np.isnan(bench.feed("net", x=[math.nan]) + bench.feed("net.outside", x=[math.inf])).all()
    assert bench.feed("net", x=[3, 1e300]) == [3, 210]


def test_the_model_file_is_kept_with_the_rigs_files(tmp_path):
    rig = Rig.load(oven(tmp_path, copied_pi(tmp_path)))
    assert rig.source.files[str(tmp_path / "copy.json")] == (tmp_path / "copy.json").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('kind = "network"', 'a sample every 1 s, but the block runs every 100 ms. Write every = "1 s"'),
        ('kind = "network", every = "1 s", inputs.haet = 1', "no input 'haet' to wire. Did you mean 'heat'"),
        ('kind = "map"', "kind 'network', and 'map' is needed"),
        ('kind = "internal_model", every = "1 s", pv = 0, sp = 0, filter = "9 s", horizon = "2 s"', "from 5 s"),
        ('kind = "retune", pv = 0, kp_limits = [1, 2], ti_limits = ["1 s", "2 s"], moves = "gas"', "no input 'gas'"),
    ],
)
def test_a_model_that_does_not_suit_the_rig_is_refused_at_load(tmp_path, keys, message):
    lag_model(tmp_path, 1, 0.9, delay=5)
    with pytest.raises(Mistake, match=message):
        Rig.load(oven(tmp_path, f'blocks.net = {{ file = "plant.json", {keys} }}'))


@pytest.mark.parametrize("controller", [copied_pi, internal_model])
def test_a_controller_takes_over_from_a_hand_without_a_bump_and_leaves_no_offset(tmp_path, controller):
    switch = 'outputs.heat.source = "loop if time > 300 else 30"\nemulator.start = 150\n'
    run = simulate(tmp_path, "4 h", controller(tmp_path) + switch)
    assert run.at("heat", 299.9) == 30
    assert abs(run["heat"][2999:3012] - 30).max() < 3
    assert run["temp"][-5000:].mean() == pytest.approx(200, abs=0.3)


def test_a_pid_takes_over_outside_the_trained_range_and_neither_change_bumps(tmp_path):
    model_file(tmp_path, "copy", [signal("target", [0], (100.0, 300.0))], [signal("heat")], [[[0.0, 0.1]]])
    keys = """
        blocks.net = { kind = "network", file = "copy.json", transfer = "20 s" }
        blocks.loop.setpoint_weight = 0
        outputs.heat.source = "loop if bad(net) or net.outside else net"
    """
    run = simulate(tmp_path, "4 min", keys, step(60, set="target = 400") + step(90, set="target = 150"))
    assert [run.at("heat", seconds) for seconds in (59, 89, 111)] == [20, 100, 15]
    assert abs(np.diff(run["heat"])).max() < 1.5


@pytest.mark.parametrize("controller", [copied_pi, internal_model])
def test_a_controller_does_not_wind_up(tmp_path, controller):
    limited = 'outputs.heat.source = "min(loop, 20)"\nsetpoints.target.value = 900\n'
    run = simulate(tmp_path, "65 min", controller(tmp_path) + limited, step(3600, set="target = 100"))
    assert run.at("heat", 3590) == pytest.approx(20, abs=0.5)
    assert run.at("heat", 3660) < 1


@pytest.mark.parametrize("action", ["heating", "cooling"])
def test_retuning_gives_the_simc_gains_of_a_known_plant(tmp_path, action):
    sign = 1 if action == "heating" else -1
    file = lag_model(tmp_path, 2.5 * sign, math.exp(-1 / 60), delay=10)
    keys = {"file": file, "pv": "temp", "kp_limits": [0.1, 50], "ti_limits": ["1 s", "1 h"]}
    blocks = {"right": block("retune", action=action, **keys), "wrong": block("retune", **keys, margin=0)}
    bench = Bench(blocks, ["temp", "heat"])
    first = bench.run(temp=2000, heat=10)
    assert [first[f"right.{name}"][0] for name in ("kp", "ti", "outside")] == [0.1, 3600, 1]
    now = bench.run(temp=50)
    # A held input acts half a sample late.
    wanted = {"gain": 2.5 * sign, "time_constant": 60, "dead_time": 9.5, "kp": 60 / (2.5 * 2 * 9.5), "ti": 60}
    assert {name: now[f"right.{name}"][0] for name in wanted} == pytest.approx(wanted, rel=1e-3)
    assert (now["wrong.kp"][0] == 0.1) == (action == "cooling")


@pytest.mark.long
@pytest.mark.parametrize("sp", [50, "50 + 40 * noise"])
def test_every_block_stays_finite_and_bounded_for_a_million_noisy_steps(sp):
    plant = {"file": HEATER / "plant.json", "pv": "temp"}
    blocks = {
        "noise": block("excitation", limits=[-1, 1], hold=["1 s", "1 s"], run=1),
        "wild": block("excitation", limits=[-50, 200], hold=["1 s", "1 h"], run=1, seed=1),
        "temp": block("expression", value="wild + 5 * noise"),
        "flow": block("expression", value="1.2 + noise"),
        "valve": block("expression", value="50 + 50 * noise"),
        "copy": block("network", file=HEATER / "copied.json", inputs={"wander - temp": f"{sp} - temp"}),
        "model": block("network", file=HEATER / "plant.json"),
        "imc": block("internal_model", **plant, sp=sp, horizon="9 s", filter="10 s", limits=[0, 90]),
        "gains": block("retune", **plant, kp_limits=[0.4, 8], ti_limits=["15 s", "1 min"]),
    }
    bench = Bench(blocks, period=1.0)
    run = bench.run(1_000_000)
    assert all(np.isfinite(values).all() for values in run.values())
    for name, low, high in (("imc", 0, 90), ("gains.kp", 0.4, 8), ("gains.ti", 15, 60), ("copy", -1e3, 1e3)):
        assert low <= run[name].min() < run[name].max() <= high
    assert abs(run["model"]).max() < 1000


def slow_copied_pi(folder):
    error, heat = signal("target - temp", [0, 1], (-200.0, 200.0)), signal("heat", span=(0.0, 100.0))
    model_file(folder, "copy", [error], [heat], [[[0.0, 2 + 2 / 120, -2.0]]], incremental=True, sample_time=1.0)
    return 'blocks.loop = { kind = "network", file = "copy.json", every = "1 s" }\n'


@pytest.mark.parametrize("controller", [slow_copied_pi, internal_model])
def test_a_slow_controller_goes_on_from_a_hand_that_came_and_went_between_its_turns(tmp_path, controller):
    steps = step(20.2, mode='loop = "heat", mode = "manual", output = 60')
    steps += step(20.7, mode='loop = "heat", mode = "auto"')
    run = simulate(tmp_path, "23 s", controller(tmp_path) + "emulator.start = 200\n", steps)
    assert run.at("heat", 20) < 30 and abs(run["heat"][204:225] - 60).max() < 5
