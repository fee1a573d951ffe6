"""Opening a running rig's console."""

from typing import Annotated

import typer

from hil import folders
from hil.cli.options import Data, Json, answer
from hil.files import write_text


def console(
    data: Data = None,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser. --json never does.")] = True,
    as_json: Json = False,
) -> None:
    """Print the address of a running rig's console, with your token in it, and open it."""
    import html
    import webbrowser
    from urllib.parse import quote

    from hil.api.client import Client

    client = Client(data)
    holder, token = client.get("/whoami"), client.token
    # A browser never sends the fragment, so the token reaches no log.
    url = f"{client.url}/" + (f"#token={quote(token.strip(), safe='')}" if token else "")
    answer(as_json, {"url": url} | holder, [url])
    if browser and not as_json:
        # Every user of this machine can read a browser's command line, so the token goes by a private file.
        folders.root().mkdir(parents=True, exist_ok=True)
        page = f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">'
        write_text(pointer := folders.root() / "console.html", page, 0o600)
        webbrowser.open(pointer.absolute().as_uri())


def register(app: typer.Typer) -> None:
    app.command()(console)
