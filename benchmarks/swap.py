"""The double pendulum in real time at 1 kHz, while LQR is swapped for fuzzy control and rolled back."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.cost import HIL, command
from benchmarks.measure import Row
from benchmarks.pendulum import UPRIGHT
from benchmarks.running import running
from hil.cli.start import example_folder
from hil.records.record import Record, find_record

ROUNDS = 5
SETTLING = 3.0  # s


def rows() -> Iterator[Row]:
    folder, seconds = example_folder("double-pendulum"), []
    with tempfile.TemporaryDirectory() as data:
        with running(folder / "lqr.toml", Path(data), "--emulate") as run:
            time.sleep(SETTLING)
            before = run.client.status()
            for change in [["apply", folder / "rig.toml"], ["rollback"]] * ROUNDS:
                seconds.append(command(*change, "--data", data)[0])
                time.sleep(1)
            after = run.client.status()
        with Record(find_record("last", Path(data))) as record:
            signals = dict(zip(record.columns, np.concatenate(list(record.blocks())).T, strict=True))
        replayed = subprocess.run([HIL, "replay", "last", "--data", data], capture_output=True, check=False)
    during = (signals["time"] >= before["time"]) & (signals["time"] <= after["time"])
    tilt = np.degrees(np.nanmax(np.abs([signals["th1"][during], signals["th2"][during]])))
    gap, missed = np.diff(signals["time"][during]).max(), after["missed"] - before["missed"]
    yield Row(
        f"double pendulum at 1 kHz: LQR swapped for fuzzy control and rolled back, {ROUNDS} times",
        f"{after['state']}, within {tilt:.1f}° of upright; {missed} of {during.sum() + missed} scans missed, "
        f"{gap * 1e3:.0f} ms between two at most; {np.median(seconds):.1f} s a change",
        "",
        "stays up, and replays bit for bit",
        after["state"] == "armed" and tilt < UPRIGHT and replayed.returncode == 0,
    )
