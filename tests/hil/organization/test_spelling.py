"""Python's parser respells some letters, such as the micro sign. Tasks must not depend on a name's letters."""

import pytest

from hil.organization.offline import plan_offline
from hil.rig.rig import Rig
from tests.support.rigs import oven, simulate, step

TASKS = """
tasks.heat = { goal = "hot_@", parameters."to_@" = { range = [0, 500], default = 10 } }
tasks.other = { goal = "hot_@", parameters."else_@" = { range = [0, 1], default = 0 } }
coordinators."zone_@" = {}
blocks."twice_@" = { kind = "expression", value = "2 * task.to_@" }
facts."hot_@".when = "target >= task.to_@ + 200"
[operations]
rise = { makes = "hot_@", set.target = "task.to_@ + 200", cost = "twice_@", fails = "zone_@.foreign" }
foreign = { makes = "hot_@", set.target = "500 + task.else_@", cost = 1 }
"""


@pytest.mark.parametrize("letter", ["u", "\N{MICRO SIGN}"])
def test_a_task_is_planned_and_run_alike_whatever_the_letters_of_its_names(tmp_path, letter):
    text, name = TASKS.replace("@", letter), f"to_{letter}"
    run = simulate(tmp_path, "1 s", text, step(0.5, task=f'name = "heat", parameters."{name}" = 30'))
    task = run.panel.tiers.status()["tasks"]["task"]
    offline = plan_offline(Rig.load(oven(tmp_path, text)), "heat", {name: "30"}, {})
    assert (task["state"], run["target"][-1], offline["unknown"]) == ("done", 230, [])
    for steps in (task["steps"], offline["steps"]):
        assert [(entry["operation"], entry["cost"]) for entry in steps] == [("rise", 60)]
