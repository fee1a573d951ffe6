"""`[programs]`: each is a block, whose level takes the place of its setpoint while it is under way."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from controllers.coordination import programmer
from controllers.coordination.recipe import Recipe
from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, nearest, parse
from controllers.execution.program import Placed
from hil.rig.faceplate import faceplate_of
from hil.rig.part import Part
from hil.rig.parts.loops import Loops, wire
from hil.rig.review import Review
from hil.rig.source import Where

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig


@dataclass
class PlacedProgram:
    name: str
    recipe: Recipe
    value: Expression | float
    placed: Placed
    groups: list[str] = field(default_factory=list)
    """Those whose outputs its setpoint moves. It runs only while all are armed."""


class Programs(Part):
    sections: ClassVar = {"programs": Recipe}
    named: ClassVar = ("programs",)
    order: ClassVar = -5

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.placed: dict[str, PlacedProgram] = {}
        self.recipes: dict[str, Recipe] = {}
        for name, where, table in review.entries("programs"):
            if (recipe := review.read(Recipe, where, table)) and self._fits(where, recipe):
                self.recipes[name] = recipe

    def check(self) -> None:
        """Only now are the loops known, whose measurements are the defaults."""
        for name, recipe in self.recipes.items():
            where = ("programs", name)
            if (value := self._value(where, recipe)) is None:
                continue
            low, high = self.rig.setpoints[recipe.setpoint][0].range or (-math.inf, math.inf)
            block = programmer.Settings.model_construct(recipe=recipe, value=value, low=low, high=high)
            if placed := self.rig.add_block(name, where, block):
                self.placed[name] = PlacedProgram(name, recipe, value, placed)

    def before_blocks(self, assembly: "Assembly") -> None:
        program, circuit = self.rig.program, self.rig.circuit
        for each in self.placed.values():
            groups = assembly.users.get(each.recipe.setpoint) or assembly.groups
            each.groups = list(groups)
            armed = circuit.lowering().fold(Op.AND, [Term(group.armed) for group in groups.values()])
            program.operate(circuit.stage, Op.COPY, armed.slot, into=each.placed["armed"])

    def after_outputs(self, assembly: "Assembly") -> None:
        for each in self.placed.values():
            placed, slot = each.placed, self.rig.setpoints[each.recipe.setpoint][1]["value"]
            self.rig.program.operate(self.rig.circuit.stage, Op.IF, placed["drives"], placed["level"], slot, into=slot)

    def _fits(self, where: Where, recipe: Recipe) -> bool:
        rig, name = self.rig, recipe.setpoint
        if name not in rig.setpoints:
            self.review.note(where, "setpoint", f"there is no setpoint {name!r}. {nearest(name, rig.setpoints)}")
            return False
        for number, segment in enumerate(recipe.segments, 1):
            if segment.to is not None and (reason := rig.refusal(name, segment.to)):
                self.review.note(where, "segments", f"segment {number}: {reason}")
            if segment.rate and (reason := segment.rate.misfit(rig.setpoints[name][0].unit)):
                self.review.note(where, "segments", f"the rate of segment {number}: {reason}")
        return True

    @cached_property
    def _measurements(self) -> dict[str, dict[str, Expression]]:
        """For each setpoint, what its loops measure, by the text."""
        found: dict[str, dict[str, Expression]] = {}
        for loop in self.rig.part(Loops).loops.values():
            plate = faceplate_of(self.rig, loop)
            if plate.adjusts and plate.value and plate.value.signal:
                source = (loop.controller and wire(loop.controller, "pv")) or parse(plate.value.signal)
                found.setdefault(plate.adjusts, {})[source.text] = source
        return found

    def _value(self, where: Where, recipe: Recipe) -> Expression | float | None:
        if recipe.value is not None:
            return recipe.value
        found = self._measurements.get(recipe.setpoint, {})
        if len(found) == 1:
            return next(iter(found.values()))
        if not found and not any(leg.band for leg in recipe.legs()):
            return parse(recipe.setpoint)
        # A loop with a mistake of its own is not found, and that is no fault of the program's.
        if found or not self.review.mistakes:
            loops = f"{len(found)} loops have" if found else "No loop has"
            advice = 'so say what it waits for, such as value = "temp".'
            self.review.note(where, "value", f"missing. {loops} the setpoint {recipe.setpoint}, {advice}")
        return None
