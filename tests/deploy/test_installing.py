"""The systemd unit, the Ansible role, the CI example and the container's files."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.command import EXAMPLES, Running, hil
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
