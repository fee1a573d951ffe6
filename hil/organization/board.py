"""The dispatcher's fields, as the organization tier reads and writes them between two scans."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from controllers.coordination import coordinator, dispatcher
from controllers.coordination.coordinator import NEVER
from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import Expression
from hil.organization.assignment import Json, Step
from hil.organization.repertoire import Repertoire
from hil.organization.wiring import Wiring

if TYPE_CHECKING:
    from hil.panel import Panel

MOST_READINGS = 4
_OF_A_STEP, _OF_A_MOVE = ("elapsed", "spent", "unmetered"), ("aim", "level", "pace")


class Board:
    def __init__(self, panel: "Panel", repertoire: Repertoire, wiring: Wiring) -> None:
        assert wiring.placed
        self._panel, self._all, self._wiring, self._placed = panel, repertoire, wiring, wiring.placed
        self._numbers = {name: i for i, name in enumerate(wiring.operations)}

    def get(self, field: str, index: int = 0) -> float:
        return self._panel.get(self._placed[field] + index)

    def put(self, index: int = 0, /, **fields: float) -> None:
        for field, value in fields.items():
            self._panel.put(self._placed[field] + index, value)

    def signal(self, name: str) -> float:
        rig = self._panel.rig
        return self._panel.get(rig.program.signals[rig.circuit.spelled(name)])

    def last_known(self, name: str) -> float:
        """A signal. For a fact, its last good value."""
        if name in self._all.facts and self._all.facts[name].when:
            return known if (known := self.get("known", self._wiring.facts[name])) >= 0 else math.nan
        return self.signal(name)

    def allowed(self, operation: str) -> float:
        return self.get("allowed", self._numbers[operation])

    def operation_in(self, field: str, c: int) -> str | None:
        return self._wiring.operations[int(number)] if (number := self.get(field, c)) >= 0 else None

    def remembered(self, lasting: Sequence[str] = ("task", "armed")) -> list[str]:
        facts = ((name, i, self._all.facts[name]) for name, i in self._wiring.facts.items())
        return [
            name for name, i, keys in facts if keys.lasts in lasting and not keys.when and self.get("remembered", i)
        ]

    def remember(self, facts: Sequence[str], value: bool) -> None:
        for name in facts:
            if name in self._wiring.facts:
                self.put(self._wiring.facts[name], remembered=value)

    def open(self, task: str, parameters: Mapping[str, float], within: float | None, budget: float | None) -> None:
        """Begin a task, with no plan as yet."""
        self.put(task=list(self._all.tasks).index(task) + 1, state=dispatcher.UNDER_WAY, paused=1, steps=0, reached=0)
        self.put(begun=0, broken=0, clock=0, cost=0)
        self.put(within=NEVER if within is None else within, budget=NEVER if budget is None else budget)
        for i, name in enumerate(self._all.parameters):
            if name in parameters:
                self.put(i, parameters=parameters[name])
        watched = set(self._all.facts_of[task])
        for name, i in self._wiring.facts.items():
            self.put(i, watched=name in watched)
        self.remember(self.remembered(["task"]), False)

    def load(self, steps: Sequence[Step], awaits: Sequence[Sequence[int]]) -> None:
        """A plan, in place of the last. The steps that are running come first, and go on."""
        names = self._wiring.coordinators
        running = {
            names[c]: {key: self.get(key, int(s)) for key in _OF_A_STEP}
            for c in range(len(names))
            if (s := self.get("step_of", c)) >= 0
        }
        for s, (step, earlier) in enumerate(zip(steps, awaits, strict=True)):
            self.put(s, plan=self._numbers[step.operation], expected=step.takes)
            if step.state == "running":
                self.put(s, fate=coordinator.RUNNING, **running[step.coordinator])
                self.put(names.index(step.coordinator), step_of=s)
            else:
                self.put(s, fate=coordinator.PENDING, **dict.fromkeys(_OF_A_STEP, 0.0))
            latest = {steps[j].coordinator: j for j in earlier}
            for c, name in enumerate(names):
                self.put(s * len(names) + c, awaits=latest.get(name, -1))
        self.put(steps=len(steps), paused=0, reached=0, recheck=1)

    def stop(self, staying_too: bool = False) -> None:
        """End the steps that are running. The setpoints stay where they are."""
        for c in range(len(self._wiring.coordinators)):
            if (s := self.get("step_of", c)) >= 0:
                self.put(int(s), fate=coordinator.STOPPED)
            elif staying_too and (operation := self.operation_in("doing", c)):
                self.remember(self._all.operations[operation].makes, False)
            else:
                continue
            self.put(c, doing=-1, step_of=-1, blind=0)

    def clear(self) -> None:
        """Forget every step and fact, whatever a live change has carried over."""
        self.put(task=0, state=dispatcher.IDLE, steps=0, paused=0)
        self.remember(list(self._wiring.facts), False)
        for c in range(len(self._wiring.coordinators)):
            self.put(c, doing=-1, step_of=-1, lost=-1, blind=0)

    def doings(self) -> Json:
        """How far each coordinator has got with its operation."""
        found = {}
        for c, name in enumerate(self._wiring.coordinators):
            if operation := self.operation_in("doing", c):
                s, moves = int(self.get("step_of", c)), self._moves(operation).items()
                found[operation] = {
                    "coordinator": name,
                    "stays": s < 0,
                    "step": {key: self.get(key, s) for key in ("expected", *_OF_A_STEP)} if s >= 0 else {},
                    "moves": {setpoint: {key: self.get(key, m) for key in _OF_A_MOVE} for setpoint, m in moves},
                }
        return found

    def can_go_on(self, operation: str, doing: Json) -> bool:
        return (
            operation in self._numbers
            and self._all.coordinator(operation) == doing["coordinator"]
            and self._all.operations[operation].stays >= doing["stays"]
            and self._moves(operation).keys() == doing["moves"].keys()
            and not any(self._panel.rig.refusal(name, move["aim"]) for name, move in doing["moves"].items())
        )

    def go_on(self, operation: str, doing: Json, s: int | None) -> None:
        """As step `s`, or as an operation that stays."""
        c = self._wiring.coordinators.index(doing["coordinator"])
        self.put(c, doing=self._numbers[operation], step_of=-1 if s is None else s, owed=0)
        if s is not None:
            self.put(s, plan=self._numbers[operation], fate=coordinator.RUNNING, **doing["step"])
        for setpoint, m in self._moves(operation).items():
            self.put(m, **doing["moves"][setpoint])

    def refuse(self, step: Step, s: int) -> None:
        """Fail a step that is running."""
        self.put(s, fate=coordinator.FAILED)
        self.put(self._wiring.coordinators.index(step.coordinator), doing=-1, step_of=-1, blind=0)
        self.put(paused=1)
        self.spoil(step.operation)

    def spoil(self, operation: str) -> None:
        for claim in self._all.operations[operation].if_failed:
            self.remember([claim.removeprefix("not ")], not claim.startswith("not "))

    def why_failed(self, operation: str, fate: float, elapsed: float) -> str:
        keys = self._all.operations[operation]
        if fate == coordinator.LATE:
            return f"it was not done in {spell_duration(elapsed)}"
        if fate == coordinator.FAILED and keys.program and self.signal(f"{keys.program}.aborted"):
            return f"the program {keys.program} was aborted"
        if fate == coordinator.FAILED:
            return self.with_readings(keys.fails)
        aims = ((name, self.get("aim", m)) for name, m in self._moves(operation).items())
        refusals = (self._panel.rig.refusal(name, aim) for name, aim in aims if not math.isnan(aim))
        return next(filter(None, refusals), "its rate is not above zero").removesuffix(".")

    def why_abandoned(self, task: str) -> str:
        if self.get("broken") == dispatcher.TIME:
            return f"its goal was not reached within {spell_duration(self.get('within'))}"
        if self.get("broken") == dispatcher.BUDGET:
            return f"its budget of {self.get('budget'):.4g} is spent"
        return self.with_readings(self._all.tasks[task].fails)

    def with_readings(self, condition: Expression | float) -> str:
        if not isinstance(condition, Expression):
            return "fails is true"
        readings = ", ".join(map(self._panel.diagnosis.shown, condition.reads[:MOST_READINGS]))
        return condition.text + (f" ({readings})" if readings else "")

    def _moves(self, operation: str) -> dict[str, int]:
        return {setpoint: m for m, (own, setpoint) in enumerate(self._wiring.moves) if own == operation}
