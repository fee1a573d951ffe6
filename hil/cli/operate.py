"""Operating a rig that is running."""

from typing import Annotated

import typer

from hil.cli.options import Data, Json, answer
from hil.errors import Mistake
from hil.text import with_unit

Group = Annotated[str | None, typer.Option(metavar="NAME", help="Only this group. By default, all.")]


def status(data: Data = None, as_json: Json = False) -> None:
    """Show a running rig's state, signals, alarms and timing. It exits 1 if the rig is tripped."""
    from hil.api.client import Client
    from hil.cli.status_lines import details, headline

    found = Client(data).status()
    answer(as_json, found, [headline(found), *details(found)], failed=found["state"] == "tripped")


def arm(data: Data = None, group: Group = None, as_json: Json = False) -> None:
    """Start writing, from the outputs' present values."""
    _command("arm", data, group, as_json)


def disarm(data: Data = None, group: Group = None, as_json: Json = False) -> None:
    """Write the safe values, and return to monitoring."""
    _command("disarm", data, group, as_json)


def reset(data: Data = None, group: Group = None, as_json: Json = False) -> None:
    """Clear a trip. The rig then monitors until it is armed again."""
    _command("reset", data, group, as_json)


def _command(command: str, data: Data, group: str | None, as_json: bool) -> None:
    from hil.api.client import Client
    from hil.cli.status_lines import headline

    found = Client(data).command(command, group=group)
    answer(as_json, found, [headline(found)])


def set_value(
    name: Annotated[str, typer.Argument(help="The setpoint.")],
    value: Annotated[str, typer.Argument(help="A number, or true or false.")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Change a setpoint."""
    from hil.api.client import Client

    try:
        number = float({"true": "1", "false": "0"}.get(value.lower(), value))
    except ValueError:
        raise Mistake(f"{value!r} is not a number. Write it with no unit, and with a point for decimals.") from None
    found = Client(data).command("set", name=name, value=number)
    before, now = (with_unit(found[key], found["unit"]) for key in ("before", "value"))
    answer(as_json, found, [f"{name} was {before}, and is now {now}."])


def register(app: typer.Typer) -> None:
    for command in (status, arm, disarm, reset):
        app.command()(command)
    # So that a negative value is not taken for an option.
    app.command("set", context_settings={"ignore_unknown_options": True})(set_value)
