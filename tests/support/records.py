"""Records of made-up scans, and the scans of any record."""

import numpy as np

from hil.records.record import Record, find_record
from hil.records.wall_clock import iso
from hil.records.writer import RecordWriter

START = 1_800_000_000.0


def writer_of(folder, run="one", names=("a",), period=0.1, started=START, **facts):
    facts = {"rig": "oven", "mode": "live", "period": period, "started": iso(started), "scenario": None} | facts
    facts |= {"columns": ["time", *names], "source": {"files": {}, "overrides": []}}
    return RecordWriter(folder / "runs" / f"{run}.sqlite", facts)


def write(writer, ticks, *columns, period=0.1, each=5000, segment=0):
    """With a snapshot each 600 scans."""
    rows = np.column_stack([np.round(ticks * period, 9), *columns])
    for at in range(0, len(rows), each):
        journal = [(segment, int(tick), "snapshot", b"") for tick in ticks[at : at + each] if tick % 600 == 599]
        writer.commit({}, (), rows[at : at + each], segment, journal)
    return rows


def rows_of(record):
    return np.concatenate(list(record.blocks()))


def signals_of(record):
    return dict(zip(record.columns, rows_of(record).T, strict=True))


def recorded(data, run="last"):
    """Each signal of a run."""
    with Record(find_record(run, data)) as record:
        return signals_of(record)
