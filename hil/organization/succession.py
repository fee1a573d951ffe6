"""What becomes of a task when the service stops, or when its rig file is changed live. All of it goes by name."""

import math

from controllers.coordination import dispatcher
from controllers.coordination.coordinator import NEVER
from hil.errors import Mistake
from hil.organization.assignment import Assignment, Json
from hil.organization.conduct import ENDINGS, Conduct
from hil.organization.repertoire import Repertoire

_STATES = {"under way": dispatcher.UNDER_WAY, "held": dispatcher.HELD, **ENDINGS}
_OF_A_TASK = ("begun", "reached", "clock", "cost", "of_choice")


def handed_on(conduct: Conduct, repertoire: Repertoire) -> Json:
    board = conduct.board
    return {
        "task": conduct.task and conduct.task.kept(),
        "fields": {key: board.get(key) for key in (*_OF_A_TASK, "was_armed")},
        "parameters": {name: board.signal(f"task.{name}") for name in repertoire.parameters},
        "facts": board.remembered(),
        "doing": board.doings(),
    }


def take_over(conduct: Conduct, repertoire: Repertoire, kept: Json, outage: float | None) -> None:
    """Before the first scan. After an outage a task is held for an operator. After a live change it goes on."""
    board, is_live = conduct.board, outage is None
    task = kept["task"] and Assignment.restored(kept["task"])
    board.clear()
    for i, (name, keys) in enumerate(repertoire.parameters.items()):
        if keys.span[0] <= kept["parameters"].get(name, math.nan) <= keys.span[1]:
            board.put(i, parameters=kept["parameters"][name])
    if task and not _still_fits(task, repertoire):
        if task.is_open:
            conduct.alarm(f"the task {task.name} is dropped, since the rig file no longer has it as it was given")
        task = None
    if not is_live and not (task and task.is_open and not repertoire.tasks[task.name].on_arming):
        return
    if task:
        _reopen(conduct, repertoire, task, kept["fields"], outage)
    lasting = [name for name, keys in repertoire.facts.items() if is_live or keys.lasts == "task"]
    board.remember([name for name in kept["facts"] if name in lasting], True)
    doings = {name: doing for name, doing in kept["doing"].items() if is_live and board.can_go_on(name, doing)}
    running = [step for step in task.having("running") if step.operation in doings] if task else []
    for name, doing in doings.items():
        if doing["stays"] or any(step.operation == name for step in running):
            board.go_on(name, doing, next((s for s, step in enumerate(running) if step.operation == name), None))
    for name in kept["doing"].keys() - doings.keys():
        if name in repertoire.operations and kept["doing"][name]["stays"]:
            board.remember(repertoire.operations[name].makes, False)
    board.put(was_armed=is_live and kept["fields"]["was_armed"])
    if task and task.is_open:
        for step in task.having("running"):
            step.state = "running" if step.operation in doings else "stopped"
        task.go_on_with(running)
        for step in running:
            conduct.follower.hold_setpoints(task, step)
        if not is_live and task.stage != "held":
            conduct.hold("the service stopped")
            conduct.alarm(f"the task {task.name} was cut off when the service stopped. Resume or cancel it")


def _reopen(conduct: Conduct, repertoire: Repertoire, task: Assignment, fields: Json, outage: float | None) -> None:
    """It has no pending steps, and is paused, so its first review plans it again."""
    board, outlook = conduct.board, conduct.outlook(task.name, task.parameters, fresh=True)
    conduct.task, task.is_telling = task, False
    task.failures = {name: whys for name, whys in task.failures.items() if name in repertoire.operations}
    board.open(task.name, task.parameters, outlook.limit("within"), outlook.limit("budget"))
    board.put(**{key: fields[key] for key in _OF_A_TASK})
    board.put(clock=fields["clock"] + min(outage or 0.0, NEVER) * fields["begun"], state=_STATES[task.stage])
    board.put(paused=task.is_open and not fields["reached"])
    if task.has_reached:
        board.put(within=NEVER, budget=NEVER)
    if task.stage == "failed":
        conduct.alarm(f"the task {task.name} has failed: {task.why}")


def _still_fits(task: Assignment, repertoire: Repertoire) -> bool:
    declared = repertoire.tasks[task.name].parameters if task.name in repertoire.tasks else {}
    given = {n: f"{v} s" if n in declared and declared[n].is_duration else v for n, v in task.parameters.items()}
    try:
        task.parameters = repertoire.values(task.name, dict(given))
    except Mistake:
        return False
    return True
