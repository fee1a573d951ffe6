"""The options that `hil tune` and `hil campaign` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

OtherRig = Annotated[Path | None, typer.Option("--rig", metavar="RIG", help="In place of the scenario's rig file.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="It fixes the result, whoever does the runs.")]
Threads = Annotated[int | None, typer.Option(metavar="N", min=1, max=1024, help="By default, one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]


def ranges(given: list[str] | None) -> dict[str, Any] | None:
    """Options such as `loop.kp=0.5..20`, as a table has them."""
    found: dict[str, Any] = {}
    for name, equals, span in (text.partition("=") for text in given or ()):
        ends = [_number_or_text(end) for end in span.split("..")]
        found[name.strip()] = (ends if len(ends) > 1 else span.strip()) if equals else True
    return found or None


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()
