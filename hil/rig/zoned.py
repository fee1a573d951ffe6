"""What shared limits and predictions have in common: a coordinator, and a block for each of its zones."""

import math
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from controllers.coordination import zone
from controllers.execution.block import Block, Input, Section, Span
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, canonical, parse
from controllers.execution.program import Placed
from hil.rig.part import Part
from hil.rig.review import Model, Review
from hil.rig.size import MOST_ZONES
from hil.rig.source import Table, Where
from hil.rig.station import OutputTag

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig


class ZoneSection(Section):
    demand: Input
    """What the zone's controller asks for."""
    range: Span | None = None
    """The least and the most that it can be given. By default, the range of the output that it feeds."""


class Zoned(Part):
    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.coordinators: dict[str, tuple[Placed, dict[str, Placed]]] = {}
        """Each one's own block, and those of its zones."""

    def zones_in(self, where: Where, table: Table, model: type[Model], results: tuple[str, ...]) -> dict[str, Model]:
        """Empty, with notes, if any of them is wrong."""
        tables = table.get("zones")
        if not isinstance(tables, dict) or not tables:
            self.review.note(where, "zones", 'write a table for each, such as zones.top = { demand = "top_loop" }.')
            return {}
        if len(tables) > MOST_ZONES:
            self.review.note(where, "zones", f"there are {len(tables):,}, and it may have {MOST_ZONES}. Split it.")
            self.review.conclude()
        zones = {}
        for name, keys in tables.items():
            if not name.isidentifier() or name in (*results, "out"):
                self.review.note(
                    where, "zones", f"{name!r} cannot name a zone. Choose another, of letters, digits and _."
                )
            elif read := self.review.read(model, (*where, "zones", name), keys):
                zones[name] = read
        return zones if len(zones) == len(tables) else {}

    def output_of(self, signal: str) -> OutputTag | None:
        """The one output whose source is just this signal."""
        return tags[0] if len(tags := self._fed[canonical(signal)]) == 1 else None

    def range_of(self, signal: str, keys: ZoneSection, low: float = -math.inf) -> tuple[float, float]:
        if tag := self.output_of(signal):
            low, high = keys.range or (-math.inf, math.inf)
            return max(low, tag.limits.low), min(high, tag.limits.high)
        return keys.range or (low, math.inf)

    def place(self, name: str, where: Where, coordinator: Block, demands: dict[str, Expression | float]) -> None:
        if not (placed := self.rig.add_block(name, where, coordinator)):
            return
        zones = {}
        for index, (own, demand) in enumerate(demands.items()):
            told = {field: f"{name}.{own}.{field}" for field in zone.TOLD}
            for field, signal in told.items():
                self.rig.program.signals[signal], self.rig.circuit.owners[signal] = placed[field] + index, name
            inputs = {"demand": demand, **{field: parse(signal) for field, signal in told.items()}}
            zones[own] = self.rig.circuit.add(f"{name}.{own}", zone.Settings.model_validate(inputs))
        self.coordinators[name] = placed, zones

    def after_outputs(self, assembly: "Assembly") -> None:
        for coordinator, zones in self.coordinators.values():
            for index, placed in enumerate(zones.values()):
                for field, array in zone.HEARD.items():
                    self.rig.program.operate(
                        self.rig.circuit.stage, Op.COPY, placed[field], into=coordinator[array] + index
                    )

    @cached_property
    def _fed(self) -> dict[str | None, list[OutputTag]]:
        fed = defaultdict(list)
        for tag in self.rig.outputs.values():
            fed[tag.keys.source.name].append(tag)
        return fed
