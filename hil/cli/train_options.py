"""The options that every command that trains on logs has."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli import log_options, train
from hil.cli.options import Data, Json, compiling, mistakes

if TYPE_CHECKING:
    from hil.logs import Reading

Logs = Annotated[list[str], typer.Argument(metavar="LOG...", help='CSV files, runs\' ids, or "last".')]


@dataclass(frozen=True, kw_only=True)
class Files:
    """Where the data comes from, and where the model goes."""

    out: train.Out
    force: train.Force = False
    seed: train.Seed = 0
    time: log_options.TimeColumn = None
    period: log_options.SamplePeriod = None
    time_unit: log_options.TimeUnit = None
    decimal: log_options.Decimal = None
    dates: log_options.Dates = None
    data: Data = None
    as_json: Json = False

    @property
    def reading(self) -> "Reading":
        return log_options.reading(self.time, self.period, self.time_unit, self.decimal, self.dates, self.data)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """For typer, the command with the fields of its first parameter's class as further options."""
    shared, *own = inspect.signature(command).parameters.values()
    fields = inspect.signature(shared.annotation).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = shared.annotation(**{name: given.pop(name) for name in fields})
        train.vacant(options.out, options.force)
        with compiling(), mistakes():
            command(options, **given)

    parameters = [*own, *fields.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
