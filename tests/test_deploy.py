import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.command import EXAMPLES, PATIENCE, Running, hil
from tests.support.manual import shown
from tests.support.outside import ROOT, needs
from tests.support.rigs import oven

DEPLOY = ROOT / "deploy"


def verify(unit):
    done = subprocess.run([needs("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if "hil" in line]


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    text = (DEPLOY / "systemd/hil@.service").read_text().replace("/opt/hil/current", sys.prefix)
    (unit := tmp_path / "hil@oven.service").write_text(text)
    assert verify(unit) == (0, [])
    unit.write_text(text.replace("WatchdogSec", "WatchdogSecs"))
    assert verify(unit)[1]


@pytest.mark.long
@pytest.mark.parametrize("abstract", [False, True])
def test_it_tells_systemd_that_it_is_ready_alive_and_stopping(tmp_path, monkeypatch, abstract):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        with Running(oven(tmp_path), tmp_path / "data", "--emulate") as run:
            messages = iter(lambda: systemd.recv(4096).decode().splitlines(), None)
            assert next(messages) == ["READY=1", "WATCHDOG=1", "STATUS=monitoring"]
            assert run.status()["scans"]
            assert next(messages) == next(messages) == ["WATCHDOG=1", "STATUS=monitoring"]
            run.command("arm")
            assert ["WATCHDOG=1", "STATUS=armed"] in messages
            run.signal("supervisor", signal.SIGTERM)
            assert ["STOPPING=1"] in messages
            run.result(0)


@pytest.mark.long
def test_the_role_installs_changes_nothing_twice_and_checks_before_it_switches(tmp_path):
    programs = Path(needs(str(Path(sys.executable).with_name("ansible-playbook")))).parent
    building, playing = shown("deploying.md", "ansible-playbook").splitlines()
    environment = os.environ | {"LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(tmp_path), "ANSIBLE_PIPELINING": "1"}
    environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "PIP_WHEEL_DIR": str(tmp_path)}
    subprocess.run(building, shell=True, cwd=ROOT, env=environment, check=True)
    (tmp_path / "deploy").symlink_to(DEPLOY)
    prefix, files = tmp_path / "root", tmp_path / "oven"
    files.mkdir()
    settings = {
        "hil_prefix": str(prefix),
        "hil_python": sys.executable,
        "ansible_python_interpreter": sys.executable,
        "hil_pip_options": f"--no-compile --constraint {ROOT / 'constraints.txt'}",
        "hil_rigs": [{"name": "oven", "files": str(files), "environment": {"SECRET": 'a "b"'}}],
    }
    (tmp_path / "settings.yml").write_text(yaml.safe_dump(settings))

    def play(changes):
        oven(files, changes)
        command = ["sh", "-c", f"{playing} -e @settings.yml"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        return *map(int, re.search(r"changed=(\d+).*failed=(\d+)", done.stdout).groups()), done.stdout

    installed = prefix / "etc/hil/oven/rig.toml"
    assert play("blocks.loop.kp = 3")[1] == 0
    assert verify(f"{prefix}/etc/systemd/system/hil@.service:hil@oven.service") == (0, [])
    assert (prefix / "etc/hil/oven.env").read_text() == 'HIL_OPTIONS=""\nSECRET="a \\"b\\""\n'
    assert play("blocks.loop.kp = 3")[:2] == (0, 0)
    assert "unknown key" in play("blocks.loop.kpp = 4")[2]
    (data := prefix / "var/lib/hil/oven").mkdir(parents=True)
    with Running(installed, data, "--emulate", "--arm", "--speed", "2") as run:
        run.reaches("armed")
        assert play("blocks.loop.kp = 4")[1] == 1
        assert "kp = 3" in installed.read_text()
        run.command("disarm")
        assert play("blocks.loop.kp = 4")[1] == 0
    assert "kp = 4" in installed.read_text()


@pytest.mark.long
def test_the_commands_of_the_ci_example_pass_on_a_copy_of_an_example(tmp_path):
    shutil.copytree(EXAMPLES / "tclab", tmp_path / "rig")
    steps = yaml.safe_load((DEPLOY / "ci/rig.yml").read_text())["jobs"]["test"]["steps"]
    for step in (step for step in steps if step.get("run", "").startswith("hil ")):
        hil(*step["run"].split()[1:], cwd=tmp_path)
    assert "<testcase" in (tmp_path / "reports/junit.xml").read_text()


def test_the_container_files_name_what_is_there():
    copied = re.findall(r"^COPY (.+) \S+$", (DEPLOY / "docker/Dockerfile").read_text(), re.MULTILINE)
    packages = re.search(r"^packages = (.+)$", (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert set(yaml.safe_load(packages)) < (names := set(" ".join(copied).split()))
    assert all((ROOT / name).exists() for name in names)
    for service in yaml.safe_load((DEPLOY / "docker/compose.yml").read_text())["services"].values():
        assert (DEPLOY / "docker" / service["volumes"][0].partition(":")[0] / "rig.toml").exists()
        hil(*service["command"], "--help")
