"""One zone under a coordinator: it passes on what it is granted, and tells its loop what became of the demand."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import AllowInfNan

from controllers.execution.block import OFF, OVERRIDDEN, Block, Fields, Fixed, Input, Memory, State

_End = Annotated[float, AllowInfNan()]
Range = tuple[_End, _End]

TOLD = ("granted", "shift", "verdict")
"""A coordinator's arrays that each zone is told its item of."""
HEARD = {"applied": "taken", "control": "standing"}
"""A zone's fields, and the coordinator's arrays that they are copied to at the end of each scan."""


class Settings(Block):
    demand: Input
    granted: Input
    shift: Input
    """What the coordinator has added to the demand on purpose."""
    verdict: Input
    """FREE, LIMITED by the zone's own range, or OVERRIDDEN for the sake of the others."""

    upstream: ClassVar = "demand"


def zones_memory(ranges: Sequence[Range]) -> Memory:
    """The fields that every coordinator has, beside a `demand` for each zone."""
    count = len(ranges)
    return {
        "low": Fixed([low for low, _ in ranges]),
        "high": Fixed([high for _, high in ranges]),
        "taken": State([math.nan] * count),
        "standing": State([OFF] * count),
        **{name: State([0.0] * count) for name in TOLD},
    }


def is_held(b: Fields, zone: int) -> bool:
    """Whether a zone stays at the value that was last applied, whatever its coordinator says."""
    return not math.isnan(b.taken[zone]) and (b.standing[zone] == OFF or math.isnan(b.demand[zone]))


def step(b: Fields, dt: float) -> None:
    b.out = b.granted


def track(b: Fields, dt: float) -> None:
    b.back = b.applied - b.shift
    if b.control < OVERRIDDEN:
        b.back_control = max(b.control, b.verdict)
