"""A 1 kHz scan over Modbus TCP, its two transactions alone, and the tick, against a libmodbus server.

hil runs whole, as `hil run --arm`, with its safety rules, heartbeat, recorder and API. Where it is granted real-time
priority, so are its peers and the server, which stands for a PLC with a processor of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Row, interleaved, percentiles
from hil.runtime.real_time import ask_for_real_time
from tests.support import libmodbus

ROUNDS, SCANS = int(os.environ.get("ROUNDS", 5)), 4000


def rig_file(folder: Path, port: int) -> Path:
    text = '[rig]\nname = "bench"\nperiod = "1 ms"\n'
    text += f'[devices.plc]\nurl = "modbus-tcp://127.0.0.1:{port}"\nheartbeat = "40100"\n'
    text += '[setpoints.target]\nvalue = 200\n[interlocks.too_hot]\nwhen = "t0 > 1250"\n'
    for n in range(8):
        text += f'[inputs.t{n}]\naddress = "input:{n}"\ntype = "int16"\nscale = 0.1\nrange = [-50, 1400]\n'
    for n in range(2):
        text += f'[blocks.loop{n}]\nkind = "pid"\npv = "t{n}"\nsp = "target"\nkp = 2\nti = "100 s"\n'
        text += f'[outputs.heat{n}]\naddress = "holding:{n}"\ntype = "uint16"\nscale = 0.01\n'
        text += f'range = [0, 100]\nsafe = 0\nsource = "loop{n}"\n'
    (folder / "rig.toml").write_text(text)
    return folder / "rig.toml"


def hil_run(rig: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "hil", "run", rig, "--arm", "--for", f"{SCANS} ms", "--data", rig.parent, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def timed(*command: object) -> tuple[float, float]:
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True, preexec_fn=ask_for_real_time)
    return percentiles([float(word) for word in done.stdout.split()])


def cyclictest() -> tuple[float, float]:
    command = ["cyclictest", "--priority=49", "--interval=1000", f"--loops={SCANS}", "--quiet", "--histogram=5000"]
    lines = subprocess.run([*command, "--laptop"], check=True, capture_output=True, text=True).stdout.splitlines()
    bins = np.array([line.split() for line in lines if line[:1].isdigit()], dtype=int)
    return percentiles(np.repeat(bins[:, 0], bins[:, 1]).tolist())


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        c_client = libmodbus.build(Path(__file__).with_name("libmodbus_client.c"), folder)
        with libmodbus.serving(libmodbus.build(libmodbus.SERVER, folder), preexec_fn=ask_for_real_time) as port:
            names = ["pymodbus scan", "pyModbusTCP scan", "hil pair", "pymodbus pair", "pyModbusTCP pair"]
            python = {
                n: partial(timed, sys.executable, "-m", "benchmarks.modbus_clients", n, port, SCANS) for n in names
            }
            others = {"C pair": partial(timed, c_client, port, SCANS), "cyclictest": cyclictest}
            results: dict[str, Any] = interleaved(
                {"hil": partial(hil_run, rig_file(folder, port))} | python | others, ROUNDS
            )
    runs = results.pop("hil")
    for key in ("latency_us", "lateness_us"):
        results[key] = [(run["timing"][key]["p50"], run["timing"][key]["p99"]) for run in runs]
    median = {name: np.median(values, axis=0) for name, values in results.items()}
    shown = {name: f"{p50:.{int(p50 < 10)}f} / {p99:.{int(p99 < 10)}f}" for name, (p50, p99) in median.items()}
    scan, ratios = median["latency_us"], median["pymodbus scan"] / median["latency_us"]
    what = "Modbus TCP scan at 1 kHz, deadline to last reply, µs, p50 / p99"
    peer = f"pymodbus async, `asyncio.sleep`, simple-pid: {shown['pymodbus scan']}"
    yield Row(what, shown["latency_us"], peer, f"3x: {ratios[0]:.1f}x / {ratios[1]:.1f}x", bool(min(ratios) >= 3))
    peer = f"pyModbusTCP, `time.sleep`, simple-pid: {shown['pyModbusTCP scan']}"
    yield Row("the same", shown["latency_us"], peer, "not behind", bool(all(scan <= median["pyModbusTCP scan"])))
    ratio = median["hil pair"][0] / median["C pair"][0]
    peer = f"C libmodbus {shown['C pair']}; pyModbusTCP {shown['pyModbusTCP pair']}"
    peer += f"; pymodbus on uvloop {shown['pymodbus pair']}"
    yield Row(
        "its two transactions alone, µs", shown["hil pair"], peer, f"within 1.5x of C: {ratio:.2f}x", bool(ratio <= 1.5)
    )
    half = bool(median["lateness_us"][1] <= median["cyclictest"][1] / 2)
    yield Row(
        "tick lateness at 1 kHz, µs", shown["lateness_us"], f"cyclictest {shown['cyclictest']}", "half, at p99", half
    )
    missed = sum(run["missed"] for run in runs) / sum(run["missed"] + run["scans"] for run in runs)
    yield Row("scans missed at 1 kHz, while recorded", f"{missed:.3%}", "", "under 0.1 %", missed < 0.001)
