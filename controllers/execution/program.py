"""A program: the layout of an arena, and the calls that run over it, in named stages.

An arena is one row of float64 slots for each lane. It holds no pointers, so a copy is a snapshot.
Building a program needs no Numba.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from controllers.execution.block import Block
from controllers.execution.durations import whole_periods
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression
from controllers.execution.layout import Field as Field
from controllers.execution.layout import Kernel as Kernel
from controllers.execution.layout import Layout, laid_out
from controllers.execution.layout import Role as Role

TICK, TIME = 0, 1
"""The slots of the scan's number and of its time in seconds."""


@dataclass
class Call:
    kernel: Kernel | None
    """None for a run of expression operations."""
    operands: list[int]
    every: int = 1


@dataclass
class Placed:
    """A block with its place in the arena."""

    block: Block
    every: int
    layout: Layout
    start: int
    """Its first slot."""
    inputs: list[tuple[str, int, Expression]]
    """The key, the slot and the expression of each wired input."""
    results: dict[str, int]

    def __getitem__(self, name: str) -> int:
        return self.start + self.layout.slots[name].start

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {name: Field(self.start + at, shape, role) for name, (at, shape, role) in self.layout.fields.items()}

    @property
    def outcomes(self) -> dict[str, tuple[str, int]]:
        """The field and the row of each result that is followed through `Outcomes`."""
        return self.layout.outcomes

    @property
    def tracks(self) -> bool:
        return "track" in self.layout.kernels


class Program:
    def __init__(self, period: float) -> None:
        self.period = period
        self.values = [-1.0, 0.0]
        self.roles = [Role.STATE, Role.STATE]
        self.signals = {"time": TIME}
        """The slot of each name that an expression may use."""
        self.columns = {"time": TIME}
        """The signals that are recorded."""
        self.unlisted: list[int] = []
        """Slots that are recorded after the columns, for a replay."""
        self.placed: list[Placed] = []
        self.named: list[tuple[str, Field]] = []
        """State outside blocks, with names by which another version of the rig finds it."""
        self.stages: defaultdict[str, list[Call]] = defaultdict(list)
        self._constants: dict[str, int] = {}

    def reserve(self, values: Iterable[float] = (math.nan,), role: Role = Role.SIGNAL) -> int:
        """The first of some new slots."""
        first = len(self.values)
        self.values.extend(values)
        self.roles.extend([role] * (len(self.values) - first))
        return first

    def remember(self, name: str, *values: float) -> int:
        """The first of some new slots of state, which a live change carries over if the name is the same."""
        self.named.append((name, Field(self.reserve(values, Role.STATE), (len(values),), Role.STATE)))
        return self.named[-1][1].slot

    def constant(self, value: float) -> int:
        key = float(value).hex()
        if key not in self._constants:
            self._constants[key] = self.reserve([value], Role.SETTING)
        return self._constants[key]

    def publish(self, name: str, slot: int) -> None:
        """Make a slot a named, recorded signal."""
        self.signals[name] = self.columns[name] = slot

    def operate(self, stage: str, op: Op, *slots: int, into: int | None = None, every: int = 1) -> int:
        """Append one expression operation, and return the slot of its result."""
        into = self.reserve() if into is None else into
        calls = self.stages[stage]
        if not calls or calls[-1].kernel is not None or calls[-1].every != every:
            calls.append(Call(None, [0], every))
        calls[-1].operands[0] += 1
        calls[-1].operands += [op, into, *slots, *[slots[0]] * (3 - len(slots))]
        return into

    def place(self, block: Block) -> Placed:
        """Give a block its slots. Raises ValueError if its settings do not suit the period."""
        try:
            every = whole_periods(block.every, self.period) if block.every else 1
        except ValueError as error:
            raise ValueError(f"every = {error}") from None
        (layout, contents), values, roles = laid_out(block, every * self.period), self.values, self.roles
        start, inputs = len(values), []
        for name, (_, shape, role) in layout.fields.items():
            content = contents[name]
            if not (shape or isinstance(content, Expression)):
                values.append(content)
                roles.append(role)
                continue
            items = content if shape else [content]
            if Expression in map(type, items):
                inputs += [(name, len(values) + i, x) for i, x in enumerate(items) if isinstance(x, Expression)]
                items = [math.nan if isinstance(item, Expression) else item for item in items]
            self.reserve(items, role)
        placed = Placed(block, every, layout, start, inputs, {name: start + at for name, at in layout.results.items()})
        self.placed.append(placed)
        return placed

    def call(self, stage: str, placed: Placed, feeds: Mapping[int, int], function: str = "step") -> None:
        """Append a block's step or track. `feeds` maps each of its input slots to the slot that fills it."""
        layout, start = placed.layout, placed.start
        operands = [start, len(feeds), len(placed.results), len(layout.state)]
        for at, shape, _ in layout.arrays.values():
            operands += [start + at, shape[0], shape[-1]]
        for feed in feeds.items():
            operands += feed
        operands += [*placed.results.values(), *[start + at for at in layout.state]]
        self.stages[stage].append(Call(layout.kernels[function], operands, placed.every if function == "step" else 1))

    def add(self, stage: str, block: Block, **feeds: int | Sequence[int]) -> Placed:
        """Place a block and append its step, with its inputs fed straight from slots."""
        placed = self.place(block)
        self.call(stage, placed, feeds_of(placed, **feeds))
        return placed


def feeds_of(placed: Placed, **feeds: int | Sequence[int]) -> dict[int, int]:
    slots = {}
    for name, sources in feeds.items():
        own = placed.layout.slots[name]
        for at, source in zip(own, [sources] if isinstance(sources, int) else sources, strict=True):
            slots[placed.start + at] = source
    return slots
