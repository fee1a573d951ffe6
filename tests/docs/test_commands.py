"""The pages' commands, where no test of their subject follows them."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from hil import folders
from tests.support.command import EXAMPLES, PATIENCE, Running, emulating, hil, started, until
from tests.support.manual import commands, fenced, follow, in_another_terminal, printed, shown
from tests.support.outside import ROOT
from tests.support.rigs import oven, scenario_file

pytestmark = pytest.mark.long


@pytest.fixture
def run(tmp_path):
    """The oven, as the one rig that runs on this machine."""
    folders.root().mkdir()
    with Running(oven(tmp_path), folders.root() / "oven", "--emulate") as run:
        run.reaches("monitoring")
        yield run


@pytest.fixture
def no_browser(monkeypatch):
    monkeypatch.setenv("BROWSER", "true")


@pytest.mark.parametrize(
    "blocks", [fenced("rules.md", "console"), fenced("shared-limits.md", "console")], ids=["rules", "shared limits"]
)
def test_the_examples_scenarios_pass(tmp_path, blocks):
    assert follow(tmp_path, *blocks) != tmp_path


def test_the_readmes_rig_is_run_and_steered_from_another_terminal(tmp_path, no_browser):
    shutil.copytree(EXAMPLES / "oven", tmp_path / "my-oven")
    with in_another_terminal(tmp_path, shown("README.md", "hil run")) as rig:
        until(lambda: rig.status()["state"] == "armed")
        edited = tmp_path / "my-oven/rig.toml"
        edited.write_text(edited.read_text().replace("kp = 4.0", "kp = 3.0"))
        follow(tmp_path, shown("README.md", "hil console"))
        status = rig.status()
    assert (status["state"], status["signals"]["target"]["value"], status["version"]["running"]) == ("armed", 300, 2)


def test_the_operators_console_is_found(tmp_path, no_browser):
    oven(tmp_path)
    running, opening = shown("operating.md", "hil console").splitlines()
    with in_another_terminal(tmp_path, running.replace(":8080", ":0")) as rig:
        assert printed(tmp_path, opening) == [f"{rig.url}/#token={rig.token}\n"]


def test_the_commands_of_getting_started_run_in_order(tmp_path):
    folder = follow(tmp_path, *fenced("getting-started.md", "console"))
    assert {"oven.csv", "run.html"} <= {path.name for path in folder.iterdir()}


def test_the_first_operating_commands_steer_the_rig(tmp_path, run):
    follow(tmp_path, *fenced("getting-started.md", "sh"))
    assert run.status()["signals"]["target"]["value"] == 350


def test_the_apis_program_arms_the_rig_and_its_token_comes_and_goes(tmp_path, run):
    with started(sys.executable, "-u", "-c", *fenced("api.md", "python"), stdout=subprocess.PIPE) as program:
        assert float(program.stdout.readline()) > 0
    assert run.reaches("armed")["signals"]["target"]["value"] == 300
    _, listed, _ = printed(tmp_path, shown("api.md", "hil token add"))
    assert "ann" in listed and "ann" not in hil("token", "list").stdout


def test_a_change_is_applied_rolled_back_and_replayed(tmp_path, run):
    changing, replaying = fenced("changes.md", "sh")
    run.command("arm")
    for name in ("rig.toml", "new.toml"):
        oven(tmp_path, "blocks.loop.kp = 0.1", name)
    follow(tmp_path, changing)
    assert run.status()["version"]["running"] == 1
    run.stop()
    for status, (_, *arguments) in zip((0, 1, 1), commands(replaying), strict=True):
        hil(*arguments, status=status, cwd=tmp_path)
    assert (tmp_path / "asked.csv").exists()


def test_a_record_is_listed_and_exported(tmp_path):
    hil("run", oven(tmp_path), "--emulate", "--arm", "--speed", "max", "--for", "2 min")
    follow(tmp_path, *fenced("records.md", "console"))
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".toml"} == {
        "run.csv",
        "events.csv",
        "heat.parquet",
    }


QUICK_PLANT = """
inputs.temp.emulate = "y"
outputs.heat.emulate = "u"
emulator = { plant = "transfer_function", numerator = [4], denominator = [0.7, 1], dead_time = "0.3 s" }
"""


def test_steps_by_hand_lead_to_a_tuned_shadow(tmp_path):
    with emulating(oven(tmp_path, QUICK_PLANT, "plant.toml")) as (_, urls):
        oven(tmp_path, f'devices.plc.url = "{urls["plc"]}"')
        with in_another_terminal(tmp_path, "hil run rig.toml --arm") as rig:
            until(lambda: rig.status()["state"] == "armed")
            for level in (30, 60, 40):
                rig.command("mode", loop="heat", mode="manual", output=level)
                end = rig.status()["time"] + 3
                until(lambda end=end: rig.status()["time"] > end)
            follow(tmp_path, shown("identify.md", "hil identify last"))
            assert rig.status()["shadow"]["from"].endswith("rig-tuned.toml")


def test_an_opcua_server_is_trusted_probed_and_read(tmp_path, monkeypatch):
    monkeypatch.setenv("PLC_PASSWORD", "s3cret")
    rest = 'rig = { name = "page", period = "1 s" }\nblocks.loop = { kind = "expression", value = "0" }\n'
    text = rest + 'emulator.plant = "oven"\n' + shown("opcua.md", "[devices.plc]")
    (rig := tmp_path / "rig.toml").write_text(text)
    with emulating(rig) as (_, urls):
        rig.write_text(text.replace("opc.tcp://127.0.0.1:4840", urls["plc"]))
        trusted, listed, read = printed(tmp_path, shown("opcua.md", "hil trust"))
    assert "is now pinned" in trusted and 'node = "nsu=urn:plant;s=Temp"' in listed
    assert float(read.split()[1]) == pytest.approx(20, abs=1)


def test_a_device_is_probed_and_its_tags_are_imported(tmp_path):
    shutil.copy(ROOT / "tests/hil/tag_import/samples/kepware.csv", tmp_path / "kiln.csv")
    with emulating(oven(tmp_path, "emulator.noise = 0")) as (_, urls):
        oven(tmp_path, f'devices.plc.url = "{urls["plc"]}"')
        probing = shown("devices.md", "hil probe").replace("modbus-tcp://127.0.0.1:5020", urls["plc"])
        every, found = printed(tmp_path, probing)
    assert "float32" in every and "scale = 0.1" in found
    follow(tmp_path, shown("devices.md", "hil import-tags"))
    assert "Kiln_Zone_1_Temp" in tomllib.loads((tmp_path / "tags.toml").read_text())["inputs"]


def test_a_folder_of_scenarios_gives_a_junit_file(tmp_path):
    oven(tmp_path)
    scenario_file(tmp_path, "10 s", '[[expect]]\neventually = "heat > 0"')
    follow(tmp_path, shown("testing.md", "hil test"))
    assert (tmp_path / "junit.xml").read_text().count("<testcase") == 1


def test_a_pendulum_is_linearised_upright_and_hanging():
    upright, hanging = map(tomllib.loads, printed(EXAMPLES / "pendulum", shown("pendulums.md", "hil linearise")))
    assert upright["a"][3][2] == pytest.approx(29.4)
    assert hanging["a"][3][2] == pytest.approx(-29.4e-3, rel=0.01)


def test_the_double_pendulum_recovers_from_the_pages_tilt():
    assert "passed" in printed(EXAMPLES / "double-pendulum", shown("pendulums.md", "hil sim"))[0]


def test_the_furnace_is_tuned_and_identified_again(tmp_path):
    shutil.copytree(EXAMPLES / "reheating-furnace", tmp_path, dirs_exist_ok=True)
    before = {name: (tmp_path / name).read_text() for name in ("pi_tuned.toml", "tuned.toml")}
    # The whole searches take minutes.
    *_, model = printed(tmp_path, shown("furnace.md", "hil tune").replace("--force", "--force --budget 2"))
    assert all((tmp_path / name).read_text() != text for name, text in before.items())
    assert "model of heat1_temp from heat2_fuel" in model
    hil("check", "rig.toml", cwd=tmp_path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"{server.getsockname()[1]}"


def test_a_cluster_is_started_and_tunes(tmp_path):
    shutil.copytree(EXAMPLES / "oven", tmp_path, dirs_exist_ok=True)
    ports = {usual: free_port() for usual in ("8786", "8787")}
    *daemons, tuning = re.sub(r"878[67]", lambda usual: ports[usual[0]], shown("tuning.md", "dask")).splitlines()
    with contextlib.ExitStack() as cluster:
        for program, *arguments, _ in commands(*daemons):
            daemon = subprocess.Popen([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path)
            cluster.callback(daemon.wait, PATIENCE)
            cluster.callback(daemon.terminate)
        follow(tmp_path, f"{tuning} --budget 2 --nominal")
    assert (tmp_path / "rig-tuned.toml").exists()
