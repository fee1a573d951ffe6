"""A live rig's record through kills, and disks that are full or slow."""

import contextlib
import os
import random
import resource
import sqlite3
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hil import Client
from hil.errors import Failure
from hil.records import wall_clock
from hil.records.record import Record, find_record, record_paths
from hil.records.recorder import Recorder
from hil.rig.rig import Rig
from hil.runtime.ring import Ring
from hil.runtime.status import Status
from tests.support.command import HIL, PATIENCE, Running, children_of, hil, hil_json, until
from tests.support.outside import missing, needs
from tests.support.plc_mishaps import SAFE
from tests.support.records import rows_of
from tests.support.rigs import oven
from tests.support.watched_plc import HEARTBEAT, HEAT, TEMP

RIG = """
rig.period = "20 ms"
devices.plc = {{ url = "{url}", grace = "5 s" }}
outputs.heat.safe = 7
"""


@pytest.fixture
def rig(plc, tmp_path):
    return oven(tmp_path, RIG.format(url=plc.url))


def alarmed(run, *words):
    return run.until(lambda status: all(any(w in alarm for alarm in status["alarms"]) for w in words), str(words))


def still_controls(run, plc):
    seen = len(plc.writes)
    until(lambda: len(plc.written(HEARTBEAT, seen)) > 5, "heartbeats")
    assert run.status()["state"] == "armed" and plc.holding[HEAT] != SAFE


def check_the_gap(run, data):
    """Recording has resumed by itself, the gap is marked where it is, and what follows it replays."""
    now = run.until(lambda status: not status["alarms"], "the alarms' end")["time"]
    run.until(lambda status: status["time"] > now + 2)
    found = Client(data).get("/history", signal="temp", run="last", points=5000)
    run.process.terminate()
    assert run.process.wait(PATIENCE) == 0
    with Record(find_record("last", data)) as record:
        times, events = rows_of(record)[:, 0], record.events()
    [gap] = [event.text.split() for event in events if event.kind == "gap"]
    start, end = float(gap[3]), float(gap[7])
    assert end in times and not ((start <= times) & (times < end)).any() and times[-1] > now + 2
    blanks = [t for t, low in zip(found["time"], found["signals"]["temp"]["low"], strict=True) if low is None]
    assert any(start <= t <= end for t in blanks)
    assert [event.text for event in events if event.kind == "set"] == ["target: 200 -> 150 °C"]
    again = hil_json("replay", "last", "--data", data)
    assert (again["same"], again["scans"]) == (True, len(times) - 1)


def test_with_no_disk_few_live_changes_wait_and_a_clock_that_is_set_meanwhile_corrects_the_start(tmp_path, monkeypatch):
    now, rig = [30.0], Rig.load(oven(tmp_path), ())
    monkeypatch.setattr(wall_clock, "time", SimpleNamespace(time=lambda: now[0]))
    monkeypatch.setattr(wall_clock, "_uptime", lambda: 5.0)
    (tmp_path / "runs").touch()
    with contextlib.closing(ring := Ring.of(rig)):
        status = Status(rig, "one", "live", ring)
        with (recorder := Recorder(tmp_path, rig, None, {}, status, ring, print)):
            for segment in range(7):
                if segment:
                    recorder.change(rig, segment + 1, ring := ring.after(rig, ring.end))
                ring.rows[0] = segment
                ring.filled(0)
            until(lambda: "record" in status.alarms)
            now[0] = 1.8e9
            recorder.look()
            (tmp_path / "runs").unlink()
    with Record(tmp_path / "runs" / "one.sqlite") as record:
        assert rows_of(record)[:, 0].tolist() == [0, 1, 5, 6]
        assert sorted(event.kind for event in record.events()) == ["alarm", "clear", "clock", "gap", "gap", "gap"]
        assert record.started == status.started == 1.8e9


@pytest.mark.long
def test_a_disk_that_takes_no_more_alarms_while_control_goes_on_and_all_is_saved_once_it_does(rig, plc, tmp_path):
    with Running(rig, data := tmp_path / "data", "--arm") as run:
        run.reaches("armed")
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        alarmed(run, "the record cannot be written", "scans are not being recorded")
        run.command("set", name="target", value=150)
        alarmed(run, "setpoints and learned values cannot be saved")
        still_controls(run, plc)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        check_the_gap(run, data)
    assert '"value": 150' in (data / "kept.json").read_text()


