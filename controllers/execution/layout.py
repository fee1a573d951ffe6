"""Where each field of a block lies, counted from its first slot. Blocks of one kind and size share a layout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from controllers.execution import kinds
from controllers.execution.block import LONGEST_ARRAY, OFF, Block, Fixed, Inputs, Learned, Outcomes, Results, State
from controllers.execution.compiler.reach import names_in
from controllers.execution.expressions.syntax import Expression


class Role(IntEnum):
    SIGNAL = 0
    SETTING = 1
    STATE = 2
    LEARNED = 3


_ROLES = {Fixed: Role.SETTING, State: Role.STATE, Learned: Role.LEARNED}
_SCALARS = (float, int, Expression)
_TRACKING = {"applied": math.nan, "control": OFF, "back": math.nan, "back_control": OFF}
_FUNCTIONS = ("step", "track")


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


class Field(NamedTuple):
    slot: int
    shape: tuple[int, ...]
    role: Role

    @property
    def slots(self) -> range:
        return range(self.slot, self.slot + math.prod(self.shape))


class Form(NamedTuple):
    """All that decides a layout."""

    module: ModuleType
    sees_bad: bool
    names: tuple[str, ...]
    roles: tuple[Role, ...]
    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    """Of the arrays."""
    results: tuple[tuple[str, tuple[str, ...]], ...]
    """Each field of results, with their names."""
    outcomes: tuple[tuple[str, tuple[str | None, ...]], ...]
    """Each field of outcomes, with the result that each row follows."""


class Layout:
    def __init__(self, form: Form) -> None:
        roles, shapes, used = dict(zip(form.names, form.roles, strict=True)), dict(form.shapes), _used(form.module)
        self.fields: dict[str, Field] = {}
        size = 0
        # Scalars come first, in an order that only the kind decides, so compiled code knows their offsets.
        for name in sorted(roles, key=lambda name: (name != "first", name not in used, name in shapes, name)):
            self.fields[name] = Field(size, shapes.get(name, ()), roles[name])
            size = self.fields[name].slots.stop
        self.slots = {name: f.slots for name, f in self.fields.items()}
        self.results = {
            result: at for name, results in form.results for result, at in zip(results, self.slots[name], strict=True)
        }
        self.outcomes = {result: (name, n) for name, rows in form.outcomes for n, result in enumerate(rows) if result}
        self.state = [at for at, shape, role in self.fields.values() if role == Role.STATE and not shape]
        """The scalars that are state."""
        self.arrays = {name: f for name, f in self.fields.items() if f.shape and name in used}
        """Those that the compiled code is handed."""
        scalars = {name: f for name, f in self.fields.items() if not f.shape and name in used}
        are_plain = all(scalars.get(name) == Field(at, (), Role.SIGNAL) for name, at in self.results.items())
        dimensions = tuple((name, len(f.shape)) for name, f in self.arrays.items())
        self.kernels = {
            name: Kernel(step, tuple(scalars), dimensions, form.sees_bad, tuple(self.results) if are_plain else None)
            for name in _FUNCTIONS
            if (step := getattr(form.module, name, None))
        }


_layout_of = lru_cache(1000)(Layout)


def laid_out(block: Block, period: float) -> tuple[Layout, dict[str, Any]]:
    """With what each field starts as: a number or an expression or, for an array, a flat list of them."""
    module, setting, signal = kinds.module_of(block), Role.SETTING, Role.SIGNAL
    contents: dict[str, Any] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    for name, value in block.__dict__.items():
        if value is None or isinstance(value, _SCALARS):
            contents[name] = math.nan if value is None else value
        elif isinstance(value, (list, tuple, dict)):
            array = np.array(list(value.values()) if isinstance(value, dict) else value, dtype=object)
            if array.ndim <= 2 and all(isinstance(item, _SCALARS) for item in array.flat):
                contents[name], shapes[name] = list(array.flat), array.shape
    roles, outcomes = dict.fromkeys(contents, setting), {}
    results: dict[str, tuple[str, ...]] = {name: (name,) for name in block.results}
    for name in results:
        contents[name], roles[name] = math.nan, signal
    for name, memory in block.memory(period).items():
        if isinstance(memory, (Fixed, State, Learned)):
            contents[name], roles[name] = memory.value, _ROLES[type(memory)]
            if type(memory.value) is not float:
                contents[name], shapes[name] = _flattened(name, memory.value)
        elif isinstance(memory, Results):
            results[name] = tuple(memory.names)
            contents[name], shapes[name], roles[name] = [math.nan] * len(memory.names), (len(memory.names),), signal
        elif isinstance(memory, Inputs):
            contents[name], shapes[name], roles[name] = list(memory.sources), (len(memory.sources),), setting
        elif isinstance(memory, Outcomes):
            rows = outcomes[name] = tuple(memory.results)
            contents[name], shapes[name], roles[name] = [math.nan, OFF] * len(rows), (len(rows), 2), signal
    contents["first"], roles["first"] = 1.0, Role.STATE
    if hasattr(module, "track"):
        contents |= _TRACKING
        roles |= dict.fromkeys(_TRACKING, signal)
    # A later field of the same name may have made a scalar of an array.
    arrays = tuple([(name, shape) for name, shape in shapes.items() if isinstance(contents[name], list)])
    parts = tuple(roles), tuple(roles.values()), arrays, tuple(results.items()), tuple(outcomes.items())
    return _layout_of(Form(module, block.sees_bad, *parts)), contents


def _flattened(name: str, value: Any) -> tuple[Any, tuple[int, ...]]:
    numbers = np.asarray(value, dtype=float)
    if numbers.ndim > 2 or numbers.size > LONGEST_ARRAY:
        raise ValueError(f"{name} may have two dimensions and {LONGEST_ARRAY:,} numbers at most.")
    return numbers.ravel().tolist() if numbers.shape else float(numbers), numbers.shape


@cache
def _used(module: ModuleType) -> frozenset[str]:
    """The names that a kind's compiled code can mention."""
    functions = [getattr(module, name) for name in _FUNCTIONS if hasattr(module, name)]
    return frozenset({"first"}.union(*(names_in(function) for function in functions)))
