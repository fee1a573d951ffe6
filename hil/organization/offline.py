"""A plan from a rig file alone: its declared costs, its setpoints' values, and what the user says of the plant."""

import math
from collections.abc import Mapping

from controllers.execution.expressions.syntax import nearest
from controllers.organization.planner import plan
from controllers.organization.problem import denial
from controllers.organization.reckoning import reckon
from hil.commands.task import values_for
from hil.errors import Failure, Mistake
from hil.organization.assignment import Json
from hil.organization.question import Outlook
from hil.rig.parts.tasks import Tasks
from hil.rig.rig import Rig


def plan_offline(rig: Rig, name: str, parameters: Mapping[str, str], assumed: Mapping[str, str]) -> Json:
    """Raises Failure, with the reason, if there is no plan."""
    values, part = values_for(rig, name, dict(parameters)), rig.part(Tasks)
    assert part.repertoire and part.wiring
    facts, given = part.repertoire.facts, {key: _number(rig, key, text) for key, text in assumed.items()}
    known = {key: keys.value for key, (keys, _) in rig.setpoints.items()} | {"armed": 1.0, "tripped": 0.0}
    known |= {fact: 0.0 for fact, keys in facts.items() if not keys.when}
    known |= {f"task.{key}": keys.usual for key, keys in part.repertoire.parameters.items()}
    known |= {f"task.{key}": value for key, value in (values | {"time": 0.0, "cost": 0.0}).items()} | given
    unknown, formula_of = [], part.repertoire.formula

    def signal(key: str) -> float:
        if (key := rig.circuit.spelled(key)) not in known:
            if formula := formula_of(key):
                known[key] = reckon(formula, signal, steady=True)
            else:
                known[key] = math.nan
                unknown.append(key)
        return known[key]

    outlook = Outlook(part.repertoire, part.wiring, name, values, signal, fresh=False)
    start = outlook.state()
    start |= {denial(fact) for fact in part.repertoire.facts_of[name] if fact not in start}
    found = plan(outlook.question(start, {}))
    if "why" in found:
        hint = f" Nothing is known of {', '.join(unknown)}: see --assume." if unknown else ""
        raise Failure(f"there is no plan for {name}: {found['why']}.{hint}")
    return outlook.shown(found) | {"unknown": unknown}


def _number(rig: Rig, name: str, text: str) -> float:
    if name not in rig.program.signals:
        raise Mistake(f"--assume: there is no signal {name!r}. {nearest(name, rig.program.columns)}")
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Mistake(f"--assume {name}: {text!r} is not a number, true or false. Decimals take a point.")
    return number
