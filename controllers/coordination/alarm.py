"""Judges one alarm's condition each scan, with its deadband, delays and suppression (ISA-18.2)."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from controllers.execution.block import Block, Duration, Fields, Input, Memory, State

Priority = Literal["critical", "high", "medium", "low"]

NORMAL, ACTIVE, UNKNOWN = 0.0, 1.0, 2.0
CLEARS_AFTER = 2.0
"""Seconds. A sensor that flickers is one alarm, and no flood."""
FIRST_READING = 5.0
"""Seconds that a rig may take to get a value after it starts."""
LONGEST_SHELF = 12 * 3600.0


class Settings(Block):
    """`[alarms.NAME]`. The signal `NAME` is true while it is active, and bad while it cannot be judged."""

    when: Input = 0.0
    """A condition that raises it. Or give `value`, with a limit."""
    value: Input = 0.0
    """What is held against `above` and `below`."""
    above: Input = math.inf
    """A `value` over this raises it."""
    below: Input = -math.inf
    """A `value` under this raises it."""
    deadband: float = Field(0.0, ge=0)
    """How far `value` must come back inside its limit to clear it."""
    on_delay: Duration = 0.0
    """How long the condition must last to raise it."""
    off_delay: Duration = 0.0
    """How long the condition must stay away to clear it."""
    priority: Priority = "medium"
    """Its place in the list."""
    suppress: Input = 0.0
    """While this is true it is not raised, as with "not armed". A bad value suppresses nothing."""
    first_out: str | None = None
    """Of the alarms that have the same word here, the one that came first is marked."""
    longest_shelf: Duration = LONGEST_SHELF
    """The longest that an operator may shelve it for. With "0 s", not at all."""
    description: str = ""
    """What is wrong, and what to do about it."""

    sees_bad: ClassVar = True
    misnomers: ClassVar = {
        "high": "Write above.",
        "low": "Write below.",
        "delay": "Write on_delay or off_delay.",
        "hysteresis": "Write deadband.",
        "message": "Write description.",
    }

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        given = self.model_fields_set
        if "when" in given and (extra := sorted(given & {"value", "above", "below", "deadband"})):
            raise ValueError(f"when does not go with {extra[0]}. Write either when, or value with above or below.")
        if "when" not in given and not ("value" in given and given & {"above", "below"}):
            raise ValueError('it has no condition. Write when = "door", or value = "temp" with above = 900.')
        if isinstance(self.above, float) and isinstance(self.below, float):
            if self.below >= self.above:
                raise ValueError(f"every value is above {self.above:g} or below {self.below:g}. Swap the two.")
            if 2 * self.deadband >= self.above - self.below:
                raise ValueError("the deadband fills the space between below and above, so it could never clear.")
        return self

    def memory(self, period: float) -> Memory:
        timers: Memory = {"coming": State(-1), "going": State(-1)}
        return timers | {name: State() for name in ("state", "suppressed", "has_read")}


def step(b: Fields, dt: float) -> None:
    band = b.deadband if b.state == ACTIVE else 0.0
    holds = abs(b.when) > 0 or b.value > b.above - band or b.value < b.below + band
    bad = not holds and (math.isnan(b.when + b.value) or math.isnan(b.above) or math.isnan(b.below))
    b.suppressed, b.has_read = abs(b.suppress) > 0, b.has_read != 0 or not bad
    if b.suppressed:
        b.state, b.coming, b.going = NORMAL, -1.0, -1.0
    elif holds or bad:
        b.coming, b.going = _timed(b.coming, dt), -1.0
        if b.state != ACTIVE and b.coming >= max(b.on_delay, 0.0 if b.has_read else FIRST_READING) - 1e-6 * dt:
            b.state = ACTIVE if holds else UNKNOWN
    else:
        b.coming, b.going = -1.0, _timed(b.going, dt)
        if b.going >= max(b.off_delay, CLEARS_AFTER if b.state == UNKNOWN else 0.0) - 1e-6 * dt:
            b.state = NORMAL
    b.out = 1.0 if b.state == ACTIVE else math.nan if bad and not b.suppressed else 0.0


def _timed(seconds: float, dt: float) -> float:
    """A timer that is stopped is at -1, and starts from zero."""
    return 0.0 if seconds < 0 else seconds + dt
