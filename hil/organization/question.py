"""What the planner is asked: the task, the plant as it is, and what the operations are now expected to cost."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from controllers.coordination.experience import LEAST, Experience, usual_factor
from controllers.execution.expressions.syntax import Expression
from controllers.organization.problem import Claims, Operation
from controllers.organization.reckoning import lowered, reckon
from hil.organization.assignment import Json
from hil.organization.repertoire import Repertoire
from hil.organization.wiring import Wiring


@dataclass(frozen=True)
class Forecast:
    declared_cost: float
    declared_takes: float
    cost: float
    takes: float


@dataclass
class Outlook:
    """A task against the plant's signals, which `signal` gives. A `fresh` task has not begun."""

    repertoire: Repertoire
    wiring: Wiring
    task: str
    parameters: Mapping[str, float]
    signal: Callable[[str], float]
    experiences: Mapping[str, Experience] = field(default_factory=lambda: defaultdict(Experience))
    fresh: bool = True
    allowed: Callable[[str], float] | None = None
    """Each operation's `when`, as the scan has it. None if there is no scan."""

    def __post_init__(self) -> None:
        self._reading: dict[str, bool] = {}
        self._given = {f"task.{name}": value for name, value in {**self.parameters, "time": 0.0, "cost": 0.0}.items()}
        """The signals that giving the task would change."""
        facts = self.repertoire.facts.items()
        self._given |= {name: 0.0 for name, keys in facts if not keys.when and keys.lasts == "task"}
        alike: defaultdict[object, list[Experience]] = defaultdict(list)
        for name, experience in self.experiences.items():
            for likeness in (self.repertoire.actions[name].makes, self.repertoire.coordinator(name)):
                alike[likeness].append(experience)
        usual = {likeness: usual_factor(experiences) for likeness, experiences in alike.items()}
        self.forecasts = {action.name: self._forecast(action, usual) for action in self.repertoire.of_use[self.task]}

    def value(self, name: str) -> float:
        """A signal, as it would be once the task had been given."""
        if not self.fresh:
            return self.signal(name)
        if (name := self.repertoire.declared(name)) in self._given:
            return self._given[name]
        formula = self.repertoire.formula(name)
        return reckon(formula, self.value) if formula and self._reads_task(formula) else self.signal(name)

    def state(self) -> Claims:
        return self.repertoire.state(self.task, self.value)

    def limit(self, key: str) -> float | None:
        limit = getattr(self.repertoire.tasks[self.task], key)
        return None if limit is None else _number(reckon(limit, self.value), 0.0)

    def question(self, start: Claims, failed: Mapping[str, str]) -> Json:
        keys, actions = self.repertoire.tasks[self.task], self.repertoire.of_use[self.task]
        barred = {action.name: reason for action in actions if (reason := self._bar(action.name))}
        return {
            "start": sorted(start),
            "goal": keys.goal,
            "avoid": keys.avoid,
            "operations": [
                # One that fails half the time must be expected to cost twice as much.
                described(a, (f := self.forecasts[a.name]).cost / self.experiences[a.name].reliability, f.takes)
                for a in actions
            ],
            "barred": barred | dict(failed),
            "under_way": [],
            "within": self.limit("within"),
            "budget": self.limit("budget"),
            "weights": {},
            "seed": None,
        }

    def shown(self, plan: Json) -> Json:
        """The planner's answer, for people."""
        steps = [
            step
            | {"coordinator": self.repertoire.coordinator(name := step["operation"])}
            | {"cost": self.forecasts[name].cost, "takes": self.forecasts[name].takes}
            for step in plan["steps"]
        ]
        return {"task": self.task, "parameters": dict(self.parameters), **plan, "steps": steps}

    def _bar(self, name: str) -> str | None:
        if foreign := sorted(self.wiring.reads[name] & self.repertoire.foreign(self.task)):
            return f"reads {foreign[0]}, which this task does not have"
        when = self.repertoire.operations[name].when
        if self.allowed is None or (self.fresh and isinstance(when, Expression) and self._reads_task(when)):
            value = reckon(when, self.value)
        else:
            value = self.allowed(name)
        # One whose condition cannot be told is planned, and waits for its reading.
        return None if value else f"is only for when {getattr(when, 'text', 'false')}"

    def _reads_task(self, expression: Expression) -> bool:
        if expression.text not in self._reading:
            formulas = filter(None, map(self.repertoire.formula, expression.needs))
            names = map(self.repertoire.declared, expression.reads)
            reads = any(name in self._given for name in names) or any(map(self._reads_task, formulas))
            self._reading[expression.text] = reads
        return self._reading[expression.text]

    def _forecast(self, action: Operation, usual: Mapping[object, float | None]) -> Forecast:
        keys, own = self.repertoire.operations[action.name], self.experiences[action.name]
        takes = max(_number(reckon(keys.after if keys.takes is None else keys.takes, self.value), 0.0), 0.0)
        cost = max(_number(reckon(takes or 1.0 if keys.cost is None else keys.cost, self.value), 1.0), LEAST)
        factor = own.factor or usual.get(action.makes) or usual.get(self.repertoire.coordinator(action.name)) or 1.0
        return Forecast(cost, takes, cost * factor, own.duration(takes))


def prepare(repertoire: Repertoire) -> None:
    """Before the rig scans: do the slow part of reckoning what every plan is asked about."""
    forecasts = (x for keys in repertoire.operations.values() for x in (keys.cost, keys.takes, keys.after))
    for source in (*forecasts, *(keys.when for keys in repertoire.facts.values())):
        if isinstance(source, Expression):
            lowered(source)


def described(action: Operation, cost: float, takes: float) -> Json:
    parts = {key: sorted(getattr(action, key)) for key in ("needs", "makes", "uses")}
    return {"name": action.name, **parts, "cost": cost, "takes": takes}


def _number(value: float, otherwise: float) -> float:
    return value if math.isfinite(value) else otherwise
