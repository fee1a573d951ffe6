"""Raises an alarm for as long as a backup stands in for a controller that has failed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from controllers.execution.blocks import fallback
from controllers.execution.program import Placed
from hil.commands.fallback import CAUSES, fallbacks_of, in_use
from hil.desk import Desk
from hil.rig.parts.loops import wire

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class FallbackDesk(Desk):
    name: ClassVar = "fallbacks"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(fallbacks_of(rig))

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._blocks = fallbacks_of(self.rig)

    def flags(self) -> Sequence[int]:
        return [placed["cause"] for placed in self._blocks.values()]

    def notice(self) -> None:
        alarms = {
            name: f"{name}: the backup ({_wired(placed, 'backup')}) has taken over, since {CAUSES[cause]}"
            for name, placed in self._blocks.items()
            if fallback.NONE < (cause := self.panel.get(placed["cause"])) < fallback.ORDERED
        }
        self.panel.annunciator.show(self.name, alarms)

    def status(self) -> dict[str, Any]:
        return {
            name: {
                "use": in_use(self.panel, placed),
                "reason": CAUSES.get(self.panel.get(placed["cause"])),
                "returns_by_itself": self._returns_by_itself(placed),
                **{key: _wired(placed, key) for key in ("primary", "backup")},
            }
            for name, placed in self._blocks.items()
        }

    def kept(self) -> dict[str, float]:
        return {name: cause for name, placed in self._blocks.items() if (cause := self.panel.get(placed["cause"]))}

    def restore(self, kept: dict[str, float], outage: float | None) -> None:
        """A restart does not mend a controller."""
        for name in sorted(kept.keys() & self._blocks.keys()):
            self.panel.put(self._blocks[name]["cause"], kept[name])

    def _returns_by_itself(self, placed: Placed) -> bool:
        cause, returned, returns, after = (
            self.panel.get(placed[k]) for k in ("cause", "returned", "returns", "back_after")
        )
        return after > 0 and returned < returns and cause != fallback.ORDERED


def _wired(placed: Placed, key: str) -> str:
    return source.text if (source := wire(placed, key)) else f"{getattr(placed.block, key):g}"
