"""The double pendulum in real time at 1 kHz, while LQR is swapped for fuzzy control and rolled back."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, show
from benchmarks.pendulum import UPRIGHT
from hil import Client, Failure
from hil.cli.start import example_folder
from hil.records.record import Record, find_record

ROUNDS = 5
SETTLING = 3.0  # s


def rows() -> Iterator[Row]:
    hil, folder, seconds = [sys.executable, "-m", "hil"], example_folder("double-pendulum"), []
    with tempfile.TemporaryDirectory() as data:
        command = [*hil, "run", folder / "lqr.toml", "--emulate", "--arm", "--data", data]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as service:
            try:
                client = _settled(data)
                before = client.status()
                for change in [["apply", folder / "rig.toml"], ["rollback"]] * ROUNDS:
                    began = time.perf_counter()
                    subprocess.run([*hil, *change, "--data", data, "--json"], capture_output=True, check=True)
                    seconds.append(time.perf_counter() - began)
                    time.sleep(1)
                after = client.status()
            finally:
                service.terminate()
        with Record(find_record("last", Path(data))) as record:
            signals = dict(zip(record.columns, np.concatenate(list(record.blocks())).T, strict=True))
        replayed = subprocess.run([*hil, "replay", "last", "--data", data], capture_output=True, check=False)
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


def _settled(data: str) -> Client:
    for _ in range(1200):
        time.sleep(0.1)
        try:
            if (client := Client(data)).status()["time"] > SETTLING:
                return client
        except Failure:
            continue
    raise RuntimeError("the rig did not start")


if __name__ == "__main__":
    show(rows())
