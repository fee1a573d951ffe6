"""Which of the signals in an expression have decided its value."""

import math
from collections.abc import Iterator, Sequence

from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression


def deciding(expression: Expression, term: Term | None, lane: Sequence[float]) -> list[str]:
    if term is None:
        return list(expression.reads)
    delayed = [name for name in expression.reads if name not in expression.needs]
    return list(dict.fromkeys([*_signals(term, lane), *delayed]))


def _signals(term: Term, lane: Sequence[float]) -> Iterator[str]:
    if term.signal:
        yield term.signal
    for operand in _decisive(term, lane):
        yield from _signals(operand, lane)


def _decisive(term: Term, lane: Sequence[float]) -> Sequence[Term]:
    value, operands = lane[term.slot], term.operands
    if term.op == Op.IF:
        test = lane[operands[0].slot]
        return operands[:1] if math.isnan(test) else (operands[1 if test else 2], operands[0])
    if math.isnan(value):
        return [x for x in operands if math.isnan(lane[x.slot])] or operands
    if term.op == Op.AND and not value:
        return [x for x in operands if lane[x.slot] == 0]
    if term.op == Op.OR and value:
        return [x for x in operands if abs(lane[x.slot]) > 0]
    if term.op in (Op.MIN, Op.MAX):
        # Where a number has won, what it has beaten is the news.
        return [x for x in operands if lane[x.slot] == value and (x.signal or x.op)] or operands
    return operands
