"""`[predictions.NAME]`: zones that disturb each other."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import field_validator

from controllers.coordination import prediction
from controllers.execution.block import Duration, Period, Section
from controllers.execution.expressions.syntax import nearest
from hil.rig import zoned
from hil.rig.review import Review
from hil.rig.source import Where

if TYPE_CHECKING:
    from hil.rig.rig import Rig


class Coupling(Section):
    """`[predictions.NAME.zones.ZONE.neighbours.OTHER]`: how the zone's reading answers the other's output."""

    gain: float
    """The lasting change of the reading for each unit of the neighbour's output."""
    time_constant: Period | None = None
    """By default, the zone's own."""
    dead_time: Duration | None = None
    """By default, the zone's own."""


class CoupledZone(zoned.ZoneSection):
    """`[predictions.NAME.zones.ZONE]`. `NAME.ZONE` is its demand, less what its neighbours' moves will do for it."""

    gain: float = 1.0
    """The lasting change of its reading for each unit of its own output, as `hil identify` gives it."""
    time_constant: Period = 1.0
    """Of that change."""
    dead_time: Duration = 0.0
    """Of that change."""
    neighbours: dict[str, Coupling] = {}
    """The zones whose outputs it feels."""

    @field_validator("gain")
    @classmethod
    def _is_not_zero(cls, gain: float) -> float:
        if gain == 0:
            raise ValueError("cannot be zero: the zone's own output must move its reading.")
        return gain


class PredictionSection(Section):
    """`[predictions.NAME]`"""

    zones: dict[str, CoupledZone]
    """The zones that disturb each other. `NAME.ZONE` is each one's demand, corrected for its neighbours' moves."""


class Predictions(zoned.Zoned):
    sections: ClassVar = {"predictions": PredictionSection}
    named: ClassVar = ("predictions",)

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        for name, where, table in review.entries("predictions"):
            review.unknown_keys(where, table, PredictionSection.model_fields)
            zones = self.zones_in(where, table, CoupledZone, prediction.Settings.results)
            if zones and (links := self._links(where, zones)):
                settings = prediction.Settings(
                    demand=[zone.demand for zone in zones.values()],
                    ranges=[self.range_of(f"{name}.{own}", zone) for own, zone in zones.items()],
                    links=links,
                )
                self.place(name, where, settings, {own: zone.demand for own, zone in zones.items()})

    def _links(self, where: Where, zones: dict[str, CoupledZone]) -> list[prediction.Link]:
        numbers, links = {own: number for number, own in enumerate(zones)}, []
        for own, zone in zones.items():
            here = (*where, "zones", own)
            for other, coupling in zone.neighbours.items():
                if other == own or other not in zones:
                    others = nearest(other, [name for name in zones if name != own])
                    self.review.note(here, "neighbours", f"{other!r} is not one of the other zones. {others}")
                elif coupling.time_constant and "time_constant" not in zone.model_fields_set:
                    self.review.note(here, "time_constant", f"missing. It is compared with that of {other}'s effect.")
                else:
                    # An effect that arrives before the zone's own output can is offset as early as may be.
                    delay = max((coupling.dead_time or 0.0) - zone.dead_time, 0.0)
                    gain, lag = coupling.gain / zone.gain, coupling.time_constant or zone.time_constant
                    links.append(prediction.Link(numbers[own], numbers[other], gain, zone.time_constant, lag, delay))
        if not any(zone.neighbours for zone in zones.values()):
            self.review.note(where, "zones", "none has a neighbour. Write, say, neighbours.top = { gain = 0.4 }.")
        elif (ring := prediction.loop_gain(links, len(zones))) >= 1:
            self.review.note(
                where,
                "zones",
                f"a move could come back {ring:.3g} times as large by way of the neighbours, so the predictions might "
                "never settle. Check that each output is paired with the reading that it moves most, or leave out "
                "the weaker direction.",
            )
        return links
