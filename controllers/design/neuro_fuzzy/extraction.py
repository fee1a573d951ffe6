"""A network's rules and sets, beside those that went in."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from controllers.design.fuzzy.wording import in_its_block, linear_formula, sentence
from controllers.design.neuro_fuzzy.melting import plain
from controllers.execution.fuzzy.rules import Rule, clauses
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import FuzzySet, System, Variable


@dataclass(frozen=True)
class RuleChange:
    block: str | None
    rule: str
    """Without its certainty."""
    before: float | None
    """None for a rule that was discovered."""
    certainty: float | None
    """None for one that was dropped."""


@dataclass(frozen=True)
class SetChange:
    variable: str
    set: str
    before: str | None
    now: str


def extract(system: System, weakest: float = 0.0) -> System:
    """The rules that are more certain than `weakest`. At zero they are the network exactly."""
    rules = tuple(rule for rule in system.rules if rule.weight > weakest)
    for name in system.outputs:
        if all(conclusion.output != name for rule in rules for conclusion in rule.conclusions):
            raise ValueError(f"no rule for {name} is more certain than {weakest:g}.")
    return replace(system, rules=rules)


def rule_changes(system: System, origin: System | None) -> list[RuleChange]:
    went_in: defaultdict[object, deque[Rule]] = defaultdict(deque)
    for rule in origin.rules if origin else ():
        went_in[_identity(rule)].append(rule)
    pairs = [(same.popleft() if (same := went_in[_identity(rule)]) else None, rule) for rule in system.rules]
    changes = [_change(rule, system, before.weight if before else None, rule.weight) for before, rule in pairs]
    changes += [_change(rule, system, rule.weight, None) for same in went_in.values() for rule in same]
    blocks = [None, *(system.inputs[system.recogniser].sets if system.recogniser else ())]
    return sorted(changes, key=lambda change: blocks.index(change.block))


def set_changes(system: System, origin: System | None) -> list[SetChange]:
    went_in = {(name, key): text for name, key, text in _sets(origin)} if origin else {}
    return [SetChange(name, key, went_in.get((name, key)), text) for name, key, text in _sets(system)]


def _identity(rule: Rule) -> object:
    return frozenset(clauses(plain(rule.premise))), rule.conclusions


def _change(rule: Rule, system: System, before: float | None, certainty: float | None) -> RuleChange:
    block, rule = in_its_block(replace(rule, weight=1.0), system)
    return RuleChange(block, sentence(rule, system), before, certainty)


def _sets(system: System) -> list[tuple[str, str, str]]:
    variables: list[Variable] = [*system.inputs.values(), *system.outputs.values()]
    rows = []
    for variable in (v for v in variables if v.name != system.recogniser):
        if variable.scale != 1:
            rows.append((variable.name, "(all)", f"scale {variable.scale:g}"))
        if variable.division:
            rows.append((variable.name, " | ".join(variable.sets), f"division {_numbers(variable.division)}"))
        else:
            rows += [(variable.name, name, _described(s, system)) for name, s in variable.sets.items()]
    return rows


def _described(s: FuzzySet, system: System) -> str:
    if s.shape == Shape.LINEAR:
        return linear_formula([float(f"{x:.4g}") for x in s.parameters], list(system.inputs))
    return f"{s.shape.name.lower()} {_numbers(s.parameters)}"


def _numbers(numbers: tuple[float, ...]) -> str:
    return ", ".join(f"{x:.5g}" for x in numbers)
