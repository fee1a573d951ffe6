"""Melts a rule base: the same rules, with the smooth sets and the norms that training needs."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import Literal

from controllers.design.fuzzy.wording import sentence
from controllers.design.neuro_fuzzy.smoothing import belief_of, smooth_sets
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.rules import AllOf, AnyOf, Conclusion, Given, Is, Premise, Rule, clauses
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import STEEPNESS, Convention, Defuzzifier, FuzzySet, Output, System

Form = Literal["expert", "anfis", "weighted"]
UNPROVEN = 0.2
"""The weight at which a candidate rule starts."""
SLACK = 0.05
"""The weight at which each input of an AND neuron starts. At 1 the neuron ignores it."""
MOST_CANDIDATES = 5000

_ORS = (Or.MAX, Or.PROBABILISTIC, Or.SUM)


def form_of(system: System) -> Form:
    """The form that changes a rule base least."""
    return "anfis" if all(o.weighted and not o.believed for o in system.outputs.values()) else "expert"


def melt(system: System, form: Form | None = None, neurons: bool = False) -> System:
    """Without a form, a network comes out as it went in. Raises ValueError for what no network can hold."""
    for rule in system.rules:
        if any(conclusion.hedges for conclusion in rule.conclusions):
            raise ValueError(
                f"a network has no hedge after `then`. Give that conclusion a set: {sentence(rule, system)}"
            )
    product = form in ("anfis", "weighted") or system.and_method != And.MIN
    form = form or form_of(system)
    if neurons and form == "anfis":
        raise ValueError("the five layers of ANFIS have no AND and OR neurons. Take another form.")
    inputs = {
        name: v
        if name == system.recogniser
        else replace(v, step=None, sets=smooth_sets(v, form != "anfis", form == "expert"))
        for name, v in system.inputs.items()
    }
    system = replace(
        system,
        inputs=inputs,
        and_method=And.PRODUCT if product else And.MIN,
        or_method=system.or_method if system.or_method in _ORS else Or.PROBABILISTIC,
        convention=Convention.HIL,
    )
    system = _with_linear_conclusions(system) if form == "anfis" else _with_beliefs(system)
    system = _with_candidates(system) if form == "weighted" else system
    return with_neurons(system) if neurons else system


def _with_beliefs(system: System) -> System:
    outputs = {
        name: replace(
            output,
            sets={key: belief_of(output, key) for key in output.sets},
            defuzzifier=Defuzzifier.BELIEF,
            aggregation=output.aggregation if output.believed and output.aggregation in _ORS else Or.SUM,
            implication=And.MIN,
            step=None,
            resolution=None,
            default=None,
            hold=False,
        )
        for name, output in system.outputs.items()
    }
    # So that each conclusion has a certainty of its own.
    rules = tuple(replace(rule, conclusions=(one,)) for rule in system.rules for one in rule.conclusions)
    return replace(system, outputs=outputs, rules=rules)


def _with_linear_conclusions(system: System) -> System:
    """Each rule gets a conclusion of its own, which starts as the one that it had."""
    uses, sets = Counter(c for rule in system.rules for c in rule.conclusions), dict[str, dict[str, FuzzySet]]()

    def own(conclusion: Conclusion) -> Conclusion:
        output, made = system.outputs[conclusion.output], sets.setdefault(conclusion.output, {})
        name = conclusion.set
        if uses[conclusion] > 1:
            numbered = (f"{name}_{n}" for n in itertools.count(1))
            name = next(x for x in numbered if x not in made and x not in output.sets)
        made[name] = _linear(output, conclusion.set, len(system.inputs))
        return Conclusion(output.name, name)

    rules = tuple(replace(rule, conclusions=tuple(map(own, rule.conclusions))) for rule in system.rules)
    if idle := [name for name in system.outputs if name not in sets]:
        raise ValueError(f"no rule sets {idle[0]}, so it has no conclusion to train.")
    outputs = {
        name: replace(
            output,
            sets=sets[name],
            defuzzifier=Defuzzifier.WEIGHTED_AVERAGE,
            aggregation=Or.SUM,
            steepness=STEEPNESS,
            step=None,
            resolution=None,
        )
        for name, output in system.outputs.items()
    }
    return replace(system, outputs=outputs, rules=rules)


def _linear(output: Output, name: str, inputs: int) -> FuzzySet:
    s = output.sets[name]
    if s.shape == Shape.FORMULA:
        raise ValueError(f"{name} of {output.name} is not linear in the inputs. Make each of its terms an input.")
    return (
        s
        if s.shape == Shape.LINEAR
        else FuzzySet(Shape.LINEAR, (*[0.0] * inputs, belief_of(output, name).parameters[0]))
    )


def combinations(system: System, each: int = 1) -> list[AllOf]:
    """A premise for each combination of the inputs' sets, with the recogniser's first."""
    inputs = sorted(system.inputs.values(), key=lambda variable: variable.name != system.recogniser)
    if (count := each * math.prod(len(variable.sets) for variable in inputs)) > MOST_CANDIDATES:
        raise ValueError(
            f"that makes {count:,} rules, and the limit is {MOST_CANDIDATES:,}. Take fewer sets or inputs."
        )
    return [AllOf(parts) for parts in itertools.product(*([Is(v.name, name) for name in v.sets] for v in inputs))]


def _with_candidates(system: System) -> System:
    conclusions = [Conclusion(output.name, name) for output in system.outputs.values() for name in output.sets]
    known = {(frozenset(clauses(rule.premise)), *rule.conclusions) for rule in system.rules}
    candidates = [
        Rule(premise if len(premise.parts) > 1 else premise.parts[0], (conclusion,), UNPROVEN)
        for premise in combinations(system, len(conclusions))
        for conclusion in conclusions
        if (frozenset(premise.parts), conclusion) not in known
    ]
    return replace(system, rules=(*system.rules, *candidates))


def with_neurons(system: System) -> System:
    """A rule is AND(x OR w) of its clauses, and a conclusion's support OR(x AND w) of its rules."""
    rules = []
    for rule in system.rules:
        parts = tuple(
            AnyOf((part, Given(SLACK))) if isinstance(part, Is) and part.variable != system.recogniser else part
            for part in clauses(rule.premise)
        )
        rules.append(Rule(parts[0] if len(parts) == 1 else AllOf(parts), rule.conclusions, min(rule.weight, 1.0)))
    outputs = {name: replace(output, aggregation=Or.PROBABILISTIC) for name, output in system.outputs.items()}
    return replace(system, outputs=outputs, rules=tuple(rules), and_method=And.PRODUCT, or_method=Or.PROBABILISTIC)


def plain(premise: Premise) -> Premise:
    """An AND neuron as an ordinary premise."""
    parts = []
    for clause in clauses(premise):
        match clause:
            case AnyOf(parts=(part, Given())):
                parts.append(part)
            case _:
                parts.append(clause)
    return parts[0] if len(parts) == 1 else AllOf(tuple(parts))
