"""A two-hour firing at a 1 s period through real Modbus TCP, timed as a user would: the whole `hil test` command."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row

OVEN = Path(__file__).parents[1] / "hil" / "examples" / "oven"
TARGET = 10.0
ROUNDS = 3
FOLDER_OF = 50


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-P", "-m", "hil", "test", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True)
    assert json.loads(done.stdout)["passed"]
    return time.perf_counter() - started


def rows() -> Iterator[Row]:
    lost_link = OVEN / "faults" / "lost-link.toml"
    seconds(lost_link)  # so that nothing is left to compile
    firing = statistics.median(seconds(OVEN / "firing.toml") for _ in range(ROUNDS))
    what = "`hil test`: a 2 h oven scenario at a 1 s period over Modbus TCP, with start-up"
    yield Row(what, f"{firing:.1f} s", "2 h in real time", f"under {TARGET:g} s", firing < TARGET)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FOLDER_OF):
            (Path(folder) / f"{number}.toml").write_text(f"extends = {json.dumps(str(lost_link))}")
        what = f"`hil test`: a folder of {FOLDER_OF} lost-link scenarios, each 900 scans"
        yield Row(what, f"{seconds(folder):.1f} s", "75 min in real time", "", None)
