import numpy as np
import pytest

from hil.desks.tasks import Organization
from tests.support.command import EXAMPLES
from tests.support.rigs import play, step
from tests.support.tasks import BAKE, PAGE, Baked

RIG = EXAMPLES / "pendulum" / "rig.toml"
WHOLE = [("gently", "done"), ("soak", "done"), ("cool_down", "done")]
FIRING = """
[programs.firing]
setpoint = "target"
ending = "hold"
segments = [{ to = 300, rate = "20 /min", soak = "10 min" }]
[operations]
gently = false
flat_out = false
soak = false
fire = { program = "firing", makes = ["baked", "not cool"] }
"""


def test_a_task_is_planned_and_run_to_its_goal(tmp_path):
    run = Baked(tmp_path, "2 h")
    assert (run.task["state"], run.steps, run.alarms, run.refusals) == ("done", WHOLE, [], [])
    assert run.at("target", 601) - run.at("target", 301) == pytest.approx(100)
    assert run["oven.soak"].sum() == 300
    assert run["task.cost"][-1] == pytest.approx(run["heat"].sum() / 100, rel=0.01)
    assert run.at("oven.progress", 601) == pytest.approx(0.5, abs=0.01)
    assert (run["task.done"][-1], run["task.running"][-1], run["target"][-1]) == (1, 0, 20)
    assert np.array_equal(
        run["entropy"], run["entropy.organization"] + run["entropy.coordination"] + run["entropy.execution"]
    )


def test_the_next_step_begins_in_the_scan_in_which_the_last_is_done(tmp_path):
    run = Baked(tmp_path, "40 min")
    assert run["oven"][1:].all()
    assert run.said("gently is done") == run.said("begins soak")


def test_it_plans_around_an_operation_that_fails(tmp_path):
    run = Baked(tmp_path, "2 h", 'operations.gently.fails = "temp > 150"')
    assert run.steps == [("gently", "failed"), ("flat_out", "done"), *WHOLE[1:]]
    assert run.task["steps"][0]["why"].startswith("temp > 150 (temp = 150.")
    assert (run.task["state"], run.task["replans"], run.alarms) == ("done", 1, [])


def test_it_says_why_no_plan_is_left(tmp_path):
    run = Baked(tmp_path, "2 h", "emulator.power = 500\noutputs.heat.controls = 'none'")
    assert (run.task["state"], run["task.failed"][-1], run["task.done"].max()) == ("failed", 1, 0)
    assert run.alarms == [PAGE.split("```\n")[2].strip()]
    assert (run["target"][-1], run["armed"][-1]) == (400, 1)


def test_a_step_that_the_plant_spoils_is_prepared_and_tried_again(tmp_path):
    door = step(1200, plant="door = 1") + step(1400, plant="door = 0")
    run = Baked(tmp_path, "2 h", "operations.soak.fails = 'temp < task.heat - 6'", BAKE + door)
    assert [name for name, _ in run.steps] == ["gently", "soak", "gently", "soak", "cool_down"]
    assert run.task["state"] == "done"


def test_a_step_that_the_plant_has_done_by_itself_is_dropped(tmp_path):
    changes = "facts.baked.when = 'task.time > 60'\noperations.soak.needs = 'hot'"
    run = Baked(tmp_path, "2 h", changes)
    assert run.said("planned again, since the plant has changed") == [pytest.approx(62, abs=2)]
    assert run.steps == [("gently", "done"), ("cool_down", "done")]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ("tasks.bake.fails = 'temp > 300'", "temp > 300 (temp = 300."),
        ("tasks.bake.within = '90 min'\nemulator.ambient = 79", "its goal was not reached within 90 min"),
        ("tasks.bake.budget = 400\noperations.cool_down.cost = 1", "its budget of 400 is spent"),
    ],
)
def test_a_task_fails_at_its_limits(tmp_path, changes, why):
    run = Baked(tmp_path, "2 h", changes)
    assert (run.task["state"], run.steps[-1][1], run["oven"][-1]) == ("failed", "stopped", 0)
    assert why in run.alarms[0]


