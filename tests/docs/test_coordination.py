"""The rig files and the commands on the pages for modes, alarms and programs."""

import pytest

from tests.support.command import Running, hil
from tests.support.manual import commands, fenced
from tests.support.rigs import oven, simulate, step


def tables(*pages):
    return "\n".join(block for page in pages for block in fenced(page, "toml"))


def test_their_tables_make_one_rig_whose_firing_ends_on_the_backup(tmp_path):
    changes = 'rig.period = "1 s"\n' + tables("modes.md", "alarms.md", "programs.md")
    run = simulate(tmp_path, "12 h", changes, step(0, program='action = "start"'))
    assert (run["bisque.complete"][-1], run["control.active"][-1], run.trips) == (1, 1, [])


@pytest.mark.long
def test_their_commands_run_in_order(tmp_path):
    rig = oven(tmp_path, 'rig.period = "1 s"\n' + tables("alarms.md", "programs.md"))
    with Running(rig, tmp_path / "data", "--emulate", "--arm", "--speed", "10") as run:
        run.reaches("armed")
        for page in ("modes.md", "alarms.md", "programs.md"):
            for _, *arguments in commands(fenced(page, "console")[0]):
                assert hil(*arguments, "--data", run.data).stdout
        run.reaches("monitoring")
