import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.command import hil, hil_json
from tests.support.rigs import oven, step
from tests.support.tasks import Baked, baking


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            "operations.soak = false",
            "[tasks.bake] goal: it can never be planned: the goal needs baked, and no operation",
        ),
        ("facts.key = {}\noperations.soak.needs = 'key'", "but soak needs key; soak needs key, and no operation makes"),
        ("facts.a = {}\noperations.soak.needs = 'a'\noperations.x = { needs = 'baked', makes = 'a' }", "x needs baked"),
        (
            "facts.x = {}\ntasks.bake.avoid = 'x'\noperations.soak.makes = 'baked and x'",
            "soak would make x, which the task avoids",
        ),
        ("facts.fine.when = 'temp > 0'\ntasks.bake.goal = 'fine'", "the goal needs fine, and no operation makes that"),
        (
            "facts.raw = {}\ntasks.bake.goal = 'baked and raw'\noperations.soak.makes = 'baked and not raw'\n"
            "operations.x.makes = ['raw', 'not baked']",
            "in any order, a step undoes",
        ),
        ("tasks.bake.goal = ['hot', 'not hot']", "hot cannot be both true and false"),
        ("tasks.bake.goal = 'temp > 300'", "'temp > 300' is not a fact"),
        ("operations.soak.needs = 'hott'", "[operations.soak] needs: there is no [facts.hott]. Did you mean 'hot'?"),
        ("operations.soak.requires = 'hot'", "Write needs."),
        ("operations.soak.until = 'tmp > 3'", "[operations.soak] until: there is no signal 'tmp'"),
        ("operations.soak.after = 300", '300 has no unit. Write "300 s"'),
        ("operations.soak.cost = 0", "cost: it must be above zero"),
        ("operations.soak.if_failed = 'not hot'", "only the plant decides it"),
        ("operations.soak.coordinator = 'ovn'", "Did you mean 'oven'?"),
        ("operations.soak.program = 'bisque'", "there is no program 'bisque'"),
        ("operations.soak.mode = { loop = 'het', mode = 'manual' }", "Did you mean 'heat'?"),
        ("operations.cool_down.set.target = -5", "-5 is outside the range of target"),
        ("operations.cool_down.set.heat = 'temp'", "there is no setpoint 'heat'"),
        ("operations.gently.ramp.target.rate = 20", "20 is not a rate"),
        ("operations.gently.ramp.target.rate = '20 °F/min'", "the setpoint is in °C"),
        ("operations.gently.ramp.target.over = '1 h'", "write one of rate"),
        ("tasks.bake.parameters.heat.default = 900", "900 °C is outside its range"),
        ("tasks.bake.parameters.time.range = [0, 1]", "task.time is a signal already"),
        ("tasks.bake.on_arming = true\ntasks.bake.parameters.x.range = [0, 1]", "x needs a default"),
        ("setpoints.task.value = 1", "Give your own task another name"),
        ("facts.temp = {}", "the name is taken"),
        ("facts.hot.when = 'cool'\nfacts.cool.when = 'hot'", "form a cycle"),
        ("tasks = false", "no task uses them"),
        ("coordinators = 3", "headed [coordinators.NAME]"),
    ],
)
def test_a_mistake_is_named_at_load(tmp_path, changes, words):
    with pytest.raises(Mistake) as caught:
        Rig.load(baking(tmp_path, changes))
    assert words in str(caught.value)


def test_one_mistake_is_not_followed_by_others_about_the_tasks_signals(tmp_path):
    with pytest.raises(Mistake) as caught:
        Rig.load(baking(tmp_path, "operations.soak.tries = 0\nblocks.loop.sp = 'target + oven.soak + task.heat'"))
    assert len(caught.value.messages) == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('name = "bak"', "Did you mean 'bake'?"),
        ('name = "bake", parameters = { heat = 900 }', "bake, heat: 900 °C is outside its range, 100 °C to 800 °C"),
        ('name = "bake", parameters = { soak = 90 }', 'Write "90 s", "90 ms" or "90 min"'),
        ('name = "bake", parameters = { heat = "nan" }', "'nan' is not a number of °C"),
        ('name = "bake", parameters = { hat = 200 }', "Did you mean 'heat'?"),
        ('action = "cancel", name = "bake"', "cancel takes no name"),
    ],
)
def test_a_wrong_task_in_a_scenario_is_named_at_load(tmp_path, keys, words):
    with pytest.raises(Mistake) as caught:
        Baked(tmp_path, "1 s", steps=step(0, task=keys))
    assert words in str(caught.value)


def test_a_plan_is_shown_from_the_file_alone(tmp_path):
    rig = baking(tmp_path)
    found = hil_json("plan", "bake", "heat=600", "soak=10min", "--rig", rig)
    assert [(s["operation"], s["start"]) for s in found["steps"]] == [
        ("gently", 0),
        ("soak", 1200),
        ("cool_down", 1800),
    ]
    assert (found["cost"], found["unknown"]) == (250 + 180 + 3600, ["temp"])
    text = hil("plan", "bake", "heat=600", "--rig", rig, "--assume", "temp=598").stdout
    assert "soak" in text and "gently" not in text and "Nothing is known" not in text


def test_an_offline_plan_that_cannot_be_says_why(tmp_path):
    done = hil("plan", "bake", "soak=2 h", "--rig", baking(tmp_path), status=1)
    assert "would take 3.333 h, with 3 h left, and none is quick enough" in done.stderr
    assert "NAME=VALUE" in hil("plan", "bake", "soak=2", "h", "--rig", baking(tmp_path), status=2).stderr
    assert "has no tasks" in hil("plan", "bake", "--rig", oven(tmp_path), status=2).stderr
