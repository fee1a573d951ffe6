import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.bench import Bench, block
from tests.support.command import EXAMPLES, hil
from tests.support.rigs import Simulated, oven, simulate, step

RBF = EXAMPLES / "rbf"
SCHEMES = {"scenario.toml": 0.001, "follow-the-model.toml": 0.001, "follow-a-sine.toml": 0.02}


def played(name, *overrides, steps=None):
    run = Simulated(RBF / name, overrides=overrides, changes=[f"duration={steps * SCHEMES[name]} s"] if steps else [])
    assert not run.trips
    return run.signals.get("wanted", run["r"]) - run["plant.y"], run.simulation


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.long
@pytest.mark.parametrize("name", SCHEMES)
def test_each_example_passes_through_the_command(name):
    hil("sim", RBF / name)


def test_the_supervisory_network_removes_the_error_that_pd_leaves():
    assert abs(played("scenario.toml", "blocks.adapt.learn=0")[0][2999]) == pytest.approx(0.037, abs=5e-4)
    assert abs(played("scenario.toml")[0][249::250]).max() < 1e-6


def test_model_reference_control_reaches_the_known_errors():
    assert rms(played("follow-the-model.toml")[0]) == pytest.approx(0.022, abs=5e-4)
    assert rms(played("follow-the-model.toml", "emulator.noise=0.01")[0]) == pytest.approx(0.024, abs=5e-4)


def test_self_tuning_control_reaches_the_known_error():
    assert rms(played("follow-a-sine.toml")[0]) < 0.0057


@pytest.mark.long
@pytest.mark.parametrize("setpoint", [[], ["blocks.r.value=0.4"]], ids=["moving", "constant"])
@pytest.mark.parametrize(
    ("name", "noise", "most"),
    [("scenario.toml", 0.01, 0.3), ("follow-the-model.toml", 0.01, 0.024), ("follow-a-sine.toml", 0.05, 0.041)],
)
def test_a_million_noisy_steps_leave_it_in_control(name, noise, most, setpoint):
    errors, simulation = played(name, f"emulator.noise={noise}", *setpoint, steps=1_000_000)
    weights = simulation.engine.arena[0, simulation.rig.circuit.blocks["adapt"].fields["w"].slots]
    assert np.isfinite(simulation.engine.arena[0, simulation.rig.circuit.blocks["adapt"].fields["c"].slots]).all()
    assert abs(weights).max() < simulation.engine.slots[simulation.rig.circuit.blocks["adapt"]["bound"]]
    assert rms(errors[-100_000:]) < min(most, 1.2 * rms(errors[10_000:110_000]))


def test_weights_centres_and_widths_move_along_the_gradient():
    centres, start, x = np.array([[-1.0, -1], [0.2, 0.1], [1, 1]]), np.array([0.7, -0.4, 1.1]), np.array([0.3, -0.2])
    keys = {"inputs": ["a", "b"], "centres": centres.tolist(), "limits": [-5, 5], "rate": 0.01, "momentum": 0.0}
    bench = Bench({"net": block("rbf_model_reference", pv=0, model=0.5, learn="on", **keys)}, ["a", "b", "on"])
    lane, fields = bench.engine.arena[0], bench.circuit.blocks["net"].fields
    lane[fields["w"].slots] = start
    bench.run(2, a=x[0], b=x[1])
    slopes = {}
    for slot in (slot for name in ("w", "c", "widths") for slot in fields[name].slots):
        ends = []
        for change in (1e-6, -2e-6, 1e-6):
            lane[slot] += change
            ends.append(bench.run()["net"][0])
        slopes[slot] = (ends[0] - ends[1]) / 2e-6
    before = lane.copy()
    bench.run(on=1)
    for name, scale in (("w", 1), ("c", 0.01), ("widths", 0.01)):
        slots = fields[name].slots
        assert (lane - before)[slots] == pytest.approx([0.01 * 0.5 * scale * slopes[s] for s in slots], rel=1e-4)


LEARNER = """
[blocks.loop]
ti = false
kp = 1.0
[blocks.adapt]
kind = "rbf_supervisory"
feedback = "loop"
inputs = ["target"]
ranges = [[0, 1200]]
limits = [0, 100]
rate = 0.0003
[outputs.heat]
source = "adapt"
"""


def test_it_learns_nothing_while_disarmed_or_blind_or_pushing_at_a_limit(tmp_path):
    steps = step(600, fault='kind = "broken", tag = "temp", for = "2 s"') + step(700, command="disarm")
    run = simulate(tmp_path, "800 s", LEARNER.replace("limits = [0, 100]", "limits = [0, 60]"), steps)
    share, saturated = run["adapt.network"], run["heat"] == 60
    assert saturated[11:100].all()
    assert not share[:100].any()
    assert run.at("adapt.network", 599) != run.at("adapt.network", 598)
    assert np.isnan(run.at("adapt.network", 601))
    assert run.at("adapt.network", 602) == run.at("adapt.network", 599.9)
    assert run.at("adapt.network", 800) == run.at("adapt.network", 701)


def test_a_network_that_has_learned_to_sit_at_a_limit_leaves_it():
    keys = {"inputs": [0], "centres": [0.0], "limits": [0, 1]}
    bench = Bench({"net": block("rbf_model_reference", pv="y", model=0, **keys)}, ["y"])
    assert bench.run(100, y=-5)["net"][-1] == 1
    assert bench.run(100, y=0.1)["net"][-1] < 0.1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("centres = [1]", "either ranges"),
        ('inputs = ["target", "temp"]', "2 inputs and 1 ranges"),
        ("nodes = 5000", "5000 nodes"),
    ],
)
def test_a_wrong_layout_is_named(tmp_path, change, cause):
    with pytest.raises(Mistake, match=cause):
        Rig.load(oven(tmp_path, LEARNER), [f"blocks.adapt.{change}"])
