"""From what runs have measured to one cost, by which a candidate that fails ranks below all that do not."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from controllers.design.genetic.selection import Numbers
from controllers.execution import expectation, measure
from controllers.execution.circuit import Circuit
from controllers.execution.durations import scans_until, spell_duration
from controllers.execution.expressions.syntax import Expression, parse
from controllers.execution.program import TICK
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.scenario import JUDGE
from hil.simulation import Setup
from hil.tuning.loops import pids_of
from hil.tuning.plan import Cost, Tune

FAILING, FRAGILE = 1e100, 1e200
"""The least costs of a candidate that fails or trips, and of one whose Ms is over its bound."""
CHATTER = 0.03
"""The default cost doubles where a PID moves by this share of its range at each turn, on average."""
_TRIP = 1000.0


@dataclass(frozen=True)
class Term:
    kind: str
    text: str
    weight: float
    first_scan: int
    last_scan: int
    is_chatter: bool = False

    def __str__(self) -> str:
        return f"{self.kind}({self.text})"


def terms_of(setup: Setup, keys: Tune) -> list[Term]:
    rig, scenario, terms = setup.rig, setup.scenario, []
    for cost in keys.cost or [Cost(iae="")]:
        start, until = keys.start if cost.start is None else cost.start, cost.until or keys.until
        first = scans_until(start, rig.period)
        last = min(scenario.last_scan, int(until / rig.period + 1e-6) if until is not None else scenario.last_scan)
        if first >= last:
            lasts = spell_duration(scenario.keys.duration)
            raise Mistake(f"the window of the cost holds none of {scenario.source.path.name}, which lasts {lasts}.")
        if not (texts := [text] if (text := getattr(cost, cost.kind)) else list(_usual(rig, cost.kind))):
            raise Mistake(
                f'the cost needs a signal, since no PID gives one. Write --cost "{cost.kind}(target - temp)".'
            )
        terms += [Term(cost.kind, _checked(rig, cost.kind, text), cost.weight, first, last) for text in texts]
    for name, block in pids_of(rig).items() if not keys.cost else ():
        if block.limits:
            turns = (last - first) / rig.circuit.blocks[name].every
            terms.append(Term("travel", name, 1 / (CHATTER * turns * np.ptp(block.limits)), first, last, True))
    return terms


def _usual(rig: Rig, kind: str) -> Iterator[str]:
    """The outputs, or the errors of the PIDs that are no inner loop."""
    pids = pids_of(rig)
    if kind == "travel":
        yield from rig.outputs
    for block in pids.values() if kind in ("iae", "ise", "itae", "overshoot") else ():
        if not pids.keys() & rig.circuit.upstream(getattr(block.sp, "needs", ())):
            sp, pv = (x.text if isinstance(x, Expression) else repr(x) for x in (block.sp, block.pv))
            yield ast.unparse(ast.parse(f"({sp}) - ({pv})"))


def _checked(rig: Rig, kind: str, text: str) -> str:
    try:
        if messages := list(rig.circuit.unknown(parse(text))):
            raise ValueError(" ".join(messages))
        if kind == "overshoot":
            _sides(rig, text)
    except ValueError as error:
        raise Mistake(f"cost {kind}({text}): {error}") from None
    return text


def _sides(rig: Rig, text: str) -> tuple[Expression, Expression]:
    """The measurement and the target of a difference, in whichever order it has them."""
    match ast.parse(parse(text).text, mode="eval").body:
        case ast.BinOp(left, ast.Sub(), right):
            sides = [parse(ast.unparse(side)) for side in (left, right)]
            felt = [bool(rig.circuit.sensors_of(x.reads)) or any("plant." in n for n in x.reads) for x in sides]
            return (sides[1], sides[0]) if felt == [False, True] else (sides[0], sides[1])
    raise ValueError("write the measurement less its target, as in overshoot(temp - target).")


class Meters:
    """The slots in which a run sums up its terms, and how badly it fails."""

    def __init__(self, setup: Setup, terms: list[Term], expectations: bool) -> None:
        program, self._scans = setup.rig.program, setup.scenario.last_scan + 1
        circuit = Circuit(program, JUDGE)
        lowering, zero = circuit.lowering(), program.constant(0.0)
        # How long a condition is untrue shows the way to a candidate for which it always holds.
        claims = [(c, c.keys.always) for c in setup.scenario.claims if c.keys.always and expectations]
        lapses = [Term("mean", f"not ({x.text})", 1.0, c.first_scan, c.last_scan) for c, x in claims]
        self._totals, self._counts, self._terms = [], [], len(terms)
        for term in (*terms, *lapses):
            sides = _sides(setup.rig, term.text) if term.kind == "overshoot" else [parse(term.text)]
            match sides[0].tree:
                case ast.BinOp(left, ast.Sub(), right) if len(sides) == 1:
                    value, target = lowering.term(left).slot, lowering.term(right).slot
                case _:
                    value, target, *_ = *(lowering.lower(side).slot for side in sides), zero
            keys = measure.Settings(
                measure=measure.KINDS[term.kind], first_scan=term.first_scan, last_scan=term.last_scan
            )
            placed = program.add(JUDGE, keys, value=value, target=target, scan=TICK)
            self._totals.append(placed["total"])
            self._counts.append(placed["count"])
        watch = expectation.Settings(first_scan=0, last_scan=self._scans)
        self.first_trip = program.add(JUDGE, watch, condition=program.signals["tripped"], scan=TICK)["first_true"]
        circuit.finish()

    def read(self, arena: Numbers, failed: Numbers | float, tripped: Numbers | float) -> Numbers:
        """A row for each lane: its terms, then its fault. It is told how many expectations failed, and of trips."""
        totals = np.where(arena[:, self._counts] > 0, arena[:, self._totals], np.nan)
        lapses = np.fmin(totals[:, self._terms :], 1.0).sum(axis=1)
        fault = failed + lapses + _TRIP * tripped * (2 - arena[:, self.first_trip] / self._scans)
        return np.column_stack([totals[:, : self._terms], fault])


def summed(terms: list[Term], readings: Numbers) -> Numbers:
    total, chatter = np.zeros(len(readings)), np.ones(len(readings))
    for term, column in zip(terms, readings.T, strict=False):
        if term.is_chatter:
            chatter += (term.weight * column) ** 2
        else:
            total += term.weight * column
    return total * chatter


def ranked(costs: Numbers, faults: Numbers) -> Numbers:
    """Among those that fail, a cost that is e times as high counts as much as failing for 5 % of a window."""
    if not faults.any():
        return np.minimum(costs, FAILING / 2)
    size = np.sign(costs) * np.log1p(np.abs(costs) * 1e12)
    return np.where(faults > 0, FAILING * (100 + faults + size / 20), np.minimum(costs, FAILING / 2))
