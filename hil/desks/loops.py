"""Describes each loop for a faceplate, and carries its mode over a restart."""

from collections.abc import Iterable, Iterator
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
        moved = np.flatnonzero((switches := self._lane.take(self._switches)) + self._normal)
        if (state := switches.tobytes() + self._lane.take(self._by_hand[moved]).tobytes()) != self._kept[0]:
            self._kept = state, self._entries(moved)
        return self._kept[1]

    def _entries(self, moved: Iterable[int]) -> dict[str, Any]:
        return {
            loop.name: {
                "normal": loop.normal,
                "moves": loop.output,
                "mode": mode_of(self.panel, loop),
                "output": self.panel.get(loop.hand.value) if self.panel.get(loop.hand.on) else None,
                "setpoint": self.panel.get(loop.local.value) if loop.local else None,
            }
            for loop in (self._owners[index] for index in moved)
        }

    def objections(self, other: "Rig") -> Iterator[str]:
        """A loop that has been taken in hand must not go back into control by itself."""
        for name, entry in self.kept().items():
            if self._is_in_hand(self._loops[name]) and not _can_stay(other, name, entry):
                yield f"{name} is in {entry['mode']}, and could not stay so in the new version. Change its mode first."

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        panel = self.panel
        for name, entry in kept.items():
            if not (loop := _successor(self.rig, name, entry)):
                continue
            mode, own = entry["mode"], bool(loop.local) and entry["mode"] == "auto"
            if (outage is not None and entry["normal"] != loop.normal) or not _can_stay(self.rig, name, entry):
                panel.event("note", f"{name} starts in {loop.normal}, and not in {mode}, since its tables have changed")
                continue
            panel.put(loop.hand.on, mode == "manual")
            if loop.local and own:
                panel.put(loop.local.on, True)
                panel.put(loop.local.value, entry["setpoint"])
            if outage is not None and mode != loop.normal:
                panel.event("note", f"{name} starts in {mode}, as it was left")
            elif outage is None and mode == "manual" and entry["moves"] == loop.output:
                panel.put(loop.hand.value, entry["output"])

    def _is_in_hand(self, loop: Loop) -> bool:
        return any(self.panel.get(switch.on) for switch in (loop.hand, loop.local) if switch)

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


def _successor(rig: "Rig", name: str, entry: dict[str, Any]) -> Loop | None:
    loops = rig.part(Loops).by_name
    return loops.get(name) or loops.get(entry.get("moves", name))


def _can_stay(rig: "Rig", name: str, entry: dict[str, Any]) -> bool:
    if not (loop := _successor(rig, name, entry)) or entry["mode"] not in loop.modes:
        return False
    if not (loop.local and entry["mode"] == "auto"):
        return True
    value, gauge = entry["setpoint"], faceplate_of(rig, loop).setpoint
    span = gauge.range if gauge else None
    return value is not None and (not span or span[0] <= value <= span[1])
