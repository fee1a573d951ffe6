"""What a rig can be asked to do, read from its file and checked."""

import hashlib
import json
import keyword
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from controllers.coordination.rate import PerSecond
from controllers.execution.blocks import expression
from controllers.execution.expressions.syntax import Expression, canonical, nearest, parse
from controllers.organization.problem import Claims, Operation, Problem, denial, fact_of, useful
from controllers.organization.search import obstacles, search
from hil.command import Command
from hil.errors import Mistake
from hil.organization.sections import CoordinatorSection, FactSection, OperationSection, TaskSection
from hil.rig.parts.programs import Programs
from hil.rig.review import Model, Review
from hil.rig.step import verbs

if TYPE_CHECKING:
    from hil.rig.rig import Rig

SOLE = "step"
"""The coordinator of a rig that declares none."""
OF_A_TASK = ("running", "held", "done", "failed", "time", "cost")
MOST = 500
EFFORT_AT_LOAD = 20_000


class Repertoire:
    def __init__(self, rig: "Rig", review: Review) -> None:
        self._rig, self._review = rig, review
        self._recipes = rig.part(Programs).recipes
        before = len(review.mistakes)
        self.facts = self._read("facts", FactSection)
        self.coordinators = self._read("coordinators", CoordinatorSection) or {SOLE: CoordinatorSection()}
        self.tasks = self._read("tasks", TaskSection)
        self.orders: dict[str, list[Command]] = {}
        """The commands that each operation gives as it begins."""
        self.operations = dict(self._read_operations())
        self.parameters = {name: keys for task in self.tasks.values() for name, keys in task.parameters.items()}
        self._check_operations()
        self._check_tasks()
        self.is_sound = len(review.mistakes) == before
        self._staying = {name: keys for name, keys in self.operations.items() if keys.stays}
        self.actions = {name: self._action(name) for name in self.operations} if self.is_sound else {}
        """The operations as the planner sees them, but for their costs."""
        self.of_use = {
            name: useful(frozenset(task.goal), [*self.actions.values()]) for name, task in self.tasks.items()
        }
        self.facts_of = {name: self._facts_of(name) for name in self.tasks}
        """Those that can matter to each task's plan."""
        for name in self.tasks if self.is_sound else ():
            self._check_plannable(name)

    def coordinator(self, operation: str) -> str:
        return self.operations[operation].coordinator or next(iter(self.coordinators))

    def declared(self, read: str) -> str:
        """A signal that an expression reads, as the rig file spells it."""
        return self._rig.circuit.spelled(read)

    def formula(self, name: str) -> Expression | None:
        """What a sensed fact, or an `expression` block, stands for."""
        placed = self._rig.circuit.blocks.get(self.declared(name))
        if not (placed and isinstance(placed.block, expression.Settings)):
            return None
        return placed.block.value if isinstance(placed.block.value, Expression) else parse(placed.block.value)

    def _facts_of(self, task: str) -> list[str]:
        claims = {*self.tasks[task].goal, *(claim for action in self.of_use[task] for claim in action.needs)}
        return [fact for fact in self.facts if fact in claims or denial(fact) in claims]

    def state(self, task: str, value_of: Callable[[str], float]) -> Claims:
        values = {fact: value_of(fact) for fact in self.facts_of[task]}
        return frozenset(fact if value else denial(fact) for fact, value in values.items() if not math.isnan(value))

    @property
    def likenesses(self) -> dict[str, str]:
        """What was learned of an operation holds until what it does, or how that is measured, is edited."""
        found = {}
        for name in self.operations:
            table = {
                key: value for key, value in self._review.tables["operations"][name].items() if key != "description"
            }
            spends = self.coordinators[self.coordinator(name)].spends
            text = json.dumps([table, getattr(spends, "text", spends)], sort_keys=True)
            found[name] = hashlib.sha256(text.encode()).hexdigest()[:8]
        return found

    def spelled(self, task: str, values: Mapping[str, float]) -> str:
        given = ", ".join(f"{name} = {self.tasks[task].parameters[name].spelled(x)}" for name, x in values.items())
        return f"{task} ({given})" if given else task

    def values(self, task: str, given: Mapping[str, float | str]) -> dict[str, float]:
        """A task's parameters as numbers. Raises Mistake."""
        if task not in self.tasks:
            raise Mistake(f"there is no task {task!r}. {nearest(task, self.tasks)}")
        parameters, values = self.tasks[task].parameters, {}
        mistakes = [f"{task} has no parameter {n!r}. {nearest(n, parameters)}" for n in given if n not in parameters]
        for name, keys in parameters.items():
            try:
                if (value := given.get(name, keys.default)) is None:
                    raise ValueError(f"it is missing. Give from {' to '.join(map(keys.spelled, keys.span))}.")
                values[name] = keys.value(value)
            except ValueError as error:
                mistakes.append(f"{task}, {name}: {error}")
        if mistakes:
            raise Mistake(*mistakes)
        return values

    def check_orders(self) -> None:
        for name, orders in self.orders.items():
            for order in orders:
                for text in order.mistakes(self._rig):
                    self._review.note(("operations", name), order.verb, text)

    def _read(self, section: str, model: type[Model], beside: list[str] | None = None) -> dict[str, Model]:
        entries = list(self._review.entries(section))
        if len(entries) > MOST:
            self._review.note((), section, f"there may be {MOST} at most.")
        read = {name: self._review.read(model, where, table, beside or ()) for name, where, table in entries[:MOST]}
        return {name: keys for name, keys in read.items() if keys}

    def _read_operations(self) -> Iterator[tuple[str, OperationSection]]:
        kinds = {verb: kind for verb, kind in verbs().items() if verb not in ("task", "program")}
        for name, keys in self._read("operations", OperationSection, list(kinds)).items():
            orders = [
                self._review.read(kinds[verb], ("operations", name, verb), table)
                for verb, given in self._review.tables["operations"][name].items()
                if verb in kinds
                for table in (given if isinstance(given, list) else [given])
            ]
            self.orders[name] = [*filter(None, orders)]
            yield name, keys

    def _check_claims(self, section: str, name: str, **claims: list[str]) -> None:
        declared = self._review.tables.get("facts", {})
        for key, fact in ((key, fact_of(claim)) for key, some in claims.items() for claim in some):
            if isinstance(declared, dict) and fact not in declared:
                self._review.note((section, name), key, f"there is no [facts.{fact}]. {nearest(fact, declared)}")

    def _check_operations(self) -> None:
        note = self._review.note
        for name, keys in self.operations.items():
            where = ("operations", name)
            if not name.isidentifier() or keyword.iskeyword(name) or name == "progress":
                note(
                    where,
                    None,
                    f"{name!r} cannot be part of a signal's name. Choose another, of letters, digits and _.",
                )
            self._check_claims(*where, needs=keys.needs, makes=keys.makes, if_failed=keys.if_failed)
            for fact in map(fact_of, keys.if_failed):
                if fact in self.facts and self.facts[fact].when:
                    note(where, "if_failed", f"{fact} has a when, so only the plant decides it. Take it out.")
            if keys.coordinator is None and len(self.coordinators) > 1:
                note(where, "coordinator", f"there are several. Write one of {', '.join(self.coordinators)}.")
            elif (given := keys.coordinator) and given not in (
                *self.coordinators,
                *self._review.tables.get("coordinators", ()),
            ):
                note(where, "coordinator", f"there is no [coordinators.{given}]. {nearest(given, self.coordinators)}")
            if keys.program is not None and keys.program not in self._recipes:
                note(where, "program", f"there is no program {keys.program!r}. {nearest(keys.program, self._recipes)}")
            for setpoint, ramp in keys.ramp.items():
                unit = self._rig.units.get(setpoint, "")
                if isinstance(ramp.rate, PerSecond) and (reason := ramp.rate.misfit(unit)):
                    note(where, "ramp", f"the rate of {setpoint}: {reason}")
            if isinstance(keys.cost, float) and keys.cost <= 0:
                note(where, "cost", "it must be above zero.")
            for key, ends in (("set", keys.set), ("ramp", {setpoint: r.to for setpoint, r in keys.ramp.items()})):
                for setpoint, end in ends.items():
                    if reason := self._refusal(setpoint, end):
                        note(where, key, reason)
            for setpoint in sorted(keys.set.keys() & keys.ramp.keys()):
                note(where, "ramp", f"{setpoint} is set as well. To start the ramp there, give it a from.")

    def _refusal(self, setpoint: str, end: Expression | float) -> str | None:
        """An expression is checked as its step begins, and a setpoint that is itself wrong has its own note."""
        if setpoint in self._rig.setpoints:
            return None if isinstance(end, Expression) else self._rig.refusal(setpoint, end)
        declared = self._review.tables.get("setpoints")
        return None if isinstance(declared, dict) and setpoint in declared else self._rig.refusal(setpoint, 0.0)

    def _check_tasks(self) -> None:
        note = self._review.note
        for name, keys in self.tasks.items():
            where = ("tasks", name)
            self._check_claims(*where, goal=keys.goal, avoid=keys.avoid)
            for parameter in set(keys.parameters).intersection(OF_A_TASK):
                note(where, "parameters", f"task.{parameter} is a signal already. Choose another name.")
            if keys.on_arming and (wanting := [n for n, p in keys.parameters.items() if p.default is None]):
                note(where, "on_arming", f"nobody gives it its parameters then, so {wanting[0]} needs a default.")
        standing = [name for name, keys in self.tasks.items() if keys.on_arming]
        if len(standing) > 1:
            note(("tasks", standing[1]), "on_arming", f"{standing[0]} has it too, and only one task runs at a time.")

    def _action(self, name: str) -> Operation:
        keys, coordinator = self.operations[name], self.coordinator(name)
        ousted = {
            denial(claim)
            for other, theirs in self._staying.items()
            if other != name and self.coordinator(other) == coordinator
            for claim in theirs.makes
            if claim in self.facts and not self.facts[claim].when and claim not in keys.makes
        }
        fired = [self._recipes[keys.program].setpoint] if keys.program else []
        uses = frozenset([coordinator, *keys.set, *keys.ramp, *fired])
        return Operation(name, frozenset(keys.needs), frozenset([*keys.makes, *ousted]), uses)

    def _check_plannable(self, name: str) -> None:
        """Only what can be known at load: each fact that is sensed is taken to be whatever suits."""
        task, where = self.tasks[name], ("tasks", name)
        sensed = {claim for fact, keys in self.facts.items() if keys.when for claim in (fact, denial(fact))}
        actions = [replace(a, needs=a.needs - sensed) for a in self.actions.values() if not a.makes & {*task.avoid}]
        made = {claim for action in actions for claim in action.makes}
        start = frozenset({denial(fact) for fact in self.facts} - sensed)
        whole = Problem(start | sensed, frozenset(task.goal), [*self.actions.values()], frozenset(task.avoid))
        if not made.intersection(task.goal):
            reasons = obstacles(replace(whole, start=frozenset(map(denial, task.goal))), {})
        else:
            # What an earlier task left remembered may have needed a step that this one avoids.
            inherited = {fact for fact, keys in self.facts.items() if keys.lasts == "armed" and task.avoid} - sensed
            remembered = [replace(action, makes=action.makes - sensed) for action in actions]
            found = search(Problem(start | inherited, whole.goal - sensed, remembered), EFFORT_AT_LOAD)
            possible = replace(whole, start=start | inherited | sensed - (whole.goal & made))
            reasons = obstacles(possible, {})
            if not reasons and found.steps is None and found.is_certain:
                reasons = ["in any order, a step undoes what the goal or a later step needs"]
        if reasons:
            self._review.note(where, "goal", f"it can never be planned: {'; '.join(reasons)}.")
        self._check_parameters(name)

    def _check_parameters(self, name: str) -> None:
        task = self.tasks[name]
        own = [x for x in (task.within, task.budget, task.fails) if isinstance(x, Expression)]
        for read in sorted({read for limit in own for read in limit.reads} & self.foreign(name)):
            self._review.note(("tasks", name), "parameters", f"its limits read {read}, which only another task has.")

    def foreign(self, task: str) -> set[str]:
        """The signals of the parameters that only other tasks have, as expressions spell them."""
        return {canonical(f"task.{name}") for name in self.parameters if name not in self.tasks[task].parameters}
