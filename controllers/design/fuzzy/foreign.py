"""Writes a system for fuzzylite or MATLAB. What a format cannot hold is refused, or listed as a loss."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from controllers.design.fuzzy.wording import fuzzylite_formula, numeral, sentence, with_hedges_on_sets, word_for
from controllers.execution.fuzzy.formats import fis, fll
from controllers.execution.fuzzy.formats.draft import FUZZYLITE_SHAPES, fuzzylite_order
from controllers.execution.fuzzy.gaps import find_gaps
from controllers.execution.fuzzy.norms import And, Hedge, Or
from controllers.execution.fuzzy.rules import AllOf, AnyOf, Given, Is, Rule, leaves, unhedged
from controllers.execution.fuzzy.shapes import Shape, corners
from controllers.execution.fuzzy.system import Defuzzifier, FuzzySet, Output, System, Variable, identifier


def write_fll(system: System, losses: list[str]) -> str:
    system = _portable(system, losses)
    lines = [f"Engine: {identifier(system.name)}"]
    for variable in (*system.inputs.values(), *system.outputs.values()):
        lines += [
            f"{'Output' if isinstance(variable, Output) else 'Input'}Variable: {variable.name}",
            "  enabled: true",
            f"  range: {_numerals(variable.range or (-math.inf, math.inf))}",
            f"  lock-range: {word_for(variable.clip, fll.TRUTH)}",
        ]
        if isinstance(variable, Output):
            detail = "TakagiSugeno" if variable.weighted else len(variable.points(system.convention))
            lines += [
                f"  aggregation: {'none' if variable.weighted else word_for(variable.aggregation, fll.OR)}",
                f"  defuzzifier: {word_for(variable.defuzzifier, fll.DEFUZZIFIERS)} {detail}",
                f"  default: {'nan' if variable.default is None else numeral(variable.default)}",
                f"  lock-previous: {word_for(variable.hold, fll.TRUTH)}",
            ]
        for name, s in variable.sets.items():
            numbers = [*fuzzylite_order(s.shape, s.parameters), *[s.height] * (s.height != 1)]
            text = fuzzylite_formula(s.formula.tree) if s.formula else _numerals(numbers)
            lines.append(f"  term: {name} {word_for(s.shape, FUZZYLITE_SHAPES)} {text}")
    # In fuzzylite the implication belongs to a block of rules.
    for implication in dict.fromkeys(output.implication for output in system.outputs.values()):
        lines += [
            f"RuleBlock: {implication.name.lower()}",
            "  enabled: true",
            f"  conjunction: {word_for(system.and_method, fll.AND)}",
            f"  disjunction: {word_for(system.or_method, fll.OR)}",
            f"  implication: {word_for(implication, fll.AND)}",
            "  activation: General",
        ]
        for rule in system.rules:
            own = tuple(c for c in rule.conclusions if system.outputs[c.output].implication == implication)
            if any(conclusion.hedges for conclusion in own):
                raise ValueError(f"a hedge after `then` means something else there: {sentence(rule, system)}")
            lines += [f"  rule: {sentence(replace(rule, conclusions=own), system)}"] * bool(own)
    return "\n".join([*lines, ""])


def write_fis(system: System, losses: list[str]) -> str:
    system = _portable(system, losses)
    output, *others = system.outputs.values()
    for key in ("defuzzifier", "implication", "aggregation"):
        if any(getattr(other, key) != getattr(output, key) for other in others):
            raise ValueError(f"it has one {key} for all outputs")
    beyond: set[str] = set()
    body = []
    for kind, variables in (("Input", system.inputs), ("Output", system.outputs)):
        for count, variable in enumerate(variables.values(), 1):
            body += ["", f"[{kind}{count}]", f"Name='{variable.name}'", f"Range=[{_numerals(variable.span)}]"]
            body += [f"NumMFs={len(variable.sets)}", *_fis_sets(variable, beyond)]
            if variable.clip:
                losses.append(f"{variable.name} is not clipped to its range there")
    body += ["", "[Rules]", *(_fis_rule(rule, system, beyond) for rule in system.rules)]
    methods = {
        "AndMethod": word_for(system.and_method, fis.AND),
        "OrMethod": word_for(system.or_method, fis.OR),
        "ImpMethod": word_for(And.PRODUCT if output.weighted else output.implication, fis.AND),
        "AggMethod": word_for(Or.SUM if output.weighted else output.aggregation, fis.OR),
        "DefuzzMethod": word_for(output.defuzzifier, fis.DEFUZZIFIERS),
    }
    beyond |= {word for word in methods.values() if "_" in word}
    if beyond:
        losses.append(f"MATLAB has no {', '.join(sorted(beyond))}, so this .fis is of fuzzylite's kind")
    for name in dict.fromkeys(gap.output for gap in find_gaps(system)):
        losses.append(f"where no rule fires, {name} becomes {'bad' if beyond else 'the middle of its range'}")
    head = [
        "[System]",
        f"Name='{identifier(system.name)}'",
        f"Type='{'sugeno' if output.weighted else 'mamdani'}'",
        f"Version={'6.0' if beyond else '2.0'}",
        f"NumInputs={len(system.inputs)}",
        f"NumOutputs={len(system.outputs)}",
        f"NumRules={len(system.rules)}",
        *(f"{key}='{word}'" for key, word in methods.items()),
    ]
    return "\n".join([*head, *body, ""])


def _portable(system: System, losses: list[str]) -> System:
    """The system in the terms that both tools share."""
    if any(isinstance(leaf, Given) for rule in system.rules for leaf in leaves(rule.premise)):
        raise ValueError("its premises hold no numbers")
    for variable in (*system.inputs.values(), *system.outputs.values()):
        if variable.division or any(s.shape == Shape.BELIEF for s in variable.sets.values()):
            raise ValueError(f"it has no {'three-way division' if variable.division else 'beliefs'}: {variable.name}")
        lost = [key for key in ("step", "limits", "incremental") if getattr(variable, key, None)]
        if lost := ["scale"] * (variable.scale != 1) + lost:
            losses.append(f"{variable.name} loses its {' and '.join(lost)} setting{'s' * (len(lost) > 1)}")
    inputs = {
        name: replace(v, sets={key: _input_set(s) for key, s in v.sets.items()}) for name, v in system.inputs.items()
    }
    uses = Counter((c.output, c.set) for rule in system.rules for c in rule.conclusions)
    outputs = {}
    for name, output in system.outputs.items():
        if output.singletons and output.defuzzifier == Defuzzifier.CENTROID:
            output = replace(output, defuzzifier=Defuzzifier.WEIGHTED_AVERAGE)
        if any(s.crisp != output.weighted for s in output.sets.values()):
            raise ValueError(f"its weighted defuzzifiers take only numbers, and the others only shapes: {name}")
        if output.weighted and output.aggregation != Or.SUM and any(uses[name, s] > 1 for s in output.sets):
            losses.append(f"rules with the same conclusion for {name} are added up there")
        outputs[name] = output
    rules = tuple(replace(rule, premise=with_hedges_on_sets(rule.premise, system)) for rule in system.rules)
    return replace(system, inputs=inputs, outputs=outputs, rules=rules)


def _input_set(fuzzy_set: FuzzySet) -> FuzzySet:
    """To both tools a constant is no singleton, but the same grade everywhere."""
    return FuzzySet(Shape.RECTANGLE, fuzzy_set.parameters * 2) if fuzzy_set.crisp else fuzzy_set


def _fis_sets(variable: Variable, beyond: set[str]) -> Iterator[str]:
    low, high = variable.span
    for count, (name, s) in enumerate(variable.sets.items(), 1):
        if s.height != 1:
            raise ValueError(f"its sets have no height: {name} of {variable.name}")
        shape, numbers = s.shape, list(s.parameters)
        if shape <= Shape.RAMP and (shape > Shape.TRAPEZOID or not np.isfinite(numbers).all()):
            # A shoulder becomes a trapezoid that ends far outside the range.
            far = 1000 * max(abs(x) for x in (low, high, *numbers) if math.isfinite(x))
            shape, numbers = Shape.TRAPEZOID, np.clip(corners(shape, numbers, 0), -far, far).tolist()
        if shape in fis.ORDER:
            numbers = [numbers[fis.ORDER[shape].index(i)] for i in range(len(numbers))]
        kind = word_for(shape, fis.SHAPES | fis.FUZZYLITE_SHAPES)
        beyond |= {kind} - fis.SHAPES.keys()
        text = fuzzylite_formula(s.formula.tree) if s.formula else _numerals(numbers)
        yield f"MF{count}='{name}':'{kind}',[{text}]"


def _fis_rule(rule: Rule, system: System, beyond: set[str]) -> str:
    refusal = ValueError(
        f"its rules name each input once, with all `and` or all `or`, and few hedges: {sentence(rule, system)}"
    )
    joined = rule.premise if isinstance(rule.premise, AllOf | AnyOf) and rule.premise.parts else None
    numbers: dict[str, str] = {}
    for hedges, part in map(unhedged, joined.parts if joined else [rule.premise]):
        negated = hedges[:1] == (Hedge.NOT,)
        codes = {chain: code for code, chain in (fis.HEDGES | fis.FUZZYLITE_HEDGES).items()}
        if part == AllOf() and not hedges and not joined:
            name, count, code = next(iter(system.inputs)), 0, fis.ANY
        elif isinstance(part, Is) and part.variable not in numbers and hedges[negated:] in codes:
            name, code = part.variable, codes[hedges[negated:]]
            count = list(system.inputs[name].sets).index(part.set) + 1
        else:
            raise refusal
        beyond |= {"hedges"} if code else set()
        numbers[name] = f"{'-' * negated}{count}{f'.{code:02}' * bool(code)}"
    for c in rule.conclusions:
        if c.hedges not in ((), (Hedge.NOT,)):
            raise refusal
        numbers[c.output] = f"{'-' * len(c.hedges)}{list(system.outputs[c.output].sets).index(c.set) + 1}"
    left, right = (" ".join(numbers.get(name, "0") for name in side) for side in (system.inputs, system.outputs))
    return f"{left}, {right} ({numeral(rule.weight)}) : {2 if isinstance(joined, AnyOf) else 1}"


def _numerals(values: Iterable[float]) -> str:
    return " ".join(map(numeral, values))
