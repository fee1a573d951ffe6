"""The pages' commands, where no test of their subject follows them."""

import subprocess
import sys

import pytest

from hil import folders
from tests.support.command import PATIENCE, Running, hil
from tests.support.manual import commands, fenced, follow
from tests.support.rigs import oven

pytestmark = pytest.mark.long


@pytest.fixture
def run(tmp_path):
    """The oven, as the one rig that runs on this machine."""
    folders.root().mkdir()
    with Running(oven(tmp_path), folders.root() / "oven", "--emulate") as run:
        run.reaches("monitoring")
        yield run


@pytest.mark.parametrize("page", ["rules.md", "shared-limits.md"])
def test_the_examples_scenarios_pass(tmp_path, page):
    assert follow(tmp_path, *fenced(page, "console")) != tmp_path


def test_the_first_operating_commands_steer_the_rig(tmp_path, run):
    follow(tmp_path, *fenced("getting-started.md", "sh"))
    assert run.status()["signals"]["target"]["value"] == 350


def test_the_apis_program_arms_the_rig_and_its_token_comes_and_goes(tmp_path, run):
    with subprocess.Popen([sys.executable, "-u", "-c", *fenced("api.md", "python")], stdout=subprocess.PIPE) as program:
        try:
            assert float(program.stdout.readline()) > 0
        finally:
            program.kill()
    assert run.reaches("armed")["signals"]["target"]["value"] == 300
    _, listed, _ = (hil(*arguments).stdout for _, *arguments in commands(fenced("api.md", "sh")[0]))
    assert "ann" in listed and "ann" not in hil("token", "list").stdout


def test_a_change_is_applied_rolled_back_and_replayed(tmp_path, run):
    changing, replaying = fenced("changes.md", "sh")
    run.command("arm")
    for name in ("rig.toml", "new.toml"):
        oven(tmp_path, "blocks.loop.kp = 0.1", name)
    follow(tmp_path, changing)
    assert run.status()["version"]["running"] == 1
    run.process.terminate()
    run.process.wait(PATIENCE)
    for status, (_, *arguments) in zip((0, 1, 1), commands(replaying), strict=True):
        hil(*arguments, status=status, cwd=tmp_path)
    assert (tmp_path / "asked.csv").exists()


def test_a_record_is_listed_and_exported(tmp_path):
    hil("run", oven(tmp_path), "--emulate", "--arm", "--speed", "max", "--for", "2 min")
    follow(tmp_path, *fenced("records.md", "console"))
    assert {"run.csv", "events.csv", "heat.parquet"} <= {path.name for path in tmp_path.iterdir()}
