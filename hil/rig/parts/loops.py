"""Finds a rig's loops in its wiring, and gives each the switches of its modes.

Every output is a loop, which its limiter can put in manual. So is every block that has a `pv` and an `sp` and follows
what was applied. Where such a block and an output have only each other, the two are one loop.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from controllers.execution.block import Section
from controllers.execution.blocks import cross_limit, expression
from controllers.execution.circuit import Switch
from controllers.execution.expressions.syntax import Expression, nearest
from controllers.execution.program import Placed
from hil.rig.part import Part
from hil.rig.review import Review

if TYPE_CHECKING:
    from hil.rig.rig import Rig

LoopMode = Literal["manual", "auto", "cascade"]


class LoopSection(Section):
    """`[loops.NAME]`, for an output or a PID. Only needed where what is found from the wiring does not suit."""

    mode: LoopMode | None = None
    """Its mode at the first start. By default cascade if it has that, else auto."""
    modes: list[LoopMode] | None = Field(None, min_length=1)
    """The only modes that it may be put in. By default all, but after a cross limit only its normal one."""
    value: str | None = None
    """The signal that its faceplate shows as the measurement."""
    setpoint: str | None = None
    """The setpoint that its faceplate lets an operator change."""
    description: str = ""
    """What it is, for people."""


@dataclass
class Loop:
    name: str
    hand: Switch
    """Whether it is in manual, and the value that it then gives."""
    output: str | None = None
    """None where its result goes through other blocks, or to several outputs."""
    controller: Placed | None = None
    local: Switch | None = None
    """For one whose `sp` follows a measurement: whether it has a setpoint of its own instead, and that."""
    feeds: list["Loop"] = field(default_factory=list)
    """The loops that take its result."""
    keys: LoopSection | None = None
    is_protected: bool = False
    """Whether it comes after a cross limit, which any mode but its normal one would pass by."""

    @property
    def possible(self) -> list[LoopMode]:
        return ["manual", "auto", "cascade"] if self.local else ["manual", "auto"]

    @property
    def modes(self) -> list[LoopMode]:
        if self.keys and self.keys.modes:
            return [mode for mode in self.possible if mode in self.keys.modes]
        return self.possible[-1:] if self.is_protected else self.possible

    @property
    def normal(self) -> LoopMode:
        return (self.keys and self.keys.mode) or self.modes[-1]

    def outputs(self) -> list[str]:
        """Those that it moves in the end."""
        found, seen = [self], {self.name}
        for loop in found:
            found += [fed for fed in loop.feeds if fed.name not in seen]
            seen.update(fed.name for fed in loop.feeds)
        return [loop.output for loop in found if loop.output]


def is_controller(placed: Placed) -> bool:
    return placed.tracks and "pv" in placed.layout.fields and "sp" in placed.layout.fields and "out" in placed.results


def wire(placed: Placed, key: str) -> Expression | None:
    """None where the input is a number."""
    return next((source for name, _, source in placed.inputs if name == key), None)


class Loops(Part):
    sections: ClassVar = {"loops": LoopSection}
    order: ClassVar = -10

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.loops: dict[str, Loop] = {}
        self.by_name: dict[str, Loop] = {}
        """A loop answers to its block's name and to its output's. Both are filled by `check`."""

    def refusal(self, name: str, mode: str | None = None) -> str | None:
        """Why a loop can never be put in a mode, if it cannot."""
        if not (loop := self.by_name.get(name)):
            return f"there is no loop {name!r}. {nearest(name, self.by_name)}"
        if mode is not None and mode not in loop.modes:
            return f"{name} has no {mode} mode. It has {' and '.join(loop.modes)}."
        return None

    def controllers_behind(self, source: Expression | None) -> list[str]:
        """The nearest ones."""
        circuit = self.rig.circuit
        near = circuit.upstream(source.reads if source else (), past=lambda placed: not is_controller(placed))
        owners = dict.fromkeys(circuit.owners[name] for name in near if name in circuit.owners)
        return [name for name in owners if is_controller(circuit.blocks[name])]

    def check(self) -> None:
        rig, blocks = self.rig, self.rig.circuit.blocks
        controllers = {name: placed for name, placed in blocks.items() if is_controller(placed)}
        sources = {name: wire(placed, "sp") for name, placed in controllers.items()}
        sources |= {name: rig.outputs[name].keys.source for name in rig.limiters}
        behind = {name: self.controllers_behind(source) if controllers else [] for name, source in sources.items()}
        takers: defaultdict[str, list[str]] = defaultdict(list)
        for taker, names in behind.items():
            for name in names:
                takers[name].append(taker)
        for name, placed in controllers.items():
            only = takers[name][0] if len(takers[name]) == 1 else ""
            direct = only in rig.limiters and behind[only] == [name] and self._is_direct(name, only)
            self._add_controller(name, placed, only if direct else None)
        for name in rig.limiters:
            if name not in self.by_name:
                self.loops[name] = self.by_name[name] = Loop(name, self._hand_of(name), name)
        for name, loop in self.loops.items():
            loop.feeds = [self.by_name[taker] for taker in takers.get(name, ()) if self.by_name[taker] is not loop]
        for name, loop in self.by_name.items():
            rig.program.signals.setdefault(f"{name}.manual", loop.hand.on)
            if loop.local:
                rig.program.signals.setdefault(f"{name}.local", loop.local.on)
        if limits := set(rig.circuit.of_kind(cross_limit.Settings)):
            for name, source in sources.items():
                before = rig.circuit.upstream(source.reads if source else ())
                self.by_name[name].is_protected |= any(rig.circuit.owners.get(signal) in limits for signal in before)
        self._read()

    def _is_direct(self, block: str, output: str) -> bool:
        circuit, reads = self.rig.circuit, self.rig.outputs[output].keys.source.reads
        near = circuit.upstream(reads, past=lambda placed: isinstance(placed.block, expression.Settings))
        return block in map(circuit.owners.get, near)

    def _hand_of(self, output: str) -> Switch:
        return Switch(self.rig.limiters[output]["manual"], self.rig.limiters[output]["by_hand"])

    def _switch(self, name: str, placed: Placed, key: str) -> Switch:
        slots = [self.rig.program.remember(f"{name} {key} {part}", 0.0) for part in Switch._fields]
        switch = self.rig.circuit.switches[placed[key]] = Switch(*slots)
        return switch

    def _add_controller(self, name: str, placed: Placed, output: str | None) -> None:
        rig, sp = self.rig, wire(placed, "sp")
        loop = Loop(name, self._hand_of(output) if output else self._switch(name, placed, "out"), output, placed)
        if sp and rig.circuit.sensors_of(sp.reads):
            loop.local = self._switch(name, placed, "sp")
        self.loops[name] = self.by_name[name] = self.by_name[output or name] = loop
        for key in ("pv", "sp"):
            source, signal = wire(placed, key), f"{name}.{key}"
            if signal not in rig.program.signals:
                rig.program.signals[signal], rig.circuit.owners[signal] = placed[key], name
                if source and (not source.name or (key == "sp" and loop.local)):
                    rig.program.publish(signal, placed[key])

    def _read(self) -> None:
        rig, review = self.rig, self.review
        sound = not review.mistakes
        for name, where, table in review.entries("loops"):
            if not (keys := review.read(LoopSection, where, table)) or not sound:
                continue
            if reason := self.refusal(name):
                review.note(where, None, reason)
                continue
            loop = self.by_name[name]
            if loop.keys:
                review.note(where, None, f"{loop.name} and {loop.output} are one loop. Keep one of the two tables.")
            loop.keys, loop.is_protected = None, loop.is_protected and not keys.modes
            for mode in keys.modes or ():
                if reason := self.refusal(name, mode):
                    review.note(where, "modes", reason)
            if keys.value is not None and keys.value not in rig.program.columns:
                review.note(where, "value", f"there is no such signal. {nearest(keys.value, rig.program.columns)}")
            if keys.setpoint is not None and keys.setpoint not in rig.setpoints:
                review.note(where, "setpoint", f"there is no such setpoint. {nearest(keys.setpoint, rig.setpoints)}")
            loop.keys = keys
            if loop.modes:
                self._start(loop, where)

    def _start(self, loop: Loop, where: tuple[str, ...]) -> None:
        if reason := self.refusal(loop.name, loop.normal):
            self.review.note(where, "mode", reason)
        elif loop.local and loop.normal == "auto":
            advice = "Start it in manual or cascade, or wire its sp to a setpoint."
            self.review.note(where, "mode", f"it has no setpoint of its own to start in auto with. {advice}")
        self.rig.program.values[loop.hand.on] = float(loop.normal == "manual")
