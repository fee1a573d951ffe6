"""Steps of the wall clock under real processes. libfaketime moves it for them alone, and leaves the other clocks."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from hil.records.record import Record, find_record
from tests.support.command import EXAMPLES, Running, hil_json
from tests.support.outside import missing
from tests.support.records import signals_of

DAY = 86400
RAMP = """
devices.plc.grace = "20 s"
setpoints.target.value = 20
programs.firing = { setpoint = "target", ending = "hold", segments = [{ to = 1000, rate = "3600 °C/h" }] }
"""


@pytest.fixture
def set_clock(tmp_path, monkeypatch):
    """Puts the wall clock of the processes that are started from now on so many seconds ahead."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or missing("libfaketime is missing")

    def set_clock(seconds):
        (tmp_path / "draft").write_text(f"{seconds:+.0f}\n")
        (tmp_path / "draft").replace(tmp_path / "offset")

    set_clock(0)
    for name, value in {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": tmp_path / "offset",
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "NO_FAKE_STAT": 1,
        "TZ": "CET-1CEST,M3.5.0,M10.5.0/3",
    }.items():
        monkeypatch.setenv(name, str(value))
    return set_clock


@pytest.mark.long
@pytest.mark.parametrize("link", ["rig.toml", "links/opcua.toml"])
def test_steps_and_summer_time_disturb_no_scan_program_or_record(tmp_path, set_clock, link):
    rig, data = tmp_path / "rig.toml", tmp_path / "data"
    rig.write_text(f"extends = {json.dumps(str(EXAMPLES / 'oven' / link))}\n{RAMP}")
    changes = [datetime(2031, *day, 1, tzinfo=UTC).timestamp() for day in ((3, 30), (10, 26))]
    with Running(rig, data, "--emulate", "--arm") as run:
        run.reaches("armed")
        run.command("program", action="start")
        began, first = time.monotonic(), run.until()["time"]
        for number, offset in enumerate([DAY, -DAY, *changes, 0]):
            set_clock(offset - time.time() - 1 if offset in changes else offset)
            run.command("mode", loop="heat", mode="auto" if number % 2 else "manual")
            status = run.later(2.5)
            assert (status["state"], status["alarms"]) == ("armed", [])
        assert status["time"] - first == pytest.approx(time.monotonic() - began, abs=5)
        run.stop()
        assert "2031-03-30 01:59:" in run.log or "2031-03-30 03:00:" in run.log
    with Record(find_record("last", data)) as record:
        signals = signals_of(record)
        events = list(record.events())
    steps = np.diff([event.wall for event in events])
    assert steps.max() > 0.9 * DAY and steps.min() < -0.9 * DAY, "the processes saw no step"
    assert np.diff([event.time for event in events]).min() > -0.5
    seconds, running = np.diff(signals["time"]), signals["firing.running"][:-1] > 0
    assert seconds.min() > 0.099 and seconds.max() < 5 and running.sum() > 100
    np.testing.assert_allclose(np.diff(signals["target"])[running][1:], seconds[running][1:], atol=1e-6)
    assert hil_json("replay", "last", "--data", data)["same"]


@pytest.mark.long
def test_the_last_run_is_the_last_after_the_clock_is_set_back(tmp_path, set_clock):
    run = ("run", EXAMPLES / "oven" / "rig.toml", "--emulate", "--speed", "max", "--for", "1 s", "--data", tmp_path)
    hil_json(*run)
    set_clock(-DAY)
    latest = hil_json(*run)["run"]
    assert find_record("last", tmp_path).stem == latest
