"""What becomes of a task that was under way when the service stopped, or when its rig file was changed live."""

from controllers.coordination import dispatcher
from controllers.coordination.coordinator import NEVER
from hil.errors import Mistake
from hil.organization.assignment import Assignment, Json
from hil.organization.conduct import Conduct
from hil.organization.repertoire import Repertoire


def take_over(conduct: Conduct, repertoire: Repertoire, kept: Json, outage: float | None) -> None:
    """After an outage it is held for an operator. After a live change it goes on."""
    task, board = Assignment.restored(kept["task"]), conduct.board
    if not _still_fits(task, repertoire):
        conduct.alarm(f"the task {task.name} has been dropped, since the rig file no longer has it as it was given")
        return
    if outage is not None and repertoire.tasks[task.name].on_arming:
        return
    conduct.task = task
    if board.get("state") != dispatcher.IDLE:
        # The live change has left the dispatcher as it was.
        for step in task.having("running"):
            conduct.follower.hold_setpoints(task, step)
        board.put(recheck=1)
        if board.get("paused") and task.stage == "under way":
            conduct.resume()
        return
    for step in task.having("running"):
        step.state = "stopped"
    task.go_on_with([])
    task.failures = {name: whys for name, whys in task.failures.items() if name in repertoire.operations}
    outlook = conduct.outlook(task.name, task.parameters, fresh=True)
    board.open(task.name, task.parameters, outlook.limit("within"), outlook.limit("budget"))
    board.put(begun=task.time > 0, clock=task.time and task.time + (outage or 0.0), cost=task.cost)
    if task.has_reached:
        board.put(within=NEVER, budget=NEVER)
    lasting = [name for name, keys in repertoire.facts.items() if outage is None or keys.lasts == "task"]
    board.remember([name for name in kept["facts"] if name in lasting], True)
    task.is_telling = False
    if task.stage == "held":
        board.put(state=dispatcher.HELD)
    elif outage is None:
        board.put(recheck=1)
    else:
        conduct.hold("the service stopped")
        conduct.alarm(f"the task {task.name} was cut off when the service stopped. Resume or cancel it")


def _still_fits(task: Assignment, repertoire: Repertoire) -> bool:
    declared = repertoire.tasks[task.name].parameters if task.name in repertoire.tasks else {}
    given = {n: f"{v} s" if n in declared and declared[n].is_duration else v for n, v in task.parameters.items()}
    try:
        task.parameters = repertoire.values(task.name, given)
    except Mistake:
        return False
    return True
