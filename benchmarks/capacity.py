"""What the scans of a large rig cost, while it is operated and changed."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import large
from benchmarks.cost import command
from benchmarks.measure import Row
from benchmarks.running import running
from hil.api.client import Client

SECONDS = 10


def operate(client: Client) -> None:
    """An alarm comes and is acknowledged, and a loop goes to manual and back."""
    for target, mode in ((900, "manual"), (200, "auto")):
        client.set("target0", target)
        time.sleep(0.25)
        client.command("ack")
        client.command("mode", loop="heat0", mode=mode)
        client.command("why", name="heat0")


def scanning(what: str, rig: Path, with_change: bool = False) -> Iterator[Row]:
    with running(rig, rig.parent / "data") as run:
        before, busy, began = run.counts(), run.busy(), time.monotonic()
        operate(run.client)
        time.sleep(max(SECONDS - (time.monotonic() - began), 0))
        share, after = (run.busy() - busy) / (time.monotonic() - began), run.counts()
        scans, missed = (now - was for was, now in zip(before, after, strict=True))
        ours = f"{share:.1%} of a core; {missed} of {scans + missed} scans missed"
        yield Row(f"{what}, with an alarm and changes of mode", ours, "", "none missed", not missed)
        if with_change:
            seconds, _ = command("apply", rig, "--set", "blocks.loop0.kp=0.2", "--data", run.data)
            missed = run.counts()[1] - after[1]
            yield Row("the same, during `hil apply`", f"{missed} scans missed in {seconds:.1f} s", "", "", None)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, large.server(folder := Path(name)) as port:
        for count in (1, 10, 100):
            what = f"{count} Modbus TCP device{'s' * (count > 1)} with a loop each, at 10 Hz"
            yield from scanning(what, large.loops(folder / f"devices{count}", count, count, port))
        yield from scanning("1,000 PID loops at 100 Hz", large.loops(folder / "fast", 1000, 2, port, "10 ms"), True)
