"""Operating the coordination tier of a rig that is running: modes, alarms and programs."""

from typing import Annotated

import typer

from hil.cli.options import Data, Json, aligned, answer


def register(app: typer.Typer) -> None:
    app.command()(mode)


def mode(
    loop: Annotated[str | None, typer.Argument(help="An output, or a PID. With none, list the loops.")] = None,
    to: Annotated[str | None, typer.Argument(metavar="[MODE]", help="manual, auto or cascade.")] = None,
    output: Annotated[float | None, typer.Option(help="Its output, in manual.")] = None,
    setpoint: Annotated[float | None, typer.Option(help="Its setpoint.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Put a loop in manual, auto or cascade without a bump, or set its output by hand."""
    from hil.api.client import Client
    from hil.cli.status_lines import loop_rows

    if loop is None:
        status = Client(data).status()
        lines = aligned(loop_rows(status)) or ["This rig has no loops."]
        return answer(as_json, {"loops": status["tiers"].get("loops") or {}}, lines)
    found = Client(data).command("mode", loop=loop, mode=to and to.lower(), output=output, setpoint=setpoint)
    was = "" if found["before"] == found["mode"] else f" was in {found['before']}, and"
    held = "".join(f", with its {key} at {found[key]:g}" for key in ("output", "setpoint") if found[key] is not None)
    return answer(as_json, found, [f"{found['loop']}{was} is in {found['mode']}{held}."])
