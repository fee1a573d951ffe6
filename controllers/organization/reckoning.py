"""The value that an expression would have, for a task that has not begun. It uses the scan's own operations."""

import math
from collections.abc import Callable

from controllers.execution.expressions.lowering import Lowering
from controllers.execution.expressions.operations import Op, evaluate
from controllers.execution.expressions.syntax import Expression
from controllers.execution.program import Program


def reckon(expression: Expression | float, value_of: Callable[[str], float], steady: bool = False) -> float:
    """NaN if it has no good value. `held` is not yet true, unless the signals are `steady` and have been for ever."""
    if not isinstance(expression, Expression):
        return expression
    program = Program(1.0)
    result = Lowering(program, "", lambda name: program.reserve([value_of(name)])).lower(expression)
    row = program.values
    for call in program.stages[""]:
        for i in range(1, len(call.operands), 5):
            op, into, first, second, third = call.operands[i : i + 5]
            try:
                value = float(evaluate(Op.COPY if steady and op == Op.HELD else op, row, first, second, third, 0.0))
            except (ArithmeticError, ValueError, TypeError):
                value = math.nan
            row[into] = value if math.isfinite(value) else math.nan
    return row[result.slot]
