"""`hil program`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from controllers.execution.expressions.syntax import nearest
from hil.command import Answer, Command
from hil.desks.programs import ProgramDesk
from hil.rig.parts.programs import Programs

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class Program(Command):
    """Start, hold, resume or abort a ramp and soak program, or skip the rest of its segment."""

    verb: ClassVar = "program"

    action: Literal["start", "hold", "resume", "skip", "abort"]
    """What to do."""
    name: str | None = None
    """The program. By default the only one, or the only one that is under way."""
    segment: int | None = Field(None, ge=1)
    """The segment to start at. By default, the first."""

    def mistakes(self, rig: "Rig") -> Iterator[str]:
        recipes = rig.part(Programs).recipes
        if not recipes:
            yield "this rig has no programs. Add a table [programs.NAME] to its file."
        elif self.name is not None and self.name not in recipes:
            yield f"there is no program {self.name!r}. {nearest(self.name, recipes)}"
        elif self.action != "start":
            yield from ["only a start takes a segment."] * (self.segment is not None)
        elif self.name is None and len(recipes) > 1:
            yield f"say which program to start. {nearest('', recipes)}"
        elif (self.segment or 1) > (count := len(recipes[self.name or next(iter(recipes))].segments)):
            yield f"there is no segment {self.segment}. The last is {count}."

    def obey(self, panel: "Panel") -> Answer:
        desk = panel.tiers[ProgramDesk]
        firing = desk.chosen(self.name)
        before = firing.state
        if self.action == "start":
            firing.start(self.segment or 1)
        else:
            getattr(firing, self.action)()
        desk.show_alarms()
        unarmed = firing.state == "running" and not all(panel.get(panel.groups[name].armed) for name in firing.groups)
        facts = {"before": before, "state": firing.state, "text": firing.last_word, "unarmed": unarmed}
        return {"program": firing.name} | facts
