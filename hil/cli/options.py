"""The arguments and options that several commands share, and how they answer."""

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hil.errors import Mistake

Value = TypeVar("Value")
RigFile = Annotated[Path, typer.Argument(metavar="RIG", help="The rig file.", show_default=False)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the rig file: blocks.loop.kp=3."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The rig's data folder. By default, one for each rig in your state folder."),
]


def parsed(option: str, parse: Callable[[str], Value], text: str | None) -> Value | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise Mistake(f"{option}: {error}") from None


@contextlib.contextmanager
def mistakes() -> Iterator[None]:
    """For calls into `controllers`, which refuses with a ValueError that has a line for each mistake."""
    try:
        yield
    except ValueError as error:
        raise Mistake(*str(error).split("\n")) from None


def parse_speed(text: str) -> float:
    with contextlib.suppress(ValueError):
        if (speed := math.inf if text.lower() == "max" else float(text)) > 0:
            return speed
    raise ValueError(f'{text!r} is neither a number above zero nor "max".')


def answer(as_json: bool, result: dict[str, Any], lines: Iterable[str], failed: bool = False) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(lines), flush=True)
    if failed:
        raise typer.Exit(1)


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def aligned(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """For a command that runs the engine itself: shows a first start's progress, and a user's block's faults."""
    from controllers.execution.compiler import kernels

    kernels.announce = lambda name: tell(f"compiled {name}, for this first start only")
    try:
        yield
    except kernels.CompileError as error:
        raise Mistake(str(error)) from None
