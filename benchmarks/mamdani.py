"""Mamdani inference inside the scan, beside C++ fuzzylite on the same system and the same random inputs."""

import itertools
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, interleaved
from controllers.design.fuzzy.evaluation import Player
from controllers.design.fuzzy.foreign import write_fll
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.gaps import find_gaps
from controllers.execution.fuzzy.system import Convention, Numbers, System

ROUNDS = 9
TARGET = 10


def full_table(inputs: int, sets: int) -> str:
    """A rule for each combination of sets, which concludes their clipped sum."""
    names, middle = [f"s{i}" for i in range(sets)], sets // 2
    lines = ['rules = """']
    for chosen in itertools.product(range(sets), repeat=inputs):
        premise = " and ".join(f"x{i} is s{s}" for i, s in enumerate(chosen))
        lines.append(f"if {premise} then u is s{np.clip(sum(chosen) - (inputs - 1) * middle, 0, sets - 1)}")
    variables = [*(f"inputs.x{i}" for i in range(inputs)), "outputs.u"]
    return "\n".join([*lines, '"""', *(f"{v} = {{ range = [-3, 3], sets = {names} }}" for v in variables)])


def sampled(system: System) -> System:
    output = replace(system.outputs["u"], resolution=101)
    return replace(system, outputs={"u": output}, convention=Convention.FUZZYLITE)


class Ours:
    """A whole scan: the next inputs, the block, and recording its result."""

    def __init__(self, system: System, inputs: Numbers) -> None:
        self._player, self.results = Player(system, len(inputs)), np.empty((len(inputs), 1))
        self._player.table[:] = inputs
        self()

    def __call__(self) -> float:
        start = time.perf_counter()
        self._player.sequence.run(len(self.results), rows=self.results)
        return (time.perf_counter() - start) / len(self.results) * 1e6


class Fuzzylite:
    """Its own benchmark command, which times the loop alone and also checks it against our results."""

    def __init__(self, system: System, inputs: Numbers, results: Numbers, folder: Path) -> None:
        self._files, self._rows = [folder / "engine.fll", folder / "inputs.fld"], len(inputs)
        self._files[0].write_text(write_fll(system, []))
        header = " ".join([*system.inputs, "u"])
        np.savetxt(self._files[1], np.hstack([inputs, results]), fmt="%.12f", header=header, comments="")

    def __call__(self) -> float:
        text = subprocess.check_output(["fuzzylite", "benchmark", *self._files, "2"], text=True)
        names, values = (line.split("\t") for line in text.strip().splitlines()[-2:])
        report = dict(zip(names, values, strict=False))
        if int(report["errors"]) or report["units"] != "nanoseconds":
            raise RuntimeError(f"fuzzylite does not agree: {report}")
        return float(report["t2"]) / self._rows / 1e3


def medians(system: System, scans: int, peer_scans: int) -> dict[str, float]:
    """Microseconds for one evaluation."""
    inputs = np.random.default_rng(0).uniform(-3, 3, (scans, len(system.inputs)))
    ours = Ours(sampled(system), inputs)
    with tempfile.TemporaryDirectory() as folder:
        peer = Fuzzylite(sampled(system), inputs[:peer_scans], ours.results[:peer_scans], Path(folder))
        times = interleaved({"sampled": ours, "exact": Ours(system, inputs), "peer": peer}, ROUNDS)
    return {name: float(np.median(samples)) for name, samples in times.items()}


def rows() -> Iterator[Row]:
    us = medians(read_system(full_table(2, 7), "small.toml"), 50_000, 10_000)
    ratio = us["peer"] / us["sampled"]
    yield Row(
        "49-rule Mamdani, centroid at 101 points, in the scan",
        f"{us['sampled']:.2f} µs ({ratio:.1f}x); the exact centroid {us['exact']:.2f} µs",
        f"C++ fuzzylite {us['peer']:.1f} µs",
        f"{TARGET}x",
        ratio >= TARGET,
    )
    text, start = full_table(4, 9), time.perf_counter()
    system = read_system(text, "large.toml")
    find_gaps(system)
    Player(system, 1)
    loading, us = time.perf_counter() - start, medians(system, 20_000, 50)
    yield Row(
        f"the same with {len(system.rules):,} rules on 4 inputs",
        f"{us['sampled']:.2f} µs ({us['peer'] / us['sampled']:.0f}x); loaded and searched for gaps in {loading:.2f} s",
        f"C++ fuzzylite {us['peer']:.0f} µs",
        "",
        None,
    )
