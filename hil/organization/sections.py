"""The tables that declare tasks: facts, coordinators, operations, and the tasks themselves."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from controllers.coordination.rate import parse_rate
from controllers.execution.block import Input, Period, Section, TimeInput
from controllers.execution.durations import parse_duration, spell_duration
from controllers.execution.expressions.syntax import Expression, parse
from hil.rig.sections import Formula, Name
from hil.text import with_unit


def _claims(given: object) -> list[str]:
    texts = given if isinstance(given, list) else [given]
    claims = [part for text in texts for part in " ".join(str(text).split()).split(" and ")]
    for claim in claims:
        if not claim.removeprefix("not ").isidentifier():
            raise ValueError(f'{claim!r} is not a fact. Write names from [facts], as in ["hot", "not door_open"].')
        if f"not {claim}" in claims:
            raise ValueError(f"{claim} cannot be both true and false.")
    return list(dict.fromkeys(claims))


def _rate(given: object) -> Expression | float:
    parts = re.fullmatch(r"(\s*[^\s\d.-].*)/\s*(s|min|h)\s*", str(given), re.S)
    if not parts:
        return parse_rate(given)
    amount, seconds = parse(parts[1]), parse_duration(f"1 {parts[2]}")
    return replace(amount, text=str(given), tree=ast.BinOp(amount.tree, ast.Div(), ast.Constant(seconds)))


Claims = Annotated[list[str], BeforeValidator(_claims), "facts"]
RateInput = Annotated[Expression | float, PlainValidator(_rate), "rate"]


class FactSection(Section):
    """`[facts.NAME]`: something that is true or false of the plant. It is also a signal"""

    description: str = ""
    """What it means, for people."""
    when: Formula | None = None
    """What makes it true. Without this it is remembered: false until an operation makes it."""
    lasts: Literal["task", "armed"] = "task"
    """A remembered fact is forgotten when the next task is given, or when the rig is no longer armed."""


class CoordinatorSection(Section):
    """`[coordinators.NAME]`: takes a loop or a zone through one step at a time. `NAME.OPERATION` is true meanwhile"""

    description: str = ""
    """What it looks after, for people."""
    spends: Input = 1.0
    """What its steps cost each second, such as a fuel flow. By default, their cost is their time."""
    error: Input = 0.0
    """Its control error, for the execution tier's entropy."""
    band: float = Field(1.0, gt=0)
    """The size of an error that does not matter."""
    window: Period | None = None
    """The time over which the error is averaged. By default, 600 periods."""


class Ramp(Section):
    """`ramp.SETPOINT` of an operation, with one of `rate` and `over`"""

    to: Input
    """Where it ends, as worked out when the step begins."""
    origin: Input | None = Field(None, alias="from")
    """Where it starts, such as the present temperature. By default, where the setpoint is."""
    rate: RateInput | None = None
    """How fast it goes: "150 °C/h", or an expression with /s, /min or /h, as in "task.rate /h"."""
    over: TimeInput | None = None
    """How long it takes."""
    holdback: Input = 0.0
    """It waits while this is true."""

    @model_validator(mode="after")
    def _has_a_pace(self) -> Self:
        if (self.rate is None) == (self.over is None) or self.over == 0:
            raise ValueError('write one of rate = "150 /h" and over = "2 h". To go at once, use set.')
        return self


