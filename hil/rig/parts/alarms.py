"""`[alarms]`, and the timer that wakes the list of alarms."""

import math
from typing import TYPE_CHECKING, ClassVar

from controllers.coordination import alarm
from controllers.execution.expressions.operations import Op
from controllers.execution.program import TIME, Placed, Role
from hil.rig.part import Part
from hil.rig.review import Review

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig


class Alarms(Part):
    sections: ClassVar = {"alarms": alarm.Settings}
    named: ClassVar = ("alarms",)

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.alarms: dict[str, tuple[alarm.Settings, Placed]] = {}
        for name, where, table in review.entries("alarms"):
            if (keys := review.read(alarm.Settings, where, table)) and (placed := rig.add_block(name, where, keys)):
                self.alarms[name] = keys, placed
        self.due = rig.program.reserve([math.inf], Role.STATE)
        self.is_due = rig.program.reserve([0.0])

    def after_outputs(self, assembly: "Assembly") -> None:
        self.rig.program.operate(self.rig.circuit.stage, Op.AT_MOST, self.due, TIME, into=self.is_due)
