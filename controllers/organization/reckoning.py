"""The value that an expression would have, for a task that has not begun. It uses the scan's own operations."""

import ast
import math
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from controllers.execution.expressions.lowering import Lowering
from controllers.execution.expressions.operations import Op, evaluate
from controllers.execution.expressions.syntax import Expression
from controllers.execution.program import Program


class Lowered(NamedTuple):
    row: list[float]
    signals: dict[str, int]
    operations: list[list[int]]
    result: int


_LOWERED: WeakKeyDictionary[ast.expr, Lowered] = WeakKeyDictionary()


def lowered(expression: Expression) -> Lowered:
    """Lowering takes far longer than reckoning, which comes between two scans. So it is done once."""
    if not (found := _LOWERED.get(expression.tree)):
        program, signals = Program(1.0), dict[str, int]()
        result = Lowering(program, "", lambda name: signals.setdefault(name, program.reserve())).lower(expression)
        operations = [call.operands[i : i + 5] for call in program.stages[""] for i in range(1, len(call.operands), 5)]
        found = _LOWERED[expression.tree] = Lowered(program.values, signals, operations, result.slot)
    return found


def reckon(expression: Expression | float, value_of: Callable[[str], float], steady: bool = False) -> float:
    """NaN if it has no good value. `held` is not yet true, unless the signals are `steady` and have been for ever."""
    if not isinstance(expression, Expression):
        return expression
    start, signals, operations, result = lowered(expression)
    row = start.copy()
    for name, slot in signals.items():
        row[slot] = value_of(name)
    for op, into, first, second, third in operations:
        try:
            value = float(evaluate(Op.COPY if steady and op == Op.HELD else op, row, first, second, third, 0.0))
        except (ArithmeticError, ValueError, TypeError):
            value = math.nan
        row[into] = value if math.isfinite(value) else math.nan
    return row[result]
