"""Finds, without running them, rules of one rank that fire together and want different things.

A condition is read as a box: an interval for each thing that it compares with a number, all joined by `and`. Only
rules about the same things are compared. Whether others can hold at once depends on the plant.
"""

import ast
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from controllers.coordination.rules.base import Rule
from controllers.execution.expressions.syntax import number_in

Interval = tuple[float, float]
Box = dict[str, Interval]
_MIRRORS: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq}


def contradictions(wishes: Iterable[tuple[Rule, object]]) -> Iterator[tuple[Rule, Rule]]:
    """Of rules that each want a value for one thing: a pair at most for each rank and subject."""
    kin = defaultdict(list)
    for rule, value in wishes:
        box = _box(rule.when.tree)
        if all(low <= high for low, high in box.values()):
            kin[rule.priority, rule.certainty, frozenset(box)].append((box, rule, value))
    for group in kin.values():
        if pair := _first_overlap(group):
            yield pair


def _first_overlap(group: list[tuple[Box, Rule, object]]) -> tuple[Rule, Rule] | None:
    if len({value for _, _, value in group}) == 1:
        return None
    axis = max(group[0][0], key=lambda key: len({box[key] for box, _, _ in group}))
    passed: list[tuple[Box, Rule, object]] = []
    for box, rule, value in sorted(group, key=lambda wish: wish[0][axis]):
        passed = [wish for wish in passed if wish[0][axis][1] >= box[axis][0]]
        for other, rival, wanted in passed:
            if wanted != value and all(
                low <= other[key][1] and other[key][0] <= high for key, (low, high) in box.items()
            ):
                return rival, rule
        passed.append((box, rule, value))
    return None


def _box(tree: ast.expr) -> Box:
    box: Box = {}
    for key, (low, high) in _bounds(tree):
        least, most = box.get(key, (low, high))
        box[key] = max(low, least), min(high, most)
    return box


def _bounds(node: ast.expr) -> Iterator[tuple[str, Interval]]:
    match node:
        case ast.BoolOp(op=ast.And(), values=values):
            for value in values:
                yield from _bounds(value)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield f"truth of {ast.dump(operand)}", (0, 0)
        case ast.Compare(left=left, ops=ops, comparators=others):
            for op, one, other in zip(ops, [left, *others], others, strict=False):
                yield _compared(type(op), one, other)
        case _:
            yield f"truth of {ast.dump(node)}", (1, 1)


def _compared(op: type, left: ast.expr, right: ast.expr) -> tuple[str, Interval]:
    if op is ast.NotEq:
        return f"{ast.dump(left)} differs from {ast.dump(right)}", (1, 1)
    if number_in(left) is not None:
        op, left, right = _MIRRORS[op], right, left
    number = number_in(right)
    key, edge = (f"{ast.dump(left)} less {ast.dump(right)}", 0.0) if number is None else (ast.dump(left), number)
    lows: dict[type, float] = {ast.Gt: math.nextafter(edge, math.inf), ast.GtE: edge, ast.Eq: edge}
    highs: dict[type, float] = {ast.Lt: math.nextafter(edge, -math.inf), ast.LtE: edge, ast.Eq: edge}
    return key, (lows.get(op, -math.inf), highs.get(op, math.inf))
