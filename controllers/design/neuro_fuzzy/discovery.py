"""Finds rules in examples: all candidates are trained, and those whose weight rose are kept and trained again."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from controllers.design.neuro_fuzzy.knobs import Knobs
from controllers.design.neuro_fuzzy.lesson import Examples, Lesson
from controllers.design.neuro_fuzzy.melting import UNPROVEN, with_neurons
from controllers.design.neuro_fuzzy.training import Course, Trainee, teach
from controllers.execution.fuzzy.gaps import strength
from controllers.execution.fuzzy.rules import AllOf, Is, Premise, Rule, clauses
from controllers.execution.fuzzy.system import Numbers, System

SEEN = 0.3
"""A premise that no example makes as true as this was never put to the test."""
RIVALRY = 0.5
"""What it is worth, in variances of the target, that each premise has one conclusion."""
GENTLE = 4.0
"""A steepness at which a belief nearly follows its support, so that a weight shows how much its rule counts."""

_Case = tuple[frozenset[Premise], str]


def discover(
    candidates: System, learn: Examples, held: Examples, course: Course, shorten: bool = False, neurons: bool = False
) -> System:
    """`candidates` is melted to the weighted form. With `neurons`, the rules that stay are trained as those."""
    # The conclusions stand still meanwhile, or they could trade places and the rules would lose their meaning.
    system = replace(candidates, outputs={name: replace(o, steepness=GENTLE) for name, o in candidates.outputs.items()})
    lesson, rivalry = Lesson(system, learn, held), Rivalry(system)
    system = teach(Trainee(Knobs(system, ["certainties"]), lesson, rivalry), course)
    system = teach(Trainee(Knobs(system, ["sets", "certainties"]), lesson, rivalry), course)
    grades = _grades(system, learn)
    risen = [
        rule
        for before, rule in zip(candidates.rules, system.rules, strict=True)
        if rule.weight > UNPROVEN
        and (before.weight != UNPROVEN or np.max(strength(system, rule.premise, grades)) >= SEEN)
    ]
    if unset := [name for name in system.outputs if all(_case(rule)[1] != name for rule in risen)]:
        raise ValueError(f"no rule for {unset[0]} rose in weight: the inputs tell too little about it.")
    system, course = replace(system, outputs=candidates.outputs), replace(course, method="gradient")
    system = _with_strongest(system, risen)
    system = _shortened(system) if shorten else system
    return _refined(with_neurons(system) if neurons else system, learn, held, course)


def _refined(system: System, learn: Examples, held: Examples, course: Course) -> System:
    """All layers are trained, and no rule that was found fades away again."""
    knobs = Knobs(system)
    knobs.low[knobs.first_weight :] = UNPROVEN
    return teach(Trainee(knobs, Lesson(system, learn, held)), course)


class Rivalry:
    """Makes the conclusions of a premise compete for a weight of 1.

    Without it, "up" and "down" together would pass for "keep", and so would no rule at all.
    """

    def __init__(self, system: System) -> None:
        cases: dict[_Case, int] = {}
        self._case = np.array([cases.setdefault(_case(rule), len(cases)) for rule in system.rules])
        self._contested = np.bincount(self._case) > 1
        centres = []
        for (conclusion,) in (rule.conclusions for rule in system.rules):
            sets = system.outputs[conclusion.output].sets
            marks = [s.parameters[0] for s in sets.values()]
            centres.append((sets[conclusion.set].parameters[0] - min(marks)) / (max(marks) - min(marks) or 1.0))
        self._centres = np.array(centres)
        self._size = RIVALRY * len(system.outputs) / len(cases)

    def __call__(self, vector: Numbers) -> tuple[float, Numbers]:
        h, weights, slopes = self._centres, vector[-len(self._case) :], np.zeros(len(vector))
        total, first, second = (np.bincount(self._case, weights * h**n) for n in range(3))
        excess = total - self._contested
        # Over the pairs of a case, the sum of w w' (h - h')².
        clash = total * second - first**2
        slopes[-len(h) :] = (2 * excess + second)[self._case] + h * (h * total[self._case] - 2 * first[self._case])
        return self._size * float(excess @ excess + clash.sum()), self._size * slopes


def _shortened(system: System) -> System:
    """A rule loses a clause where each set of that input leads to the same conclusion."""
    known = {(frozenset(clauses(rule.premise)), rule.conclusions) for rule in system.rules}
    sets = {name: [Is(name, key) for key in variable.sets] for name, variable in system.inputs.items()}
    rules = []
    for rule in system.rules:
        parts, free = list(clauses(rule.premise)), list[list[Is]]()
        for part in reversed(clauses(rule.premise)):
            if isinstance(part, Is) and part.variable != system.recogniser and len(parts) > 1:
                rest = [other for other in parts if other != part]
                cells = itertools.product(sets[part.variable], *free)
                if all((frozenset((*rest, *cell)), rule.conclusions) in known for cell in cells):
                    parts, free = rest, [*free, sets[part.variable]]
        rules.append(replace(rule, premise=parts[0] if len(parts) == 1 else AllOf(tuple(parts))))
    return _with_strongest(system, rules)


def _case(rule: Rule) -> _Case:
    return frozenset(clauses(rule.premise)), rule.conclusions[0].output


def _with_strongest(system: System, rules: Iterable[Rule]) -> System:
    """One rule for each premise and output, in the order of the sets."""
    strongest = {_case(rule): rule for rule in sorted(rules, key=lambda rule: rule.weight)}
    sets: list[Premise] = [Is(v.name, name) for v in system.inputs.values() for name in v.sets]
    order = {premise: place for place, premise in enumerate(sets)}
    kept = sorted(strongest.values(), key=lambda rule: [order.get(part, -1) for part in clauses(rule.premise)])
    return replace(system, rules=tuple(kept))


def _grades(system: System, examples: Examples) -> dict[Is, Numbers]:
    grades: dict[Is, Numbers] = {}
    for variable, column in zip(system.inputs.values(), examples.inputs.T, strict=True):
        values = (column * variable.scale).clip(*variable.span) if variable.clip else column * variable.scale
        grades |= {Is(variable.name, name): s.grades(values) for name, s in variable.sets.items()}
    return grades
