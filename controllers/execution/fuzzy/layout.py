"""Lays a system out as arrays, so that one compiled step serves every rule base.

These may be changed in the arena, in each lane apart, and count from the next scan:

    parameters      every set's numbers, in the order of `parameter_places`; then those in the rules' premises
    weights         one for each rule
    conclusions     a row a rule, a column an output: the number of the set from 0, or -1 for none
    input_scales, output_scales
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from controllers.execution.block import Fixed, Memory, State
from controllers.execution.expressions.lowering import Lowering
from controllers.execution.expressions.operations import Op
from controllers.execution.fuzzy.columns import BOTH, EITHER, EXACT, GIVEN, HEDGE_BASE, MOST, SKIP
from controllers.execution.fuzzy.norms import And, Hedge, Or
from controllers.execution.fuzzy.rules import AllOf, Given, Hedged, Is, Premise, clauses
from controllers.execution.fuzzy.shapes import DIVISION, Shape
from controllers.execution.fuzzy.system import Convention, Defuzzifier, Output, System, Variable
from controllers.execution.program import Program

_Term = tuple[str, tuple[Hedge, ...]]
_UNLIMITED = (-math.inf, math.inf)


def parameter_places(system: System) -> dict[tuple[str, str], range]:
    """Where the numbers of each variable's each set lie in `parameters`."""
    places, at = {}, 0
    for variable in (*system.inputs.values(), *system.outputs.values()):
        for name, fuzzy_set in variable.sets.items():
            count = len(fuzzy_set.parameters)
            at += 0 if fuzzy_set.shape in DIVISION[1:] else count
            places[variable.name, name] = range(at - count, at)
    return places


def set_numbers(system: System) -> list[float]:
    variables = (*system.inputs.values(), *system.outputs.values())
    return [x for v in variables for s in v.sets.values() if s.shape not in DIVISION[1:] for x in s.parameters]


def layout(system: System, period: float) -> Memory:
    inputs, outputs = list(system.inputs.values()), list(system.outputs.values())
    sets, premises = _Sets(system), _Premises(system)
    axes = [sets.add_input(variable) for variable in inputs]
    conclusions = np.full((len(system.rules), len(outputs)), -1.0)
    rows = []
    for column, output in enumerate(outputs):
        # A hedged set is one more set, on the same parameters.
        terms: dict[_Term, int] = {(name, ()): i for i, name in enumerate(output.sets)}
        for row, rule in enumerate(system.rules):
            for c in rule.conclusions:
                if c.output == output.name:
                    conclusions[row, column] = terms.setdefault((c.set, c.hedges), len(terms))
        rows.append(sets.add_output(output, list(terms), period))
    parameters = premises.parameters
    operations = [x for call in sets.formulas.stages[""] for x in call.operands[1:]]
    settings: dict[str, Any] = {
        "parameters": parameters,
        "weights": [rule.weight for rule in system.rules],
        "conclusions": conclusions,
        "input_scales": [variable.scale for variable in inputs],
        "output_scales": [output.scale for output in outputs],
        "conjunction": system.and_method,
        "disjunction": system.or_method,
        "tool": system.convention,
        "weakest": system.weakest,
        "axes": _table(axes, 6),
        "outputs": _table(rows, MOST + 1),
        "input_sets": _table(sets.input_rows, 5),
        "output_sets": _table(sets.output_rows, 5),
        "points": sets.points,
        "operations": _table(operations, 5),
        "nodes": _table(premises.nodes, 3),
        "tree": _table(premises.tree, 4),
    }
    # Working space is no state: it must not be carried over to another rule base.
    working: dict[str, Any] = {
        "values": sets.formulas.values,
        "degrees": np.ones(len(sets.input_rows) + 1 + len(premises.nodes)),
        "partial": np.ones(1 + max((len(clauses(rule.premise)) for rule in system.rules), default=0)),
        "fired": np.zeros((len(system.rules), 2)),
        "active": np.zeros((len(system.rules), 2)),
        "beliefs": np.zeros(len(sets.output_rows)),
        "outlines": np.zeros((len(sets.output_rows), 7)),
        "supports": np.zeros((len(sets.output_rows), 2)),
        "sampled": np.full(len(parameters), math.nan),
        "samples": np.zeros(sets.samples),
        "curve": np.zeros(len(sets.points)),
    }
    memory: Memory = {name: Fixed(value) for name, value in (settings | working).items()}
    return memory | {"last": State([math.nan] * len(outputs)), "totals": State([0.0] * len(outputs))}


def _table(rows: Sequence[Any], columns: int) -> Any:
    return np.array(rows, dtype=float).reshape(-1, columns)


