import json

import pytest

from hil.keeping import Keeping
from tests.support.rigs import step
from tests.support.tasks import Baked

EVERY = 7200


def repeated(folder, times, changes="", explore="true"):
    steps = "".join(step(n * EVERY, task=f'name = "bake", explore = {explore}') for n in range(times))
    return Baked(folder, f"{times * EVERY} s", changes, steps)


def choices(run):
    return [entry["chosen"][0] for entry in run.status["history"]]


def entropies(run, tier="organization"):
    return [entry["entropy"][tier] for entry in run.status["history"]]


def test_over_repeated_tasks_it_learns_the_cheaper_choice_and_its_entropy_falls(tmp_path):
    """The file says that `gently` is the cheaper. It is not, since the walls lose heat for longer."""
    run = repeated(tmp_path, 20)
    history = run.status["history"]
    print([(e["chosen"], round(e["cost"]), {k: round(v, 2) for k, v in e["entropy"].items()}) for e in history])
    costs = {name: [e["cost"] for e in history if e["chosen"] == [name]] for name in ("gently", "flat_out")}
    assert max(costs["flat_out"]) < min(costs["gently"])
    assert choices(run)[-8:].count("flat_out") >= 7
    assert entropies(run)[0] > 0.99 and entropies(run)[-1] < 0.25
    assert entropies(run, "sum")[-1] < entropies(run, "sum")[2]
    learned = run.status["coordinators"]["oven"]["operations"]
    assert learned["soak"] == {
        "description": "",
        "runs": 20,
        "failures": 0,
        "cost": pytest.approx(50, rel=0.3),
        "takes": 300,
    }


def test_it_explores_only_when_it_is_told_to(tmp_path):
    assert choices(repeated(tmp_path, 6, explore="false")) == ["gently"] * 6


def test_the_weights_learn_that_a_cheap_step_makes_a_later_one_dear(tmp_path):
    """Only the cost of the whole task shows it: the step itself is the cheaper, and is learned to be."""
    changes = "operations.soak.spends = 'heat / 100 + 2 * sample(oven.flat_out, oven.flat_out or oven.gently)'"
    run = repeated(tmp_path, 16, changes)
    learned = run.status["coordinators"]["oven"]["operations"]
    assert learned["flat_out"]["cost"] < learned["gently"]["cost"]
    assert run.task["plan"]["choices"][0]["chances"]["gently"] > 0.85


def test_an_operation_that_keeps_failing_is_no_longer_chosen(tmp_path):
    run = repeated(tmp_path, 3, 'operations.gently.fails = "temp > 150"', explore="false")
    assert choices(run) == ["gently", "flat_out", "flat_out"]


@pytest.mark.parametrize(("edit", "first"), [("", "flat_out"), ("operations.flat_out.timeout = '1 h'", "gently")])
def test_the_memory_is_kept_unless_the_operation_is_edited(tmp_path, edit, first):
    kept = json.loads(json.dumps(Keeping(repeated(tmp_path, 8).panel).taken(), allow_nan=False))
    panel = Baked(tmp_path, "1 s", edit, "").panel
    desk = panel.tiers.desks["tasks"]
    assert desk.preview("bake", {"heat": 400, "soak": 300}, False).result()["steps"][0]["operation"] == "gently"
    Keeping(panel).restore(kept, 60.0)
    assert desk.preview("bake", {"heat": 400, "soak": 300}, False).result()["steps"][0]["operation"] == first
    desk.forget()
    assert desk.preview("bake", {"heat": 400, "soak": 300}, False).result()["entropy"] > 0.99
