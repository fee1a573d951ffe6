"""What the console needs of a rig that does not change from scan to scan."""

import ast
import math
from collections.abc import Iterator
from typing import Any

from controllers.execution.expressions.syntax import Expression
from hil.rig.parts.alarms import Alarms
from hil.rig.parts.picture import Picture
from hil.rig.rig import Rig

MOVING, USUAL = 0.05, 0.25
"""Seconds between two statuses: for a cart's picture, and for numbers."""
SIGNALS_A_SECOND = 4000
"""The most that a console asks for, so that a large rig is sent less often."""
SLOWEST = 2.0


def layout_of(rig: Rig) -> dict[str, Any]:
    picture = rig.part(Picture).keys
    wanted = MOVING if picture and picture.cart else USUAL
    return {
        "every": min(max(wanted, len(rig.program.columns) / SIGNALS_A_SECOND), SLOWEST),
        "signals": _signals(rig),
        "picture": picture and picture.model_dump(),
    }


def _signals(rig: Rig) -> dict[str, dict[str, Any]]:
    """The tags and setpoints, and any other signal that an alarm or an interlock watches."""
    signals: dict[str, dict[str, Any]] = {}
    for name, reading in rig.inputs.items():
        signals[name] = {"kind": "input", "range": _finite(reading.keys.range), "device": reading.station.name}
        signals[name]["description"] = reading.keys.description
    for name, (keys, _) in rig.setpoints.items():
        signals[name] = {"kind": "setpoint", "range": _finite(keys.range), "description": keys.description}
    for name, tag in rig.outputs.items():
        signals[name] = {"kind": "output", "range": [tag.limits.low, tag.limits.high], "device": tag.station.name}
        signals[name] |= {"description": tag.keys.description, "group": tag.keys.group, "safe": tag.keys.safe}

    def add(name: str, key: str, entry: object) -> None:
        signals.setdefault(rig.circuit.spelled(name), {}).setdefault(key, []).append(entry)

    for name, (alarm, _) in rig.part(Alarms).alarms.items():
        for wire in (wire for wire in (alarm.when, alarm.value) if isinstance(wire, Expression)):
            for read in wire.reads:
                if rig.circuit.spelled(read) not in rig.setpoints:
                    add(read, "alarms", name)
        if isinstance(alarm.value, Expression) and alarm.value.name:
            for side, level in (("above", alarm.above), ("below", alarm.below)):
                if isinstance(level, float) and math.isfinite(level):
                    add(alarm.value.name, "limits", {side: level})
    for interlock in rig.interlocks.values():
        for read, limit in _limits(interlock.when.tree):
            add(read, "limits", limit)
    return signals


def _finite(span: tuple[float, float] | None) -> tuple[float, float] | None:
    return span if span and all(map(math.isfinite, span)) else None


def _limits(tree: ast.AST) -> Iterator[tuple[str, dict[str, float]]]:
    """Those of a condition as plain as `temp > 1250` or `max(a, b) > 1380`."""
    match tree:
        case ast.Compare(left=left, ops=[op], comparators=[ast.Constant(value=int() | float() as level)]):
            side = {ast.Gt: "above", ast.GtE: "above", ast.Lt: "below", ast.LtE: "below"}.get(type(op))
            terms: list[ast.expr] = [left]
            if isinstance(left, ast.Call) and ast.unparse(left.func) == ("max" if side == "above" else "min"):
                terms = left.args
            yield from ((term.id, {side: level}) for term in terms if side and isinstance(term, ast.Name))
