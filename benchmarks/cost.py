"""What a command or a request costs its user, and how that grows with the size of its input."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Row

HIL = str(Path(sys.executable).with_name("hil"))
MOST_GROWTH = 1.3
"""Over proportion. These machines drift by as much."""
Cost = tuple[float, float | None]
"""Seconds, and MiB."""
Costs = dict[str, Cost]
# A child's peak memory counts that of its parent, so it needs a small one.
_TIMER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, time.perf_counter() - began, usage.ru_maxrss)
"""


def command(*arguments: object) -> Cost:
    """From its start to its end, with its peak memory."""
    words = [sys.executable, "-S", "-c", _TIMER, HIL, *map(str, arguments)]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    status, seconds, kibibytes = map(float, done.stdout.split()[-3:])
    if status:
        raise RuntimeError(f"hil {arguments[0]} has failed: {done.stdout[-500:]}{done.stderr[-500:]}")
    return seconds, kibibytes / 1024


def waited(work: Callable[[], object], rounds: int = 3) -> Cost:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), None


def grown(what: str, costs: dict[int, Costs]) -> Iterator[Row]:
    """A row for each piece of work, judged by the last two sizes."""
    *_, small, big = sizes = list(costs)
    for name, before in costs[small].items():
        growth = max(now / was for was, now in zip(before, costs[big][name], strict=True) if was and now)
        shown = "; ".join(spelled(costs[size][name]) for size in sizes)
        title = f"{name}: {'; '.join(f'{size:,}' for size in sizes)} {what}"
        yield Row(title, shown, "", f"{big / small:,.0f}x at most: {growth:.1f}x", growth <= MOST_GROWTH * big / small)


def spelled(cost: Cost) -> str:
    seconds, memory = cost
    taken = f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1e3:.{int(seconds < 0.01)}f} ms"
    return f"{taken}, {memory:.0f} MiB" if memory else taken
