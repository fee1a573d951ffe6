import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.command import HIL, PATIENCE, hil, hil_json
from tests.support.rigs import oven, scenario_file
from tests.support.watched_plc import TEMP, WatchedPlc


def test_check_shows_the_wire_addresses_and_merged_requests(tmp_path):
    rig = oven(tmp_path, 'inputs.flow = { address = "30002", type = "float32", order = "CDAB" }')
    device = hil_json("check", rig)["devices"]["plc"]
    assert device["inputs"]["flow"] == "30002 (input:1) float32 CDAB"
    assert device["requests"][0] == {
        "request": "FC4 read 3 at 30001 (input:0)",
        "when": "always",
        "tags": ["temp", "flow"],
    }


@pytest.mark.parametrize("command", [["check"], ["read"], ["run", "--arm"]])
def test_a_wrong_rig_file_exits_2_with_every_mistake_before_any_device_is_touched(tmp_path, command):
    with WatchedPlc() as plc:
        rig = oven(tmp_path, f'devices.plc.url = "{plc.url}"\noutputs.heat = {{ safe = 101, source = "lop" }}')
        done = hil(*command, rig, "--json", status=2)
        assert plc.connections == 0
    assert len(done.stderr.splitlines()) == len(json.loads(done.stdout)["errors"]) == 2


def test_read_gives_each_value_or_its_reason_and_never_writes(tmp_path):
    with WatchedPlc(temp=0xFFFF) as plc:
        rig = oven(tmp_path, f'devices.plc.url = "{plc.url}"')
        assert hil_json("read", rig)["inputs"]["temp"] == {"value": -0.1, "quality": "good", "unit": "°C", "raw": -1}
        plc.inputs[TEMP] = 15000
        found = hil_json("read", rig, status=1)["inputs"]["temp"]
        assert (found["value"], found["quality"]) == (None, "1500 °C is out of range [-50, 1400]")
        assert {pdu[0] for pdu in plc.requests} == {4}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        there = f"devices.plc.url=modbus-tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Connection refused" in hil("read", rig, "--set", there, status=1).stdout


def test_read_shows_a_float32_with_the_digits_that_it_has(tmp_path):
    with WatchedPlc(temp=0x41AB) as plc:
        plc.inputs[TEMP + 1] = 0x9FFA
        keys = 'inputs.temp = { type = "float32", scale = 1, invalid = [] }'
        assert hil("read", oven(tmp_path, f'devices.plc.url = "{plc.url}"\n{keys}')).stdout == "temp  21.45311 °C\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "rig.toml", "--for", "5"], 2, "--for: 5 has no unit"),
        (["run", "rig.toml", "--speed", "10"], 2, "--speed needs --emulate"),
        (["run", "rig.toml", "--emulate", "--speed", "-1"], 2, "neither a number above zero"),
        (["run", "rig.toml", "--emulate", "--listen", "example.invalid:80"], 2, "not a name"),
        (["check", "gone.toml"], 2, "No such file"),
        (["check", "rig.toml", "--set", "kp"], 2, "write a key and a value"),
        (["sim", "rig.toml"], 2, "is a rig file"),
        (["new", "ovne", "there"], 2, "no example 'ovne'"),
        (["new", "oven", "."], 2, "already has rig.toml"),
        (["export", "last", "--csv", "x.csv"], 2, "there is no run"),
        (["status"], 1, "no rig is running"),
        (["set", "target", "1,5"], 2, "not a number"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_wrong_call_names_its_cause(tmp_path, arguments, status, message):
    oven(tmp_path)
    assert message in hil(*arguments, status=status, cwd=tmp_path).stderr


def test_a_simulation_exits_by_its_expectations_and_by_a_trip_that_none_expects(tmp_path):
    oven(tmp_path)
    expectations = '[[expect]]\neventually = "temp > 100"\n[[expect]]\nalways = "temp < 150"'
    result = hil_json("sim", scenario_file(tmp_path, "10 min", expectations), status=1)
    assert [verdict["passed"] for verdict in result["expectations"]] == [True, False]
    result = hil_json("sim", scenario_file(tmp_path, "10 min"), "--set", "interlocks.too_hot.when=temp > 99", status=1)
    assert (result["state"], result["trip"][:17]) == ("tripped", "interlock too_hot")


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        where = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "the port is in use" in hil("emulate", oven(tmp_path), "--listen", where, status=1).stderr


def test_a_run_in_a_terminal_shows_a_live_status_with_users_text_as_text(tmp_path):
    rig, (ours, theirs), screen = oven(tmp_path, 'inputs.temp.unit = "[bold]°C"'), pty.openpty(), b""
    command = [*HIL, "run", rig, "--emulate", "--arm", "--speed", "20"]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as run:
        while screen.count(b"oven is ARMED") < 2 and select.select([ours], [], [], PATIENCE)[0]:
            screen += os.read(ours, 4096)
        run.send_signal(signal.SIGINT)
        while b"ended monitoring" not in screen and select.select([ours], [], [], PATIENCE)[0]:
            screen += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert run.returncode == 0
    assert b"\x1b[2K" in screen and "[bold]°C".encode() in screen


def test_a_simulations_csv_replaces_an_earlier_one_but_not_its_rig_file(tmp_path):
    before, scenario = oven(tmp_path).read_text(), scenario_file(tmp_path, "1 s")
    assert "rig.toml would be lost" in hil("sim", scenario, "--csv", "rig.toml", status=2, cwd=tmp_path).stderr
    assert (tmp_path / "rig.toml").read_text() == before
    (tmp_path / "run.csv").write_text("earlier")
    hil("sim", scenario, "--csv", tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text().startswith("time,")


def test_a_simulations_csv_never_replaces_a_table_that_the_rig_reads(tmp_path):
    code = "from hil import Block, File\nclass Settings(Block):\n    table: File\ndef step(b, dt): b.out = 1"
    (tmp_path / "mine.py").write_text(code)
    (table := tmp_path / "curve.csv").write_text("1,2")
    oven(tmp_path, 'blocks.mine = { kind = "mine.py", table = "curve.csv" }')
    assert "would be lost" in hil("sim", scenario_file(tmp_path, "1 s"), "--csv", table, status=2).stderr
    assert table.read_text() == "1,2"


def test_a_wrong_call_is_one_json_object_too():
    assert hil_json("check", status=2) == {"errors": ["Missing argument 'RIG'."]}


def test_importing_hil_and_asking_for_help_load_nothing_heavy_and_none_of_the_generic_packages():
    code = "import sys, hil.cli.main; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded.isdisjoint({"controllers", "drivers", "plant_emulators", "numba", "numpy", "pydantic", "fastapi"})