@pytest.mark.long
def test_a_writer_that_blocks_alarms_before_anything_is_lost_and_then_marks_the_gap(rig, plc, tmp_path):
    with Running(rig, data := tmp_path / "data", "--arm") as run:
        run.until(lambda status: status["state"] == "armed" and record_paths(data))
        with contextlib.closing(sqlite3.connect(find_record("last", data))) as database:
            database.execute("BEGIN IMMEDIATE")
            assert "scans are not being recorded" not in alarmed(run, "the disk is slow")["alarms"]
            alarmed(run, "scans are not being recorded")
            run.command("set", name="target", value=150)
            still_controls(run, plc)
        check_the_gap(run, data)


@contextlib.contextmanager
def small_disk(folder):
    """A tmpfs that only a process of our own has. Yields the path by which others reach it."""
    folder.mkdir()
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && echo && exec cat'
    command = [needs("unshare"), "-rm", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("this user may not mount a tmpfs")
        yield (
            [needs("nsenter"), "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"],
            Path(f"/proc/{holder.pid}/root{folder}"),
        )


@pytest.mark.long
@pytest.mark.parametrize("room", [0, 16_384])
def test_a_disk_that_is_full_at_the_start_does_not_keep_a_tripped_rig_from_its_safe_values(rig, plc, tmp_path, room):
    with small_disk(tmp_path / "disk") as (inside, disk):
        (disk / "state.json").write_text('{"format": 1, "owed": {"main": "too hot"}, "rig": null}')
        with (disk / "filler").open("wb", buffering=0) as filler:
            filler.truncate(filler.write(bytes(4 << 20)) - room)
        command = [*inside, *HIL, "run", rig, "--data", tmp_path / "disk"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            try:
                until(lambda: plc.holding[HEAT] == SAFE, "the safe value")
                if room:
                    until(lambda: any("cannot be written" in text for text in Client(disk).status()["alarms"]))
                    (disk / "filler").unlink()
                    until(lambda: not any("cannot be" in text for text in Client(disk).status()["alarms"]))
                    assert until(lambda: Client(disk).get("/history", signal="temp", run="last")["time"])
                else:
                    assert run.wait(PATIENCE) == 1 and "No space left on device" in run.stdout.read()
            finally:
                run.terminate()
    assert set(plc.written(HEAT)) == {SAFE}


@pytest.mark.long
@pytest.mark.parametrize(
    ("seed", "moment"), list(enumerate(["start", "first second", "later", "later", "change", "change"]))
)
def test_after_a_kill_at_any_moment_the_record_opens_and_lacks_at_most_its_last_second(
    rig, plc, tmp_path, seed, moment
):
    share, served, data = random.Random(seed).random(), [], tmp_path / "data"

    def count_readings(pdu):
        if pdu[:1] == b"\x04":
            plc.inputs[TEMP] = len(served)
            served.append(time.monotonic())

    def apply_changes():
        with contextlib.suppress(Failure):
            files = {
                str(rig): f"{rig.read_text()}blocks.loop.kp = 3",
                str(base := tmp_path / "oven.toml"): base.read_text(),
            }
            Client(data).command("apply", path=str(rig), files=files)

    plc.before, changer = count_readings, threading.Thread(target=apply_changes)
    with Running(rig, data, "--arm") as run:
        until(lambda: list(data.glob("runs/*.sqlite")) if moment == "start" else served)
        if moment == "change":
            run.reaches("armed")
            changer.start()
            # The new version's ring is mapped just before the swap.
            until(lambda: Path(f"/proc/{run.process.pid}/maps").read_text().count("hil-ring") > 1, "the swap")
        scan = list(map(os.pidfd_open, children_of(run.process.pid)))
        run.children |= {f"child {n}": descriptor for n, descriptor in enumerate(scan)}
        time.sleep(share * {"start": 0.02, "first second": 1, "later": 6, "change": 1.5}[moment] + (moment == "later"))
        run.process.kill()
        killed = time.monotonic()
    if moment == "change":
        changer.join()
    with Record(find_record("last", data)) as record:
        readings = [round(x * 10) for rows in record.blocks(["time", "temp"]) for x in rows[:, 1] if x == x]
        assert record.summary()["outcome"] == "interrupted"
    lacking = served[max(readings, default=-1) + 1 :]
    print(f"it lacks {killed - lacking[0] if lacking else 0:.2f} s")
    assert not lacking or killed - lacking[0] <= 1
    hil("report", "last", "--data", data)
    assert not readings or hil_json("replay", "last", "--data", data)["same"]
