"""The project as users get it. These tests install packages, so they need the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.manual import shown
from tests.support.outside import ROOT, needs

CLEAN = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "HIL_CHECK_BOUNDS")}


def run(*command, cwd, **environment):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=CLEAN | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A repository of its own with the files as they are now."""
    git, folder = needs("git"), tmp_path / "checkout"
    for name in run(git, "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        run(git, *arguments, cwd=folder)
    return folder


def test_the_pins_are_names_and_versions():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert len(lines) > 20
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []


@pytest.mark.long
def test_the_readmes_start_needs_only_python_and_make_and_says_where_its_report_is(checkout, tmp_path):
    needs("make")
    environment = {"PYTHON": sys.executable, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    output = run("sh", "-e", "-c", shown("README.md", "make demo"), cwd=checkout, **environment)
    assert (checkout / "my-oven/rig.toml").exists()
    assert "compiled" in output
    assert "Plotly.newPlot" in Path(re.search(r"The report is at (.*)", output)[1]).read_text()
    installed = run(checkout / ".venv/bin/pip", "freeze", "--exclude-editable", cwd=checkout).splitlines()
    assert set(installed) <= set((ROOT / "constraints.txt").read_text().splitlines())


@pytest.mark.long
def test_the_demo_runs_from_a_wheel_and_from_a_git_url_beside_a_users_own_drivers(checkout, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python, work = tmp_path / "venv/bin/python", tmp_path / "work"
    pip = (python, "-m", "pip", "--quiet", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-deps", checkout, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("hil-*.whl"))) as wheel:
        assert {f"hil/console/page/{p.name}" for p in (ROOT / "hil/console/page").iterdir()} <= set(wheel.namelist())
    for name in ("drivers", "controllers", "plant_emulators"):
        (work / name).mkdir(parents=True)
        (work / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    sources = {
        next(tmp_path.glob("hil-*.whl")): [python.with_name("hil")],
        f"git+file://{checkout}": [python, "-m", "hil"],
    }
    for source, command in sources.items():
        run(*pip, "install", "--constraint", ROOT / "constraints.txt", source, cwd=tmp_path)
        result = json.loads(run(*command, "demo", "--speed", "max", "--json", cwd=work))
        assert (result["trip"], result["scans"], Path(result["report"]).exists()) == (None, 3601, True)
        run(*pip, "uninstall", "--yes", "hil", cwd=tmp_path)
