"""`hil mode`"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from controllers.execution.expressions.syntax import Expression
from hil.command import Answer, Command
from hil.commands.setpoint import Set
from hil.errors import Failure
from hil.rig.faceplate import Gauge, faceplate_of
from hil.rig.parts.loops import Loop, LoopMode, Loops
from hil.rig.sections import Number
from hil.text import with_unit

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


def mode_of(panel: "Panel", loop: Loop) -> LoopMode:
    if panel.get(loop.hand.on):
        return "manual"
    return "cascade" if loop.local and not panel.get(loop.local.on) else "auto"


class Mode(Command):
    """Change a loop's mode, without a bump, or its output while it is in manual."""

    verb: ClassVar = "mode"

    loop: str
    """The name of an output, or of a PID."""
    mode: LoopMode | None = None
    """By default, the one that it is in."""
    output: Number | None = None
    """Its output, in manual. By default, that stays where it is."""
    setpoint: Number | None = None
    """Its setpoint. A loop that has a cascade takes one only in auto."""

    def mistakes(self, rig: "Rig") -> Iterator[str]:
        if reason := rig.part(Loops).refusal(self.loop, self.mode):
            yield reason
            return
        loop = rig.part(Loops).by_name[self.loop]
        if self.mode is None and self.output is None and self.setpoint is None:
            yield f"give {self.loop} a mode, an output or a setpoint. It has {' and '.join(loop.modes)}."
        if self.output is not None:
            if self.mode not in (None, "manual"):
                yield f"an output can be given only in manual, and not in {self.mode}."
            yield from _outside(self.output, faceplate_of(rig, loop).output, f"the output of {self.loop}")
        if self.setpoint is not None:
            yield from self._setpoint_mistakes(rig, loop, self.setpoint)

    def _setpoint_mistakes(self, rig: "Rig", loop: Loop, value: float) -> Iterator[str]:
        plate = faceplate_of(rig, loop)
        if loop.local and plate.setpoint:
            if self.mode not in (None, "auto"):
                yield f"{self.loop} takes a setpoint only in auto, and not in {self.mode}."
            yield from _outside(value, plate.setpoint, f"the setpoint of {self.loop}")
        elif plate.adjusts:
            yield from Set(name=plate.adjusts, value=value).mistakes(rig)
        else:
            yield f"no one setpoint belongs to {self.loop}. Change one by its name, with set."

    def obey(self, panel: "Panel") -> Answer:
        loop = panel.rig.part(Loops).by_name[self.loop]
        before, plate = mode_of(panel, loop), faceplate_of(panel.rig, loop)
        mode = self.mode or before
        self._check(panel, loop, before, mode)
        if self.setpoint is not None and not loop.local and plate.adjusts:
            Set(name=plate.adjusts, value=self.setpoint).obey(panel)
        if mode != before:
            self._switch(panel, loop, mode)
            panel.event("mode", f"{loop.name}: {before} -> {mode}")
        if self.output is not None:
            _give(panel, loop.hand.value, self.output, f"output of {loop.name}", plate.output)
        if self.setpoint is not None and loop.local and plate.setpoint:
            _give(panel, loop.local.value, self.setpoint, f"setpoint of {loop.name}", plate.setpoint)
        if desk := panel.tiers.desks.get("loops"):
            panel.tiers.touch(desk)
        units = {"output": plate.output.unit, "setpoint": plate.setpoint.unit if plate.setpoint else ""}
        return {"loop": loop.name, "before": before, "mode": mode, "units": units} | _held_by_hand(panel, loop)

    def _check(self, panel: "Panel", loop: Loop, before: LoopMode, mode: LoopMode) -> None:
        groups = {panel.rig.outputs[name].keys.group for name in loop.outputs()}
        armed = any(panel.get(panel.groups[name].armed) for name in groups)
        if self.output is not None:
            if mode != "manual":
                raise Failure(f"{self.loop} is in {mode}. Put it in manual to give it an output.")
            if not armed:
                raise Failure(f"the output of {self.loop} follows its present value until it is armed. Arm it first.")
            if loop.feeds and all(_ignores_master(panel, fed) for fed in loop.feeds):
                fed = loop.feeds[0]
                raise Failure(f"{self.loop} moves nothing while {fed.name} is in {mode_of(panel, fed)}.")
        if self.setpoint is not None and loop.local and mode != "auto":
            raise Failure(f"{self.loop} is in {mode}. Put it in auto to give it a setpoint.")
        if armed and mode not in (before, "manual") and (lack := _lacking(panel, loop, mode)):
            raise Failure(f"{self.loop} stays in {before}, since {lack}.")

    def _switch(self, panel: "Panel", loop: Loop, mode: LoopMode) -> None:
        if loop.local and loop.controller and mode == "auto":
            present = [panel.get(loop.controller[key]) for key in ("sp", "pv")]
            known = [value for value in (*present, self.setpoint) if value is not None and math.isfinite(value)]
            if not known:
                raise Failure(f"{self.loop} has no good value to take as its setpoint. Give it one.")
            panel.put(loop.local.value, known[0])
        if loop.local:
            panel.put(loop.local.on, mode == "auto")
        panel.put(loop.hand.on, mode == "manual")
        if mode != "manual":
            # What tracking cannot take up, in a controller that has no integral, then fades away at the output.
            for name in loop.outputs():
                panel.put(panel.rig.limiters[name]["engaged"], False)


def _outside(value: float, gauge: Gauge, what: str) -> Iterator[str]:
    if gauge.range and not gauge.range[0] <= value <= gauge.range[1]:
        yield f"{value:g} is outside the range of {what}, [{gauge.range[0]:g}, {gauge.range[1]:g}]."


def _give(panel: "Panel", slot: int, value: float, what: str, gauge: Gauge) -> None:
    panel.event("set", f"{what}: {panel.get(slot):g} -> {with_unit(value, gauge.unit)}")
    panel.put(slot, value)


def _ignores_master(panel: "Panel", loop: Loop) -> bool:
    return bool(panel.get(loop.hand.on) or (loop.local and panel.get(loop.local.on)))


def _held_by_hand(panel: "Panel", loop: Loop) -> Answer:
    local = loop.local and panel.get(loop.local.on)
    return {
        "output": panel.get(loop.hand.value) if panel.get(loop.hand.on) else None,
        "setpoint": panel.get(loop.local.value) if loop.local and local else None,
    }


def _lacking(panel: "Panel", loop: Loop, mode: LoopMode) -> str | None:
    """What a mode needs that has no good value now."""
    rig, own_setpoint = panel.rig, bool(loop.local) and mode == "auto"
    needs: list[tuple[int, Expression]] = []
    if loop.controller:
        for (key, term), (_, _, source) in zip(rig.circuit.wires[loop.name], loop.controller.inputs, strict=True):
            if not (key == "sp" and own_setpoint):
                needs.append((term.operands[-1].slot if key == "sp" and loop.local else term.slot, source))
    if loop.output and not own_setpoint:
        needs.append((rig.limiters[loop.output]["source"], rig.outputs[loop.output].keys.source))
    for slot, source in needs:
        if not math.isfinite(panel.get(slot)):
            sensors = rig.circuit.sensors_of(source.reads)
            bad = [f"{name} is bad ({fault})" for name in sensors if (fault := panel.diagnosis.fault(name))]
            return bad[0] if bad else f"{source.text} has no good value"
    return None
