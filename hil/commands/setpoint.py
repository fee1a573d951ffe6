"""`hil set`"""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from hil.command import Answer, Command
from hil.text import with_unit

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class Set(Command):
    """Change a setpoint."""

    verb: ClassVar = "set"

    name: str
    """The setpoint."""
    value: float = Field(allow_inf_nan=True)
    """A finite number within its range."""

    def mistakes(self, rig: "Rig") -> list[str]:
        return [reason] if (reason := rig.refusal(self.name, self.value)) else []

    def obey(self, panel: "Panel") -> Answer:
        before, unit = panel.set(self.name, self.value), panel.rig.setpoints[self.name][0].unit
        panel.event("set", f"{self.name}: {before:g} -> {with_unit(self.value, unit)}")
        return {"name": self.name, "before": before, "value": self.value, "unit": unit}
