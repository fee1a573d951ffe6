import re
import shutil

import numpy as np
import pytest
from scipy import signal

from hil.rig.rig import Rig
from tests.support.command import EXAMPLES, hil, hil_json
from tests.support.manual import fenced, follow
from tests.support.outside import shared_data
from tests.support.responses import noise, response, steps
from tests.support.rigs import Simulated, oven, scenario_file

TCLAB = ("--time", 1, "--input", 2, "--output", 3)


def log_file(folder, **columns):
    rows = np.column_stack([np.arange(len(columns["y"])), *columns.values()])
    np.savetxt(folder / "log.csv", rows, "%.9g", ",", header=",".join(["time", *columns]), comments="")
    return folder / "log.csv"


def holds(folder):
    run = Simulated(folder / "scenario.toml")
    return [verdict.passed for verdict in run.simulation.verdicts()] == [True, True]


def in_manual(folder, seconds, moves):
    """The written plant's true output, with the loop open and `moves` added to its inputs after 10 s."""
    rig = (folder / "rig.toml").read_text()
    rest = re.search(r"(?m)^u = (.*)", rig)[1]
    (folder / "open.toml").write_text(f'extends = "rig.toml"\noutputs.drive.source = "{rest}"')
    run = Simulated(scenario_file(folder, f"{seconds} s", f'[[step]]\nat = "10 s"\nplant = {{ {moves} }}', "open.toml"))
    return run["plant.y"] - run["plant.y"][0]


def test_the_real_tclab_log_gives_its_known_model_and_a_rig_that_holds(tmp_path):
    found = hil_json("identify", shared_data("tclab/siso_step_kelvin.csv"), *TCLAB, "--model", "fopdt", "-o", tmp_path)
    figures = [float(f"{found[key]:.3g}") for key in ("gain", "time_constant", "dead_time", "rmse")]
    assert figures == [0.364, 139, 13.9, 0.385]
    assert found["held_back"]["fit"] > 95
    assert "Plotly.newPlot" in (tmp_path / "fit.html").read_text()
    assert holds(tmp_path)


def test_the_real_gas_furnace_gives_its_known_arx_model():
    sizes = ("--poles", 2, "--terms", 3, "--delay", 3)
    log = shared_data("box-jenkins/gas-furnace.csv")
    found = hil_json("identify", log, "--input", 1, "--output", 2, "--model", "arx", *sizes)
    assert found["a"] == pytest.approx([1, -1.4700, 0.5611], abs=6e-5)
    assert found["b"][0] == pytest.approx([-0.4866, -0.1827, 0.3898], abs=6e-5)
    assert found["mse"] == pytest.approx(0.06136, abs=6e-6)


@pytest.mark.long
def test_two_commands_lead_from_the_real_tclab_log_to_a_tuned_rig(tmp_path):
    hil("identify", shared_data("tclab/siso_step_kelvin.csv"), *TCLAB, "--out", tmp_path)
    hil("tune", tmp_path / "scenario.toml")

    def error(*rig):
        hil("sim", tmp_path / "scenario.toml", "--csv", tmp_path / "run.csv", *rig)
        run = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
        return np.abs(run["target"] - run["planty"]).sum()

    assert error("--rig", tmp_path / "rig-tuned.toml") < 0.9 * error()


@pytest.mark.long
@pytest.mark.parametrize("model", ["sopdt", "arx", "network"])
def test_each_other_model_of_the_real_tclab_log_gives_a_rig_that_holds(model, tmp_path):
    found = hil_json("identify", shared_data("tclab/siso_step_kelvin.csv"), *TCLAB, "--model", model, "-o", tmp_path)
    assert found["rmse"] < 0.39 and found["held_back"]["fit"] > 85
    assert holds(tmp_path)


def test_the_written_arx_plant_is_the_model_on_each_input(tmp_path):
    u, v, a = steps(600, 9), steps(600, 23, 4), [1, -1.5, 0.6]
    first, second = [0, 0, 0, -1, -0.5], [0] * 6 + [0.4]
    log = log_file(tmp_path, u=u, v=v, y=20 + signal.lfilter(first, a, u) + signal.lfilter(second, a, v))
    sizes = ("--poles", 2, "--terms", 2, "--terms", 1, "--delay", 3, "--delay", 6)
    hil("identify", log, "--input", "u", "--input", "v", "--output", "y", "--model", "arx", *sizes, "-o", tmp_path)
    assert holds(tmp_path)
    rest = float(re.search(r"(?m)^u2 = (.*)", (tmp_path / "rig.toml").read_text())[1])
    moved = in_manual(tmp_path, 60, f"load = 1, u2 = {rest + 2}")
    step = 1.0 * (np.arange(61) >= 10)
    np.testing.assert_allclose(moved, signal.lfilter(first, a, step) + signal.lfilter(second, a, 2 * step), atol=1e-4)