class OperationSection(Section):
    """`[operations.NAME]`: a step that a plan may take. It may give commands as a scenario does, such as `mode`"""

    description: str = ""
    """What it does, for people."""
    coordinator: str | None = None
    """Who carries it out. It may be left out where there is one coordinator, or none is declared."""
    needs: Claims = []
    """The facts that must hold for it to begin, such as `["purged", "not hot"]`."""
    when: Input = 1.0
    """It can be planned, and can begin, only while this is true."""
    makes: Claims = Field(min_length=1)
    """The facts that hold once it is done, such as `["hot"]`. It is not done until those with a `when` do."""
    cost: Input | None = None
    """What it is expected to cost, until that has been learned. By default `takes` in seconds, or 1."""
    takes: TimeInput | None = None
    """How long it is expected to take, until that has been learned. By default, `after`."""
    spends: Input | None = None
    """What it really costs each second. By default, its coordinator's."""
    set: dict[str, Input] = {}
    """Setpoints that it changes as it begins."""
    ramp: dict[str, Ramp] = {}
    """Setpoints that it ramps. It is not done until they have arrived."""
    program: str | None = None
    """A program that it runs. It is not done until that is complete, and has failed if that is aborted."""
    after: TimeInput = 0.0
    """It lasts at least this long."""
    until: Input = 1.0
    """It is not done until this is true."""
    stays: bool = False
    """It goes on once done, and can still fail, until its coordinator has another step. For choosing a controller."""
    fails: Input = 0.0
    """It has failed once this is true."""
    timeout: TimeInput | None = None
    """It has failed if it is not done in this time."""
    if_failed: Claims = []
    """The remembered facts that hold once it has failed."""
    tries: int = Field(1, ge=1, le=100)
    """After this many failures, the task is planned without it."""

    misnomers: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("requires", "preconditions", "pre"), "Write needs."),
        **dict.fromkeys(("effects", "effect", "gives"), "Write makes."),
        "done": "Write until.",
    }


class Parameter(Section):
    """`parameters.NAME` of a task. Expressions read it as `task.NAME`, and a duration in seconds"""

    description: str = ""
    """What it means, for people."""
    range: list[float | str] = Field(min_length=2, max_length=2)
    """The least and the most: two numbers, or two durations."""
    default: float | str | None = None
    """Without this, it must be given."""
    unit: str = ""
    """For people."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.span[0] > self.span[1]:
            raise ValueError("its range does not rise. Write the lowest value first.")
        if self.default is not None:
            self.value(self.default)
        return self

    @property
    def is_duration(self) -> bool:
        return any(isinstance(end, str) for end in self.range)

    @property
    def span(self) -> list[float]:
        return [self._number(end) for end in self.range]

    @property
    def usual(self) -> float:
        return self.span[0] if self.default is None else self.value(self.default)

    def value(self, given: float | str) -> float:
        """Raises ValueError."""
        value, (low, high) = self._number(given), self.span
        if not low <= value <= high:
            raise ValueError(
                f"{self.spelled(value)} is outside its range, {self.spelled(low)} to {self.spelled(high)}."
            )
        return value

    def spelled(self, value: float) -> str:
        return spell_duration(value) if self.is_duration else with_unit(value, self.unit)

    def _number(self, given: Any) -> float:
        if self.is_duration:
            return parse_duration(given if isinstance(given, str) else f"{given:g}")
        try:
            number = float(given.strip().removesuffix(self.unit) if isinstance(given, str) else given)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{given!r} is not a number{f' of {self.unit}' * bool(self.unit)}. Decimals take a point.")
        return number


class TaskSection(Section):
    """`[tasks.NAME]`: a goal and its limits"""

    description: str = ""
    """What it is for, for people."""
    goal: Claims = Field(min_length=1)
    """The facts that must hold in the end, such as `["hot"]`."""
    parameters: dict[Name, Parameter] = {}
    """What is given with it."""
    avoid: Claims = []
    """Facts that no step may make."""
    within: TimeInput | None = None
    """The time in which the goal must be reached. A plan must fit, and the task fails once it is over."""
    budget: Input | None = None
    """The most that reaching the goal may cost. A plan must fit, and the task fails once it is spent."""
    fails: Input = 0.0
    """The task fails once this is true."""
    keep: bool = False
    """It does not end at its goal, and is planned again whenever that is lost."""
    on_arming: bool = False
    """It begins anew each time that the rig is armed, unless another task waits or is held."""
