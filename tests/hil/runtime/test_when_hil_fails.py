"""Safety rules 5 and 7: signals, dead and hung processes, power cuts and full disks, watched from the PLC's side."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hil.errors import Failure
from tests.support.command import HIL, children_of, hil, hil_json, until
from tests.support.plc_mishaps import SAFE, SOON, has_ended, kill_both, made_safe, mend, overheat
from tests.support.watched_plc import HEARTBEAT, HEAT

pytestmark = pytest.mark.long


@pytest.mark.parametrize("process", ["supervisor", "scan"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP], ids=lambda n: n.name)
def test_monitoring_writes_nothing_when_a_process_stops_or_dies(start, plc, process, number):
    run = start()
    run.until()
    run.signal(process, number)
    if (process, number) == ("supervisor", signal.SIGSTOP):
        plc.sees_requests(3 * 20 * 4)
        run.signal(process, signal.SIGCONT)
        run.until(lambda _: "the supervisor is hung" in run.log, "an alarm", SOON)
        run.signal(process, signal.SIGTERM)
    until(lambda: has_ended(run, "scan") and has_ended(run, "supervisor"), "both processes to end", SOON)
    assert start().until()["state"] == "monitoring"
    assert plc.writes == []


@pytest.mark.parametrize(
    ("process", "number"),
    [*(("supervisor", n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)), ("scan", signal.SIGTERM)],
)
def test_a_signal_to_end_writes_the_safe_values_and_leaves_no_trip(armed, start, plc, process, number):
    armed.signal(process, number)
    assert armed.result(0)["trip"] is None
    made_safe(plc)
    assert start().until()["state"] == "monitoring"


def test_the_end_of_a_timed_run_writes_the_safe_values(rig, plc):
    assert hil_json("run", rig, "--arm", "--for", "1 s")["scans"] <= 21
    assert max(plc.written(HEAT)) > 3000
    made_safe(plc)


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_the_supervisor_makes_safe_only_once_a_dead_or_hung_scan_is_gone(armed, plc, number, cause):
    scan = armed.until()["processes"]["scan"]
    scan_existed = []
    plc.before = lambda pdu: pdu == b"\x06\x00\x00\x02\xbc" and scan_existed.append(os.access(f"/proc/{scan}", 0))
    armed.signal("scan", number)
    made_safe(plc)
    assert scan_existed and not any(scan_existed)
    assert armed.result(1)["trip"] == f"the scan process {cause}"


def test_the_scan_makes_safe_and_ends_when_the_supervisor_is_killed(armed, plc):
    armed.signal("supervisor", signal.SIGKILL)
    made_safe(plc)
    until(lambda: has_ended(armed, "scan"), "the scan to end", SOON)


def test_the_scan_trips_when_the_supervisor_hangs(armed, plc):
    armed.signal("supervisor", signal.SIGSTOP)
    made_safe(plc)
    armed.signal("supervisor", signal.SIGCONT)
    assert armed.reaches("tripped", SOON)["trip"] == "the supervisor is hung"


def test_a_scan_that_wakes_from_a_gap_trips_before_it_writes(armed, plc):
    # Both stand still, as on a machine that is suspended.
    for process in ("supervisor", "scan"):
        armed.signal(process, signal.SIGSTOP)
    time.sleep(1.5)
    before = len(plc.writes)
    for process in ("scan", "supervisor"):
        armed.signal(process, signal.SIGCONT)
    assert "stood still" in armed.reaches("tripped", SOON)["trip"]
    made_safe(plc)
    assert set(plc.written(HEAT, before)) == {SAFE}


def test_ending_with_the_link_down_names_what_is_unconfirmed_and_the_next_start_makes_it_safe(armed, start, plc):
    plc.cut_link()
    assert "heat on plc" in armed.stop(1)["unconfirmed"][0]
    mend(plc)
    assert start().until()["state"] == "tripped"
    made_safe(plc)


def test_after_a_power_cut_the_next_start_is_tripped_and_arm_does_not_reset(armed, rig, plc):
    kill_both(armed)
    assert plc.holding[HEAT] != SAFE
    result = hil_json("run", rig, "--arm", "--for", "1 min", "--data", armed.data, status=1)
    assert (result["state"], result["trip"]) == ("tripped", "the last run ended while armed")
    made_safe(plc)
    assert (
        hil_json("run", rig, "--emulate", "--speed", "max", "--arm", "--for", "1 s", "--data", armed.data)["trip"]
        is None
    )
    assert hil_json("run", rig, "--for", "1 s", "--data", armed.data, status=1)["state"] == "tripped"


@pytest.mark.parametrize(
    ("edit", "status"), [("not [ toml", 2), ('outputs.heat.address = "40002"', 1)], ids=["broken", "moved"]
)
def test_after_a_power_cut_the_old_outputs_are_made_safe_though_the_rig_file_has_changed(armed, rig, plc, edit, status):
    kill_both(armed)
    rig.write_text(rig.read_text() + edit)
    hil("run", rig, "--for", "1 s", "--data", armed.data, status=status)
    made_safe(plc)


def test_a_trip_follows_a_rig_that_is_renamed(rig, plc):
    plc.before = lambda _: plc.holding[HEARTBEAT] and overheat(plc)
    cause = hil_json("run", rig, "--arm", "--for", "1 min", status=1)["trip"]
    mend(plc)
    assert hil_json("run", rig, "--set", "rig.name=kiln", "--arm", "--for", "1 s", status=1)["trip"] == cause


def test_arming_is_refused_if_it_cannot_be_saved(start, plc):
    run = start()
    run.until()
    (run.data / "state.json").mkdir()
    with pytest.raises(Failure, match="cannot be saved"):
        run.command("arm")
    plc.sees_requests(20)
    assert plc.writes == []


def test_a_full_disk_only_alarms_and_once_it_has_room_the_end_is_saved(armed, start, plc):
    _, room = resource.prlimit(armed.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(armed.process.pid, resource.RLIMIT_FSIZE, (0, room))
    assert armed.until(lambda status: "record cannot be written" in str(status["alarms"]))["state"] == "armed"
    armed.command("disarm")
    made_safe(plc)
    armed.until(lambda status: "state cannot be saved" in str(status["alarms"]), "an alarm", SOON)
    resource.prlimit(armed.process.pid, resource.RLIMIT_FSIZE, (room, room))
    armed.stop()
    assert start().until()["state"] == "monitoring"


def test_output_that_nobody_reads_holds_up_neither_control_nor_the_safe_values(rig, plc):
    unread, full = os.pipe2(os.O_NONBLOCK)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    with subprocess.Popen([*HIL, "run", rig, "--arm"], stdout=full, stderr=full) as process:
        try:
            until(lambda: plc.holding[HEARTBEAT] > 60, "three seconds of control")
            process.terminate()
            made_safe(plc)
        finally:
            process.kill()
            os.close(unread)
            os.close(full)


def test_a_signal_ends_a_start_whose_scan_hangs_before_its_first_beat(start):
    def has_loaded():
        with contextlib.suppress(FileNotFoundError):
            return any("eventpoll" in str(path.readlink()) for path in Path(f"/proc/{scan}/fd").iterdir())

    run = start("--arm")
    (scan,) = until(lambda: children_of(run.process.pid), "the scan process")
    run.children = {"supervisor": os.pidfd_open(run.process.pid), "scan": os.pidfd_open(scan)}
    run.signal("supervisor", signal.SIGSTOP)
    until(has_loaded, "the scan's event loop")
    time.sleep(0.5)
    run.signal("scan", signal.SIGSTOP)
    run.signal("supervisor", signal.SIGCONT)
    time.sleep(0.5)
    run.signal("supervisor", signal.SIGTERM)
    until(lambda: has_ended(run, "scan") and has_ended(run, "supervisor"), "both processes to end", SOON)
