"""The options of every command that reads a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hil.cli.options import parsed
from hil.errors import Mistake

if TYPE_CHECKING:
    from hil.logs import Reading

LogSource = Annotated[str, typer.Argument(metavar="LOG", help='A CSV file, a run\'s id, or "last".')]
TimeColumn = Annotated[
    str | None,
    typer.Option("--time", metavar="COL", help="The time's column: a name, or a number from 1. Found if it is plain."),
]
SamplePeriod = Annotated[
    str | None,
    typer.Option("--period", metavar="DURATION", help="The time between rows if the log has none; else to resample."),
]
TimeUnit = Annotated[
    str | None,
    typer.Option("--time-unit", metavar="UNIT", help="Of times that are numbers: ms, s, min, h or d."),
]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option("--decimal", help="The decimal sign, where the file leaves a doubt.")
]
Dates = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option("--dates", help="The order in dates, where the file leaves a doubt.")
]


def reading(
    time: str | None, period: str | None, unit: str | None, decimal: str | None, dates: str | None, data: Path | None
) -> "Reading":
    from controllers.execution.durations import parse_duration
    from hil.logs import Reading

    if (seconds := parsed("--period", parse_duration, period)) == 0:
        raise Mistake("--period must be above zero.")
    return Reading(time, seconds, unit, decimal, dates, data)
