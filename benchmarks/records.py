"""Records of 10 thousand and 10 million scans: the commands that read them, their trends, and their room on a disk."""

import contextlib
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cost import Costs, command, grown, waited
from benchmarks.measure import Row
from benchmarks.running import running
from hil.records.history import History
from hil.records.record import Record
from hil.records.recorder import COMMIT_EVERY
from hil.records.wall_clock import iso
from hil.records.writer import RecordWriter
from hil.replay import Replayed
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.testing.stand import Stand

EXAMPLES = Path(__file__).parents[1] / "hil" / "examples"
SIZES = (10_000, 10_000_000)
MONTH = 30 * 86400.0
QUICK = 0.1


def played(example: str, folder: Path) -> Path:
    """The record of an example's scenario."""
    scenario = Scenario(Source(EXAMPLES / example / "scenario.toml"))
    stand = Stand(Rig(scenario.rig_source(None, ())), scenario, folder)
    stand.play()
    return stand.record


def lengthened(seed: Path, scans: int, folder: Path) -> None:
    """The oven's controller on a wandering, noisy reading, so that the record replays."""
    with Record(seed) as record:
        rig, random = Rig(Source.unpacked(record.facts["source"])), np.random.default_rng(0)
        again, entries = Replayed(rig, record.facts["wires"]), [e for e in record.journal(0) if e.tick < 5]
        for entry in entries:
            again.lane[entry.slots] = entry.values
        facts = record.facts | {"columns": list(rig.program.columns), "mode": "live"}
    writer = RecordWriter(folder / "runs" / "long.sqlite", facts)
    journal = [(0, -1, "put" if n else e.kind, e.slots.tobytes() + e.values.tobytes()) for n, e in enumerate(entries)]
    for tick in range(0, scans, again.most):
        ticks = np.arange(tick, min(tick + again.most, scans))
        raw = np.rint(2000 + 30 * np.sin(ticks / 3000) + random.normal(size=len(ticks)))[:, None]
        raw = raw.repeat(len(facts["wires"]), axis=1)
        writer.commit({}, (), np.c_[again.play(tick, raw)[:, : len(facts["columns"])], raw], 0, journal)
        journal = []
    writer.finish()


def read_back(data: Path) -> Costs:
    jobs = "runs", "export last --csv", "export last --parquet", "report last --out", "replay last"
    costs = {
        f"`hil {words.replace(' last', '').removesuffix(' --out')}`": command(
            *words.split(), *[data / "out"] * ("--" in words), "--data", data
        )
        for words in jobs
    }
    with running(EXAMPLES / "oven" / "rig.toml", data, "--emulate") as run:
        for path in ("/runs", "/history?run=long&signal=temp", "/export?run=long"):
            costs[f"`{path.partition('?')[0]}`"] = waited(partial(run.download, path), 1)
    return costs


def trend(folder: Path, names: list[str], start: float, span: float) -> tuple[float, float]:
    """CPU time of the first query, and of a later one."""
    history, times = History(folder), []
    for _ in range(6):
        began = time.process_time()
        assert history.of_rig("oven", "live", names, (), start, start + span, 600)["time"]
        times.append(time.process_time() - began)
    return times[0], statistics.median(times[1:])


def trend_row(what: str, folder: Path, names: list[str], start: float, whole: float) -> Row:
    spans = [whole / 4**n for n in range(12) if whole / 4**n >= 2]
    found = [trend(folder, names, start + (whole - span) / 2, span) for span in spans]
    first, later = (max(times) for times in zip(*found, strict=True))
    ours = f"{later * 1e3:.0f} ms; the first query {first * 1e3:.0f} ms"
    return Row(f"`/history`, worst zoom: {what}", ours, "", f"under {QUICK * 1e3:g} ms", later < QUICK)


def made_up(folder: Path, runs: int, columns: int, scans: int, period: float) -> None:
    """Runs that follow each other. The last is still being written."""
    random, names = np.random.default_rng(0), ["time", *(f"s{n}" for n in range(1, columns))]
    for run in range(runs):
        facts = {"rig": "oven", "mode": "live", "period": period, "started": iso(2e9 + run * scans * period)}
        writer = RecordWriter(folder / "runs" / f"{run:05}.sqlite", facts | {"columns": names})
        for tick in range(0, scans, 100):
            rows = np.round(random.normal(200, 1, (min(100, scans - tick), columns)), 1)
            rows[:, 0] = (tick + np.arange(len(rows))) * period
            writer.commit({}, (), rows)
        writer.close() if run == runs - 1 else writer.finish()


def room(example: str, seed: Path, folder: Path) -> Row:
    """The scenario's scans and journal again, committed as in real time."""
    with Record(seed) as record:
        facts, entries, rows = record.facts, list(record.journal(0)), np.concatenate(list(record.raw_blocks(0)))
        own = [n for n, name in enumerate([*facts["columns"], *facts["wires"]]) if not name.startswith("plant.")]
    rows, step = rows[:, own], round(COMMIT_EVERY / facts["period"])
    RecordWriter(path := folder / f"{example}.sqlite", facts).close()
    empty, began, writer = path.stat().st_size, time.process_time(), RecordWriter(path)
    writer.commit({}, (), None, 0, [(0, e.tick, e.kind, e.slots.tobytes() + e.values.tobytes()) for e in entries])
    for at in range(0, len(rows), step):
        writer.commit({}, (), rows[at : at + step])
    writer.finish()
    share, seconds = (time.process_time() - began) / rows[-1, 0], rows[-1, 0]
    with contextlib.closing(sqlite3.connect(path)) as database:
        # These few pages are used again and again, however long the run.
        spare = database.execute("SELECT * FROM pragma_freelist_count, pragma_page_size").fetchone()
    daily = (path.stat().st_size - spare[0] * spare[1] - empty) / seconds * 86400 / 1e6
    what = f"a day's record of the {example}: {len(own)} columns each {facts['period'] * 1e3:g} ms"
    return Row(
        what, f"{daily:,.0f} MB; {share:.1%} of a core", f"{rows.nbytes / seconds * 0.0864:,.0f} MB raw", "", None
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        seeds = {example: played(example, top) for example in ("oven", "double-pendulum")}
        yield from (room(example, seed, top) for example, seed in seeds.items())
        for scans in SIZES:
            lengthened(seeds["oven"], scans, top / str(scans))
        # So that no time includes compiling.
        command("replay", "last", "--data", top / str(SIZES[0]))
        yield from grown("scans", {scans: read_back(top / str(scans)) for scans in SIZES})
        for scans, data in ((scans, top / str(scans)) for scans in SIZES):
            with Record(data / "runs" / "long.sqlite") as record:
                yield trend_row(f"{scans:,} scans", data, ["temp", "target", "heat"], record.started, record.last)
        made_up(top / "wide", 1, 10_000, 10_000, 0.1)
        yield trend_row("3 of 10,000 tags", top / "wide", ["s1", "s5000", "s9999"], 2e9, 1000)
        made_up(top / "many", 500, 8, 200, MONTH / 500 / 200)
        yield trend_row("a month of 500 runs", top / "many", ["s1", "s2", "s3"], 2e9, MONTH)
