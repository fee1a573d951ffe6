"""What the author of a block or a plant writes against.

A kind is one file with a `Settings` class, a `step(b, dt)` function and, if it follows the value that
was really applied, a `track(b, dt)` function. `b` has a field for each setting, input, result and
piece of memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeAlias

from numpy.typing import ArrayLike
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationInfo

from controllers.execution.durations import parse_duration
from controllers.execution.expressions.syntax import Expression, parse

Fields: TypeAlias = Any
"""A block's fields as its compiled functions see them."""

# The values of `b.control`: what became of a block's result on its way to the plant.
FREE = 0.0  # applied as it was
SLOWED = 1.0  # held back for now, by a rate limit or a bad value
LIMITED = 2.0  # cut off at a limit
OVERRIDDEN = 3.0  # a selector chose another signal
OFF = 4.0  # not in control at all

LONGEST_ARRAY = 5_000_000


def _input(value: object) -> Expression | float:
    expression = value if isinstance(value, Expression) else parse(value)
    return expression if expression.number is None else expression.number


def _time_input(value: object) -> Expression | float:
    try:
        return parse_duration(value)
    except ValueError as not_a_duration:
        try:
            expression = parse(value)
        except ValueError:
            raise not_a_duration from None
        if not expression.reads:
            raise
        return expression


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than zero.")
    return seconds


def _span(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"{value!r} is not a range. Write the lowest and highest value, such as [0, 100].")
    return tuple(value)


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError(f"[{span[0]:g}, {span[1]:g}] does not rise. Write the lowest value first.")
    return span


def _file(value: object, info: ValidationInfo) -> Path:
    locate = (info.context or {}).get("locate")
    return locate(info.field_name, str(value)) if locate else Path(str(value))


Input = Annotated[Expression | float, PlainValidator(_input), "expression"]
TimeInput = Annotated[Expression | float, PlainValidator(_time_input), "duration or expression"]
Duration = Annotated[float, BeforeValidator(parse_duration), "duration"]
Period = Annotated[Duration, AfterValidator(_positive)]
Span = Annotated[tuple[float, float], BeforeValidator(_span), AfterValidator(_rising), "[low, high]"]
File = Annotated[Path, PlainValidator(_file), "path"]
"""A file named relative to the rig file. It is recorded with each run."""


@dataclass(frozen=True)
class Fixed:
    """A number or an array that is worked out from the settings."""

    value: ArrayLike


@dataclass(frozen=True)
class State:
    """A number or an array that the step carries from scan to scan."""

    value: ArrayLike = 0.0


@dataclass(frozen=True)
class Learned:
    """A number or an array that the step improves as it runs."""

    value: ArrayLike = 0.0


@dataclass(frozen=True)
class Results:
    """An array of results whose names depend on the settings."""

    names: Sequence[str]


@dataclass(frozen=True)
class Inputs:
    """An array of inputs that is worked out from the settings."""

    sources: Sequence[Expression | float]


@dataclass(frozen=True)
class Outcomes:
    """For a block that follows several results: a row of the last `applied` and `control` for each.

    The row of a None stays bad and OFF.
    """

    results: Sequence[str | None]


Memory: TypeAlias = dict[str, Fixed | State | Learned | Results | Inputs | Outcomes]


class Section(BaseModel):
    """A table of a rig file."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Block(Section):
    """The settings of a block. Numbers, lists of numbers and inputs become fields of the same name."""

    every: Period | None = None
    """Run this often, and hold the results in between. A whole number of the rig's periods."""

    results: ClassVar[tuple[str, ...]] = ("out",)
    upstream: ClassVar[str | None] = None
    """The input whose source is told `b.back` and `b.back_control` after `track`."""
    standby: ClassVar[str | None] = None
    """A second such input, whose source is told two fields of the block's own: `b.spare` and `b.spare_control`."""
    conditions: ClassVar[bool] = False
    """Whether it can filter or scale a measurement. Where it does, it does not `track`."""
    sees_bad: ClassVar[bool] = False
    """Whether the step runs even when an input is bad."""

    def memory(self, period: float) -> Memory:
        """The block's other fields. `period` is the time between its steps; raise ValueError to refuse it."""
        return {}

    def cautions(self) -> list[str]:
        """What its user should know about settings that are nevertheless valid."""
        return []


def clip(value: float, low: float, high: float) -> float:
    """The value held within limits. NaN stays NaN, which `min` and `max` do not promise."""
    if value < low:
        return low
    if value > high:
        return high
    return value
