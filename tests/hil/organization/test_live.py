"""Tasks through the command, on real processes."""

import os
import signal

import numpy as np
import pytest

from hil.errors import Failure
from hil.runtime.kept_file import KeptFile
from tests.support.command import EXAMPLES, Running, emulating, hil, hil_json, until
from tests.support.records import recorded
from tests.support.rigs import Simulated, scenario_file, step
from tests.support.tasks import baking

pytestmark = pytest.mark.long
HOLDING = """
rig.period = "100 ms"
devices.plc.grace = "5 s"
emulator.start = 200
facts.noted = {}
operations.note = { makes = "noted", after = "0.5 s" }
operations.linger = { makes = "lingered", after = "1 h" }
facts.lingered = {}
tasks.note.goal = "noted"
tasks.linger.goal = "lingered"
"""
THROWER = """
from hil import Block, Input
from hil.desks.tasks import Organization

notice = Organization.notice
Organization.notice = lambda desk: 1 / 0 if desk.panel.get(desk.rig.program.signals["spoil"]) else notice(desk)


class Settings(Block):
    input: Input


def step(b, dt):
    b.out = b.input
"""


def task_of(status):
    return status["tiers"].get("tasks") and status["tiers"]["tasks"]["task"]


def is_in(state):
    return lambda status: (task := task_of(status)) and task["state"] == state


def value(status, name):
    return status["signals"][name]["value"]


def test_a_task_is_planned_given_watched_and_cancelled_by_the_command(tmp_path):
    data = tmp_path / "data"
    with Running(baking(tmp_path), data, "--emulate", "--speed", "600") as run:
        run.until()
        assert "gently was chosen" in hil("plan", "bake", "heat=150", "--data", data).stdout
        assert "No task has been given" in hil("task", "--data", data).stdout
        assert "no task to cancel" in hil("task", "--cancel", "--data", data, status=1).stderr
        assert "outside its range" in hil("task", "bake", "heat=5", "--data", data, status=2).stderr
        assert "It waits until the rig is armed" in hil("task", "bake", "--data", data).stdout
        assert hil_json("task", "--cancel", "--data", data)["task"]["state"] == "cancelled"
        # Or the oven would be heating for as long as the next command takes to start.
        run.command("set", name="target", value=20)
        run.command("arm")
        text = hil("task", "bake", "heat=150", "soak=2 min", "--watch", "--data", data).stdout
        assert "soak       1 runs" in hil("task", "--data", data).stdout
        assert "soak: done in 2 min" in text and "bake is DONE" in text and "Entropy: organization" in text
        run.stop()
    hil("replay", "last", "--data", data)


@pytest.mark.parametrize(("harm", "fate"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "gave no answer in 20 s")])
def test_the_loops_hold_while_a_dead_or_hung_worker_is_replaced(tmp_path, harm, fate):
    data = tmp_path / "data"
    with Running(baking(tmp_path, HOLDING), data, "--emulate", "--arm") as run:
        run.reaches("armed")
        run.command("plan", name="note")
        before = run.status()
        os.kill(worker := before["processes"]["worker"], harm)
        if harm == signal.SIGSTOP:
            with pytest.raises(Failure, match=fate):
                run.command("task", name="note")
        status = run.until(lambda status: any(f"worker {fate}" in text for text in status["alarms"]))
        assert (status["state"], value(status, "target"), task_of(status)) == ("armed", 200, None)
        assert run.later(0.5)["scans"] > before["scans"]
        assert value(status, "temp") == pytest.approx(200, abs=3)
        assert "note is DONE" in hil("task", "note", "--watch", "--data", data).stdout
        assert run.until(lambda status: not status["alarms"])["processes"]["worker"] != worker
        assert run.stop()["trip"] is None


def test_the_loops_hold_when_the_desk_throws_and_a_live_change_brings_it_back(tmp_path):
    (tmp_path / "thrower.py").write_text(THROWER)
    changes = "setpoints.spoil.value = 0\nblocks.thrower = { kind = 'thrower.py', input = 'spoil' }\n"
    data = tmp_path / "data"
    with Running(baking(tmp_path, changes), data, "--emulate", "--arm", "--speed", "300") as run:
        run.reaches("armed")
        run.command("set", name="spoil", value=1)
        run.command("task", name="bake")
        status = run.until(lambda status: any("the tier for tasks has failed" in text for text in status["alarms"]))
        held, status = value(run.later(5), "target"), run.later(1200)
        assert (status["state"], value(status, "target"), value(status, "oven")) == ("armed", held, 0)
        assert "the tier for tasks has failed" in hil("task", "--data", data, status=1).stderr
        run.command("set", name="target", value=120)
        assert value(run.later(900), "temp") == pytest.approx(120, abs=2)
        run.command("set", name="spoil", value=0)
        hil("apply", baking(tmp_path, changes + "blocks.loop.kp = 2.1"), "--data", data)
        run.command("task", name="bake", parameters={"heat": 125})
        run.until(lambda status: value(status, "oven.soak"))


