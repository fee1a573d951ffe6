"""A rule base as a graph: the order in which to chain it, and the circles that might never settle."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from controllers.execution.expressions.syntax import Expression, canonical

LARGEST_CIRCLE = 10_000
"""Facts times rules. A circle is chained once for each of its facts, in every scan."""


@dataclass(eq=False)
class Rule:
    name: str
    when: Expression
    priority: int = 0
    certainty: float = 1.0
    concludes: list["Fact"] = field(default_factory=list)
    denies: list["Fact"] = field(default_factory=list)


@dataclass(eq=False)
class Fact:
    name: str
    threshold: float
    supporters: list[Rule] = field(default_factory=list)
    deniers: list[Rule] = field(default_factory=list)
    is_graded: bool = False
    """Whether its certainty can lie between 0 and 1."""


@dataclass
class Stratum:
    """One rule, one fact, or a circle of them that support each other."""

    rules: list[Rule]
    facts: list[Fact]

    @property
    def is_circle(self) -> bool:
        return bool(self.rules and self.facts)


class RuleBase:
    def __init__(self, rules: list[Rule], facts: list[Fact]) -> None:
        self.rules, self.facts = rules, facts
        self._spellings = {canonical(fact.name): fact for fact in facts}
        needs: dict[Rule | Fact, list[Rule | Fact]] = {rule: [*self.premises(rule)] for rule in rules}
        needs |= {fact: [*fact.supporters, *fact.deniers] for fact in facts}
        self.strata = [
            Stratum([n for n in nodes if isinstance(n, Rule)], [n for n in nodes if isinstance(n, Fact)])
            for nodes in _components(needs)
        ]
        """Each comes after those that it rests on."""
        for stratum in self.strata:
            graded = any(fact.deniers or any(map(self._is_graded, fact.supporters)) for fact in stratum.facts)
            for fact in stratum.facts:
                fact.is_graded = graded

    def fact(self, signal: str) -> Fact | None:
        return self._spellings.get(signal.removesuffix(".certainty"))

    def premises(self, rule: Rule) -> list[Fact]:
        return [fact for name in rule.when.needs if (fact := self.fact(name))]

    def unsettled(self) -> Iterator[tuple[Rule, str]]:
        """A rule of each circle that cannot be chained, with the reason."""
        for circle in filter(lambda stratum: stratum.is_circle, self.strata):
            facts, names = set(circle.facts), ", ".join(sorted(rule.name for rule in circle.rules)[:8])
            against = {}
            for rule in circle.rules:
                read = [self.fact(name) for name in _not_in_favour(rule.when.tree, True)]
                if found := [fact for fact in (*read, *rule.denies) if fact in facts and fact]:
                    against[rule] = found
            if against:
                rule, (fact, *_) = next(iter(against.items()))
                premise = fact if fact not in rule.denies else next(f for f in self.premises(rule) if f in facts)
                yield (
                    rule,
                    f"it may never settle: by way of {names}, {fact.name} can undo its own support. "
                    f"To mean the scan before, write previous({premise.name}).",
                )
            elif len(facts) * len(circle.rules) > LARGEST_CIRCLE:
                yield (
                    circle.rules[0],
                    f"{len(facts)} facts support each other in a circle, by way of {names} and more. "
                    f"Facts times rules may be {LARGEST_CIRCLE:,} in one. Break it with previous().",
                )

    def _is_graded(self, rule: Rule) -> bool:
        return rule.certainty < 1 or any(fact.is_graded for fact in self.premises(rule))


def _not_in_favour(node: ast.expr, favours: bool | None) -> Iterator[str]:
    """The signals that may make a condition false by coming true. None stands for either way."""
    match node:
        case ast.Name(id=name):
            if not favours or name.endswith(".certainty"):
                yield name
        case ast.BoolOp(values=values):
            for value in values:
                yield from _not_in_favour(value, favours)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield from _not_in_favour(operand, None if favours is None else not favours)
        case ast.Call(func=ast.Name(id=function), args=arguments):
            for argument in arguments if function != "previous" else ():
                yield from _not_in_favour(argument, None)
        case _:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.expr):
                    yield from _not_in_favour(child, None)


def _components(needs: Mapping[Rule | Fact, list[Rule | Fact]]) -> Iterator[list[Rule | Fact]]:
    """The strongly connected ones, by Tarjan's method with its own stack, since a chain may be thousands long."""
    reach: dict[Rule | Fact, int] = {}
    waiting: list[Rule | Fact] = []
    for root in needs:
        path = [] if root in reach else [(root, iter(needs[root]), 0)]
        while path:
            node, rest, place = path[-1]
            if node not in reach:
                reach[node] = place
                waiting.append(node)
            for other in rest:
                if other not in reach:
                    path.append((other, iter(needs[other]), len(waiting)))
                    break
            else:
                path.pop()
                reach[node] = min([place, *(reach[other] for other in needs[node])])
                if reach[node] == place:
                    yield waiting[place:]
                    reach.update(dict.fromkeys(waiting[place:], len(needs)))
                    del waiting[place:]
