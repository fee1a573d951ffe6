from types import SimpleNamespace

import numpy as np
import pytest

from hil import folders
from hil.records.history import History
from hil.records.pruning import Pruning
from hil.records.record import Event, Record, find_record
from hil.rig.retention import Retention
from tests.support.command import Running, hil, hil_json, until
from tests.support.records import START, rows_of, write, writer_of
from tests.support.rigs import oven

HOUR = 3600.0


def noisy(folder, run, hours, started, **facts):
    writer, ticks = writer_of(folder, run, started=started, **facts), np.arange(int(hours * 36_000))
    writer.commit({}, [Event(n * HOUR, 0, "note", f"hour {n}") for n in range(int(hours))], None)
    write(writer, ticks, np.random.default_rng(0).normal(size=len(ticks)))
    return writer


def pruned(folder, keep, elapsed):
    """By the run "now", which began at START. Returns its events."""
    ring, events = SimpleNamespace(newest=lambda: [elapsed]), []
    status = SimpleNamespace(run="now", mode="live", rig=SimpleNamespace(name="oven"), started=START, ring=ring)
    pruning = Pruning(folder, status, SimpleNamespace(event=lambda _, text: events.append(text), alarm=None))
    while pruning.step(keep):
        pass
    return events


def left(folder):
    return sorted(path.stem for path in (folder / "runs").glob("*.sqlite"))


def test_an_age_deletes_old_runs_and_cuts_one_astride_it_but_spares_what_is_not_its_own(tmp_path):
    others = {"busy": {}, "emulated": {"mode": "emulated"}, "kiln": {"rig": "kiln"}}
    for run, facts in ({"old": {}} | others).items():
        noisy(tmp_path, run, 0.1, START - 100 * HOUR, **facts).finish()
    noisy(tmp_path, "clockless", 0.1, 30).finish()
    noisy(tmp_path, "recent", 3, START - 3 * HOUR).finish()
    path = tmp_path / "runs" / "recent.sqlite"
    with Record(path) as record:
        before, size = rows_of(record), path.stat().st_size
    with folders.notice(tmp_path, "busy", {}):
        events = pruned(tmp_path, Retention(age=HOUR), 0)
    assert left(tmp_path) == ["busy", "clockless", "emulated", "kiln", "recent"]
    assert "deleted run old" in events[0] and "part of run recent" in events[1]
    assert path.stat().st_size < size / 2 and not list(path.parent.glob("recent*-wal"))
    with Record(path) as record:
        assert np.array_equal(rows_of(record), before[72_000:])
        assert (record.scans, record.facts["deleted"]) == (36_000, {"until": 7199.9, "scans": 72_000})
        assert [event.text for event in record.events()] == ["hour 2"]
        assert next(record.journal(0))[:2] == (71_999, "snapshot")
    trend = History(tmp_path).of_run("recent", ["a"], (), 0, 11_000, 600)
    assert np.isnan(trend["signals"]["a"]["low"][0]) and 7200 <= trend["time"][1] < 7230


def test_a_size_takes_the_oldest_first_and_never_the_running_tail(tmp_path):
    noisy(tmp_path, "before", 2, START - 2 * HOUR).finish()
    writer, path = noisy(tmp_path, "now", 8, START), tmp_path / "runs" / "now.sqlite"
    pruned(tmp_path, Retention(size=1e6), 8 * HOUR)
    assert left(tmp_path) == ["now"] and 0.7e6 < path.stat().st_size <= 1e6
    pruned(tmp_path, Retention(size=1), 8 * HOUR)
    write(writer, np.arange(288_000, 298_000), np.ones(10_000))
    writer.finish()
    with Record(path) as record:
        times = rows_of(record)[:, 0]
        assert record.scans + record.facts["deleted"]["scans"] == 298_000
    assert np.array_equal(np.rint(times * 10), np.arange(287_400, 298_000))


@pytest.mark.long
def test_nothing_goes_until_keep_is_applied_and_then_a_long_run_stays_bounded_and_replays(tmp_path):
    slow, data = 'rig.period = "1 s"\n', tmp_path / "data"
    noisy(data, "0-old", 0.1, START - 1e7 * 2, mode="lock-step").finish()
    with Running(oven(tmp_path, slow), data, "--emulate", "--arm", "--speed", "1000") as run:
        run.until(lambda status: status["time"] > 1.2 * HOUR)
        assert [listed["deleted"] for listed in hil_json("runs", "--data", data)["runs"]] == [None, None]
        hil("apply", oven(tmp_path, slow + 'rig.keep = "1 h"'), "--data", data)
        now = run.until()["time"]
        until(lambda: (hil_json("runs", "--data", data)["runs"][-1]["deleted"] or {"until": 0})["until"] > now + 100)
        run.stop()
    assert len(left(data)) == 1 and "deleted run 0-old" in run.log
    with Record(find_record("last", data)) as record:
        assert HOUR <= record.last - record.first < 2 * HOUR
    found = hil_json("replay", "last", "--data", data)
    assert (found["same"], found["skipped"], found["scans"]) == (True, 0, record.scans)
    assert "keep has deleted the first" in hil("runs", "--data", data).stdout
