import math
import os
import re
import select
import socket
import subprocess
import sys

import pytest

import hil
from tests.support.command import EXAMPLES, PATIENCE, children_of, started, until
from tests.support.manual import fenced

OVEN = EXAMPLES / "oven" / "rig.toml"
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
USERS_OWN = """
import sys
import drivers

def test_ours_were_never_loaded_here(hil_rig):
    hil_rig("rig.toml").arm()
    assert drivers.MINE and not {"controllers", "plant_emulators", "drivers.tags", "numba"} & set(sys.modules)

def test_that_fails(hil_rig):
    oven = hil_rig("rig.toml")
    oven.fault("welded", tag="heat")
    oven.holds(lambda: oven["temp"] < 25, "1 min")
"""


def test_documented_tests_run_in_a_project_with_its_own_drivers_package(tmp_path):
    (tmp_path / "drivers").mkdir()
    (tmp_path / "drivers" / "__init__.py").write_text("MINE = True")
    (tmp_path / "rig.toml").write_text(OVEN.read_text())
    examples = fenced("testing.md", "python")
    (tmp_path / "test_oven.py").write_text("\n".join([*examples, USERS_OWN]))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [*PYTEST, "--basetemp", "scratch"]
    out = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=PATIENCE
    ).stdout
    assert "1 failed, 3 passed" in out, out
    assert "the condition was not true at" in out and "plant.heat = 100 %" in out and "heat: welded" in out
    assert "Plotly.newPlot" in (tmp_path / re.search(r"report: (.*)", out)[1]).read_text()


def test_time_passes_only_when_asked_and_by_whole_scans(hil_rig):
    oven = hil_rig(OVEN)
    assert (oven.time, oven.state, oven["temp"]) == (0, "monitoring", pytest.approx(20, abs=0.5))
    oven.run("1 s")
    oven.step(3)
    oven.run(0.2)
    assert oven.history("time") == [scan / 10 for scan in range(16)]


def test_rig_is_operated_broken_and_repaired(hil_rig):
    oven = hil_rig(OVEN, {"emulator.start": 100, "devices.plc.grace": "1 s"})
    oven.arm()
    oven.set(target=300)
    oven.plant(door=1)
    oven.run("5 s")
    assert (oven.state, oven["target"], oven["plant.door"]) == ("armed", 300, 1) and oven["plant.heat"] > 0
    oven.fault("broken", tag="temp")
    assert oven.until(lambda: oven.state == "tripped", "2 s") == 1
    assert math.isnan(oven["temp"]) and "invalid code" in oven.trip and "temp is bad" in oven.alarms[0]
    oven.reset()
    with pytest.raises(hil.Failure, match="cannot arm: temp is bad"):
        oven.arm()
    oven.repair("temp")
    oven.arm()
    oven.fault("delay", by=0.01, lasts=1)
    oven.disarm()
    states = [event.text for event in oven.events if event.kind == "state"]
    assert states == ["armed", "reset: monitoring", "armed", "disarmed: monitoring"]


def test_wrong_calls_are_refused_and_the_rig_runs_on(hil_rig):
    with pytest.raises(hil.Mistake, match=r"nowhere\.toml: No such file"):
        hil_rig("nowhere.toml")
    oven = hil_rig(OVEN)
    for call, message in (
        (lambda: oven["tempp"], "Did you mean 'temp'"),
        (lambda: oven.set(target=5000), "outside the range"),
        (lambda: oven.set(target=math.nan), "not a finite number"),
        (lambda: oven.plant(heat=1), "not a signal that a scenario can move"),
        (lambda: oven.fault("drop", cuont=1), "Did you mean 'count'"),
        (lambda: oven.run("10"), "has no unit"),
        (lambda: oven.step(0.5), "not a number of scans"),
        (lambda: oven.until("temp > 100", within=1), "is not a function"),
        (lambda: oven.holds(oven["temp"] < 100, lasting=1), "True is not a function"),
        (lambda: hil_rig(OVEN, ["blocks.loop.kp=3"]), "not a dict of keys"),
        (lambda: oven.arm("left"), "there is no group"),
    ):
        with pytest.raises(hil.Mistake, match=message):
            call()
    with pytest.raises(AssertionError, match="not true within 1 s"):
        oven.until(lambda: False, within=1)
    assert oven.time == 1


def test_stepped_plc_runs_its_watchdog_in_the_plants_time_and_frees_its_port(hil_plc):
    from pymodbus.client import ModbusTcpClient

    plc = hil_plc(OVEN, speed=0)
    with ModbusTcpClient(plc.host, port=plc.port) as client:
        client.write_register(0, 5000)
        client.write_register(99, 1)
        plc.holds(lambda: plc["plant.heat"] == 50, "5.9 s")
        assert plc.until(lambda: plc["plant.heat"] == 0, "1 s") <= 0.2
    plc.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((plc.host, plc.port))


@pytest.mark.long
def test_plcs_in_real_time_take_a_port_each(hil_plc):
    first, second = hil_plc(OVEN, speed=100), hil_plc(OVEN)
    first.run("10 s")
    assert first.time >= 10 and len({first.port, second.port, 5020}) == 3


@pytest.mark.long
def test_killed_pytest_leaves_no_process_behind_whether_idle_or_busy(tmp_path):
    (tmp_path / "test_hang.py").write_text(
        "import pathlib\n"
        "def test_hang(hil_rig, hil_plc):\n"
        f"    plc, oven = hil_plc({str(OVEN)!r}), hil_rig({str(OVEN)!r})\n"
        "    pathlib.Path('started').touch()\n"
        "    oven.run('1000 h')\n"
    )
    with started(*PYTEST, "--basetemp", "scratch", cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        until((tmp_path / "started").exists, "the rigs")
        hosts = list(map(os.pidfd_open, children_of(process.pid)))
    assert len(hosts) == 2
    for host in hosts:
        assert select.select([host], [], [], PATIENCE)[0]
        os.close(host)
