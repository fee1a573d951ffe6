"""`hil fallback`"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal

from controllers.execution.blocks import fallback
from controllers.execution.expressions.syntax import nearest
from controllers.execution.program import Placed
from hil.command import Answer, Command
from hil.errors import Failure

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

CAUSES = {
    fallback.BAD: "the primary gave a bad value",
    fallback.OUT_OF_RANGE: "the primary left its range",
    fallback.OUT_OF_ENVELOPE: "the primary left its envelope",
    fallback.ORDERED: "it was told to",
}


def fallbacks_of(rig: "Rig") -> dict[str, Placed]:
    return rig.circuit.of_kind(fallback.Settings)


def in_use(panel: "Panel", placed: Placed) -> str:
    return "backup" if panel.get(placed["cause"]) else "primary"


class Fallback(Command):
    """Give control back to the primary of a `fallback` block, or to its backup, without a bump."""

    verb: ClassVar = "fallback"

    name: str
    """The block."""
    use: Literal["primary", "backup"]
    """Which is to be in control."""

    def mistakes(self, rig: "Rig") -> Iterator[str]:
        if self.name not in (known := fallbacks_of(rig)):
            yield f"there is no fallback block {self.name!r}. {nearest(self.name, known)}"

    def obey(self, panel: "Panel") -> Answer:
        placed = panel.rig.circuit.blocks[self.name]
        before, has_run = in_use(panel, placed), not panel.get(placed["first"])
        if self.use == "primary":
            fault = panel.get(placed["fault"]) or (panel.get(placed["outside"]) and fallback.OUT_OF_ENVELOPE)
            if before == "backup" and fault:
                raise Failure(f"the backup stays in control of {self.name}: {CAUSES[fault]}, and is not fit yet.")
            panel.put(placed["returned"], 0.0)
        elif has_run and not math.isfinite(panel.get(placed["backup"])):
            raise Failure(f"the backup of {self.name} has no good value.")
        panel.put(placed["cause"], fallback.ORDERED if self.use == "backup" else fallback.NONE)
        if before != self.use:
            panel.event("fallback", f"{self.name}: {before} -> {self.use}")
        if desk := panel.tiers.desks.get("fallbacks"):
            panel.tiers.touch(desk)
        return {"name": self.name, "before": before, "use": self.use}
