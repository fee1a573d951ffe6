"""Follows a bad value back, through expressions and blocks, to the arithmetic or the block that made it bad."""

import math

from controllers.execution.circuit import Circuit
from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op, evaluate

_OF_NEGATIVE = {Op.SQRT: "square root", Op.LOG: "logarithm", Op.POWER: "fractional power"}
_EARLIER = "reads a value that was bad in the scan before"


def why_not_finite(term: Term, circuit: Circuit, lane: "memoryview[float]") -> str:
    """A clause with no number in it, so that an alarm's text stays as it is from scan to scan."""
    place, seen = "it", set()
    while True:
        if term.signal:
            if (owner := circuit.owner(term.signal)) is None or owner in seen:
                return f"{place} reads {term.signal}, which is bad"
            seen.add(owner)
            # By the block's own slots, since one with `every` may have last run some scans ago.
            wires = zip(circuit.blocks[owner].inputs, circuit.wires[owner], strict=True)
            if not (bad := [wire for (_, slot, _), wire in wires if math.isnan(lane[slot])]):
                return f"the block {owner} gives none. Check its settings and the size of its inputs"
            place, term = f"`{bad[0][0]}` of the block {owner}", bad[0][1]
            if not math.isnan(lane[term.slot]):
                return f"{place} was bad when that last ran"
        elif (op := term.op) is None:
            return f"{place} {_EARLIER}"
        elif operand := _bad_operand(term, lane):
            term = operand
        else:
            return f"{place} {_misdeed(op, lane[term.operands[0].slot], lane[term.operands[-1].slot])}"


def _bad_operand(term: Term, lane: "memoryview[float]") -> Term | None:
    operands = term.operands
    if term.op == Op.IF:
        operands = operands[0], operands[1 if lane[operands[0].slot] else 2]
    elif term.op in (Op.HELD, Op.RATE, Op.SAMPLE):
        # The last is its memory.
        operands = operands[:-1]
    return next((operand for operand in operands if math.isnan(lane[operand.slot])), None)


def _misdeed(op: Op, x: float, y: float) -> str:
    if op == Op.SAMPLE:
        return "has no good sample yet"
    if op in (Op.IF, Op.MEDIAN, Op.HELD, Op.RATE) or _is_finite(op, x, y):
        # The end of the scan has refilled the slot of a previous(), an output or a fact.
        return _EARLIER
    if (op in (Op.DIVIDE, Op.MODULO) and y == 0) or (op == Op.POWER and x == 0):
        return "divides by zero"
    if op == Op.LOG and x == 0:
        return "takes the logarithm of zero"
    if op in _OF_NEGATIVE and x < 0 and (op != Op.POWER or y % 1):
        return f"takes the {_OF_NEGATIVE[op]} of a negative number"
    return "overflows"


def _is_finite(op: Op, x: float, y: float) -> bool:
    try:
        return math.isfinite(evaluate(op, [x, y], 0, 1, 0, 0.0))
    except (ArithmeticError, ValueError, TypeError):
        # Python gives a complex power of a negative number, which `isfinite` refuses.
        return False
