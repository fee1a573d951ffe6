"""Looking into a device before its tags are written down."""

from typing import Annotated

import typer

from hil.cli.options import Json, answer
from hil.errors import Mistake

RigOrUrl = Annotated[str, typer.Argument(metavar="RIG_OR_URL", help="A rig file, or a device's URL.")]
DeviceName = Annotated[str | None, typer.Option(metavar="NAME", help="Which of a rig file's devices.")]
DeviceKeys = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the rig file or, with a URL, of the device."),
]
USUAL_NODES, MOST_REGISTERS = 200, 125


def probe(
    rig_or_url: RigOrUrl,
    place: Annotated[
        str | None,
        typer.Argument(metavar="[ADDRESS|NODE]", help="A Modbus address, or the OPC UA node to start from."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help="How many registers to show (1), or the most variables (200)."),
    ] = None,
    find: Annotated[
        float | None,
        typer.Option(metavar="VALUE", help="Name the address, type, order and scale that read as the panel shows."),
    ] = None,
    device: DeviceName = None,
    overrides: DeviceKeys = None,
    as_json: Json = False,
) -> None:
    """Show a Modbus register in every type and order, or browse an OPC UA server. It never writes."""
    import asyncio

    from drivers.modbus.unit import Unit
    from drivers.opcua.settings import Settings
    from hil.cli import findings
    from hil.rig.target import targets

    target, *others = (named := targets(rig_or_url, device, overrides or ())).values()
    if others:
        raise Mistake(f"{rig_or_url} has several devices. Choose one with --device: {', '.join(named)}.")
    if isinstance(target.device, Unit):
        if place is None:
            raise Mistake(f"name the register to show, as in: hil probe {rig_or_url} 40001")
        if (count or 1) > MOST_REGISTERS:
            raise Mistake(f"--count: at most {MOST_REGISTERS} registers are shown at a time.")
        found = asyncio.run(findings.registers(target, place, count or 1, find))
    elif isinstance(target.device, Settings):
        if find is not None:
            raise Mistake("--find is for Modbus. An OPC UA server says each node's type itself.")
        found = asyncio.run(findings.nodes(target, place, count or USUAL_NODES))
    else:
        raise Mistake(f"{target.device.url} has neither registers nor nodes. hil read shows what it answers.")
    answer(as_json, *found)


def register(app: typer.Typer) -> None:
    app.command()(probe)
