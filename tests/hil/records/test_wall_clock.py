import time

import pytest

from hil.records import wall_clock
from hil.records.wall_clock import WallClock, next_run_id
from tests.support.records import START, writer_of


@pytest.fixture
def clocks(monkeypatch):
    now = {"wall": START, "up": 20.0}
    monkeypatch.setattr(time, "time", lambda: now["wall"])
    monkeypatch.setattr(wall_clock, "_uptime", lambda: now["up"])
    return now


@pytest.mark.parametrize(
    ("wall", "up", "steps", "started"),
    [
        (START, 1e5, [3600, -7200], START),
        (START, 20, [-3600], START),
        (START - 5000, 20, [5000, 3600], START),
        (30, 1e5, [1e9, START - 1e9 - 30, 3600], START),
    ],
)
def test_a_step_moves_the_start_only_of_a_run_whose_clock_had_not_been_set(clocks, wall, up, steps, started):
    clocks.update(wall=wall, up=up)
    clock = WallClock()
    for step in steps:
        clocks.update(wall=clocks["wall"] + 1e6 + step, up=clocks["up"] + 1e6)
        assert f"by {abs(step):.0f} s" in clock.look()
        assert clock.look() is None
    assert clock.started == started


def test_a_run_that_begins_in_1970_is_still_the_last(clocks, tmp_path):
    writer_of(tmp_path, before := next_run_id(tmp_path)).close()
    clocks["wall"] = 30
    assert next_run_id(tmp_path) > before
