"""Each command that learns from a log, on 10 thousand and 10 million rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import large
from benchmarks.cost import Costs, command, grown
from benchmarks.measure import Row

PLANT = "--input heat --output temp"
TRAININGS = {
    "plant": PLANT,
    "inverse": f"{PLANT} --ahead 20s",
    "sensor": "--input heat@6,20,40,80 --output temp",
    "copy": "--input heat@6,30,60 --output temp",
    "map": "--input heat --input temp",
    "anfis": f"{PLANT} --sets 3",
    "discover": PLANT,
}


def learned(log: Path) -> Costs:
    costs = {"`hil identify`": command("identify", log, *PLANT.split())}
    for job, options in TRAININGS.items():
        costs[f"`hil train {job}`"] = command(
            "train", job, log, *options.split(), "-o", log.with_suffix(f".{job}.json")
        )
    rules, trained = log.with_suffix(".anfis.json"), log.with_suffix(".json")
    return costs | {"`hil train fuzzy`": command("train", "fuzzy", rules, log, "-o", trained)}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        # So that no time includes compiling.
        learned(large.log(Path(name) / "warm.csv", 2000))
        yield from grown("rows", {n: learned(large.log(Path(name) / f"{n}.csv", n)) for n in (10_000, 10_000_000)})
