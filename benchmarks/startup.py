"""How long hil takes to start, and how much memory its scan process holds."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cost import command
from benchmarks.measure import Row
from benchmarks.running import running
from hil.cli.start import example_folder
from tests.support import libmodbus

ROUNDS = 5


def rows() -> Iterator[Row]:
    took, memory, rig = [], [], example_folder("oven") / "rig.toml"
    with tempfile.TemporaryDirectory() as name, libmodbus.serving(libmodbus.build(libmodbus.SERVER, name)) as port:
        url = f"devices.plc.url=modbus-tcp://127.0.0.1:{port}"
        for _ in range(1 + ROUNDS):
            with running(rig, Path(name) / "data", "--set", url, XDG_CACHE_HOME=f"{name}/cache") as run:
                took.append(run.start)
                memory.append(run.resident())
    warm = statistics.median(took[1:])
    yield Row("first ever start, to armed", f"{took[0]:.1f} s", "", "under 20 s", took[0] < 20)
    yield Row("start with a warm cache, to armed", f"{warm:.2f} s", "", "under 2 s", warm < 2)
    yield Row("memory of the scan process", f"{max(memory):.0f} MiB", "", "under 200 MiB", max(memory) < 200)
    asking = statistics.median(command("--help")[0] for _ in range(2 * ROUNDS))
    yield Row("`hil --help`", f"{asking:.2f} s", "", "under 0.3 s", asking < 0.3)
