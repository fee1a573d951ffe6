"""Operating the coordination tier of a rig that is running: modes, alarms and programs."""

from typing import Annotated

import typer

from hil.cli.options import Data, Json, aligned, answer
from hil.text import with_unit

AlarmName = Annotated[str, typer.Argument(metavar="ALARM", help="Its name, as hil alarms shows it.")]


def register(app: typer.Typer) -> None:
    for command in (mode, alarms, ack, shelve, unshelve, program, fallback):
        app.command()(command)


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
    given = {key: with_unit(found[key], unit) for key, unit in found["units"].items() if found[key] is not None}
    held = "".join(f", with its {key} at {value}" for key, value in given.items())
    return answer(as_json, found, [f"{loop}{was} is in {found['mode']}{held}."])


def alarms(data: Data = None, as_json: Json = False) -> None:
    """List the alarms, the most urgent first, with those that are shelved or suppressed."""
    from hil.api.client import Client
    from hil.cli.status_lines import alarm_rows

    status = Client(data).status()
    found = {"active": status["alarms"]} | (status["tiers"].get("alarms") or {})
    answer(as_json, found, aligned(alarm_rows(status)) or ["There are no alarms."])


def ack(
    alarm: Annotated[str | None, typer.Argument(help="Its name, as hil alarms shows it. By default, all.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Acknowledge alarms. It resets no trip."""
    from hil.api.client import Client

    found = Client(data).command("ack", alarm=alarm)
    names = ", ".join(found["acknowledged"])
    answer(as_json, found, [f"Acknowledged: {names}." if names else "Nothing was waiting to be acknowledged."])


def shelve(
    alarm: AlarmName,
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help='How long, such as "2 h".')],
    reason: Annotated[str, typer.Option(help="Why, for the next shift.")] = "",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Take an alarm off the list for a time."""
    from hil.api.client import Client

    found = Client(data).command("shelve", alarm=alarm, duration=duration, reason=reason)
    answer(as_json, found, [f"{alarm} is shelved for {duration}."])


def unshelve(alarm: AlarmName, data: Data = None, as_json: Json = False) -> None:
    """Bring a shelved alarm back before its time."""
    from hil.api.client import Client

    answer(as_json, Client(data).command("unshelve", alarm=alarm), [f"{alarm} is no longer shelved."])


def program(
    action: Annotated[
        str | None, typer.Argument(help="start, hold, resume, skip or abort. With none, list the programs.")
    ] = None,
    name: Annotated[str | None, typer.Argument(help="By default the only one, or the only one under way.")] = None,
    segment: Annotated[int | None, typer.Option(metavar="N", help="The segment to start at.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Run a ramp and soak program."""
    from hil.api.client import Client
    from hil.cli.status_lines import program_rows

    if action is None:
        status = Client(data).status()
        lines = aligned(program_rows(status, idle_too=True)) or ["This rig has no programs."]
        return answer(as_json, {"programs": status["tiers"].get("programs") or {}}, lines)
    found = Client(data).command("program", action=action.lower(), name=name, segment=segment)
    return answer(as_json, found, [found["text"], *["It waits until the rig is armed."] * found["unarmed"]])


def fallback(
    name: Annotated[str, typer.Argument(help="The fallback block.")],
    use: Annotated[str, typer.Argument(help="primary or backup.")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Give control back to an advanced controller, or to its backup, without a bump."""
    from hil.api.client import Client

    found = Client(data).command("fallback", name=name, use=use.lower())
    answer(as_json, found, [f"The {found['use']} is in control of {name}."])
