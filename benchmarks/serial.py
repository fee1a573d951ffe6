"""Serial: from a frame's first byte to the command's last, as the device sees it, and the rate that can be kept up.

The device is a C program on a pty. The peer is the usual script: pyserial's `readline`, the same law, `write`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, interleaved, percentiles

RIG = """
[rig]
name = "bench"
period = "{period} us"
clock = "cart"
[devices.cart]
url = "serial://{port}"
baud = 4000000
stream = "S {{n}} {{x}} {{th1}} {{th2}}"
command = "U {{accel:.3f}} {{answered:d}}"
stop = "X"
heartbeat = "command"
grace = "1 s"
[inputs.n]
[inputs.x]
[inputs.th1]
[inputs.th2]
[outputs.accel]
range = [-30, 30]
safe = 0
source = "17.3 * x + 110.9 * th1 - 197.6 * th2"
[outputs.answered]
range = [0, 1e9]
safe = 0
source = "n"
"""
SAME_PRIORITY = """
import contextlib, os
with contextlib.suppress(OSError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(49))
"""
READLINE = """
import serial, sys
port = serial.Serial(sys.argv[1], 4000000, timeout=1)
port.readline()
while True:
    _, n, x, th1, th2 = port.readline().split()
    accel = max(-30, min(30, 17.3 * float(x) + 110.9 * float(th1) - 197.6 * float(th2)))
    port.write(b"U %.3f %b\\n" % (accel, n))
"""
FLOOR = """
import os, sys
port = os.open(sys.argv[1], os.O_RDWR)
while True:
    os.write(port, b"U 0.000 %b\\n" % os.read(port, 4096).split()[-4])
"""
SECONDS, ROUNDS = 2, 3
Command = Callable[[str, int, Path], list[str]]


def _ours(port: str, period: int, folder: Path) -> list[str]:
    (folder / "rig.toml").write_text(RIG.format(port=port, period=period))
    return [sys.executable, "-P", "-m", "hil", "run", str(folder / "rig.toml"), "--arm", "--data", str(folder)]


def _script(source: str) -> Command:
    return lambda port, *_: [sys.executable, "-P", "-c", SAME_PRIORITY + source, port]


def _measure(device: Path, command: Command, period: int) -> list[float | None]:
    """For each frame, the microseconds until its command, or None if it got none."""
    arguments = [str(device), str(period), str(SECONDS * 10**6 // period)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as board,
    ):
        assert board.stdout
        controller = command(board.stdout.readline().strip(), period, Path(folder))
        with subprocess.Popen(controller, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            times = board.stdout.readline()
            process.terminate()
        board.terminate()
    return json.loads(times)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        device = Path(folder) / "device"
        subprocess.run(["gcc", "-O2", "-o", device, Path(__file__).with_name("serial_device.c")], check=True)
        contenders = {"hil": _ours, "readline": _script(READLINE), "floor": _script(FLOOR)}
        runs = interleaved({name: partial(_measure, device, c, 1000) for name, c in contenders.items()}, ROUNDS)
        fast = interleaved({name: partial(_measure, device, c, 200) for name, c in contenders.items()}, ROUNDS)
    found = {name: percentiles([t for run in each for t in run if t is not None]) for name, each in runs.items()}
    shown = {name: f"{p50:.0f} µs, p99 {p99:.0f}" for name, (p50, p99) in found.items()}
    ratio = found["readline"][0] / found["hil"][0]
    yield Row(
        "serial at 1 kHz, frame in to command out, armed and recording",
        f"{shown['hil']} ({ratio:.1f}x)",
        f"pyserial `readline` script {shown['readline']}; bare `os.read` and `os.write` {shown['floor']}",
        "4x the `readline` script",
        ratio >= 4,
    )
    timely = {
        name: sum(t is not None and t < 200 for run in each for t in run) / sum(map(len, each))
        for name, each in fast.items()
    }
    yield Row(
        "serial at 5 kHz, frames answered before the next",
        f"{timely['hil']:.2%}",
        f"pyserial `readline` script {timely['readline']:.2%}; bare `os.read` and `os.write` {timely['floor']:.2%}",
        "sustained: 99 %",
        timely["hil"] >= 0.99,
    )
