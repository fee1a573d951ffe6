"""A program: the layout of an arena, and the calls that run over it, in named stages.

An arena is one row of float64 slots for each lane. It holds no pointers, so a copy is a snapshot.
Building a program needs no Numba.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from controllers.execution import kinds
from controllers.execution.block import (
    LONGEST_ARRAY,
    OFF,
    Block,
    Fixed,
    Inputs,
    Learned,
    Outcomes,
    Results,
    State,
)
from controllers.execution.compiler.reach import names_in
from controllers.execution.durations import whole_periods
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression

TICK, TIME = 0, 1
"""The slots of the scan's number and of its time in seconds."""


class Role(IntEnum):
    SIGNAL = 0
    SETTING = 1
    STATE = 2
    LEARNED = 3


_ROLES = {Fixed: Role.SETTING, State: Role.STATE, Learned: Role.LEARNED}
_SCALARS = (float, int, Expression)


@dataclass(frozen=True)
class Kernel:
    """All that decides a piece of machine code. No setting's value and no array's size is part of it."""

    function: Callable[..., None]
    scalars: tuple[str, ...]
    arrays: tuple[tuple[str, int], ...]
    """Each array's name and number of dimensions."""
    sees_bad: bool
    results: tuple[str, ...] | None
    """The results, if all of them are among the scalars."""


@dataclass
class Call:
    kernel: Kernel | None
    """None for a run of expression operations."""
    operands: list[int]
    every: int = 1


class Field(NamedTuple):
    slot: int
    shape: tuple[int, ...]
    role: Role

    @property
    def slots(self) -> range:
        return range(self.slot, self.slot + math.prod(self.shape))


@dataclass
class Placed:
    """A block with its place in the arena."""

    block: Block
    every: int
    fields: dict[str, Field] = field(default_factory=dict)
    inputs: list[tuple[str, int, Expression]] = field(default_factory=list)
    """The key, the slot and the expression of each wired input."""
    results: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The field and the row of each result that is followed through `Outcomes`."""

    def __getitem__(self, name: str) -> int:
        return self.fields[name].slot

    @property
    def tracks(self) -> bool:
        return hasattr(kinds.module_of(self.block), "track")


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
            placed = Placed(block, whole_periods(block.every, self.period) if block.every else 1)
        except ValueError as error:
            raise ValueError(f"every = {error}") from None
        contents, result_names = _contents(placed, placed.every * self.period)
        arrays, values = frozenset(name for name, (_, shape, _) in contents.items() if shape), self.values
        for name in _order(kinds.module_of(block), tuple(contents), arrays):
            items, shape, role = contents[name]
            placed.fields[name] = Field(len(values), shape, role)
            if Expression in map(type, items):
                placed.inputs += [(name, len(values) + i, x) for i, x in enumerate(items) if isinstance(x, Expression)]
                items = [math.nan if isinstance(item, Expression) else item for item in items]
            values += items
            self.roles += [role] * len(items)
        for name, names in result_names.items():
            placed.results.update(zip(names, placed.fields[name].slots, strict=True))
        self.placed.append(placed)
        return placed

    def call(self, stage: str, placed: Placed, feeds: Mapping[int, int], function: str = "step") -> None:
        """Append a block's step or track. `feeds` maps each of its input slots to the slot that fills it."""
        module = kinds.module_of(placed.block)
        names, stateful = _used(module), Role.STATE
        used = {name: f for name, f in placed.fields.items() if name in names}
        arrays = {name: f for name, f in used.items() if f.shape}
        state = [slot for slot, shape, role in placed.fields.values() if role == stateful and not shape]
        plain_results = all(used.get(name) == Field(slot, (), Role.SIGNAL) for name, slot in placed.results.items())
        kernel = _one_kernel(
            getattr(module, function),
            tuple([name for name in used if name not in arrays]),
            tuple((name, len(f.shape)) for name, f in arrays.items()),
            placed.block.sees_bad,
            tuple(placed.results) if plain_results else None,
        )
        operands = [placed["first"], len(feeds), len(placed.results), len(state)]
        for array in arrays.values():
            operands += [array.slot, array.shape[0], array.shape[-1]]
        for slot, source in feeds.items():
            operands += [slot, source]
        operands += [*placed.results.values(), *state]
        self.stages[stage].append(Call(kernel, operands, placed.every if function == "step" else 1))

    def add(self, stage: str, block: Block, **feeds: int | Sequence[int]) -> Placed:
        """Place a block and append its step, with its inputs fed straight from slots."""
        placed = self.place(block)
        self.call(stage, placed, feeds_of(placed, **feeds))
        return placed


