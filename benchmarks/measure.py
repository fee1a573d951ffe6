"""What the benchmarks share. Machines drift, so a result is a ratio to a peer, interleaved in one run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/performance.md."""

    what: str
    ours: str
    peers: str
    target: str
    met: bool | None
    """None where there is no target."""

    def __str__(self) -> str:
        verdict = {True: "met", False: "missed", None: ""}[self.met]
        return f"| {self.what} | {self.ours} | {self.peers} | {self.target} | {verdict} |"


def interleaved(contenders: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Each contender's result from each round."""
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def percentiles(samples: Sequence[float]) -> tuple[float, float]:
    """The median and the 99th percentile."""
    p50, p99 = np.percentile(samples, [50, 99])
    return float(p50), float(p99)


def show(rows: Iterable[Row]) -> str:
    """Print a table as its rows come, and return it."""
    table = ""
    for line in chain(["| what | hil | peers | target | |", "|---|---|---|---|---|"], rows):
        print(line, flush=True)
        table += f"{line}\n"
    return table