def test_a_time_limit_rules_out_the_cheaper_but_slower_way(tmp_path):
    assert Baked(tmp_path, "1 min", "tasks.bake.within = '75 min'").steps[0] == ("flat_out", "running")


def test_a_task_with_no_plan_is_refused_and_the_present_one_goes_on(tmp_path):
    changes = (
        "tasks.rush = { goal = 'baked', within = '5 min', parameters.heat = { range = [100, 800], default = 500 } }"
    )
    run = Baked(tmp_path, "5 min", changes, BAKE + step(60, task='name = "rush"'))
    assert "soak reads task.soak, which this task does not have" in run.refusals[0]
    assert (run.task["name"], run.task["state"], run["task.heat"][-1]) == ("bake", "running", 400)


def test_a_setpoint_that_would_leave_its_range_fails_the_step_and_is_never_written(tmp_path):
    run = Baked(tmp_path, "1 min", "operations.gently.ramp.target.to = '4 * task.heat'")
    assert run.task["steps"][0]["why"] == "1600 is outside the range of target, [0, 1200]"
    assert (run.steps[1], run["target"].max()) == (("flat_out", "running"), 400)


def test_a_ramp_keeps_its_setpoint_from_operators_until_it_is_cancelled(tmp_path):
    steps = step(60, set="target = 50") + step(120, task='action = "cancel"') + step(180, set="target = 70")
    run = Baked(tmp_path, "4 min", steps=BAKE + steps)
    assert len(run.refusals) == 1 and "driven by the task bake" in run.refusals[0]
    assert run.at("target", 179) == run.at("target", 120) == pytest.approx(59.5, abs=0.5)
    assert (run.task["state"], run["target"][-1]) == ("cancelled", 70)


@pytest.mark.parametrize("stop", ["trip", "disarm"])
def test_a_trip_or_a_disarm_holds_the_task_until_it_is_resumed(tmp_path, stop):
    stopping = (
        step(300, command="disarm") if stop == "disarm" else step(300, set="halt = 1") + step(350, set="halt = 0")
    )
    steps = step(400, command="reset") + step(500, command="arm") + step(900, task='action = "resume"')
    changes = "setpoints.halt.value = 0\ninterlocks.halted.when = 'halt'"
    run = Baked(tmp_path, "2 h", changes, BAKE + stopping + steps)
    assert not run["armed"][302:500].any()
    assert run["task.held"][302:900].all() and np.ptp(run["target"][302:900]) == 0
    assert (run.steps, run.task["state"]) == ([("gently", "stopped"), *WHOLE], "done")


def test_a_task_given_to_an_unarmed_rig_waits_and_does_not_arm_it(tmp_path):
    run = Baked(tmp_path, "10 min", steps=step(5, command="disarm") + step(10, task='name = "bake"'))
    assert (run.task["state"], run["task.time"][-1], run["armed"][6:].any()) == ("waiting", 0, False)
    assert np.ptp(run["target"]) == 0


def test_a_glitch_of_a_reading_does_not_end_the_task(tmp_path):
    glitch = step(1250, fault='kind = "broken", tag = "temp", for = "1 s"')
    run = Baked(tmp_path, "2 h", steps=BAKE + glitch)
    assert np.isnan(run["hot"]).any() and np.isnan(run["oven.soak"]).any()
    assert (run.steps, run.task["replans"]) == (WHOLE, 0)


def test_a_step_gives_commands_and_fails_if_one_is_refused(tmp_path):
    manual = """
        operations.soak.mode = { loop = "heat", mode = "manual", output = 17 }
        operations.cool_down.mode = { loop = "heat", mode = "auto" }
        operations.gently.mode = { loop = "heat", output = 50 }
    """
    run = Baked(tmp_path, "2 h", manual)
    assert "Put it in manual" in run.task["steps"][0]["why"]
    assert set(run["heat"][run["oven.soak"] == 1][1:]) == {17}
    assert (run.task["state"], run["heat"][-1]) == ("done", 0)


