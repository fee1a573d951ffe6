"""A firing that is killed mid-soak, with real processes, against a virtual PLC that keeps running."""

import contextlib
import signal

import pytest

from hil.errors import Failure
from tests.support.command import Running, emulating, hil, hil_json, until
from tests.support.plc_mishaps import kill_both
from tests.support.rigs import oven

pytestmark = pytest.mark.long
KILN = """
rig.period = "50 ms"
devices.plc = {{ url = "{url}", grace = "1 s", timeout = "500 ms" }}
emulator.start = 300.0
setpoints.target.value = 0

[programs.fire]
setpoint = "target"
band = 30
holdback_limit = "1 min"
ending = "disarm"
power_fail = {{ {policy} }}
segments = [{{ to = 300, rate = "5 /s", soak = "{soak} s" }}]
"""
RESUME = 'resume_within = "5 min"'


class Kiln:
    def __init__(self, folder, stack, policy, soak):
        self._stack, self.data = stack, folder / "data"
        keys = {"policy": policy, "soak": soak}
        _, urls = stack.enter_context(emulating(oven(folder, KILN.format(url="modbus-tcp://127.0.0.1:5020", **keys))))
        self.rig = oven(folder, KILN.format(url=urls["plc"], **keys))
        self.start("--arm").reaches("armed")
        hil("program", "start", "--data", self.data)
        # By then some of the soak has been saved.
        self.run.until(lambda status: 0 < soak_left(status) < soak - 3, "the soak")

    def start(self, *options):
        self.run = self._stack.enter_context(Running(self.rig, self.data, *options))
        return self.run

    def kill(self):
        left = soak_left(self.run.until())
        kill_both(self.run)
        return left

    def shows(self, state):
        return self.run.until(lambda status: program(status).get("state") == state, state)

    def history(self):
        runs = hil_json("runs", "--data", self.data)["runs"]
        return [(run["outcome"], *(program["outcome"] for program in run["programs"])) for run in runs]


@pytest.fixture
def firing(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda policy, soak=600: Kiln(tmp_path, stack, policy, soak)


def program(status):
    return status["tiers"].get("programs", {}).get("fire", {})


def soak_left(status):
    return status["signals"]["fire.soak_left"]["value"] or 0.0


def test_within_its_policy_it_arms_by_itself_and_soaks_for_what_was_left(firing):
    kiln = firing(RESUME, soak=9)
    left = kiln.kill()
    status = kiln.start("--arm", "--for", "10 min").reaches("armed")
    # At most the two seconds since the last save are soaked twice.
    assert left - 1 < soak_left(status) < left + 2.2
    assert "fire resumed: after an outage" in str(kiln.shows("complete")["alarms"])
    kiln.run.reaches("monitoring")
    assert kiln.run.stop()["programs"] == {"fire": "complete"}
    assert [run[1] for run in kiln.history()] == ["unfinished", "complete"]
    assert hil_json("replay", "last", "--data", kiln.data)["same"]


def test_a_second_death_within_the_hour_leaves_it_held_for_an_operator(firing):
    kiln = firing(RESUME)
    kiln.kill()
    kiln.start().reaches("armed")
    left = kiln.kill()
    kiln.start("--arm")
    status = kiln.shows("held")
    assert (status["state"], "once within the hour" in program(status)["reason"]) == ("tripped", True)
    until(lambda: attempt(kiln.run, "reset"), "a reset")
    until(lambda: attempt(kiln.run, "arm"), "arming")
    kiln.run.command("program", action="resume")
    kiln.run.until(lambda status: 0 < soak_left(status) < left - 0.5, "the soak to go on")
    assert kiln.run.stop()["programs"] == {"fire": "unfinished"}
    assert kiln.history()[-1] == ("ended, with fire unfinished", "unfinished")


@pytest.mark.parametrize("disarmed", [False, True])
def test_it_waits_for_a_plc_that_is_late_unless_an_operator_disarms(plc, rig, start, disarmed):
    fire = KILN[KILN.index("[programs") :].format(policy=RESUME, soak=600).replace("300", "100")
    rig.write_text(rig.read_text() + fire)
    run = start("--arm")
    run.reaches("armed")
    run.command("program", action="start")
    run.until(lambda status: 0 < soak_left(status) < 599, "the soak")
    kill_both(run)
    plc.cut_link()
    run = start()
    assert program(run.until(lambda status: status["time"] > 1))["waiting"]
    if disarmed:
        run.command("disarm")
    plc.cut = False
    status = run.until(lambda status: status["state"] == "armed" or program(status)["state"] != "running")
    assert (status["state"], program(status)["state"]) == (("tripped", "held") if disarmed else ("armed", "running"))


def attempt(run, command):
    with contextlib.suppress(Failure):
        return run.command(command)


def test_a_run_that_had_tripped_never_arms_by_itself(firing):
    kiln = firing(RESUME)
    kiln.run.signal("scan", signal.SIGKILL)
    kiln.run.result(1)
    kiln.start("--arm")
    status = kiln.shows("held")
    assert "the rig had tripped (the scan process died)" in program(status)["reason"]
    assert kiln.run.until(lambda later: later["time"] > status["time"] + 3)["state"] == "tripped"


def test_after_too_long_an_outage_it_is_aborted_and_nothing_shows_it_as_complete(firing):
    kiln = firing('resume_within = "100 ms"')
    kiln.kill()
    kiln.start("--arm")
    status = kiln.shows("aborted")
    assert (status["state"], status["signals"]["fire.complete"]["value"]) == ("tripped", 0)
    assert status["signals"]["target"]["value"] == 0
    shown = hil("status", "--data", kiln.data, status=1).stdout
    until(lambda: attempt(kiln.run, "reset"), "a reset")
    result = kiln.run.stop(1)
    assert result["programs"] == {"fire": "aborted"}
    assert result["problems"][0].startswith("fire was aborted in segment 1 of 1, after an outage of")
    assert kiln.history() == [("interrupted", "unfinished"), ("failed", "aborted")]
    runs = hil("runs", "--data", kiln.data).stdout
    assert "ABORTED" in shown and "fire aborted" in runs and "complete" not in shown + runs
    for run, word in zip(hil_json("runs", "--data", kiln.data)["runs"], ("unfinished", "aborted"), strict=True):
        page = kiln.data / "runs" / f"{run['run']}.html"
        hil("report", run["run"], "--data", kiln.data)
        assert f"<td>Program fire</td><td>{word} (" in page.read_text()
    kiln.start()
    assert kiln.shows("aborted")["state"] == "monitoring"
