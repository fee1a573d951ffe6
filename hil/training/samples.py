"""What a network is trained on: columns of one or several logs, and expressions of them."""

import contextlib
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from controllers.design.networks.derived import derived
from controllers.design.networks.samples import Samples
from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import Expression, parse
from hil.errors import Mistake
from hil.logs import Log, Reading, read_log


def read_samples(
    sources: Sequence[str],
    names: Sequence[str],
    reading: Reading,
    tell: Callable[[str], None],
    held: Collection[str] = (),
    timed: bool = False,
) -> Samples:
    """Each name is a column or else an expression. With `timed`, the logs must have times, and one period."""
    parts: list[Samples] = []
    for source in sources:
        expressions = {name: x for name in names if (x := _expression(name, source, reading))}
        needed = [read for name in names for read in (expressions[name].reads if name in expressions else [name])]
        log = read_log(source, [name for name in needed if name != "time" or name in names], reading, held)
        for note in log.notes:
            tell(f"{log.name}: {note}")
        over_time = any(word in x.text for x in expressions.values() for word in ("rate(", "held(", "previous("))
        if (timed or over_time) and not log.timed:
            raise Mistake(f'{log.name} has no times. Name their column with --time, or give --period, such as "1 s".')
        if timed and parts and not math.isclose(log.period, parts[0].period, rel_tol=1e-6):
            periods = " and ".join(spell_duration(period) for period in (parts[0].period, log.period))
            raise Mistake(f"the logs have samples every {periods}. Give --period, to resample them alike.")
        parts.append(_worked_out(log, names, expressions))
    starts = np.cumsum([0, *(len(part.columns[names[0]]) for part in parts)]).tolist()
    return Samples(
        {name: np.concatenate([part.columns[name] for part in parts]) for name in names},
        [slice(at + s.start, at + s.stop) for at, part in zip(starts, parts, strict=False) for s in part.stretches],
        parts[0].period,
    )


def _expression(name: str, source: str, reading: Reading) -> Expression | None:
    """None for a column's name. One such as TC-101 could be either, and a column goes first."""
    try:
        expression = parse(name)
    except ValueError:
        return None
    if expression.name or not expression.reads:
        return None
    with contextlib.suppress(Mistake):
        read_log(source, [name], reading)
        return None
    return expression


def _worked_out(log: Log, names: Sequence[str], expressions: dict[str, Expression]) -> Samples:
    if not expressions:
        return Samples(log.columns, log.stretches, log.period)
    values = derived(list(expressions.values()), {"time": log.time} | log.columns, log.stretches, log.period)
    good = np.isfinite(values).all(axis=0)
    if not good.any():
        worst = list(expressions)[int(np.isfinite(values).sum(axis=1).argmin())]
        raise Mistake(f"{log.name}: {worst} has no good value in any row.")
    rows, columns = np.flatnonzero(good), log.columns | dict(zip(expressions, values, strict=True))
    breaks = (np.diff(rows, prepend=-2) != 1) | np.isin(rows, [stretch.start for stretch in log.stretches])
    edges = [*np.flatnonzero(breaks).tolist(), len(rows)]
    return Samples({name: columns[name][rows] for name in names}, list(map(slice, edges, edges[1:])), log.period)
