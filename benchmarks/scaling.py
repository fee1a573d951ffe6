"""Commands and routes on small and large inputs, and what a large rig's scans cost.

A command's time is the processor time of its process. A route's is from request to answer.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import large
from benchmarks.measure import Row
from benchmarks.startup import HIL, resident, stop
from hil.api.client import Client
from hil.runtime.ticker import ask_for_real_time
from tests.support import libmodbus

STEADY, ROUNDS = 2.5, 3
MOST_GROWTH = 1.3
"""Over proportion. These machines drift by as much."""
Cost = tuple[float, float | None]
"""Seconds, and MiB."""
Costs = dict[str, Cost]
# A child's peak memory counts that of its parent, so it needs a small one.
_TIMER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def command(*arguments: object) -> Cost:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _TIMER, HIL, *map(str, arguments)], capture_output=True, text=True
    )
    status, seconds, kibibytes = map(float, done.stdout.split()[-3:])
    if status:
        raise RuntimeError(f"hil {arguments[0]} has failed: {done.stderr[-500:]}")
    return seconds, kibibytes / 1024


def waited(work: Callable[[], object], rounds: int = ROUNDS) -> Cost:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), None


class Running:
    """An armed rig."""

    def __init__(self, rig: Path, stack: contextlib.ExitStack) -> None:
        self.rig, self.data, began = rig, rig.parent / "data", time.perf_counter()
        run = subprocess.Popen([HIL, "run", rig, "--arm", "--data", self.data], stdout=subprocess.PIPE, text=True)
        stack.callback(stop, run)
        assert run.stdout
        if not any(line.rstrip().endswith(" armed") for line in run.stdout):
            raise RuntimeError(f"{rig.parent.name} ended before it was armed")
        self.start, self.client = time.perf_counter() - began, Client(self.data)
        self.scan = self.client.status()["processes"]["scan"]

    def metrics(self) -> str:
        headers = {"Authorization": f"Bearer {self.client.token}"}
        request = urllib.request.Request(f"{self.client.url}/metrics", headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    def counts(self) -> tuple[int, int]:
        """Scans made and missed."""
        if (status := self.client.status())["state"] != "armed":
            raise RuntimeError(f"the rig has tripped: {status['trip']}")
        return status["scans"], status["missed"]

    def busy(self) -> float:
        """Seconds that the scan has been on a processor."""
        return int(Path(f"/proc/{self.scan}/schedstat").read_text().split()[0]) / 1e9

    def operate(self) -> None:
        """An alarm comes and is acknowledged, and a loop goes to manual and back."""
        for target, mode in ((900, "manual"), (200, "auto")):
            self.client.set("target0", target)
            time.sleep(0.25)
            self.client.command("ack")
            self.client.command("mode", loop="heat0", mode=mode)
            self.client.command("why", name="heat0")

    def apply(self) -> None:
        command("apply", self.rig, "--set", "blocks.loop0.kp=0.2", "--data", self.data)


def whole_rig(rig: Path) -> Costs:
    costs = {
        "`hil check`": command("check", rig),
        "`hil read`": command("read", rig),
        "`hil sim`, 1,000 scans": command("sim", rig.with_name("scenario.toml")),
    }
    with contextlib.ExitStack() as stack:
        run, modes = Running(rig, stack), iter(["manual", "auto"] * ROUNDS)
        client = run.client
        costs |= {
            "`hil run`, until armed": (run.start, resident(run.scan)),
            "`hil status`": command("status", "--data", run.data),
            "`/status`": waited(client.status),
            "`/metrics`": waited(run.metrics),
            "`/stream`, its first status": waited(lambda: next(m for m in client.stream() if m[0] == "status")),
            "`/set`": waited(lambda: client.set("target0", 201)),
            "`/mode`": waited(lambda: client.command("mode", loop="heat0", mode=next(modes))),
            "`/why`": waited(lambda: client.command("why", name="heat0")),
            "`hil apply` of one gain, until swapped": waited(run.apply, 1),
        }
        run.counts()
    return costs


def rule_base(rig: Path) -> Costs:
    return {
        "`hil check`": command("check", rig),
        "`hil sim`, 1,000 scans": command("sim", rig.with_name("scenario.toml")),
    }


def log(path: Path) -> Costs:
    columns = path, "--input", "heat", "--output", "temp"
    return {
        "`hil identify`": command("identify", *columns),
        "`hil train plant`": command("train", "plant", *columns, "-o", path.with_suffix(".json"), "--force"),
    }


def grown(what: str, costs: dict[int, Costs]) -> Iterator[Row]:
    """A row for each piece of work, judged by the last two sizes."""
    *_, small, big = sizes = list(costs)
    for name, before in costs[small].items():
        growth = max(now / was for was, now in zip(before, costs[big][name], strict=True) if was and now)
        shown = "; ".join(_shown(costs[size][name]) for size in sizes)
        title = f"{name}: {'; '.join(f'{size:,}' for size in sizes)} {what}"
        yield Row(
            title, shown, "", f"about {big / small:,.0f}x at most: {growth:.1f}x", growth <= MOST_GROWTH * big / small
        )


def _shown(cost: Cost) -> str:
    seconds, memory = cost
    return (f"{seconds:.1f} s" if seconds >= 0.3 else f"{seconds * 1e3:.1f} ms") + (
        f", {memory:.0f} MiB" if memory else ""
    )


def scanning(what: str, rig: Path, with_change: bool = False) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        run = Running(rig, stack)
        before, busy, began = run.counts(), run.busy(), time.monotonic()
        run.operate()
        time.sleep(max(STEADY - (time.monotonic() - began), 0))
        share, after = (run.busy() - busy) / (time.monotonic() - began), run.counts()
        scans, missed = (now - was for was, now in zip(before, after, strict=True))
        ours = f"{share:.1%} of a core; {missed} of {scans + missed} scans missed"
        yield Row(f"{what}, with an alarm and changes of mode", ours, "", "none missed", not missed)
        if with_change:
            run.apply()
            yield Row("the same, during `hil apply`", f"{run.counts()[1] - after[1]} scans missed", "", "", None)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with libmodbus.serving(libmodbus.build(libmodbus.SERVER, folder), preexec_fn=ask_for_real_time) as port:
            rules = large.expert_rules(49), large.fuzzy_rules(folder / "fuzzy49", 7)
            # No time includes compiling.
            rule_base(large.loops(folder / "fuzzy49", 1, 1, port, more="".join(rules)))
            for count in (1, 10, 100):
                what = f"{count} Modbus TCP device{'s' * (count > 1)} with a loop each, at 10 Hz"
                yield from scanning(what, large.loops(folder / f"devices{count}", count, count, port))
            yield from scanning("1,000 PID loops at 100 Hz", large.loops(folder / "fast", 1000, 2, port, "10 ms"), True)
            rigs = {n: large.loops(folder / f"tags{n}", n // 2, -(-n // 1000), port) for n in (10, 1000, 10_000)}
            yield from grown("tags", {n: whole_rig(rig) for n, rig in rigs.items()})
            rigs = {n: large.loops(folder / f"expert{n}", 1, 1, port, more=large.expert_rules(n)) for n in (49, 5000)}
            yield from grown("expert rules", {n: rule_base(rig) for n, rig in rigs.items()})
            places = {sets: folder / f"fuzzy{sets**2}" for sets in (7, 71)}
            rigs = {n**2: large.loops(at, 1, 1, port, more=large.fuzzy_rules(at, n)) for n, at in places.items()}
            yield from grown("fuzzy rules", {n: rule_base(rig) for n, rig in rigs.items()})
        log(large.log(folder / "warm.csv", 2000))
        yield from grown("rows", {n: log(large.log(folder / f"{n}.csv", n)) for n in (10_000, 10_000_000)})
