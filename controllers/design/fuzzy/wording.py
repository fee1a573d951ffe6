"""Numbers, rules and formulas as text, for the writers."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from controllers.execution.expressions.syntax import number_in
from controllers.execution.fuzzy.norms import Hedge
from controllers.execution.fuzzy.rules import AllOf, AnyOf, Given, Hedged, Is, Premise, Rule, clauses, unhedged
from controllers.execution.fuzzy.system import System

_Value = TypeVar("_Value")
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_FUNCTIONS = ("abs", "sqrt", "sin", "cos", "tanh", "exp", "log", "atan2", "min", "max")


def numeral(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


def linear_formula(numbers: Sequence[float], inputs: Sequence[str]) -> str:
    """For people: a factor for each input, and then a constant."""
    terms = [f"{numeral(factor)} {name}" for factor, name in zip(numbers, inputs, strict=False) if factor]
    return " + ".join([*terms, numeral(numbers[-1])]).replace("+ -", "- ")


def word_for(value: _Value, words: Mapping[str, _Value]) -> str:
    """The first of a file format's words for something."""
    return next(word for word, meaning in words.items() if meaning == value)


def sentence(rule: Rule, system: System) -> str:
    conclusions = " and ".join(f"{c.output} is {_words(c.hedges)}{c.set}" for c in rule.conclusions)
    weight = "" if rule.weight == 1 else f" with {numeral(rule.weight)}"
    return f"if {_premise(rule.premise, system, outermost=True)} then {conclusions}{weight}"


def in_its_block(rule: Rule, system: System) -> tuple[str | None, Rule]:
    """The block that a rule belongs to, if any, and the rule as it is written there."""
    match clauses(rule.premise):
        case (Is(variable=system.recogniser, set=state), *rest):
            return state, replace(rule, premise=rest[0] if len(rest) == 1 else AllOf(tuple(rest)))
    return None, rule


def _premise(premise: Premise, system: System, outermost: bool = False) -> str:
    hedges, inner = unhedged(premise)
    if isinstance(inner, Is):
        return f"{inner.variable} is {_words(hedges)}{inner.set}"
    if isinstance(inner, Given):
        return f"{_words(hedges)}{numeral(inner.degree)}"
    assert not isinstance(inner, Hedged)
    if not inner.parts:
        return f"{next(iter(system.inputs))} is {_words(hedges)}any"
    text = (" and " if isinstance(inner, AllOf) else " or ").join(_premise(p, system) for p in inner.parts)
    return text if outermost and not hedges else f"{_words(hedges)}({text})"


def _words(hedges: tuple[Hedge, ...]) -> str:
    return "".join(f"{hedge.name.lower()} " for hedge in hedges)


def with_hedges_on_sets(premise: Premise, system: System) -> Premise:
    """Other tools have no hedge on a bracket. De Morgan's laws move a `not` inside."""
    hedges, inner = unhedged(premise)
    if isinstance(inner, Is | Given | Hedged) or not inner.parts:
        return premise
    if hedges and (set(hedges) != {Hedge.NOT} or int(system.and_method) != int(system.or_method)):
        raise ValueError("it has no hedge on a bracket, and no `not` on one unless `or` is the dual of `and`")
    negated = len(hedges) % 2 == 1
    parts = (with_hedges_on_sets(_negated(part) if negated else part, system) for part in inner.parts)
    return (AllOf if isinstance(inner, AllOf) != negated else AnyOf)(tuple(parts))


def _negated(premise: Premise) -> Premise:
    twice = isinstance(premise, Hedged) and premise.hedge == Hedge.NOT
    return premise.part if isinstance(premise, Hedged) and twice else Hedged(Hedge.NOT, premise)


def fuzzylite_formula(node: ast.expr) -> str:
    """fuzzylite has no leading minus and no exponent in a number."""
    if (number := number_in(node)) is not None:
        digits = np.format_float_positional(abs(number), trim="-")
        return f"(0-{digits})" if number < 0 else digits
    match node:
        case ast.Name(id=name):
            return name
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return f"(0-{fuzzylite_formula(operand)})"
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return f"({fuzzylite_formula(left)}{_OPERATORS[type(op)]}{fuzzylite_formula(right)})"
        case ast.Call(func=ast.Name(id=name), args=arguments) if name in _FUNCTIONS and len(arguments) <= 2:
            return f"{name}({','.join(map(fuzzylite_formula, arguments))})"
    raise ValueError(f"its formulas have nothing for {ast.unparse(node)}")
