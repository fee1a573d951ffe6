import re
import shlex
import shutil

import numpy as np
import pytest

from tests.support.command import EXAMPLES, hil
from tests.support.manual import commands, fenced, follow
from tests.support.rigs import play

CONTROLLERS = ("rig", "copied", "inverse", "internal-model", "indirect")
RELEASES = {"aligned": (1, 1), "upper": (0, 1), "opposite": (1, -1)}
STEP = 0.25  # degrees


def commands_in(*rigs):
    """Those that a rig's first lines give for its model file."""
    lines = (line for rig in rigs for line in re.findall(r"^#   hil (sim .*--csv .*|train .*)", rig.read_text(), re.M))
    return [shlex.split(line) for line in dict.fromkeys(lines)]


def check_the_controllers(folder):
    errors, ends = {}, {}
    for name in CONTROLLERS:
        failed, run = play(folder / "scenario.toml", rig=f"{name}.toml")
        assert failed == [], name
        error = run["target"] - run["plant.temp"]
        # Up to the loss of steam, and after it.
        errors[name], ends[name] = abs(error[: 51 * 60]).sum(), abs(error[-60:].mean())
    assert errors["copied"] == pytest.approx(errors["rig"], rel=0.01)
    assert max(errors[name] for name in CONTROLLERS[2:]) < 0.4 * errors["rig"]
    assert ends.pop("inverse") > 1 > 0.05 > max(ends.values())
    for scenario in ("scorching", "low-steam"):
        assert play(folder / f"{scenario}.toml")[0] == []


def test_each_scheme_passes_its_scenario_and_the_learned_models_beat_the_fixed_gains():
    check_the_controllers(EXAMPLES / "heat-exchanger")


@pytest.mark.parametrize("scenario", ["scenario", *RELEASES])
def test_the_shipped_network_balances_the_double_pendulum(scenario):
    assert play(f"double-pendulum/{scenario}.toml", rig="neural.toml")[0] == []


@pytest.mark.long
def test_the_examples_own_commands_make_models_that_do_as_well_over_the_wire_too(tmp_path):
    shutil.copytree(EXAMPLES / "heat-exchanger", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.json"))
    for command in commands_in(*sorted(tmp_path.glob("*.toml"))):
        hil(*command, cwd=tmp_path)
    check_the_controllers(tmp_path)
    hil("test", "scenario.toml", "--rig", "internal-model.toml", "--jobs", 1, cwd=tmp_path)


@pytest.mark.long
def test_the_commands_of_the_manual_run_in_order(tmp_path):
    blocks = fenced("networks.md", "console")
    assert len(commands(*blocks)) > 8
    follow(tmp_path, *blocks)


def largest_tilt(folder, rig, lower, upper):
    """The last tilt that is recovered, going up from 8°, before the first that is not."""
    for tilt in np.arange(8, 20, STEP):
        if play(folder / "aligned.toml", f"emulator.tilt=[{lower * tilt}, {upper * tilt}]", rig=rig)[0]:
            return tilt - STEP
    pytest.fail("no controller can recover from 20°")


@pytest.mark.long
def test_a_network_taught_by_lqr_recovers_nine_tenths_of_its_tilt_on_each_of_five_seeds(tmp_path):
    shutil.copytree(EXAMPLES / "double-pendulum", tmp_path, dirs_exist_ok=True)
    lesson, training = commands_in(tmp_path / "neural.toml")
    teacher = np.array([largest_tilt(tmp_path, "lqr.toml", *release) for release in RELEASES.values()])
    assert teacher.min() > 9
    for seed in range(5):
        hil(*lesson, "--set", f"blocks.shake.seed={seed}", cwd=tmp_path)
        assert "6-8-1" in hil(*training, "--seed", seed, cwd=tmp_path).stdout
        pupil = np.array([largest_tilt(tmp_path, "neural.toml", *release) for release in RELEASES.values()])
        print(f"seed {seed}: {pupil}, where LQR recovers {teacher}")
        assert (pupil >= 0.9 * teacher).all()