def test_a_step_runs_a_program_which_goes_on_after_a_disarm_from_where_it_was(tmp_path):
    steps = step(600, command="disarm") + step(620, command="arm") + step(640, task='action = "resume"')
    run = Baked(tmp_path, "2 h", FIRING, BAKE + steps)
    assert run.steps == [("fire", "stopped"), ("fire", "done"), ("cool_down", "done")]
    assert (len(run.said("firing started")), len(run.said("firing resumed")), run["target"].max()) == (1, 1, 300)


def test_a_task_and_its_program_end_together(tmp_path):
    cancelled = Baked(tmp_path, "5 min", FIRING, BAKE + step(100, task='action = "cancel"'))
    assert cancelled["firing.aborted"][-1] == 1
    again = step(100, program='action = "abort"') + step(200, task='name = "bake"')
    run = Baked(tmp_path, "5 min", FIRING, BAKE + again)
    assert run.said("fire has failed (the program firing was aborted)") and run.at("task.failed", 150)
    assert run.steps[0] == ("fire", "running")


def test_steps_of_two_coordinators_run_side_by_side_unless_one_needs_the_other(tmp_path):
    fan = """
        tasks.bake.goal = ["baked", "cool", "aired", "vented"]
        facts = { aired = {}, vented = {} }
        coordinators.fan = {}
        operations.air = { coordinator = "fan", makes = "aired", after = "1 min" }
        operations.vent = { coordinator = "fan", needs = "baked", makes = "vented", after = "1 min" }
    """ + "".join(f"operations.{name}.coordinator = 'oven'\n" for name in ("gently", "flat_out", "soak", "cool_down"))
    run = Baked(tmp_path, "2 h", fan)
    assert run.said("begins air") == run.said("begins gently")
    assert run.said("begins vent") == run.said("soak is done") == run.said("begins cool_down")


def test_a_condition_may_depend_on_the_step_itself(tmp_path):
    changes = "blocks.loop.sp = 'target + 2 * oven.soak'\noperations.soak.until = 'loop > 0 and oven.soak'"
    assert Baked(tmp_path, "2 h", changes).steps == WHOLE


def test_a_kept_goal_is_won_back(tmp_path):
    changes = "tasks.bake = { goal = 'hot', keep = true }\noperations.gently = false"
    run = Baked(tmp_path, "1 h", changes, BAKE + step(2000, set="target = 300"))
    assert (run.task["state"], run["target"][-1], run["task.done"][-1]) == ("keeping", 400, 1)
    assert not run["task.done"][2000:2200].all()


def test_when_the_desk_throws_the_ramp_stops_and_the_loop_holds(tmp_path, monkeypatch):
    notice = Organization.notice
    monkeypatch.setattr(Organization, "notice", lambda desk: 1 / 0 if desk.panel.time > 60 else notice(desk))
    run = Baked(tmp_path, "1 h", steps=BAKE + step(2400, set="target = 90"))
    stopped = np.flatnonzero(run["task.failed"])[0]
    assert 60 < stopped < 400 and np.ptp(run["target"][stopped:2400]) == 0
    assert abs(run["temp"] - run["target"])[2000:2400].max() < 1
    assert "the tier for tasks has failed" in run.alarms[0] and run["target"][-1] == 90


def test_the_pendulum_is_caught_and_stays_up_with_its_desk_gone(monkeypatch):
    notice = Organization.notice
    monkeypatch.setattr(Organization, "notice", lambda desk: 1 / 0 if desk.panel.time > 1 else notice(desk))
    failed, _ = play("pendulum/scenario.toml")
    assert len(failed) == 1 and "the tier for tasks has failed" in failed[0]


def test_the_pendulum_rests_and_gets_up_again_without_homing_twice(tmp_path):
    steps = '[{at="9 s",task={name="rest"}}, {at="22 s",task={name="balance"}}]'
    (tmp_path / "s.toml").write_text(f'rig = "{RIG}"\nduration = "30 s"\nstep = {steps}')
    failed, run = play(tmp_path / "s.toml")
    assert failed == [] and not run["phase.seek"][9000:].any() and not run["plant.impact"].any()
    assert np.cos(run["plant.th"][21_900]) < -0.8 and run["task.done"][21_900]
    assert abs(run["th"][-1]) < 0.02 and run["phase.balance"][-1]
