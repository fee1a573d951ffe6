"""The double pendulum under fuzzy control in real time: 1 kHz over a pty, with the recorder running."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from hil.cli.start import example_folder

SECONDS = 60
MOST_MISSED = 0.001
SETTLING = 5.0  # s
UPRIGHT = 3.0  # degrees


def rows() -> Iterator[Row]:
    hil, rig = [sys.executable, "-m", "hil"], example_folder("double-pendulum") / "rig.toml"
    with tempfile.TemporaryDirectory() as data:
        options = ["--emulate", "--arm", "--for", f"{SECONDS} s", "--data", data, "--json"]
        done = subprocess.run([*hil, "run", rig, *options], capture_output=True, text=True, check=False)
        if "run" not in (result := json.loads(done.stdout or "{}")):
            raise RuntimeError(done.stderr)
        csv = Path(data) / "run.csv"
        subprocess.run([*hil, "export", result["run"], "--csv", csv, "--data", data], capture_output=True, check=True)
        record = np.genfromtxt(csv, delimiter=",", names=True, encoding="utf-8-sig")
    settled = record[record["time"] >= SETTLING]
    tilt = np.degrees(np.nanmax(np.abs([settled["th1"], settled["th2"]]))) if len(settled) else np.inf
    missed, latency = result["missed"] / (result["scans"] + result["missed"]), result["timing"]["latency_us"]
    outcome = f"tripped: {result['trip']}" if result["trip"] else f"within {tilt:.1f}° of upright"
    yield Row(
        f"double pendulum for {SECONDS} s at 1 kHz over a pty, recorded",
        f"{outcome}; {result['missed']} scans missed ({missed:.3%}), {len(record)} recorded; "
        f"frame to command {latency['p50']:.0f} µs, p99 {latency['p99']:.0f}",
        "",
        f"stays up; under {MOST_MISSED:.1%} missed",
        done.returncode == 0 and tilt < UPRIGHT and missed < MOST_MISSED and len(record) >= result["scans"],
    )
