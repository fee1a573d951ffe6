"""Places the facts and the dispatcher in the scan, and names their signals."""

import ast
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from controllers.coordination import dispatcher
from controllers.coordination.coordinator import NEVER
from controllers.coordination.dispatcher import Duties, Move, Wire, Work
from controllers.execution.blocks import expression
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, canonical, parse
from controllers.execution.program import Placed
from controllers.organization.problem import fact_of
from hil.organization.repertoire import OF_A_TASK, Repertoire
from hil.organization.sections import Ramp
from hil.rig.review import Review
from hil.rig.source import Where

if TYPE_CHECKING:
    from hil.rig.rig import Rig

TASK = "task"
WINDOW = 600
"""Periods."""
_ENTROPIES = {"organization": "of_choice", "coordination": "of_outcomes", "execution": "of_errors"}


class Wiring:
    def __init__(self, rig: "Rig", review: Review, repertoire: Repertoire) -> None:
        self._rig, self._review, self._all = rig, review, repertoire
        self.placed: Placed | None = None
        self.coordinators = list(repertoire.coordinators)
        self.facts = {name: i for i, name in enumerate(repertoire.facts)}
        self.operations: list[str] = []
        """In the dispatcher's order."""
        self.moves: list[tuple[str, str]] = []
        """The operation and the setpoint of each of the dispatcher's moves."""
        self.reads: dict[str, set[str]] = {name: set() for name in repertoire.operations}
        self._own = {TASK, "entropy", *self.coordinators, *map(canonical, self.coordinators)}
        self._following: dict[str, bool] = {}
        for name, keys in repertoire.facts.items():
            if keys.when:
                rig.uses(("facts", name), "when", keys.when)
                rig.circuit.add(name, expression.Settings(value=keys.when))

    def place(self) -> None:
        """Once all other blocks have their places, so that it can tell which of them depend on its signals."""
        if not self._all.is_sound:
            self._excuse()
        elif self._all.tasks:
            self._place()
        elif self._all.operations:
            self._review.note((), "operations", "no task uses them. Add one, such as [tasks.heat] with a goal.")
            self._excuse()

    def write_setpoints(self) -> None:
        for m, (_, name) in enumerate(self.moves):
            assert self.placed
            moving, level, setpoint = (
                self.placed["moving"] + m,
                self.placed["level"] + m,
                self._rig.program.signals[name],
            )
            self._rig.program.operate(self._rig.circuit.stage, Op.IF, moving, level, setpoint, into=setpoint)

    def _excuse(self) -> None:
        """With mistakes in its tables, what reads its signals is not at fault as well."""
        tables = self._review.tables.get("tasks")
        tasks = [table for table in tables.values() if isinstance(table, dict)] if isinstance(tables, dict) else []
        parameters = [name for table in tasks if isinstance(given := table.get("parameters"), dict) for name in given]
        names = [TASK, *(f"{TASK}.{name}" for name in (*OF_A_TASK, *parameters))]
        names += [f"{c}.{name}" for c in self.coordinators for name, _, _ in self._review.entries("operations")]
        self._rig.program.signals |= dict.fromkeys(names, self._rig.program.constant(math.nan))

    def _place(self) -> None:
        rig, repertoire = self._rig, self._all
        for name in sorted(self._own.intersection(rig.program.signals)):
            self._review.note((), "tasks", f"they have signals called {name}. Give your own {name} another name.")
        self.operations = sorted(
            repertoire.operations, key=lambda n: self.coordinators.index(repertoire.coordinator(n))
        )
        states = [f"armed.{group}" for group in rig.groups] if len(rig.groups) > 1 else ["armed"]
        tasks, coordinators = repertoire.tasks.items(), repertoire.coordinators.items()
        for name, task in tasks:
            self._checked(("tasks", name), within=task.within, budget=task.budget)
        duties = Duties(
            armed=parse(" and ".join(states)),
            operations=[self._work(name) for name in self.operations],
            facts=[keys.when and self._in_time(parse(name)) for name, keys in repertoire.facts.items()],
            fleeting=[keys.lasts == "armed" for keys in repertoire.facts.values()],
            errors=[self._wire(("coordinators", name), "error", keys.error) for name, keys in coordinators],
            bands=[keys.band for _, keys in coordinators],
            windows=[keys.window or WINDOW * rig.period for _, keys in coordinators],
            limits=[self._wire(("tasks", name), "fails", task.fails) for name, task in tasks],
            parameters=[keys.usual for keys in repertoire.parameters.values()],
        )
        self.placed = rig.circuit.add(TASK, dispatcher.Settings(duties=duties))
        self._publish(self.placed)

    def _work(self, name: str) -> Work:
        keys, where, coordinator = self._all.operations[name], ("operations", name), self._all.coordinator(name)
        self._checked(where, cost=keys.cost, takes=keys.takes)
        moves = [self._set(where, setpoint, to) for setpoint, to in keys.set.items()]
        moves += [self._ramp(where, setpoint, ramp) for setpoint, ramp in keys.ramp.items()]
        self.moves += [(name, setpoint) for setpoint in (*keys.set, *keys.ramp)]
        spender = ("coordinators", coordinator), self._all.coordinators[coordinator].spends
        spent_at, spends = spender if keys.spends is None else (where, keys.spends)
        return Work(
            coordinator=self.coordinators.index(coordinator),
            needs=self._numbered(keys.needs),
            makes=self._numbered(keys.makes),
            spoils=self._numbered(keys.if_failed),
            allowed=self._wire(where, "when", keys.when),
            until=self._wire(where, "until", _joined(keys.until, ast.And(), keys.program, "complete")),
            fails=self._wire(where, "fails", _joined(keys.fails, ast.Or(), keys.program, "aborted")),
            after=self._wire(where, "after", keys.after),
            timeout=self._wire(where, "timeout", NEVER if keys.timeout is None else keys.timeout),
            spends=self._wire(spent_at, "spends", spends),
            moves=moves,
            has_orders=bool(self._all.orders[name] or keys.program),
            stays=keys.stays,
        )

    def _set(self, where: Where, setpoint: str, to: Wire) -> Move:
        to = self._wire(where, "set", to)
        return Move(to, to, NEVER, 0.0, 0.0, *self._range(setpoint))

    def _ramp(self, where: Where, setpoint: str, ramp: Ramp) -> Move:
        origin = parse(setpoint) if ramp.origin is None else ramp.origin
        wires = (ramp.to, origin, ramp.rate or NEVER, ramp.over or 0.0, ramp.holdback)
        to, origin, rate, over, holdback = (self._wire(where, "ramp", wire) for wire in wires)
        return Move(to, origin, rate, over, holdback, *self._range(setpoint))

    def _range(self, setpoint: str) -> tuple[float, float]:
        return self._rig.setpoints[setpoint][0].range or (-NEVER, NEVER)

    def _numbered(self, claims: Iterable[str]) -> list[int]:
        return [(self.facts[fact_of(claim)] + 1) * (1 if claim in self.facts else -1) for claim in claims]

    def _checked(self, where: Where, **wires: Wire | None) -> None:
        for key, wire in wires.items():
            if isinstance(wire, Expression):
                self._rig.uses(where, key, wire)
                if where[0] == "operations":
                    self.reads[where[1]].update(wire.reads)

    def _wire(self, where: Where, key: str, wire: Wire) -> Wire:
        self._checked(where, **{key: wire})
        return self._in_time(wire) if isinstance(wire, Expression) else wire

    def _in_time(self, wire: Expression) -> Expression:
        """What itself depends on the steps is read from the scan before, so that nobody has a cycle to break."""
        if not any(map(self._follows, wire.needs)):
            return wire
        return Expression(wire.text, ast.Call(ast.Name("previous"), [wire.tree], []), wire.reads, ())

    def _follows(self, signal: str) -> bool:
        if signal not in self._following:
            circuit, names, seen = self._rig.circuit, [signal], {signal}
            for name in names:
                inputs = circuit.blocks[owner].inputs if (owner := circuit.owner(name)) else ()
                more = {need for _, _, source in inputs for need in source.needs} - seen
                names += more
                seen |= more
            self._following[signal] = any(map(self._is_result, names))
        return self._following[signal]

    def _is_result(self, signal: str) -> bool:
        """The rest of its signals stand as they are at the start of a scan."""
        standing = (canonical(f"{TASK}.{name}") for name in ("time", "cost", *self._all.parameters))
        return (signal := canonical(signal)).partition(".")[0] in self._own and signal not in standing

    def _publish(self, placed: Placed) -> None:
        slots = {TASK: placed["task"], **{f"{TASK}.{n}": placed["clock" if n == "time" else n] for n in OF_A_TASK}}
        slots |= {f"{TASK}.{name}": placed["parameters"] + i for i, name in enumerate(self._all.parameters)}
        slots |= {name: placed["remembered"] + i for name, i in self.facts.items() if not self._all.facts[name].when}
        for c, name in enumerate(self.coordinators):
            slots |= {name: placed["number"] + c, f"{name}.progress": placed["progress"] + c}
        slots |= {
            f"{self._all.coordinator(name)}.{name}": placed["active"] + i for i, name in enumerate(self.operations)
        }
        slots |= {"entropy": placed["entropy"], **{f"entropy.{tier}": placed[n] for tier, n in _ENTROPIES.items()}}
        for name, slot in slots.items():
            self._rig.program.publish(name, slot)
            if self._is_result(name):
                self._rig.circuit.owners[name] = TASK


def _joined(condition: Wire, join: ast.boolop, program: str | None, result: str) -> Wire:
    """A condition, with a result of the step's program if it has one."""
    if program is None:
        return condition
    own, name = condition if isinstance(condition, Expression) else parse(condition), f"{program}.{result}"
    return Expression(own.text, ast.BoolOp(join, [own.tree, ast.Name(name)]), (*own.reads, name), (*own.needs, name))
