"""Making and removing the tokens of a rig's API."""

from typing import Annotated

import typer

from hil import folders
from hil.api.tokens import OWNER, Role, Tokens
from hil.cli.options import Data, Json, aligned, answer, tell
from hil.errors import Mistake

Name = Annotated[str, typer.Argument(help="Who has it. Each change is recorded under this name.")]


def add(
    name: Name,
    role: Annotated[Role, typer.Option(help="A viewer reads, an operator steers, an engineer also applies changes.")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Make a token, and print it. It is not shown again."""
    token = _tokens(data).add(name, role)
    answer(as_json, {"name": name, "role": role, "token": token}, [token])


def show(data: Data = None, as_json: Json = False) -> None:
    """List the tokens' names and roles."""
    holders = _tokens(data).holders()
    answer(as_json, {"tokens": [holder._asdict() for holder in holders]}, aligned(holders))


def remove(name: Name, data: Data = None, as_json: Json = False) -> None:
    """End a token at once. The owner's is replaced by a new one."""
    _tokens(data).remove(name)
    answer(as_json, {"removed": name}, [f"{name} has a new token." if name == OWNER else f"{name} has no token now."])


def _tokens(data: Data) -> Tokens:
    places = [data] if data else [f for f in folders.all_defaults() if folders.running(f)] or folders.all_defaults()
    if len(places) != 1:
        raise Mistake(f"say which rig, with --data. {' '.join(map(str, places))}".strip())
    if not places[0].is_dir():
        raise Mistake(f"--data {data}: there is no such folder. A rig makes its own at its first start.")
    if not data:
        tell(f"for the rig in {places[0]}")
    return Tokens(places[0])


def register(app: typer.Typer) -> None:
    tokens = typer.Typer(help="Make, list and remove the tokens that may use a rig's API.", no_args_is_help=True)
    tokens.command()(add)
    tokens.command("list")(show)
    tokens.command()(remove)
    app.add_typer(tokens, name="token")
