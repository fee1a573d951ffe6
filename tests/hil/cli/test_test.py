"""`hil test`, and scenarios in `hil emulate` and `hil run`, as real processes."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

from hil.api.client import Client
from hil.errors import Stop
from tests.support.command import EXAMPLES, HIL, PATIENCE, Running, emulating, hil, hil_json, started, until
from tests.support.rigs import oven, scenario_file, step

HEAD = 'rig = "rig.toml"\nduration = "5 s"\n'


def test_folder_gives_a_readable_failure_and_junit_and_leaves_no_litter(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with socket.create_server(("127.0.0.1", 0)) as real_plc:
        oven(tmp_path, f'[devices.plc]\nurl = "modbus-tcp://127.0.0.1:{real_plc.getsockname()[1]}"')
        (tmp_path / "good.toml").write_text(HEAD + '[[expect]]\nalways = "temp < 30"')
        (tmp_path / "bad <&\x01>.toml").write_text(HEAD + '[[expect]]\nalways = "time < 3 or temp > 30"')
        (tmp_path / "wrong.toml").write_text(HEAD + '[[expect]]\nalways = "tempp < 30"')
        done = hil("test", ".", "--junit", "out/junit.xml", "--jobs", 2, status=2, cwd=tmp_path)
        real_plc.setblocking(False)
        with pytest.raises(BlockingIOError):
            real_plc.accept()
    assert "not true at 3 s" in done.stdout and "at 3 s: temp = 2" in done.stdout and "* temp" in done.stdout
    assert "Did you mean 'temp'?" in done.stderr and "1 failed, 1 passed, 1 with a mistake" in done.stdout
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = {case.get("name"): [child.tag for child in case] for case in suite}
    assert cases == {"bad <&?>.toml": ["failure", "system-out"], "good.toml": [], "wrong.toml": ["error"]}
    assert "* temp" in suite.find("testcase/failure").text
    assert [path.name for path in (tmp_path / "out" / "hil-reports").iterdir()] == ["bad.failed.html"]
    assert not [*Path(os.environ["XDG_STATE_HOME"]).iterdir(), *scratch.iterdir()]


def test_junit_is_never_written_over_a_scenario(tmp_path):
    path = scenario_file(tmp_path, "1 s")
    assert "no place for XML" in hil("test", path, "--junit", path, status=2).stderr
    assert "duration" in path.read_text()


@pytest.mark.long
def test_each_rig_is_a_case_and_a_failure_exits_1(tmp_path):
    rigs = ("--rig", oven(tmp_path).name, "--rig", oven(tmp_path, "[emulator]\nstart = 50", "warm.toml").name)
    scenario_file(tmp_path, "1 s", '[[expect]]\nalways = "temp < 30"')
    result = hil_json("test", "scenario.toml", *rigs, status=1, cwd=tmp_path)
    verdicts = {scenario["name"]: scenario["verdict"] for scenario in result["scenarios"]}
    assert verdicts == {"scenario.toml on rig.toml": "passed", "scenario.toml on warm.toml": "failed"}


@pytest.mark.long
def test_fault_scenarios_of_the_oven_example_pass(tmp_path):
    result = hil_json("test", EXAMPLES / "oven" / "faults", cwd=tmp_path)
    assert result["passed"] and len(result["scenarios"]) == len(list((EXAMPLES / "oven" / "faults").iterdir()))


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_test_run_leaves_no_pass_no_worker_and_no_record(tmp_path, number):
    oven(tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    for name in "abc":
        (tmp_path / f"{name}.toml").write_text('rig = "rig.toml"\nduration = "100 h"')
    command = [*HIL, "test", ".", "--junit", "junit.xml", "--jobs", "2"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with started(*command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        until(lambda: len(list(scratch.glob("*/runs/*.sqlite"))) == 2, "both workers")
        process.send_signal(number)
        # The pipe closes only once the workers have gone too.
        process.communicate(timeout=PATIENCE)
    assert process.returncode != 0 and not list(scratch.iterdir())
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "3"


@pytest.mark.long
def test_aborted_run_is_never_shown_as_complete(tmp_path):
    rig = oven(tmp_path)
    scenario = scenario_file(tmp_path, "10 h", '[[expect]]\nalways = "temp < 100"\nuntil = "0.2 s"')
    with Running(rig, tmp_path / "data", "--emulate", "--scenario", scenario) as running:
        running.until(lambda status: status["time"] > 0.3)
        result = running.stop(1)
    assert result["complete"] is False and "the scenario runs to its end: it was cut short" in result["problems"][0]
    with Running(rig, tmp_path / "data", "--emulate", "--speed", 2, "--arm", "--for", "10 h") as running:
        running.reaches("armed")
        running.signal("supervisor", signal.SIGINT)
        assert running.result(status=0)["complete"] is False
    assert hil_json("run", rig, "--data", tmp_path / "data", "--emulate", "--speed", "max", "--for", "1 s")["complete"]
    outcomes = [run["outcome"] for run in hil_json("runs", "--data", tmp_path / "data")["runs"]]
    assert outcomes == ["cut short", "cut short", "ended"]


@pytest.mark.long
def test_emulate_plays_faults_to_another_client(tmp_path):
    from pymodbus.client import ModbusTcpClient

    steps = [
        step(0, fault='kind = "exception", code = 6, count = 1'),
        step(0, fault='kind = "stuck", tag = "temp", value = 77.7'),
        step(0, fault='kind = "welded", tag = "heat"'),
        '[[expect]]\neventually = "heat == 0 and plant.heat == 100"',
    ]
    scenario = scenario_file(tmp_path, "4 s", "".join(steps))
    with emulating(oven(tmp_path), "--scenario", scenario) as (process, urls):
        with ModbusTcpClient("127.0.0.1", port=urlsplit(urls["plc"]).port) as client:
            assert client.read_input_registers(0).exception_code == 6
            assert client.read_input_registers(0).registers == [777]
        assert process.wait(PATIENCE) == 0


def test_real_rig_refuses_what_only_an_emulator_can_do(tmp_path):
    oven(tmp_path)
    text = step(0, plant="door = 1", fault='kind = "drop"') + '[[expect]]\nalways = "plant.temp < 30"'
    refusals = hil("test", "--live", scenario_file(tmp_path, "1 s", text), status=2).stderr
    assert "[step 1] plant: this acts on the emulator" in refusals and "[step 1] fault: this acts" in refusals
    assert "the real rig has no plant.NAME" in refusals


@pytest.mark.long
def test_real_rig_is_tested_in_real_time_and_left_alone_after_an_unexpected_trip(tmp_path):
    rig = oven(tmp_path, '[interlocks.too_hot]\nwhen = "target > 500"')
    rescue = step(3, set="target = 100") + step(4, command="reset") + step(5, command="arm")
    for name, duration, text in (
        ("1", "3 s", step(1, set="target = 300") + '[[expect]]\neventually = "heat > 0 and target == 300"'),
        ("2", "1 h", step(1, set="target = 600") + rescue),
        ("3", "1 h", ""),
    ):
        (tmp_path / f"{name}.toml").write_text(f'rig = "rig.toml"\nduration = "{duration}"\n{text}')
    with emulating(rig) as (_, urls):
        options = ("--live", "--set", f"devices.plc.url={urls['plc']}", "--data", "data")
        first = hil_json("test", ".", *options, status=1, cwd=tmp_path)["scenarios"]
        (again,) = hil_json("test", "2.toml", *options, status=1, cwd=tmp_path)["scenarios"]
    assert [scenario["verdict"] for scenario in first] == ["passed", "failed", "skipped"]
    assert "too_hot" in first[1]["problems"][0] and "too_hot" in again["problems"][0]
    runs = hil_json("runs", "--data", tmp_path / "data")["runs"]
    assert [(run["mode"], run["outcome"]) for run in runs] == [("live", "ended"), *[("live", "tripped")] * 2]


@pytest.mark.long
def test_operators_disarm_ends_a_scenario_on_the_real_rig(tmp_path):
    rig, data = oven(tmp_path), tmp_path / "data"
    scenario = scenario_file(tmp_path, "1 h", step(0.5, command="disarm") + step(1, command="arm"))

    def is_armed_again():
        with contextlib.suppress(Stop):
            status = Client(data).status()
            return status["time"] > 1 and status["state"] == "armed"

    with emulating(rig) as (_, urls):
        command = [*HIL, "test", "--live", scenario, "--set", f"devices.plc.url={urls['plc']}", "--data", data]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                until(is_armed_again, "the scenario's own disarming and arming")
                with contextlib.suppress(Stop):
                    Client(data).command("disarm")
                out = process.communicate(timeout=PATIENCE)[0]
            finally:
                process.terminate()
    assert process.returncode == 1 and "not by the scenario" in out and "it was cut short" in out
