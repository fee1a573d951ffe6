"""`[facts]`, `[coordinators]`, `[operations]` and `[tasks]`. A rig that has none of them loads none of their code."""

from typing import TYPE_CHECKING, ClassVar

from hil.organization.sections import CoordinatorSection, FactSection, OperationSection, TaskSection
from hil.rig.part import Part
from hil.rig.review import Review

if TYPE_CHECKING:
    from hil.organization.repertoire import Repertoire
    from hil.organization.wiring import Wiring
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig

NO_TASKS = "this rig has no tasks. Declare them in its rig file, with [tasks.NAME] and [operations.NAME]."


class Tasks(Part):
    sections: ClassVar = {
        "facts": FactSection,
        "coordinators": CoordinatorSection,
        "operations": OperationSection,
        "tasks": TaskSection,
    }
    named: ClassVar = ("facts", "coordinators")
    order: ClassVar = 100

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.repertoire: Repertoire | None = None
        self.wiring: Wiring | None = None
        if any(section in review.tables for section in self.sections):
            from hil.organization import repertoire, wiring

            self.repertoire = repertoire.Repertoire(rig, review)
            self.wiring = wiring.Wiring(rig, review, self.repertoire)

    def check(self) -> None:
        if self.repertoire and self.wiring:
            self.wiring.place()
            self.repertoire.check_orders()

    def after_outputs(self, assembly: "Assembly") -> None:
        if self.wiring:
            self.wiring.write_setpoints()
