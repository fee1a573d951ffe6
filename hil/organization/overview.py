"""The organization tier's status. What changes with every scan is in the signals that it names."""

from hil.organization.assignment import Assignment, Json, Step
from hil.organization.conduct import Conduct
from hil.organization.repertoire import Repertoire

_OF_A_STEP = ("operation", "coordinator", "state", "why", "start", "cost", "takes", "began", "spent", "took")


def catalogue(repertoire: Repertoire) -> Json:
    """What can be asked for."""
    return {
        name: {key: getattr(task, key) for key in ("description", "goal", "keep", "on_arming")}
        | {
            "parameters": {
                parameter: {
                    "description": keys.description,
                    "unit": "s" if keys.is_duration else keys.unit,
                    "duration": keys.is_duration,
                    "range": keys.span,
                    "default": None if keys.default is None else keys.usual,
                }
                for parameter, keys in task.parameters.items()
            }
        }
        for name, task in repertoire.tasks.items()
    }


def overview(repertoire: Repertoire, conduct: Conduct) -> Json:
    coordinators: Json = {
        name: {
            "description": keys.description,
            "doing": conduct.board.operation_in("doing", c),
            "entropy": conduct.follower.entropy(name),
            "operations": {},
        }
        for c, (name, keys) in enumerate(repertoire.coordinators.items())
    }
    for name, keys in repertoire.operations.items():
        learned = {key: getattr(conduct.memory.experiences[name], key) for key in ("runs", "failures", "cost", "takes")}
        coordinators[repertoire.coordinator(name)]["operations"][name] = {"description": keys.description, **learned}
    return {
        "task": conduct.task and _task(conduct.task, conduct),
        "coordinators": coordinators,
        "facts": {name: keys.description for name, keys in repertoire.facts.items()},
        "history": list(conduct.history),
    }


def _task(task: Assignment, conduct: Conduct) -> Json:
    shown = {key: getattr(task, key) for key in ("name", "number", "parameters", "explore", "who", "why", "replans")}
    return shown | {
        "state": _state(task, conduct),
        "steps": [_step(step) for step in (*task.past, *task.steps) if task.is_open or step.state != "pending"],
        "plan": {key: task.plan[key] for key in ("cost", "takes", "search", "cheapest", "choices", "entropy")},
    }


def _state(task: Assignment, conduct: Conduct) -> str:
    if task.stage != "under way":
        return task.stage
    if conduct.asking:
        return "planning"
    return "keeping" if conduct.board.get("reached") else "running" if conduct.board.get("was_armed") else "waiting"


def _step(step: Step) -> Json:
    return {key: getattr(step, key) for key in _OF_A_STEP}
