"""A backup that takes over from an advanced controller."""

import numpy as np
import pytest

from hil.errors import Mistake
from hil.keeping import Keeping
from tests.support.rigs import simulate, step

# The primary is a model with proportional action, which `spoil` makes bad, and `push` makes wild.
RIG = """
rig.period = "1 s"
emulator.noise = 0
setpoints = { spoil.value = 0, push.value = 0 }
outputs.heat.source = "control"
blocks.model = { kind = "expression", value = "3 * (target - temp) + target / 26 + push + 0 * sqrt(-spoil)" }

[blocks.control]
kind = "fallback"
primary = "model"
backup = "loop"
range = [-1000, 1000]
"""


def use(at, which):
    return step(at, fallback=f'name = "control", use = "{which}"')


def assert_no_bump(run):
    assert run.at("heat", 1500) == run.at("heat", 1499)
    # One count of the sensor, times the backup's gain.
    assert run.largest_move("heat", 1500, 1600) < 0.21


@pytest.mark.parametrize(
    ("changes", "fault", "cause"),
    [
        ("", "spoil = 1", "gave a bad value"),
        ("", "push = 5000", "left its range"),
        ('envelope = "push < 1"', "push = 80", "left its envelope"),
    ],
)
def test_the_backup_takes_over_in_the_same_scan_without_a_bump_and_holds_the_setpoint(tmp_path, changes, fault, cause):
    run = simulate(tmp_path, "1 h", RIG + changes, step(1500, set=fault) + step(2000, set="target = 250"))
    assert not run.trips
    assert list(run["control.active"][1499:1501]) == [0, 1]
    assert_no_bump(run)
    assert run["temp"][-1] == pytest.approx(250, abs=0.3)
    assert run.alarms == [f"control: the backup (loop) has taken over, since the primary {cause}"]


def test_a_backup_without_state_takes_over_by_an_offset_that_fades(tmp_path):
    changes = RIG.replace('backup = "loop"', "backup = 40") + 'transfer = "100 s"\n'
    run = simulate(tmp_path, "30 min", changes, step(1500, set="spoil = 1"))
    assert run.largest_move("heat", 1500, 1700) == pytest.approx((40 - run.at("heat", 1499)) / 100, abs=0.011)
    assert run["heat"][-1] == 40


def test_control_goes_back_only_when_an_operator_says_so_and_the_primary_is_fit(tmp_path):
    steps = step(1500, set="spoil = 1") + use(1600, "primary") + step(1700, set="spoil = 0, push = 20")
    run = simulate(tmp_path, "40 min", RIG + 'transfer = "200 s"\n', steps + use(2000, "primary"))
    assert list(np.flatnonzero(run["control.active"])) == list(range(1500, 2000))
    assert run.largest_move("heat", 2000, 2010) < 0.15
    assert (len(run.refusals), run.alarms) == (1, [])
    assert "not fit yet" in run.refusals[0]


def test_control_may_go_back_by_itself_but_not_for_ever(tmp_path):
    steps = "".join(step(at, set="spoil = 1") + step(at + 10, set="spoil = 0") for at in (100, 200, 300))
    run = simulate(tmp_path, "10 min", RIG + 'back_after = "30 s"\nreturns = 2\n', steps)
    assert list(np.flatnonzero(np.diff(run["control.active"])) + 1) == [100, 139, 200, 239, 300]
    assert not run.panel.tiers.status()["fallbacks"]["control"]["returns_by_itself"]


def test_a_brief_excursion_within_the_delay_is_let_pass(tmp_path):
    steps = step(10, set="push = 2") + step(14, set="push = 0") + step(20, set="push = 2")
    run = simulate(tmp_path, "1 min", RIG + 'envelope = "push < 1"\ndelay = "5 s"\n', steps)
    assert np.flatnonzero(run["control.active"])[0] == 25


def test_a_glitch_of_a_sensor_that_both_need_changes_nothing_and_a_broken_one_trips(tmp_path):
    steps = step(100, fault='kind = "broken", tag = "temp", for = "2 s"') + step(
        200, fault='kind = "broken", tag = "temp"'
    )
    run = simulate(tmp_path, "5 min", RIG, steps)
    assert not run["control.active"].any()
    assert [trip.scan for trip in run.trips] == [204]


def test_an_operator_may_choose_the_backup_which_is_no_alarm_and_lasts_over_a_restart(tmp_path):
    run = simulate(tmp_path, "30 min", RIG + 'back_after = "5 s"\n', use(1500, "backup"))
    assert (run["control.active"][-1], run.alarms) == (1, [])
    assert_no_bump(run)
    after = simulate(tmp_path, "1 s", RIG).panel
    Keeping(after).restore(Keeping(run.panel).taken(), 10.0)
    assert after.tiers.desks["fallbacks"].status()["control"]["use"] == "backup"


def test_an_unknown_block_is_named_at_load(tmp_path):
    with pytest.raises(Mistake, match="there is no fallback block 'control'"):
        simulate(tmp_path, "5 s", "", use(1, "backup"))
