"""Looking at a rig without running it."""

from array import array
from typing import Any

import typer

from hil.cli.options import Json, Overrides, RigFile, aligned, answer, compiling


def check(rig_file: RigFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Validate a rig file, and show its wire addresses and the requests that it will make."""
    from controllers.execution import kinds
    from controllers.execution.durations import spell_duration
    from hil.rig.assembly import Assembly
    from hil.rig.rig import SCAN, Rig
    from hil.survey import describe

    rig = Rig.load(rig_file, overrides or ())
    assembly = Assembly(rig)
    if any(kinds.is_users(type(placed.block).__module__) for placed in rig.circuit.blocks.values()):
        with compiling():
            from controllers.execution.engine import Engine

            Engine(rig.program).sequence(SCAN)
    devices = {name: describe(assembly, station) for name, station in rig.equipment.stations.items()}
    lines = [f"{rig_file} is valid: {rig.name}, one scan each {spell_duration(rig.period)}"]
    for name, device in devices.items():
        times = ", ".join(f"{key} {spell_duration(device[key])}" for key in ("period", "timeout", "grace", "watchdog"))
        lines += ["", f"{name}  {device['url']}  ({times})", *aligned(_tags(device), "  "), "  requests:"]
        lines += aligned(
            (
                (r["request"], r["when"], ", ".join(r["tags"][:6]) + ", ..." * (len(r["tags"]) > 6))
                for r in device["requests"]
            ),
            "    ",
        )
    warnings = rig.warnings
    lines += [f"\nwarning: {warning}" for warning in warnings]
    answer(as_json, {"rig": rig.name, "period": rig.period, "devices": devices, "warnings": warnings}, lines)


def _tags(device: dict[str, Any]) -> list[tuple[str, str, str]]:
    rows = [(kind[:-1], name, place) for kind in ("inputs", "outputs") for name, place in device[kind].items()]
    return rows + [("heartbeat", "", device["heartbeat"])] * bool(device["heartbeat"])


def read(rig_file: RigFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read each input once. It never writes."""
    from hil.rig.rig import Rig
    from hil.survey import read_once

    inputs = read_once(Rig.load(rig_file, overrides or ()))
    rows = [(name, _reading(found)) for name, found in inputs.items()]
    failed = any(found["value"] is None for found in inputs.values())
    answer(as_json, {"inputs": inputs}, aligned(rows) or ["The rig has no inputs."], failed)


def _reading(found: dict[str, Any]) -> str:
    if found["value"] is None:
        return f"bad: {found['quality']}"
    is_single = found["raw"] % 1 and array("f", [found["raw"]])[0] == found["raw"]
    return f"{found['value']:.{7 if is_single else 10}g} {found['unit']}"


def register(app: typer.Typer) -> None:
    app.command()(check)
    app.command()(read)
