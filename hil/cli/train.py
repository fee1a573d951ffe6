"""`hil train`: the group, and what its commands share. Each family of models adds its commands from its own module."""

from pathlib import Path
from typing import Annotated

import typer

from hil.errors import Mistake

group = typer.Typer(help="Train networks, maps and neuro-fuzzy systems on logs.", no_args_is_help=True)

Out = Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The model file to write.", show_default=False)]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed and data give the same model.")]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="train")


def vacant(out: Path, force: bool, suffix: str = ".json") -> Path:
    """Refuses, before the training starts, a place where its result cannot go or would replace a file unasked."""
    if out.suffix.lower() != suffix:
        raise Mistake(f"--out {out}: write a name that ends in {suffix}, such as {out.stem or 'model'}{suffix}.")
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise Mistake(f"--out {out}: {'it is a folder' if out.is_dir() else 'its folder does not exist'}.")
    if out.exists() and not force:
        raise Mistake(f"{out} exists, and a rig may be using it. Choose another name, or give --force.")
    return out
