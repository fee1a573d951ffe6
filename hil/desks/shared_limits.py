"""Raises an alarm while zones draw more than the limit that they share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from controllers.execution.program import Placed
from hil.desk import Desk
from hil.rig.parts.shared_limits import SharedLimits

if TYPE_CHECKING:
    from hil.rig.rig import Rig

MOST_NAMED = 5


class SharedLimitDesk(Desk):
    name: ClassVar = "shared_limits"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.part(SharedLimits).coordinators)

    def flags(self) -> Sequence[int]:
        return [placed["is_over"] for placed, _ in self.rig.part(SharedLimits).coordinators.values()]

    def notice(self) -> None:
        alarms = {
            f"{name}.excess": self._worded(name, placed, list(zones))
            for name, (placed, zones) in self.rig.part(SharedLimits).coordinators.items()
            if self.panel.get(placed["is_over"])
        }
        self.panel.annunciator.show(self.name, alarms, lingering=True)

    def _worded(self, name: str, placed: Placed, zones: list[str]) -> str:
        by_hand = [zone for i, zone in enumerate(zones) if not math.isnan(self.panel.get(placed["by_hand"] + i))]
        text = f"{name}: the zones draw more than their limit ({self.panel.diagnosis.shown(f'{name}.excess')})"
        return text + (f", with {', '.join(by_hand[:MOST_NAMED])} in manual" if by_hand else "")
