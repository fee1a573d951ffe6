"""The rig files and the commands on the pages for modes, alarms and programs."""

import pytest

from tests.support.command import Running, hil
from tests.support.manual import commands, fenced
from tests.support.rigs import oven, simulate, step

PERIOD = 'rig.period = "1 s"\n'
MODES = "\n".join(fenced("modes.md", "toml"))
FIRING = "\n".join(fenced("alarms.md", "toml") + fenced("programs.md", "toml"))


def test_their_tables_make_one_rig_whose_firing_ends_on_the_backup(tmp_path):
    run = simulate(tmp_path, "12 h", PERIOD + MODES + FIRING, step(0, program='action = "start"'))
    assert (run["bisque.complete"][-1], run["control.active"][-1], run.trips) == (1, 1, [])


@pytest.mark.long
def test_their_commands_run_in_order(tmp_path):
    rig = oven(tmp_path, PERIOD + FIRING)
    with Running(rig, tmp_path / "data", "--emulate", "--arm", "--speed", "10") as run:
        run.reaches("armed")
        blocks = fenced("modes.md", "console") + fenced("alarms.md", "console") + fenced("programs.md", "console")
        for _, *arguments in commands(*blocks):
            assert hil(*arguments, "--data", run.data).stdout
        run.reaches("monitoring")
