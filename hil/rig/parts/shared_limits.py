"""`[shared_limits.NAME]`: zones that draw on one supply of fuel or power."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, field_validator

from controllers.coordination import balance
from controllers.execution.block import Input, Section
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression
from controllers.execution.program import Placed
from hil.rig import zoned
from hil.rig.review import Review
from hil.rig.source import Where
from hil.rig.station import OutputTag

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig

SINGLE_PRECISION = 2.0**-24


class SharingZone(zoned.ZoneSection):
    """`[shared_limits.NAME.zones.ZONE]`"""

    draw: float = Field(1.0, gt=0)
    """How much of the limit one unit of its demand uses."""
    weight: Input = 1.0
    """What going short costs it. A zone with twice the weight is cut half as much."""

    @field_validator("weight")
    @classmethod
    def _is_positive(cls, weight: Expression | float) -> Expression | float:
        if isinstance(weight, float) and weight <= 0:
            raise ValueError("must be above zero.")
        return weight


class LimitSection(Section):
    """`[shared_limits.NAME]`"""

    limit: Input
    """The most that the zones may draw together. `NAME.asked` is what they would draw with no limit, `NAME.total` what
    they do draw, and `NAME.price` is above zero while the limit binds. `NAME.excess` is what they drew over the limit
    in the scan before, and raises an alarm."""
    zones: dict[str, SharingZone]
    """The zones that draw on it. Each one's share is the signal `NAME.ZONE`."""


class SharedLimits(zoned.Zoned):
    sections: ClassVar = {"shared_limits": LimitSection}
    named: ClassVar = ("shared_limits",)

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self._cautions: list[str] = []
        for name, where, table in review.entries("shared_limits"):
            zones = self.zones_in(where, table, SharingZone, balance.Settings.results)
            keys = review.read(LimitSection, where, table | {"zones": zones})
            if keys and zones:
                self._share(name, where, keys, zones)

    def before_blocks(self, assembly: "Assembly") -> None:
        program, stage = self.rig.program, self.rig.circuit.stage
        for coordinator, i, tag in self._outputs():
            limiter, none = self.rig.limiters[tag.name], program.constant(math.nan)
            program.operate(stage, Op.IF, limiter["manual"], limiter["by_hand"], none, into=coordinator["by_hand"] + i)
            # One that rules can give another source has to fade that in by itself.
            if self.rig.outputs[tag.name].keys.source.name:
                program.operate(stage, Op.COPY, limiter["engaged"], into=coordinator["engaged"] + i)
                program.values[limiter["transfer"]] = 0.0

    def after_outputs(self, assembly: "Assembly") -> None:
        super().after_outputs(assembly)
        for coordinator, i, tag in self._outputs():
            if tag.limits.dwell:
                # Until its next write, the device keeps a value that the share may have left.
                taken, written = coordinator["taken"] + i, self.rig.limiters[tag.name]["value"]
                self.rig.program.operate(self.rig.circuit.stage, Op.MAX, taken, written, into=taken)

    def cautions(self) -> list[str]:
        shares = [(name, f"{name}.{own}") for name, (_, zones) in self.coordinators.items() for own in zones]
        unused = [
            f"{name}: no output takes {share}, so that zone is not held to the limit"
            for name, share in shares
            if share not in self._read
        ]
        return self._cautions + unused

    def _outputs(self) -> Iterator[tuple[Placed, int, OutputTag]]:
        """The coordinator, the number and the output of each zone whose share is an output's whole source."""
        for name, (coordinator, zones) in self.coordinators.items():
            yield from (
                (coordinator, i, tag) for i, own in enumerate(zones) if (tag := self.output_of(f"{name}.{own}"))
            )

    @cached_property
    def _read(self) -> set[str]:
        """All that the outputs rest on."""
        return set(self.rig.circuit.upstream(n for tag in self.rig.outputs.values() for n in tag.keys.source.reads))

    def _share(self, name: str, where: Where, keys: LimitSection, zones: dict[str, SharingZone]) -> None:
        outputs = [self.output_of(f"{name}.{own}") for own in zones]
        ranges = [self.range_of(f"{name}.{own}", zone, low=0.0) for own, zone in zones.items()]
        draws = [zone.draw for zone in zones.values()]
        least = sum(draw * low for draw, (low, _) in zip(draws, ranges, strict=True))
        for own, (low, high) in zip(zones, ranges, strict=True):
            if low > high:
                self.review.note((*where, "zones", own), "range", "it lies outside the range of the zone's output.")
        floor = f"the zones draw {least:g} at the bottoms of their ranges"
        if isinstance(keys.limit, float) and keys.limit < least:
            self.review.note(where, "limit", f"{floor}. Raise it.")
        setpoint = self.rig.setpoints.get(self.rig.circuit.spelled(getattr(keys.limit, "name", None) or ""))
        if setpoint and least > (setpoint[0].range or (0.0,))[0]:
            self._cautions.append(f"{name}: a limit under {least:g} cannot be kept, since {floor}")
        settings = balance.Settings(
            limit=keys.limit,
            demand=[zone.demand for zone in zones.values()],
            ranges=ranges,
            draw=draws,
            weight=[zone.weight for zone in zones.values()],
            slow=[not tag or bool(tag.limits.rate or tag.limits.dwell) for tag in outputs],
            transfer=[tag.limits.transfer if tag else 0.0 for tag in outputs],
            reserve=sum(draw * _rounding(tag) for draw, tag in zip(draws, outputs, strict=True) if tag),
        )
        self.place(name, where, settings, {own: zone.demand for own, zone in zones.items()})


def _rounding(tag: OutputTag) -> float:
    """The most that encoding adds to an output's value."""
    if tag.place.format.whole:
        return abs(tag.keys.scale) / 2
    return SINGLE_PRECISION * (max(abs(tag.limits.low), abs(tag.limits.high)) + abs(tag.keys.offset))
