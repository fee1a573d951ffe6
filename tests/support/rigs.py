"""Rig files for tests, and simulations of them."""

import numpy as np

from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.simulation import Simulation
from tests.support.command import EXAMPLES

OVEN = """
[rig]
name = "oven"
period = "100 ms"

[devices.plc]
url = "modbus-tcp://127.0.0.1:5020"
unit_id = 1
heartbeat = "40100"

[inputs.temp]
device = "plc"
address = "30001"
type = "int16"
scale = 0.1
unit = "°C"
range = [-50, 1400]
invalid = [0x8000]

[setpoints.target]
value = 200
range = [0, 1200]
unit = "°C"

[blocks.loop]
kind = "pid"
pv = "temp"
sp = "target"
kp = 2.0
ti = "120 s"

[outputs.heat]
address = "40001"
type = "uint16"
scale = 0.01
unit = "%"
range = [0, 100]
safe = 0
source = "loop"

[interlocks.too_hot]
when = "temp > 1250"

[emulator]
plant = "oven"
"""


def oven(folder, changes="", name="rig.toml"):
    """The plain oven rig, with some TOML laid over it."""
    (folder / "oven.toml").write_text(OVEN)
    (folder / name).write_text(f'extends = "oven.toml"\n{changes}')
    return folder / name


def scenario_file(folder, duration, text="", rig="rig.toml"):
    (folder / "scenario.toml").write_text(f'rig = "{rig}"\nduration = "{duration}"\n{text}')
    return folder / "scenario.toml"


class Simulated:
    """A scenario run to its end, with each signal as an item."""

    def __init__(self, scenario_path, rig=None, overrides=(), changes=()):
        """`overrides` lie over the rig, and `changes` over the scenario."""
        scenario = Scenario(Source(scenario_path, changes))
        self.simulation = Simulation(Rig(scenario.rig_source(rig, overrides)), scenario)
        rows = np.concatenate([rows.copy() for rows in self.simulation.run()])
        self.signals = dict(zip(self.simulation.rig.program.columns, rows.T, strict=True))
        self.panel = self.simulation.panel
        self.trips = self.panel.history

    def __getitem__(self, name):
        return self.signals[name]

    def at(self, name, seconds):
        return self[name][round(seconds / self.simulation.rig.period)]

    @property
    def alarms(self):
        return self.panel.annunciator.texts()

    @property
    def failures(self):
        return [str(verdict) for verdict in self.simulation.verdicts() if not verdict.passed]

    @property
    def refusals(self):
        """Why each failed, which for a step is what its command was answered."""
        return [verdict.detail for verdict in self.simulation.verdicts() if not verdict.passed]

    def told(self, kind):
        return [text for _, its, text in self.simulation.events if its == kind]

    def largest_move(self, name, start, stop):
        """In any of these scans."""
        return np.abs(np.diff(self[name][start - 1 : stop])).max()


def play(scenario, *overrides, rig=None):
    """An example's scenario with no wires: its failed verdicts, and its signals."""
    path = EXAMPLES / scenario
    run = Simulated(path, rig and path.parent / rig, overrides)
    return run.failures, run.signals


def simulate(folder, duration, changes="", steps=""):
    oven(folder, changes)
    return Simulated(scenario_file(folder, duration, steps))


def step(at, **tables):
    """A scenario's step, from keywords such as set="target = 300"."""
    keys = "".join(f'{k} = "{v}"\n' if k == "command" else f"{k} = {{ {v} }}\n" for k, v in tables.items())
    return f'[[step]]\nat = "{at} s"\n{keys}'
