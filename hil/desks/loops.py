"""Describes each loop for a faceplate, and carries its mode over a restart."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hil.commands.mode import mode_of
from hil.desk import Desk
from hil.rig.faceplate import faceplate_of
from hil.rig.parts.loops import Loop, Loops

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class LoopDesk(Desk):
    name: ClassVar = "loops"
    tabular: ClassVar = True

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.part(Loops).loops)

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._loops = self.rig.part(Loops).loops
        self._plates = {name: self._plate(loop) | {"mode": loop.normal} for name, loop in self._loops.items()}
        switches = [(loop, switch.on) for loop in self._loops.values() for switch in (loop.hand, loop.local) if switch]
        self._owners, self._switches = [loop for loop, _ in switches], np.array([slot for _, slot in switches])
        self._normal = np.array([self.rig.program.values[slot] for _, slot in switches])
        self._lane, self._told = np.asarray(panel.image.values), self._normal
        pairs = [(loop.hand.value, (loop.local or loop.hand).value) for loop in self._owners]
        self._by_hand = np.array(pairs, np.intp)
        self._kept: tuple[bytes, dict[str, Any]] = b"", {}

    def status(self) -> dict[str, Any]:
        before, self._told = self._told, self._lane.take(self._switches)
        for loop in (self._owners[index] for index in np.flatnonzero(self._told != before)):
            self._plates[loop.name] = self._plates[loop.name] | {"mode": mode_of(self.panel, loop)}
        return dict(self._plates)

    def kept(self) -> dict[str, Any]:
        moved = np.flatnonzero((switches := self._lane.take(self._switches)) != self._normal)
        if (state := switches.tobytes() + self._lane.take(self._by_hand[moved]).tobytes()) != self._kept[0]:
            self._kept = state, self._entries(moved)
        return self._kept[1]

    def _entries(self, moved: Iterable[int]) -> dict[str, Any]:
        return {
            loop.name: {
                "normal": loop.normal,
                "mode": mode_of(self.panel, loop),
                "output": self.panel.get(loop.hand.value) if self.panel.get(loop.hand.on) else None,
                "setpoint": self.panel.get(loop.local.value) if loop.local else None,
            }
            for loop in (self._owners[index] for index in moved)
        }

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        panel, part = self.panel, self.rig.part(Loops)
        for name, entry in kept.items():
            if not (loop := part.by_name.get(name)):
                continue
            mode, own = entry["mode"], bool(loop.local) and entry["mode"] == "auto"
            if entry["normal"] != loop.normal or mode not in loop.modes or (own and not self._fits(loop, entry)):
                panel.event("note", f"{name} starts in {loop.normal}, and not in {mode}, since its tables have changed")
                continue
            panel.put(loop.hand.on, mode == "manual")
            if loop.local and own:
                panel.put(loop.local.on, True)
                panel.put(loop.local.value, entry["setpoint"])
            if outage is not None:
                panel.event("note", f"{name} starts in {mode}, as it was left")
            elif mode == "manual":
                panel.put(loop.hand.value, entry["output"])

    def _fits(self, loop: Loop, entry: dict[str, Any]) -> bool:
        value, span = entry["setpoint"], self._plates[loop.name]["setpoint"]["range"]
        return value is not None and (not span or span[0] <= value <= span[1])

    def _plate(self, loop: Loop) -> dict[str, Any]:
        plate, output = faceplate_of(self.rig, loop), self.rig.outputs.get(loop.output or "")
        shown = {"value": plate.value, "setpoint": plate.setpoint, "output": plate.output}
        gauges: dict[str, Any] = {key: gauge and dict(vars(gauge)) for key, gauge in shown.items()}
        if gauges["setpoint"] and loop.controller and not gauges["setpoint"]["signal"]:
            gauges["setpoint"]["fixed"] = self.rig.program.values[loop.controller["sp"]]
        return gauges | {
            "description": (loop.keys and loop.keys.description) or (output.keys.description if output else ""),
            "modes": loop.modes,
            "normal": loop.normal,
            "adjusts": plate.adjusts,
            "feeds": [fed.name for fed in loop.feeds],
            "groups": list(dict.fromkeys(self.rig.outputs[name].keys.group for name in loop.outputs())),
        }
