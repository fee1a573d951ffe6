"""Rig files and logs of any size."""

import contextlib
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import csv
from scipy.signal import lfilter

from benchmarks.mamdani import full_table
from hil.runtime.real_time import ask_for_real_time
from tests.support import libmodbus

OVEN = '[emulator]\nplant = "oven"'
SCENARIO = 'rig = "rig.toml"\nduration = "100 s"\n'
TIERS = """
[blocks.spare]
kind = "pid"
pv = "t0"
sp = "target0"
kp = 1

[blocks.advanced]
kind = "expression"
value = "target0 - t0"

[blocks.guarded]
kind = "fallback"
primary = "advanced"
backup = "spare"
range = [-2000, 2000]

[programs.firing]
setpoint = "target1"
ending = "hold"
segments = [{ to = 300, time = "1 h" }]

[tasks.warm_up]
goal = ["warm"]

[facts]
warm.when = "t0 > 290"

[operations.heating]
makes = ["warm"]
set.target0 = 300
takes = "10 min"
"""
"""One of each thing that an operator's commands need."""


def server(folder: Path) -> contextlib.AbstractContextManager[int]:
    """A libmodbus server. It gives its port."""
    return libmodbus.serving(libmodbus.build(libmodbus.SERVER, folder), preexec_fn=ask_for_real_time)


def loops(folder: Path, count: int, devices: int, port: int, period: str = "100 ms", more: str = "") -> Path:
    """Each loop has an input, an output, a setpoint, a PID and an alarm. The devices are units behind one port.

    Emulated, the first loop has an oven.
    """
    lines = [f'[rig]\nname = "large"\nperiod = "{period}"', '[interlocks.too_hot]\nwhen = "t0 > 1250"', OVEN]
    for n in range(devices):
        lines += [f'[devices.plc{n}]\nurl = "modbus-tcp://127.0.0.1:{port}"\nunit_id = {n + 1}']
        lines += [f'heartbeat = "holding:{999 - n}"']
    for n in range(count):
        device, address = f'device = "plc{n % devices}"', n // devices
        lines += [
            f'[inputs.t{n}]\n{device}\naddress = "input:{address}"\ntype = "int16"\nscale = 0.1\nunit = "°C"',
            "range = [-50, 1400]\nemulate = " + ("20" if n else '"temp"'),
            f"[setpoints.target{n}]\nvalue = 200\nrange = [0, 1200]",
            f'[blocks.loop{n}]\nkind = "pid"\npv = "t{n}"\nsp = "target{n}"\nkp = 0.1\nti = "100 s"',
            f'[outputs.heat{n}]\n{device}\naddress = "holding:{address}"\ntype = "uint16"\nscale = 0.01',
            f'range = [0, 100]\nsafe = 0\nsource = "loop{n}"\nemulate = ' + ("0" if n else '"heat"'),
            f'[alarms.cold{n}]\nwhen = "target{n} - t{n} > 500"',
        ]
    folder.mkdir(exist_ok=True)
    (folder / "scenario.toml").write_text(SCENARIO)
    (folder / "rig.toml").write_text("\n".join([*lines, more]))
    return folder / "rig.toml"


def expert_rules(count: int) -> str:
    """Chains of ten, each from a reading."""
    rule = '[rules.r{n}]\nwhen = "{premise} and target0 > {n}"\n'
    return "".join(rule.format(n=n, premise=f"r{n - 1}" if n % 10 else "t0 < 900") for n in range(count))


def fuzzy_rules(folder: Path, sets: int) -> str:
    """A block with a rule for each pair of sets."""
    folder.mkdir(exist_ok=True)
    (folder / "table.toml").write_text(full_table(2, sets))
    block = '[blocks.table]\nkind = "fuzzy"\nfile = "table.toml"\n'
    return block + "".join(f'[blocks.x{n}]\nkind = "expression"\nvalue = "sin(time / {n + 3}) * 3"\n' for n in range(2))


def tag_list(path: Path, count: int) -> Path:
    path.write_text("name,address,type\n" + "".join(f"t{n},{400001 + n},int16\n" for n in range(count)))
    return path


def log(path: Path, rows: int) -> Path:
    """A lag with dead time and noise, under random steps."""
    random = np.random.default_rng(0)
    heat = np.repeat(random.uniform(20, 80, rows // 200), 200).round(1)
    temp = lfilter([0] * 6 + [0.1], [1, -0.975], heat - 50) + 300 + random.normal(0, 0.2, rows)
    csv.write_csv(pyarrow.table({"time": np.arange(rows), "heat": heat, "temp": temp.round(2)}), path)
    return path
