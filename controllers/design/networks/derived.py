"""Expressions of a log's columns, worked out by the engine, so that they mean what they will in the scan."""

from collections.abc import Mapping, Sequence

import numpy as np

from controllers.design.fuzzy import playback
from controllers.execution.circuit import Circuit
from controllers.execution.engine import RECORD, Engine
from controllers.execution.expressions.syntax import Expression
from controllers.execution.networks.model import Numbers
from controllers.execution.program import Program

ROWS_AT_A_TIME = 4096


def derived(
    expressions: Sequence[Expression], columns: Mapping[str, Numbers], stretches: Sequence[slice], period: float
) -> Numbers:
    """A row of values for each expression. One such as `rate(x)` is bad at the start of each stretch."""
    names = list(dict.fromkeys(name for expression in expressions for name in expression.reads))
    program = Program(period)
    circuit = Circuit(program, "scan")
    source = program.add("scan", playback.Settings(rows=ROWS_AT_A_TIME, columns=len(names)))
    program.signals |= dict(zip(names, source.results.values(), strict=True))
    program.columns = {str(n): circuit.lowering().lower(x).slot for n, x in enumerate(expressions)}
    circuit.finish()
    engine, slots = Engine(program), source.fields["table"].slots
    table, sequence = engine.arena[0, slots.start : slots.stop].reshape(-1, len(names)), engine.sequence("scan", RECORD)
    fresh, results = engine.arena.copy(), np.full((len(columns[names[0]]), len(expressions)), np.nan)
    for stretch in stretches:
        engine.arena[:] = fresh
        for first in range(stretch.start, stretch.stop, ROWS_AT_A_TIME):
            count = min(ROWS_AT_A_TIME, stretch.stop - first)
            table[:count] = np.column_stack([columns[name][first : first + count] for name in names])
            sequence.run(count, rows=results, row=first)
    return results.T