def test_an_integrating_plant_gets_the_input_that_balances_it(tmp_path):
    u = 40 + 10 * steps(700, 60)
    level = 0.002 * np.cumsum(np.r_[np.zeros(5), u[:-5] - 42]) + noise(700, 0.01)
    log = log_file(tmp_path, u=u, y=level)
    found = hil_json("identify", log, "--input", "u", "--output", "y", "--model", "integrating", "-o", tmp_path)
    assert (found["gain"], found["input_rest"], found["dead_time"]) == pytest.approx((0.002, 42, 4), rel=0.05)
    assert holds(tmp_path)


@pytest.mark.long
def test_a_network_follows_a_valve_that_a_linear_model_cannot(tmp_path):
    u = 1 + steps(4000, 40)
    log = log_file(tmp_path, u=u, y=response([1], [10, 1], 3, u**2) + noise(4000, 0.01))
    call = ("identify", log, "--input", "u", "--output", "y")
    linear, network = hil_json(*call), hil_json(*call, "--model", "network", "-o", tmp_path)
    assert network["held_back"]["rmse"] < 0.2 * linear["held_back"]["rmse"]
    assert holds(tmp_path)
    middle = (u.min() + u.max()) / 2
    for load in (-0.6, 0.6):
        assert in_manual(tmp_path, 200, f"load = {load}")[-1] == pytest.approx(
            (middle + load) ** 2 - middle**2, abs=0.05
        )


@pytest.mark.long
def test_a_recorded_run_under_feedback_gives_its_plant(tmp_path):
    u = steps(400, 50)
    hil(
        "identify",
        log_file(tmp_path, u=u, y=response([2], [30, 1], 5, u)),
        "--input",
        "u",
        "--output",
        "y",
        "-o",
        tmp_path,
    )
    moves = "".join(f'[[step]]\nat = "{60 * i} s"\nset = {{ target = {0.2 * (-1) ** i} }}\n' for i in range(1, 10))
    scenario = scenario_file(tmp_path, "10 min", moves)
    noisy = ("--set", "emulator.noise=0.005", "--data", tmp_path)
    hil("run", tmp_path / "rig.toml", "--emulate", "--speed", "max", "--scenario", scenario, *noisy)
    found = hil_json("identify", "last", "--data", tmp_path, "--input", "drive", "--output", "pv")
    assert found["closed_loop"]
    assert (found["gain"], found["time_constant"], found["dead_time"]) == pytest.approx((2, 30, 5), rel=0.03)


def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path):
    log = log_file(tmp_path, u=np.ones(99), y=noise(99, 1))
    call = ("identify", log, "--input", "u", "--output", "y", "--out")
    assert "too little excitation: u never changes" in hil_json(*call, tmp_path / "new", status=2)["errors"][0]
    assert not (tmp_path / "new").exists()
    (tmp_path / "rig.toml").write_text("mine")
    assert "would be lost" in hil(*call, tmp_path, status=2).stderr
    assert (tmp_path / "rig.toml").read_text() == "mine"


@pytest.mark.long
def test_odd_column_names_stay_text_in_the_rig_and_the_page(tmp_path):
    u, name = steps(300, 50), "</script>\\ [x]'"
    log = log_file(tmp_path, **{name: u}, y=response([2], [30, 1], 5, u))
    hil("identify", log, "--input", name, "--output", "y", "--out", tmp_path)
    assert holds(tmp_path)
    assert name not in (tmp_path / "fit.html").read_text()


@pytest.mark.long
def test_the_pages_commands_run_in_order(tmp_path):
    shutil.copy(shared_data("tclab/siso_step_kelvin.csv"), tmp_path / "step.csv")
    shutil.copy(shared_data("tclab/mimo_steps_1s.csv"), tmp_path / "two.csv")
    shutil.copytree(EXAMPLES / "oven", tmp_path / "oven")
    follow(tmp_path, *fenced("identify.md", "console"))
    assert (tmp_path / "lab" / "rig-tuned.toml").exists()


def test_with_a_rig_the_model_joins_it_and_nothing_else_changes(tmp_path):
    oven(tmp_path, "setpoints.spare = { value = 1, range = [0, 2] }")
    u = 40 + 10 * steps(400, 50)
    log = log_file(tmp_path, OP=u, y=150 + response([2], [30, 1], 5, u - u[0]))
    call = ("identify", log, "--input", "OP", "--output", "y", "--rig", tmp_path / "rig.toml", "--force", "--out")
    hil(*call, tmp_path / "lab")
    mine, made = (Rig.load(folder / "rig.toml").source.tables for folder in (tmp_path, tmp_path / "lab"))
    assert (made["inputs"]["temp"].pop("emulate"), made["outputs"]["heat"].pop("emulate")) == ("y", "u")
    assert made | {"emulator": None} == mine | {"emulator": None}
    run = Simulated(tmp_path / "lab" / "scenario.toml", overrides=["blocks.loop.kp=1.4", "blocks.loop.ti=30 s"])
    assert run["temp"][0] == pytest.approx(run["target"][0], abs=0.1)
    assert [verdict.passed for verdict in run.simulation.verdicts()] == [True, True]
    assert "Choose another folder" in hil(*call, tmp_path, status=2).stderr
