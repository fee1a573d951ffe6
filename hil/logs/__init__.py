"""Logs, from a CSV or a recorded run, as evenly sampled named columns."""

from collections.abc import Collection, Sequence
from pathlib import Path

from hil.logs.log import Log, Reading
from hil.logs.sampling import evenly
from hil.logs.sources import from_csv, from_record
from hil.records.record import SUFFIX, find_record

__all__ = ["Log", "Reading", "read_log"]


def read_log(
    source: str | Path, columns: Sequence[str] = (), reading: Reading | None = None, held: Collection[str] = ()
) -> Log:
    """`source` is a table's path, a run's id, "last" or a record's path.

    `columns` are names, or numbers from 1; without any, every column of numbers but the time is read. Those in `held`
    keep their value from one sample to the next, as a controller's output does, and the others move in straight lines.
    """
    reading, path = reading or Reading(), Path(source)
    if path.suffix == SUFFIX or not (path.exists() or path.suffix or len(path.parts) > 1):
        rows = from_record(find_record(str(source), reading.data), list(dict.fromkeys(columns)), reading)
    else:
        rows = from_csv(path, list(dict.fromkeys(columns)), reading)
    return evenly(rows, reading.period, held)
