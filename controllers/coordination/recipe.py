"""A ramp and soak program as the rig file gives it."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from controllers.coordination.rate import Rate
from controllers.execution.block import Duration, Input, Period, Section

MOST_SEGMENTS = 1000


class Segment(Section):
    """A ramp, and then a soak. With neither `rate` nor `time`, the setpoint steps."""

    to: float | None = None
    """Where the ramp ends. Without it, the segment is a further soak."""
    rate: Rate | None = None
    """How fast it ramps, up or down, such as "150 °C/h"."""
    time: Period | None = None
    """How long the ramp takes, in place of a `rate`."""
    soak: Duration = 0.0
    """How long it then stays. Only time within the band counts."""
    band: float | None = Field(None, gt=0)
    """In place of the program's."""
    holdback_limit: Period | None = None
    """In place of the program's."""
    description: str = ""
    """What it is for, for people."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.rate and self.time:
            raise ValueError("it has both a rate and a time. Keep one.")
        if self.to is None and (self.rate or self.time or not self.soak):
            raise ValueError("it goes nowhere. Give it to, or only a soak.")
        return self


class PowerFail(Section):
    """What the next start does with a program that was under way. After a longer outage than these, it is aborted."""

    resume_within: Duration = 0.0
    """After an outage this short it resets, arms and goes on by itself, if it had not tripped. Once an hour at most."""
    hold_within: Duration = 0.0
    """After an outage this short it is held, for an operator to resume."""


class Recipe(Section):
    """`[programs.NAME]`. `NAME` is the segment's number, or 0. `NAME.running`, `.held`, `.holdback`, `.complete` and
    `.aborted` are true or false, and `NAME.left` and `.soak_left` are seconds."""

    setpoint: str
    """The setpoint that it drives."""
    segments: list[Segment] = Field(min_length=1, max_length=MOST_SEGMENTS)
    """In order."""
    ending: Literal["hold", "disarm"]
    """What follows its end or its abort: "hold" keeps the last setpoint, and "disarm" makes the outputs safe."""
    value: Input | None = None
    """The measurement that it starts from and waits for. By default, that of the setpoint's loop."""
    band: float | None = Field(None, gt=0)
    """A ramp waits while `value` is further behind than this, and a soak while it is further off."""
    holdback_limit: Period | None = None
    """The most that one segment may wait, in all. A `band` needs it."""
    on_holdback_limit: Literal["abort", "hold", "wait"] = "abort"
    """What it then does, beside raising an alarm."""
    power_fail: PowerFail = Field(default_factory=PowerFail)
    """By default any outage aborts it."""
    description: str = ""
    """What it is, for people."""

    misnomers: ClassVar = {"holdback": "Write band.", "steps": "Write segments.", "pv": "Write value."}

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.segments[0].to is None:
            raise ValueError("segment 1 starts from the present value, so it needs to.")
        legs = self.legs()
        for number, (segment, leg) in enumerate(zip(self.segments, legs, strict=True), 1):
            if leg.band and not leg.holdback_limit:
                raise ValueError(f'segment {number} could wait for ever. Give holdback_limit, such as "1 h".')
            if segment.time and number > 1 and leg.to == legs[number - 2].to:
                raise ValueError(f"segment {number} is at {leg.to:g} already. Write its time as a soak.")
        return self

    def legs(self) -> list[Segment]:
        """The segments, with all that they leave to the program filled in.

        A further soak has the ramp of the segment before, by which it gets back after an outage.
        """
        legs: list[Segment] = []
        for segment in self.segments:
            filled: dict[str, Any] = {key: vars(segment)[key] or vars(self)[key] for key in ("band", "holdback_limit")}
            if segment.to is None:
                filled |= {key: vars(legs[-1])[key] for key in ("to", "rate", "time")}
            legs.append(segment.model_copy(update=filled))
        return legs
