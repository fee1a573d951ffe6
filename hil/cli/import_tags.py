"""Starting a rig file from another program's list of tags."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from hil.cli.options import Json, answer, tell
from hil.errors import Mistake
from hil.files import write_text


def import_tags(
    export: Annotated[
        Path, typer.Argument(metavar="CSV", help="A Kepware, CLICK or plain export.", show_default=False)
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The device: modbus-tcp://HOST:502.")] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="The device's name. Without --url, only its tags are written.")
    ] = None,
    order: Annotated[
        Literal["ABCD", "CDAB", "BADC", "DCBA"] | None,
        typer.Option(case_sensitive=False, help="The device's byte order. CDAB has the low word first."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only the names that fit, such as 'Zone1*'. Repeatable.")
    ] = None,
    wire: Annotated[
        Literal["holding", "input", "coil", "discrete"] | None,
        typer.Option(case_sensitive=False, help="Take bare numbers as wire addresses, from 0, in this table."),
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal sign, where it is unclear.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file.")] = False,
    as_json: Json = False,
) -> None:
    """Turn a Kepware, CLICK or plain CSV export into a rig's inputs."""
    from hil.tag_import.conversion import convert
    from hil.tag_import.exports import read_export

    if output and output.is_file() and (output.samefile(export) or not force):
        raise Mistake(f"{output} exists. Choose another name{'' if force else ', or give --force'}.")
    done = convert(read_export(export, wire, decimal), only or (), order, url, device)
    if output:
        write_text(output, done.text)
    if not as_json:
        tell("\n".join(done.notes))
    result = {
        "toml": done.text,
        "tags": {name: original for original, name in done.names},
        "left_out": [{"line": entry.line, "name": entry.name, "reason": entry.refusal} for entry in done.left_out],
        "notes": done.notes,
    }
    # TOML is UTF-8, whatever the terminal's encoding is.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    answer(as_json, result, [f"Wrote {output}." if output else done.text.rstrip("\n")])


def register(app: typer.Typer) -> None:
    app.command()(import_tags)
