"""Asking a running rig for its reasons."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from hil.cli.options import Data, Json, answer


def register(app: typer.Typer) -> None:
    app.command()(why)


def why(
    name: Annotated[
        str | None,
        typer.Argument(help="A signal, rule, interlock or alarm. By default, the trip or what stops arming."),
    ] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Trace a state of a running rig back to the readings behind it."""
    from hil.api.client import Client

    found = Client(data).command("why", name=name)
    answer(as_json, found, lines(found))


def lines(node: dict[str, Any], indent: str = "") -> Iterator[str]:
    for cause in node["because"]:
        yield indent + cause["text"] + " [explained elsewhere here]" * cause["repeat"]
        yield from lines(cause, indent + "  ")
    if node["more"]:
        yield f"{indent}... and more" + (f": ask why {node['name']}" if indent else "")
