"""Puts a test behind one of a rig's PIDs, as overrides of the rig file, which itself stays as it is."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from controllers.design.identification.gains import Gains
from controllers.execution.blocks import pid
from controllers.execution.expressions.syntax import Expression, canonical, nearest
from hil.errors import Mistake
from hil.rig.editing import duration_text
from hil.rig.rig import Rig

BLOCK = "autotune"


@dataclass(frozen=True)
class Bounds:
    test: str
    excursion: float
    amplitude: float | None = None
    lowest: float | None = None
    highest: float | None = None
    settle: float | None = None
    within: float | None = None


class LoopTest:
    def __init__(self, rig: Rig, name: str | None, bounds: Bounds) -> None:
        self.rig, self.name = rig, _chosen(rig, name)
        placed = rig.circuit.blocks[self.name]
        assert isinstance(placed.block, pid.Settings)
        loop = self.pid = placed.block
        self.period = placed.every * rig.period
        if BLOCK in rig.program.signals or BLOCK in rig.circuit.blocks:
            raise Mistake(f"the test needs the name {BLOCK!r}, which the rig file has taken. Rename that signal.")
        low, high = loop.limits or (bounds.lowest, bounds.highest)
        if low is None or high is None:
            raise Mistake(f"{self.name} has no limits, and feeds no output directly. Give --lowest and --highest.")
        low = low if bounds.lowest is None else max(low, bounds.lowest)
        high = high if bounds.highest is None else min(high, bounds.highest)
        if not low < high:
            raise Mistake(f"--lowest and --highest leave {self.name} no room: from {low:g} to {high:g}.")
        pace = max(loop.ti if isinstance(loop.ti, float) else 0.0, 40 * self.period)
        self.settle = bounds.settle or pace
        self.within = bounds.within or 100 * pace
        self.amplitude = bounds.amplitude or (high - low) / 10
        self.limits = low, high
        self.keys: dict[str, Any] = {
            "kind": "experiment",
            "input": self.name,
            "pv": _text(loop.pv),
            "test": bounds.test,
            "amplitude": self.amplitude,
            "excursion": bounds.excursion,
            "limits": self.limits,
            "settle": duration_text(self.settle),
            "within": duration_text(self.within),
            "action": loop.action,
        }
        # Without integral action it never gets to its setpoint.
        self.keys |= {"sp": _text(loop.sp)} if loop.ti else {}
        self.keys |= {"every": duration_text(loop.every, 12)} if loop.every else {}
        self.rewired = dict(self._readers())
        if not self.rewired:
            raise Mistake(f"nothing takes the result of {self.name}, so a test of it would move nothing.")

    @property
    def overrides(self) -> list[str]:
        keys: dict[str, Any] = {f"blocks.{BLOCK}.{key}": value for key, value in self.keys.items()} | self.rewired
        # Its limits may have come from the output, which it no longer feeds.
        keys |= {f"blocks.{self.name}.limits": self.pid.limits} if self.pid.limits else {}
        return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]

    @property
    def gains(self) -> Gains | None:
        """The present ones. None if an expression schedules any."""
        loop = self.pid
        if isinstance(loop.kp, Expression) or isinstance(loop.ti, Expression) or isinstance(loop.td, Expression):
            return None
        return Gains(loop.kp * (1 if loop.action == "heating" else -1), loop.ti, loop.td, loop.derivative_filter)

    def _readers(self) -> Iterator[tuple[str, str]]:
        """Each key that takes the PID's result, with the test's in its place. Interlocks go on seeing what is sent."""
        rig, own = self.rig, canonical(self.name)
        word = re.compile(rf"(?<![\w.]){re.escape(own)}(?![\w.(])")
        wires = [("outputs", name, "source", tag.keys.source) for name, tag in rig.outputs.items()]
        wires += [("interlocks", name, "when", keys.when) for name, keys in rig.interlocks.items()]
        wires += [("blocks", name, key, e) for name, p in rig.circuit.blocks.items() for key, _, e in p.inputs]
        for section, name, key, expression in wires:
            if own in expression.reads and name != self.name:
                written = rig.source.tables.get(section, {}).get(name, {}).get(key)
                if not isinstance(written, str):
                    raise Mistake(
                        f"{name} reads {self.name} in a way that a test cannot stand in for. Put a block of the kind "
                        '"expression" between them.'
                    )
                yield f"{section}.{name}.{key}", word.sub(f"{BLOCK}.out", canonical(written))


def _chosen(rig: Rig, name: str | None) -> str:
    loops = list(rig.circuit.of_kind(pid.Settings))
    if name in rig.outputs and (source := rig.circuit.spelled(rig.outputs[name].keys.source.name or "")) in loops:
        return source
    if not loops:
        raise Mistake(f"{rig.source.path.name} has no pid block to tune.")
    if name is None and loops[1:]:
        raise Mistake(f"the rig has several PIDs. Choose one with --loop: {', '.join(loops[:20])}.")
    if name is not None and name not in loops:
        raise Mistake(f"--loop: there is no PID {name!r}. {nearest(name, loops)}")
    return name or loops[0]


def _text(value: Expression | float) -> str | float:
    return value.text if isinstance(value, Expression) else value
