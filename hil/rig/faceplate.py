"""What a loop's faceplate shows, as far as the wiring tells."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING

from controllers.execution.expressions.syntax import Expression, canonical
from hil.rig.parts.loops import Loop, Loops, wire
from hil.rig.sections import NONE

if TYPE_CHECKING:
    from hil.rig.rig import Rig

Span = tuple[float, float] | None


@dataclass(frozen=True)
class Gauge:
    signal: str | None
    """The recorded signal. None for a setpoint that is a plain number."""
    unit: str = ""
    range: Span = None


@dataclass(frozen=True)
class Faceplate:
    value: Gauge | None
    setpoint: Gauge | None
    """The one that the loop works to."""
    output: Gauge
    adjusts: str | None
    """The entry of `[setpoints]` that moves it."""


def faceplate_of(rig: "Rig", loop: Loop) -> Faceplate:
    keys, shown = loop.keys, loop
    if loop.output and not loop.controller:
        part = rig.part(Loops)
        behind = [part.loops[name] for name in part.controllers_behind(rig.outputs[loop.output].keys.source)]
        aims = {(_signal(rig, other, "pv"), _signal(rig, other, "sp")) for other in behind}
        shown = behind[0] if len(aims) == 1 else loop
    value, setpoint, adjusts = _of_controller(rig, shown) if shown.controller else _of_output(rig, shown)
    if keys and keys.value:
        value = _gauge(rig, keys.value)
    if keys and keys.setpoint:
        adjusts, setpoint = keys.setpoint, setpoint if loop.controller else _gauge(rig, keys.setpoint)
    if value and setpoint and not value.range:
        value = Gauge(value.signal, value.unit or setpoint.unit, setpoint.range)
    return Faceplate(value, setpoint, _output(rig, loop), adjusts)


def _gauge(rig: "Rig", name: str) -> Gauge:
    if name in rig.outputs:
        tag = rig.outputs[name]
        return Gauge(name, tag.keys.unit, (tag.limits.low, tag.limits.high))
    keys = rig.inputs[name].keys if name in rig.inputs else rig.setpoints[name][0] if name in rig.setpoints else None
    return Gauge(name, keys.unit, keys.range) if keys else Gauge(name)


def _measured(rig: "Rig", loop: Loop) -> Gauge:
    assert loop.controller
    pv = wire(loop.controller, "pv")
    behind = {(g.unit, g.range) for name in rig.circuit.sensors_of(pv.reads if pv else ()) for g in [_gauge(rig, name)]}
    # Through arithmetic a reading may change its meaning, but a filter or a choice among like sensors keeps it.
    keeps = pv and len(behind) == 1 and not any(isinstance(node, ast.BinOp) for node in ast.walk(pv.tree))
    return Gauge(_signal(rig, loop, "pv"), *(behind.pop() if keeps else ()))


def _signal(rig: "Rig", loop: Loop, key: str) -> str | None:
    assert loop.controller
    source = wire(loop.controller, key)
    names = [f"{loop.name}.{key}", rig.circuit.spelled(source.name or "") if source else ""]
    return next((name for name in names if name in rig.program.columns), None)


def _of_controller(rig: "Rig", loop: Loop) -> tuple[Gauge, Gauge, str | None]:
    assert loop.controller
    sp, value = wire(loop.controller, "sp"), _measured(rig, loop)
    masters = [rig.circuit.blocks[name] for name in rig.part(Loops).controllers_behind(sp)]
    near = rig.circuit.upstream(sp.reads if sp else (), past=lambda placed: all(placed is not m for m in masters))
    setpoints = [name for name in near if name in rig.setpoints]
    alike = [name for name in setpoints if rig.setpoints[name][0].unit == value.unit]
    adjusts = next((names[0] for names in (setpoints, alike) if len(names) == 1), None)
    own = _gauge(rig, adjusts) if adjusts and (adjusts in alike or not loop.local) else value
    limits = getattr(masters[0].block, "limits", None) if len(masters) == 1 and sp and sp.name else None
    return value, Gauge(_signal(rig, loop, "sp"), own.unit, limits or own.range or value.range), adjusts


def _of_output(rig: "Rig", loop: Loop) -> tuple[Gauge | None, Gauge | None, str | None]:
    """Any other controller is known by the error that it takes: a reading less a setpoint, or the other way round."""
    circuit, keys = rig.circuit, rig.outputs[loop.name].keys
    behind = circuit.upstream(keys.source.reads)
    sensors, setpoints = [n for n in behind if n in rig.inputs], [n for n in behind if n in rig.setpoints]
    blocks = [circuit.blocks[circuit.owners[name]] for name in behind if name in circuit.owners]
    sources = [keys.source, *(source for placed in blocks for _, _, source in placed.inputs)]
    errors = list(dict.fromkeys(pair for source in sources for pair in _errors(rig, source)))
    if keys.controls and keys.controls != NONE:
        sensors, errors = [keys.controls], [pair for pair in errors if pair[0] == keys.controls]
    if len(errors) == 1:
        sensors, setpoints = [errors[0][0]], [errors[0][1]]
    adjusts = setpoints[0] if len(setpoints) == 1 else None
    return _gauge(rig, sensors[0]) if len(sensors) == 1 else None, _gauge(rig, adjusts) if adjusts else None, adjusts


def _errors(rig: "Rig", source: Expression) -> Iterator[tuple[str, str]]:
    for node in ast.walk(source.tree):
        match node:
            case ast.BinOp(left=ast.Name(id=left), op=ast.Sub(), right=ast.Name(id=right)):
                for reading, setpoint in permutations(map(rig.circuit.spelled, (left, right))):
                    if setpoint in rig.setpoints and len(sensors := rig.circuit.sensors_of([reading])) == 1:
                        yield sensors[0], setpoint


def _output(rig: "Rig", loop: Loop) -> Gauge:
    if loop.output:
        return _gauge(rig, loop.output)
    assert loop.controller
    name = loop.name if loop.name in rig.program.columns else f"{loop.name}.out"
    limits = getattr(loop.controller.block, "limits", None)
    aims = [(fed, wire(fed.controller, "sp")) for fed in loop.feeds if fed.controller]
    slaves = [fed for fed, sp in aims if sp and sp.name == canonical(name)]
    asked = _measured(rig, slaves[0]) if slaves else Gauge(None)
    return Gauge(name, asked.unit, limits or asked.range)
