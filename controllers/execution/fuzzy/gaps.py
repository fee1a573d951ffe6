"""Finds the inputs at which no rule speaks of an output. It needs no compiled code."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from controllers.execution.fuzzy.norms import And, both, either, hedged
from controllers.execution.fuzzy.rules import AllOf, Given, Hedged, Is, Premise, clauses, leaves
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import Numbers, Output, System, Variable

MOST_CELLS = 4_000_000
"""With more combinations than this, a seeded sample of them is searched."""
SAMPLE = 20_000
MOST_GAPS = 12


@dataclass(frozen=True)
class Gap:
    output: str
    spans: dict[str, tuple[float, float]]
    """In the units of the sets. An input that is not named may have any value."""

    def __str__(self) -> str:
        parts = [
            f"{name} is {low:g}" if low == high else f"{name} is from {low:g} to {high:g}"
            for name, (low, high) in self.spans.items()
        ]
        return " and ".join(parts) or "the inputs have any value"


def strength(system: System, premise: Premise, grades: Mapping[Is, Any]) -> Any:
    """The degree of a premise, from grades that are arrays."""
    if isinstance(premise, Is):
        return grades[premise]
    if isinstance(premise, Given):
        return premise.degree
    if isinstance(premise, Hedged):
        return hedged(premise.hedge, strength(system, premise.part, grades))
    parts = [strength(system, part, grades) for part in premise.parts] or [1.0]
    if isinstance(premise, AllOf):
        return reduce(lambda a, b: both(system.and_method, a, b), parts)
    return reduce(lambda a, b: either(system.or_method, a, b), parts)


def find_gaps(system: System) -> list[Gap]:
    """Up to MOST_GAPS boxes for each output, within the ranges of the inputs."""
    axes = [_Axis(variable, system) for variable in system.inputs.values()]
    if idle := _sets_out_of_range(system):
        rules = [
            replace(r, conclusions=tuple(c for c in r.conclusions if c.hedges or Is(c.output, c.set) not in idle))
            for r in system.rules
        ]
        system = replace(system, rules=tuple(rules))
    search = _everywhere if math.prod(len(axis.values) for axis in axes) <= MOST_CELLS else _in_a_sample
    return [
        Gap(output, {a.name: a.span(*ends) for a, ends in zip(axes, box, strict=True) if ends != a.whole})
        for output in system.outputs
        for _, box in zip(range(MOST_GAPS), search(system, output, axes), strict=False)
    ]


def gap_notes(system: System) -> list[str]:
    """A sentence for each output whose rules have gaps."""
    gaps, notes = find_gaps(system), []
    for name, output in system.outputs.items():
        if own := [f"where {gap}" for gap in gaps if gap.output == name]:
            places = ", or ".join(own[:3]) + (", and elsewhere" if len(own) > 3 else "")
            notes.append(f"no rule sets {name} {places}. There it {instead(output)}.")
    return notes


def notes_beyond_ranges(system: System) -> list[str]:
    """A sentence for each output that has gaps only where an input that is not clipped leaves its range."""
    wider = {}
    for name, variable in system.inputs.items():
        if not (variable.clip or variable.step):
            low, high = variable.span
            wider[name] = replace(variable, range=(max(2 * low - high, -9e99), min(2 * high - low, 9e99)))
    gaps = find_gaps(replace(system, inputs=system.inputs | wider)) if wider else []
    inside = {gap.output for gap in find_gaps(system)} if gaps else set()
    first = {gap.output: gap for gap in reversed(gaps) if gap.output not in inside}
    return [
        f"no rule sets {name} beyond the inputs' ranges, as where {gap}. "
        f"There it {instead(system.outputs[name])}. Write clip = true on each input to prevent that."
        for name, gap in first.items()
    ]


def notes_on_idle_sets(system: System) -> list[str]:
    """A sentence for each set that can have no part in a result."""
    variables: dict[str, Variable] = {**system.inputs, **system.outputs}
    return [
        f"the set {idle.set} of {idle.variable} is zero all over its range, "
        "{:g} to {:g}, so rules lose it. Move the set, or widen the range.".format(*variables[idle.variable].span)
        for idle in _sets_out_of_range(system)
    ]


def _sets_out_of_range(system: System) -> list[Is]:
    bounded = [
        *(variable for variable in system.inputs.values() if variable.clip or variable.step),
        *(output for output in system.outputs.values() if not (output.weighted or output.singletons)),
    ]
    return [key for v in bounded for key, grades in _Axis(v, system).grades.items() if not grades.any()]


def instead(output: Output) -> str:
    """What an output does in a gap."""
    if output.believed:
        return "follows from its biases alone"
    if output.hold:
        return "keeps its last value"
    return "is bad" if output.default is None else f"is {output.default:g}"


class _Axis:
    """The values of an input that need trying: each corner of a set, and one between each two."""

    def __init__(self, variable: Variable, system: System) -> None:
        self.name, self._discrete = variable.name, bool(variable.step)
        low, high = variable.span
        marks = [low, high, *(x for s in variable.sets.values() for x in s.landmarks if low < x < high)]
        # Curves fade out, and the norms from `bounded` on reach zero, away from any corner.
        if system.and_method >= And.BOUNDED or any(s.shape > Shape.RAMP for s in variable.sets.values()):
            marks += np.linspace(low, high, 1 + max(2, 64 >> len(system.inputs))).tolist()
        corners = np.unique(marks)
        between = (corners[:-1] + corners[1:]) / 2
        self.values = variable.levels if variable.step else np.insert(corners, range(1, len(corners)), between)
        self.whole = (0, len(self.values) - 1)
        self.grades = {Is(self.name, name): s.grades(self.values) for name, s in variable.sets.items()}

    def span(self, first: int, last: int) -> tuple[float, float]:
        if not self._discrete:
            first, last = first - first % 2, last + last % 2
        return float(self.values[first]), float(self.values[last])


_Box = list[tuple[int, int]]


def _rules(system: System, output: str) -> Iterator[tuple[Premise, float]]:
    return ((r.premise, r.weight) for r in system.rules if any(c.output == output for c in r.conclusions))


def _everywhere(system: System, output: str, axes: list[_Axis]) -> Iterator[_Box]:
    open_cells = np.ones([len(axis.values) for axis in axes], dtype=bool)
    grades: dict[Is, Numbers] = {}
    supports = {}
    for i, axis in enumerate(axes):
        for key, values in axis.grades.items():
            grades[key] = values.reshape([-1 if j == i else 1 for j in range(len(axes))])
            inside = np.flatnonzero(values)
            supports[key] = i, slice(inside[0], inside[-1] + 1) if inside.size else slice(0)
    for premise, weight in _rules(system, output):
        # A rule can fire only where each of its plain clauses is above zero.
        box = [slice(None)] * len(axes)
        for clause in clauses(premise):
            if isinstance(clause, Is):
                box[supports[clause][0]] = supports[clause][1]
        if (cells := open_cells[tuple(box)]).any():
            near = {
                key: grades[key][(slice(None),) * supports[key][0] + (box[supports[key][0]],)]
                for key in leaves(premise)
                if isinstance(key, Is)
            }
            cells &= weight * strength(system, premise, near) <= system.weakest
    while open_cells.any():
        box = [slice(i, i + 1) for i in np.unravel_index(open_cells.argmax(), open_cells.shape)]
        for i in reversed(range(len(box))):
            while (end := box[i].stop) < open_cells.shape[i] and open_cells[(*box[:i], end, *box[i + 1 :])].all():
                box[i] = slice(box[i].start, end + 1)
        open_cells[tuple(box)] = False
        yield [(int(side.start), int(side.stop) - 1) for side in box]


def _in_a_sample(system: System, output: str, axes: list[_Axis]) -> Iterator[_Box]:
    random = np.random.default_rng(0)
    cells = [random.integers(len(axis.values), size=SAMPLE) for axis in axes]
    grades = {key: g[at] for axis, at in zip(axes, cells, strict=True) for key, g in axis.grades.items()}
    still_open = np.ones(SAMPLE, dtype=bool)
    for premise, weight in _rules(system, output):
        still_open &= weight * strength(system, premise, grades) <= system.weakest
        if not still_open.any():
            return
    for i in np.flatnonzero(still_open):
        yield [(int(at[i]), int(at[i])) for at in cells]