def feeds_of(placed: Placed, **feeds: int | Sequence[int]) -> dict[int, int]:
    return {
        slot: source
        for name, sources in feeds.items()
        for slot, source in zip(
            placed.fields[name].slots, [sources] if isinstance(sources, int) else sources, strict=True
        )
    }


@cache
def _used(module: Any) -> frozenset[str]:
    """The names that a kind's compiled code can mention."""
    functions = [getattr(module, name) for name in ("step", "track") if hasattr(module, name)]
    return frozenset({"first"}.union(*(names_in(function) for function in functions)))


@cache
def _order(module: Any, names: tuple[str, ...], arrays: frozenset[str]) -> list[str]:
    """Scalars come first, in an order that only the kind decides, so compiled code knows their offsets."""
    return sorted(names, key=lambda name: (name != "first", name not in _used(module), name in arrays, name))


_one_kernel = cache(Kernel)
_Contents = dict[str, tuple[list[Any], tuple[int, ...], Role]]


def _contents(placed: Placed, period: float) -> tuple[_Contents, dict[str, Sequence[str]]]:
    """The items, shape and role of each field, and the result names that each field holds."""
    block, setting = placed.block, Role.SETTING
    contents: _Contents = {}
    for name, value in block.__dict__.items():
        if value is None or isinstance(value, _SCALARS):
            contents[name] = ([math.nan if value is None else value], (), setting)
        elif isinstance(value, (list, tuple, dict)):
            array = np.array(list(value.values()) if isinstance(value, dict) else value, dtype=object)
            if array.ndim <= 2 and all(isinstance(item, _SCALARS) for item in array.flat):
                contents[name] = (list(array.flat), array.shape, Role.SETTING)
    results: dict[str, Sequence[str]] = {name: [name] for name in block.results}
    contents |= {name: ([math.nan], (), Role.SIGNAL) for name in results}
    for name, memory in block.memory(period).items():
        if (role := _ROLES.get(type(memory))) and type(number := getattr(memory, "value", None)) is float:
            contents[name] = ([number], (), role)
            continue
        if isinstance(memory, Results):
            results[name] = memory.names
            contents[name] = ([math.nan] * len(memory.names), (len(memory.names),), Role.SIGNAL)
            continue
        if isinstance(memory, Inputs):
            contents[name] = (list(memory.sources), (len(memory.sources),), Role.SETTING)
            continue
        if isinstance(memory, Outcomes):
            placed.outcomes |= {result: (name, row) for row, result in enumerate(memory.results) if result}
            contents[name] = ([math.nan, OFF] * len(memory.results), (len(memory.results), 2), Role.SIGNAL)
            continue
        numbers = np.asarray(memory.value, dtype=float)
        if numbers.ndim > 2 or numbers.size > LONGEST_ARRAY:
            raise ValueError(f"{name} may have two dimensions and {LONGEST_ARRAY:,} numbers at most.")
        contents[name] = (numbers.ravel().tolist(), numbers.shape, _ROLES[type(memory)])
    contents["first"] = ([1.0], (), Role.STATE)
    if placed.tracks:
        for name, start in {
            "applied": math.nan,
            "control": OFF,
            "back": math.nan,
            "back_control": OFF,
        }.items():
            contents[name] = ([start], (), Role.SIGNAL)
    return contents, results