def test_a_task_goes_on_through_live_changes_and_replays(tmp_path):
    data, slow = tmp_path / "data", "operations.gently.ramp.target.rate = '1 /min'\noperations.gently.timeout = '9 h'\n"
    slow += "tasks.bake.within = '20 h'\n"
    with Running(baking(tmp_path, slow), data, "--emulate", "--arm", "--speed", "100") as run:
        run.reaches("armed")
        run.command("task", name="bake")
        for change in ("blocks.loop.kp = 3", "facts.new.when = 'temp > 5'\noperations.soak.until = 'new'"):
            run.later(20)
            hil("apply", baking(tmp_path, slow + change), "--data", data)
        status = run.later(20)
        assert [step["state"] for step in task_of(status)["steps"]] == ["running", "pending", "pending"]
        assert value(status, "target") == pytest.approx(20 + value(status, "task.time") / 60, abs=0.5)
        with pytest.raises(Failure, match="driven by the task bake"):
            run.command("set", name="target", value=50)
        run.stop()
    hil("replay", "last", "--data", data)


def saved_time(data):
    """How long the task linger had run at the last save."""
    kept = KeptFile(data).kept["desks"].get("tasks")
    return kept["fields"]["clock"] if kept and kept["task"] and kept["task"]["name"] == "linger" else 0


def test_after_a_crash_the_memory_is_there_and_the_task_is_held_on_an_unarmed_rig(tmp_path):
    rig, data = baking(tmp_path, HOLDING), tmp_path / "data"
    with emulating(rig) as (_, urls):
        options = ("--set", f"devices.plc.url={urls['plc']}")
        with Running(rig, data, "--arm", *options) as run:
            run.reaches("armed")
            run.command("task", name="note")
            run.until(is_in("done"))
            run.command("task", name="linger")
            until(lambda: saved_time(data) > 2, "a save of the task")
        with Running(rig, data, *options) as run:
            status = run.until(is_in("held"))
            assert status["state"] == "tripped" and value(status, "task.time") > 2
            assert status["tiers"]["tasks"]["coordinators"]["oven"]["operations"]["note"]["takes"] >= 0.5
            run.until(lambda status: any("linger was cut off" in text for text in status["alarms"]))
            run.command("task", action="resume")
            assert run.until(is_in("waiting"))["state"] == "tripped"


def test_the_pendulum_swings_up_rests_and_swings_up_again_live_at_its_real_rate(tmp_path):
    with Running(EXAMPLES / "pendulum" / "rig.toml", tmp_path / "data", "--emulate", "--arm") as run:
        for order, state in ((None, "keeping"), ("rest", "done"), ("balance", "keeping")):
            if order:
                run.command("task", name=order)
            status = run.until(lambda status, state=state: is_in(state)(status) or status["trip"])
            assert (status["trip"], status["mode"]) == (None, "emulated")
        assert abs(value(run.later(1), "th")) < 0.1
        run.stop()


def test_the_pole_stays_up_through_an_edit_of_the_operation_that_balances_it(tmp_path):
    rig, data = EXAMPLES / "pendulum" / "upright.toml", tmp_path / "data"
    with Running(rig, data, "--emulate", "--arm", "--speed", "2") as run:
        run.until(is_in("keeping"))
        hil("apply", rig, "--set", "operations.balance.until=abs(th) < 0.2", "--data", data)
        assert is_in("keeping")(run.later(0.5))
        run.stop()
    balancing = recorded(data)["phase.balance"]
    assert balancing[np.argmax(balancing) : -100].all()


def test_a_run_whose_task_has_failed_does_not_report_success(tmp_path):
    rig = baking(tmp_path, "tasks.bake = { on_arming = true, fails = 'temp > 30' }")
    done = hil(
        "run", rig, "--emulate", "--arm", "--speed", "max", "--for", "5 min", "--data", tmp_path / "data", status=1
    )
    assert "the task bake has failed: temp > 30" in done.stderr


def test_a_task_runs_the_same_in_simulation_and_over_the_wire(tmp_path):
    baking(tmp_path, 'operations.gently.fails = "temp > 150"')
    scenario, data = scenario_file(tmp_path, "20 min", step(5, task='name = "bake"')), tmp_path / "data"
    hil("run", tmp_path / "rig.toml", "--emulate", "--speed", "max", "--arm", "--scenario", scenario, "--data", data)
    wired = recorded(data)
    simulated = Simulated(scenario)
    assert simulated["oven.soak"].any()
    for name in ("oven", "target", "heat", "task.cost"):
        assert np.array_equal(wired[name], simulated[name]), name


def test_tuning_plans_and_runs_the_task_for_each_candidate(tmp_path):
    """Only the task brings the oven to 400, and the expectation is a condition of any result."""
    baking(tmp_path)
    expectation = '[[expect]]\neventually = "baked and temp > 390"\n'
    scenario = scenario_file(tmp_path, "30 min", step(0, task='name = "bake"') + expectation)
    found = hil_json("tune", scenario, "--budget", 64)
    assert found["before"]["passed"] and found["after"]["passed"]
    assert found["after"]["cost"] < found["before"]["cost"]
