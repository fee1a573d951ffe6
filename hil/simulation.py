"""A scenario with no wires: the same compiled scan and plants, joined by copies of their raw numbers."""

from collections.abc import Callable, Iterator

import numpy as np

from controllers.execution.durations import scans_until
from controllers.execution.engine import RECORD, Engine, Rows
from controllers.execution.expressions.operations import Op
from drivers.tags import Image
from hil.errors import Failure
from hil.panel import ARMED, MONITORING, TRIPPED, Panel
from hil.player import Player
from hil.rig.assembly import Assembly
from hil.rig.emulation import MOVE, SENSE, Emulation
from hil.rig.rig import SCAN, Rig
from hil.rig.scenario import JUDGE, Scenario
from hil.rig.step import Venue
from hil.rig.stopping import simulate_stops
from hil.verdict import Verdict, judge
from hil.world import World

READ, WRITE = "read", "write"
STAGES = (SENSE, READ, SCAN, JUDGE, RECORD, WRITE, MOVE)
ARMING_WAIT = 10.0
_CELLS_AT_A_TIME = 1 << 18


class Setup:
    """The whole program of a rig, its plants and a scenario's expectations."""

    def __init__(self, rig: Rig, scenario: Scenario) -> None:
        self.rig, self.scenario = rig, scenario
        self.assembly, self.emulation = Assembly(rig), Emulation(rig)
        scenario.bind(Venue(rig, self.emulation, has_links=False))
        self._join()
        simulate_stops(self.assembly, self.emulation.movable, WRITE)

    def _join(self) -> None:
        program = self.rig.program
        for station in self.rig.equipment.stations.values():
            every = station.every
            for tag in station.inputs:
                raw = self.emulation.sensors[tag.name]["raw"]
                program.operate(READ, Op.COPY, raw, into=self.rig.readings[tag.name]["raw"], every=every)
            for output in station.outputs:
                group = self.assembly.groups[output.keys.group]
                held, raw = (
                    self.emulation.actuators[output.name]["raw"],
                    self.rig.limiters[output.name]["raw"],
                )
                if readback := self.assembly.readbacks.get(output.name):
                    program.operate(READ, Op.COPY, held, into=readback["raw"], every=every)
                program.operate(WRITE, Op.IF, group.armed, raw, held, into=held, every=every)
                program.operate(WRITE, Op.IF, group.tripped, raw, held, into=held)
                if remote := self.emulation.remote.get(station.name):
                    program.operate(WRITE, Op.COPY, group.armed, into=remote)


class Simulation(Setup):
    def __init__(self, rig: Rig, scenario: Scenario) -> None:
        super().__init__(rig, scenario)
        self.engine = Engine(rig.program)
        self._lane = Lane(self, self.engine.slots)
        self.panel, self.verdicts = self._lane.panel, self._lane.verdicts
        self.events: list[tuple[float, str, str]] = []
        """The time, kind and text of what the operator and the upper tiers did."""
        self.panel.event = lambda kind, text: self.events.append((self.panel.time, kind, text))

    def run(self) -> Iterator[Rows]:
        """The rows of the whole scenario, some at a time. Each array is used again for the next."""
        sequence = self.engine.sequence(*STAGES, alerts=self._lane.alerts())
        self.engine.sequence(MOVE).run(ticks=0)
        columns = len(self.rig.program.columns)
        rows = np.empty((max(_CELLS_AT_A_TIME // columns, 1), columns))
        for count in self._lane.play(lambda scans: sequence.run(min(scans, len(rows)), rows=rows)):
            yield rows[:count]


class Lane:
    """All that happens between the scans of one run: the scenario's steps, the upper tiers, and arming."""

    def __init__(self, setup: Setup, slots: "memoryview[float]", steering_only: bool = False) -> None:
        self._scenario, self._emulation, self._slots = setup.scenario, setup.emulation, slots
        self.panel = Panel(setup.assembly, Image(slots), steering_only)
        self.panel.image.faults.clear()
        self.panel.request = self._command
        self._arm_by: int | None = scans_until(ARMING_WAIT, setup.rig.period)
        self._scan, self._was_touched = 0, False
        self._flags, self.panel.on_put = set(self.panel.tiers.flags.tolist()), self._touched
        self._player = Player(setup.scenario, World(setup.rig, setup.emulation, slots), self.panel.obey, self._command)

    def alerts(self) -> list[int]:
        """The slots whose change must end a stretch of scans."""
        return [*(group.tripped for group in self.panel.groups.values()), *self.panel.tiers.flags.tolist()]

    def play(self, run: Callable[[int], int], watch_trips: bool = True) -> Iterator[int]:
        """The length of each stretch of scans. `run` runs at most so many, and says how many it did."""
        while self._scan <= self._scenario.last_scan:
            self._player.play(self._scan)
            stop = self._player.next_scan or self._scenario.last_scan + 1
            # A flag that Python has changed ends no stretch, and a live rig's desks would see it after one scan.
            count = run(1 if self._arm_by is not None or self._was_touched else stop - self._scan)
            self._was_touched = False
            self._scan += count
            if watch_trips:
                self.panel.new_trips()
            self.panel.tiers.notice()
            self._try_arming(self._scan)
            yield count

    def refusals(self) -> list[Verdict]:
        """What the operator asked for in vain, and the tiers that failed."""
        return self._player.refusals + [Verdict(name, False, text) for name, text in self.panel.tiers.failures.items()]

    def verdicts(self) -> list[Verdict]:
        return self.refusals() + judge(self._scenario, self._slots, self.panel.history)

    def _touched(self, slot: int, value: float) -> None:
        self._was_touched |= slot in self._flags

    def _command(self, command: str, group: str | None = None) -> None:
        """Only leaving a state can be done for one group."""
        self._arm_by = self._scan + scans_until(ARMING_WAIT, self._scenario.period) if command == "arm" else None
        if command != "arm":
            self._leave(ARMED if command == "disarm" else TRIPPED, group)

    def _leave(self, state: str, only: str | None) -> None:
        for group in self.panel.groups.values():
            if self.panel.state(group) == state and only in (None, group.name):
                self.panel.enter(group, MONITORING)
                for tag in group.outputs:
                    self._slots[self._emulation.actuators[tag.name]["raw"]] = tag.limits.safe_raw

    def _try_arming(self, scan: int) -> None:
        if self._arm_by is None:
            return
        groups = [group for group in self.panel.groups.values() if self.panel.state(group) != ARMED]
        if not (obstacles := [text for group in groups for text in self.panel.obstacles(group)]):
            for group in groups:
                self.panel.enter(group, ARMED)
        elif scan <= min(self._arm_by, self._scenario.last_scan):
            return
        else:
            self._player.refuse("arming", Failure("; ".join(obstacles)), scan * self._scenario.period)
        self._arm_by = None
