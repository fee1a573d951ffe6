import numpy as np
import pytest

from tests.support.command import EXAMPLES, hil
from tests.support.manual import shown
from tests.support.rigs import play

FOLDERS = [EXAMPLES / name for name in ("pendulum", "double-pendulum", "ball-tracking")]
DOUBLE = "double-pendulum/aligned.toml"


def named(paths):
    return sorted(f"{path.parent.name}/{path.name}" for path in paths)


SCENARIOS = named(
    path for folder in FOLDERS for path in folder.glob("*.toml") if "description" in path.read_text()[:11]
)


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if "lost-link" not in name])
def test_each_scenario_passes_in_simulation(scenario):
    assert play(scenario)[0] == []


def test_a_cart_comes_to_rest_on_the_track_after_a_lost_link_or_a_trip(tmp_path):
    scenarios = [*(folder / "lost-link.toml" for folder in FOLDERS), FOLDERS[0] / "pole-lost.toml"]
    assert "4 passed" in hil("test", *scenarios, "--jobs", 1, cwd=tmp_path).stdout


@pytest.mark.long
def test_each_scenario_passes_over_serial(tmp_path):
    assert f"{len(SCENARIOS)} passed" in hil("test", *FOLDERS, "--jobs", 1, cwd=tmp_path).stdout


@pytest.mark.parametrize("start", [-0.35, -0.33, -0.1, 0, 0.25, 0.35])
def test_the_pendulum_is_homed_zeroed_and_up_within_10_s_from_anywhere(start):
    failed, run = play("pendulum/scenario.toml", f"emulator.start={start}")
    assert failed == []
    assert (run["travel"][0], run["turn"][0]) == (0, 0)
    assert abs(run["x"][-1] - run["plant.x"][-1]) < 0.001


@pytest.mark.parametrize(
    "overrides",
    [["tilt=150"], ["friction=0.0005", "stiction=0.0003"], ['delay="10 ms"', 'motor_lag="10 ms"']],
    ids=["swinging at power-up", "friction", "a slow drive"],
)
def test_the_pendulum_swings_up_on_a_less_perfect_rig(overrides):
    assert play("pendulum/scenario.toml", *(f"emulator.{key}" for key in overrides))[0] == []


@pytest.mark.parametrize("reading", [0, -1])
def test_a_home_switch_that_does_not_work_trips(reading):
    failed, _ = play("pendulum/scenario.toml", f"inputs.switch.emulate={reading}")
    assert "interlock no_switch" in failed[-1]


@pytest.mark.parametrize("rig", ["rig.toml", "lqr.toml"])
@pytest.mark.parametrize(
    "release", ["[11, 11]", "[-11, -11]", "[9, 9]", "[0, 9]", "[0, -9]", "[9, -9]", "[-9, 9]", "delay"]
)
def test_the_double_pendulum_recovers(rig, release):
    overrides = ["tilt=[5, 5]", 'delay="18 ms"'] if release == "delay" else [f"tilt={release}"]
    assert play(DOUBLE, *(f"emulator.{key}" for key in overrides), rig=rig)[0] == []


@pytest.mark.parametrize("override", ["emulator.tilt=[17, 17]", 'emulator.delay="40 ms"', "outputs.accel.source=0"])
def test_the_double_pendulum_is_lost_where_it_must_be(override):
    assert "interlock" in play(DOUBLE, override)[0][-1]


def test_the_controller_sees_only_encoder_counts():
    run = play(DOUBLE)[1]
    for name, count in (("x", 12.27e-6), ("th1", 2 * np.pi / 2400), ("joint", 2 * np.pi / 2400)):
        assert run[name] == pytest.approx(np.rint(run[f"plant.{name}"] / count) * count, abs=1e-12)


def test_an_observer_in_place_of_the_differences_gives_a_quieter_drive(tmp_path):
    text = shown("pendulums.md", "[blocks.seen]")
    (tmp_path / "rig.toml").write_text(text.replace("upright.toml", str(FOLDERS[0] / "upright.toml")))
    failed, observed = play("pendulum/recovery.toml", rig=tmp_path / "rig.toml")
    assert failed == []
    assert observed["accel"][5000:].std() < play("pendulum/recovery.toml")[1]["accel"][5000:].std() / 3
