"""Lowers checked expressions to operations on the arena."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, number_in
from controllers.execution.program import Program

_ARITHMETIC: dict[type, Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.Mod: Op.MODULO,
    ast.Pow: Op.POWER,
    ast.USub: Op.NEGATE,
    ast.Not: Op.NOT,
    ast.And: Op.AND,
    ast.Or: Op.OR,
}
# The operation, and whether its operands change places.
_COMPARISONS: dict[type, tuple[Op, bool]] = {
    ast.Eq: (Op.EQUAL, False),
    ast.NotEq: (Op.UNEQUAL, False),
    ast.Lt: (Op.LESS, False),
    ast.LtE: (Op.AT_MOST, False),
    ast.Gt: (Op.LESS, True),
    ast.GtE: (Op.AT_MOST, True),
}


@dataclass(frozen=True, eq=False)
class Term:
    """A lowered part of an expression: where its value is, and how it came about."""

    slot: int
    op: Op | None = None
    operands: tuple["Term", ...] = ()
    signal: str | None = None


@dataclass(frozen=True)
class Delay:
    """A `previous(x)`, whose slot is filled once everything else in the scan has been computed."""

    slot: int
    tree: ast.expr
    lowering: "Lowering"

    @property
    def reads(self) -> list[str]:
        calls = {node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        return [node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name) and node not in calls]


class Lowering:
    """Appends operations to one stage. `slot_of` finds a signal; each `previous()` is added to `delays`."""

    def __init__(self, program: Program, stage: str, slot_of: Callable[[str], int]) -> None:
        self.program, self.stage, self.slot_of = program, stage, slot_of
        self.delays: list[Delay] = []
        self.terms: dict[ast.expr, Term] = {}
        """What each expression's tree has become, for explaining its value."""

    def lower(self, expression: Expression) -> Term:
        term = self.terms[expression.tree] = self.term(expression.tree)
        return term

    def apply(self, op: Op, *operands: Term | float) -> Term:
        terms = tuple(x if isinstance(x, Term) else Term(self.program.constant(x)) for x in operands)
        return Term(self.program.operate(self.stage, op, *(term.slot for term in terms)), op, terms)

    def fold(self, op: Op, terms: list[Term]) -> Term:
        """An operation over any number of terms, as a balanced tree so that a long list stays shallow."""
        if len(terms) <= 2:
            return reduce(lambda a, b: self.apply(op, a, b), terms)
        return self.apply(op, self.fold(op, terms[: len(terms) // 2]), self.fold(op, terms[len(terms) // 2 :]))

    def term(self, node: ast.expr) -> Term:
        if (number := number_in(node)) is not None:
            return Term(self.program.constant(number))
        match node:
            case ast.Name(id=name):
                return Term(self.slot_of(name), signal=name)
            case ast.UnaryOp(op=op, operand=operand):
                return self.apply(_ARITHMETIC[type(op)], self.term(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return self.apply(_ARITHMETIC[type(op)], self.term(left), self.term(right))
            case ast.BoolOp(op=op, values=values):
                return self.fold(_ARITHMETIC[type(op)], [self.term(value) for value in values])
            case ast.Compare(left=left, ops=ops, comparators=others):
                terms = [self.term(side) for side in (left, *others)]
                links = [self._compare(*link) for link in zip(ops, terms, terms[1:], strict=False)]
                return self.fold(Op.AND, links)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self.apply(Op.IF, self.term(test), self.term(body), self.term(orelse))
            case ast.Call(func=ast.Name(id="previous"), args=[argument]):
                self.delays.append(Delay(self._state(node, math.nan).slot, argument, self))
                return Term(self.delays[-1].slot)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._call(node, name, [self.term(argument) for argument in arguments])
        raise AssertionError(f"unchecked syntax: {ast.dump(node)}")

    def _compare(self, comparison: ast.cmpop, left: Term, right: Term) -> Term:
        op, swapped = _COMPARISONS[type(comparison)]
        return self.apply(op, right, left) if swapped else self.apply(op, left, right)

    def _call(self, node: ast.expr, name: str, terms: list[Term]) -> Term:
        match name:
            case "min" | "max":
                return self.fold(Op[name.upper()], terms)
            case "clip":
                return self.apply(Op.MIN, self.apply(Op.MAX, terms[0], terms[1]), terms[2])
            case "median":
                first = self.program.reserve([math.nan] * len(terms))
                for slot, term in enumerate(terms, first):
                    self.program.operate(self.stage, Op.COPY, term.slot, into=slot)
                slot = self.program.operate(self.stage, Op.MEDIAN, first, first + len(terms) - 1)
                return Term(slot, Op.MEDIAN, tuple(terms))
            case "held" | "sample":
                return self.apply(Op[name.upper()], *terms, self._state(node, math.nan))
            case "rate":
                return self.apply(Op.RATE, terms[0], terms[0], self._state(node, math.nan, 0.0))
        return self.apply(Op[name.upper()], *terms)

    def _state(self, call: ast.expr, *values: float) -> Term:
        return Term(self.program.remember(ast.dump(call), *values))
