"""Named blocks and the expressions that wire them: checked, put in order, and lowered to a program."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from controllers.execution.block import Block
from controllers.execution.expressions.lowering import Delay, Lowering, Term
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, canonical, nearest
from controllers.execution.program import Placed, Program


class Switch(NamedTuple):
    """Two slots. While the first is true, the second takes the place of a block's input or of its first result."""

    on: int
    value: int


class Circuit:
    """The blocks of one stage. Any other signal of the program is one that they can read as it stands."""

    def __init__(self, program: Program, stage: str) -> None:
        self.program, self.stage = program, stage
        self.blocks: dict[str, Placed] = {}
        self.owners: dict[str, str] = {}
        """The block that computes each signal."""
        self.sensors: dict[str, int] = {}
        """The slots of the signals that come from outside, and can be bad for reasons of their own."""
        self.wires: defaultdict[str, list[tuple[str, Term]]] = defaultdict(list)
        """The key and the lowered expression of each block's inputs, in the order of computing."""
        self.derived: dict[str, list[str]] = {}
        """What each signal reads that is computed after the blocks, and reaches them a scan later."""
        self.switches: dict[int, Switch] = {}
        """By the slot of the input or the result."""
        self._lowerings: list[tuple[str | None, Lowering]] = []
        self._spellings: dict[str, str] = {}
        self._spelled = 0

    def add(self, name: str, block: Block) -> Placed:
        placed = self.blocks[name] = self.program.place(block)
        for result, slot in placed.results.items():
            main = result == "out" or len(placed.results) == 1
            self.program.publish(name if main else f"{name}.{result}", slot)
            self.program.signals[f"{name}.{result}"] = slot
            self.owners |= {f"{name}.{result}": name} | ({name: name} if main else {})
        return placed

    def of_kind(self, kind: type[Block]) -> dict[str, Placed]:
        return {name: placed for name, placed in self.blocks.items() if isinstance(placed.block, kind)}

    def spelled(self, name: str) -> str:
        """A name from an expression, as the rig file declared it."""
        if name.isascii() and name in self.program.signals:
            return name
        if self._spelled != len(self.program.signals):
            self._spellings = {canonical(signal): signal for signal in self.program.signals}
            self._spelled = len(self.program.signals)
        return self._spellings.get(name, name)

    def owner(self, name: str) -> str | None:
        return self.owners.get(self.spelled(name))

    def unknown(self, expression: Expression, excused: Iterable[str] = ()) -> Iterator[str]:
        """A message for each name that is no signal, unless it belongs to one of the excused sections."""
        for name in map(self.spelled, expression.reads):
            if name in self.program.signals or name.partition(".")[0] in excused:
                continue
            if block := self.blocks.get(name):
                results = ", ".join(f"{name}.{result}" for result in block.results)
                yield f"{name!r} has several results. Write one of {results}."
            else:
                yield f"there is no signal {name!r}. {nearest(name, [*self.program.columns, 'armed'])}"

    def order(self) -> tuple[list[str], list[list[str]]]:
        """The blocks in an order in which they can be computed, and the cycles that stand in its way."""
        needs = {
            name: [owner for _, _, x in placed.inputs for n in x.needs if (owner := self.owner(n))]
            for name, placed in self.blocks.items()
        }
        cycles: list[list[str]] = []
        while True:
            try:
                return list(TopologicalSorter(needs).static_order()), cycles
            except CycleError as error:
                cycles.append(error.args[1])
                needs |= {name: [] for name in cycles[-1]}

    def upstream(self, names: Iterable[str], past: Callable[[Placed], bool] = lambda _: True) -> list[str]:
        """These signals and all that they depend on, nearest first, looking only `past` some blocks."""
        found = list(dict.fromkeys(map(self.spelled, names)))
        seen = set(found)
        for name in found:
            reads = self.derived.get(name, [])
            if name in self.owners and past(placed := self.blocks[self.owners[name]]):
                reads = [n for _, _, x in placed.inputs for n in x.reads]
            for read in map(self.spelled, reads):
                if read not in seen:
                    seen.add(read)
                    found.append(read)
        return found

    def sensors_of(self, names: Iterable[str]) -> list[str]:
        return [name for name in self.upstream(names) if name in self.sensors]

    def lowering(self, owner: str | None = None, /, **own: int) -> Lowering:
        """Lowers expressions at the end of the stage so far. `own` gives some names other slots."""
        lowering = Lowering(
            self.program, self.stage, lambda n: own[n] if n in own else self.program.signals[self.spelled(n)]
        )
        self._lowerings.append((owner, lowering))
        return lowering

    def term_of(self, expression: Expression) -> Term | None:
        """What an expression has been lowered to, if it has."""
        return next((x.terms[expression.tree] for _, x in self._lowerings if expression.tree in x.terms), None)

    def compute_blocks(self) -> None:
        for name in self.order()[0]:
            placed, lowering = self.blocks[name], self.lowering(name)
            terms = {slot: (key, lowering.lower(expression)) for key, slot, expression in placed.inputs}
            for slot in sorted(terms.keys() & self.switches.keys()):
                key, term = terms[slot]
                terms[slot] = key, lowering.apply(Op.IF, *map(Term, self.switches[slot]), term)
            self.wires[name] = list(terms.values())
            self.program.call(self.stage, placed, {slot: term.slot for slot, (_, term) in terms.items()})
            for slot in placed.results.values():
                if switch := self.switches.get(slot):
                    self.program.operate(self.stage, Op.IF, *switch, slot, into=slot, every=placed.every)

    def finish(self) -> None:
        """Append what keeps this scan's values for `previous()`. Call it last."""
        copies = []
        for owner, lowering in self._lowerings:
            # The list grows on the way where one previous() holds another.
            copies += [(delay.slot, self._kept(owner, delay).slot) for delay in lowering.delays]
        for slot, source in copies:
            self.program.operate(self.stage, Op.COPY, source, into=slot)

    def _kept(self, owner: str | None, delay: Delay) -> Term:
        lowering = delay.lowering
        value = lowering.apply(Op.COPY, lowering.term(delay.tree))
        upstream = self.upstream(delay.reads)
        if owner is None or not any(self.owners.get(name) == owner for name in upstream):
            return value
        # A bad value would go round a cycle for ever. So a cycle starts from zero, is bad while a sensor
        # behind it is, and then goes on from its last good value.
        self.program.values[delay.slot] = 0.0
        good, bad = self.program.remember(f"last good {owner}", 0.0), lowering.apply(Op.BAD, value)
        self.program.operate(self.stage, Op.IF, bad.slot, good, value.slot, into=good)
        failed = [lowering.apply(Op.BAD, Term(self.sensors[n])) for n in upstream if n in self.sensors]
        if not failed:
            return Term(good)
        return lowering.apply(Op.IF, lowering.apply(Op.AND, bad, lowering.fold(Op.OR, failed)), math.nan, Term(good))