class _Sets:
    def __init__(self, system: System) -> None:
        self._system, self._places = system, parameter_places(system)
        self.input_rows: list[list[float]] = []
        self.output_rows: list[list[float]] = []
        self.points: list[float] = []
        self.samples = 0
        # Formulas run on an arena of their own, `values`, which starts with the inputs and the outputs.
        self.formulas = Program(1.0)
        self.formulas.values, self.formulas.roles = [], []
        slots = {name: self.formulas.reserve() for name in (*system.inputs, *system.outputs)}
        self._lowering = Lowering(self.formulas, "", slots.__getitem__)

    def add_input(self, variable: Variable) -> list[float]:
        limits = variable.span if variable.clip or variable.step else _UNLIMITED
        terms: list[_Term] = [(name, ()) for name in variable.sets]
        return [*limits, *self._add(variable, terms, variable.levels.tolist(), self.input_rows)]

    def add_output(self, output: Output, terms: list[_Term], period: float) -> list[float]:
        method = self._method(output, terms)
        sampled = EXACT < method < Defuzzifier.WEIGHTED_AVERAGE
        points = output.points(self._system.convention).tolist() if sampled else []
        first_sample, self.samples = self.samples, self.samples + len(terms) * len(points)
        places = [self._places[output.name, name] for name in output.sets] or [range(0)]
        return [
            *(output.span if output.clip else _UNLIMITED),
            *self._add(output, terms, points, self.output_rows),
            *(places[0].start, places[-1].stop, first_sample),
            *(method, output.implication, output.aggregation, output.steepness, *output.span),
            *(math.nan if output.default is None else output.default, output.hold),
            (output.per or period) if output.incremental else 0.0,
            *(output.limits or _UNLIMITED),
        ]

    def _method(self, output: Output, terms: list[_Term]) -> int:
        if output.defuzzifier != Defuzzifier.CENTROID or output.step or output.implication > And.PRODUCT:
            return output.defuzzifier
        if output.singletons and all(s.height == 1 for s in output.sets.values()):
            # The same number, and the singletons stay free to move.
            return Defuzzifier.WEIGHTED_AVERAGE
        straight = all(output.sets[name].shape <= Shape.RAMP and not hedges for name, hedges in terms)
        free = output.resolution is None and self._system.convention == Convention.HIL
        return EXACT if straight and free and output.aggregation == Or.MAX else output.defuzzifier

    def _add(self, variable: Variable, terms: list[_Term], points: list[float], rows: Any) -> list[int]:
        places = [len(self.points), len(points), len(rows), len(terms)]
        self.points += points
        for name, hedges in terms:
            fuzzy_set, place = variable.sets[name], self._places[variable.name, name]
            if fuzzy_set.formula:
                first = self._operations()
                self._lowering.apply(Op.COPY, self._lowering.lower(fuzzy_set.formula))
                place = range(first, self._operations())
            digits = sum(hedge * HEDGE_BASE**i for i, hedge in enumerate(reversed(hedges)))
            rows.append([fuzzy_set.shape, place.start, len(place), fuzzy_set.height, digits])
        return places

    def _operations(self) -> int:
        return sum(call.operands[0] for call in self.formulas.stages[""])


class _Premises:
    """`degrees` holds each input set's grade, then a 1, then the nodes.

    Rules that start with the same clauses share a branch of the tree, so one zero passes over them all:
    a scan costs what the rules that fire cost, however many there are.
    """

    def __init__(self, system: System) -> None:
        sets: list[Premise] = [Is(v.name, name) for v in system.inputs.values() for name in v.sets]
        self._degrees: dict[Premise, int] = {premise: i for i, premise in enumerate(sets)}
        self._degrees[AllOf()] = len(sets)
        self._nodes: dict[tuple[int, int, int], int] = {}
        self.parameters = set_numbers(system)
        self.tree: list[list[int]] = []
        paths = [sorted(map(self._degree, clauses(r.premise) or (AllOf(),))) for r in system.rules]
        branch: list[list[int]] = []
        for rule in sorted(range(len(paths)), key=paths.__getitem__):
            path, shared = paths[rule], 0
            while shared < min(len(branch), len(path) - 1) and branch[shared][0] == path[shared]:
                shared += 1
            new = [[path[depth], 0, depth, -1] for depth in range(shared, len(path))]
            new[-1][-1] = rule
            branch[shared:] = new
            self.tree += new
            for row in branch:
                row[SKIP] = len(self.tree)

    def _degree(self, premise: Premise) -> int:
        if isinstance(premise, Is) or premise == AllOf():
            return self._degrees[premise]
        if isinstance(premise, Given):
            self.parameters.append(premise.degree)
            return self._node(GIVEN, len(self.parameters) - 1, 0)
        if isinstance(premise, Hedged):
            return self._node(premise.hedge, self._degree(premise.part), 0)
        degree, *others = map(self._degree, premise.parts)
        for other in others:
            degree = self._node(BOTH if isinstance(premise, AllOf) else EITHER, degree, other)
        return degree

    @property
    def nodes(self) -> list[tuple[int, int, int]]:
        return list(self._nodes)

    def _node(self, kind: int, left: int, right: int) -> int:
        return self._nodes.setdefault((kind, left, right), len(self._degrees) + len(self._nodes))
