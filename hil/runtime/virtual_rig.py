"""A rig's plants behind their virtual PLCs, moved on one period at a time."""

import asyncio
from collections.abc import Callable
from functools import partial

from controllers.execution.engine import Engine
from hil.player import Player
from hil.rig.emulation import MOVE, SENSE, Emulation
from hil.rig.rig import Rig
from hil.world import World
from plant_emulators.mishaps import Mishaps
from plant_emulators.plc import Cabinet


class VirtualRig:
    def __init__(self, rig: Rig, emulation: Emulation, engine: Engine) -> None:
        self._emulation, self._slots = emulation, engine.slots
        self._move, self._sense = engine.sequence(MOVE), engine.sequence(SENSE)
        self._has_started, self._period = False, rig.period
        self.world = World(rig, emulation, engine.slots)

    def open(self, clock: Callable[[], float], watchdog: bool = True) -> Cabinet:
        """Build the PLCs, inside the event loop that will serve them. `clock` is their watchdogs'."""
        self.cabinet = Cabinet(self._emulation.served(), self._slots, watchdog)
        for plc in self.cabinet.plcs.values():
            plc.clock = clock
        self._mishaps = self.world.mishaps = Mishaps(self.cabinet)
        return self.cabinet

    def report_to(self, event: Callable[[str, str], None]) -> None:
        self.world.event = event
        for plc in self.cabinet.plcs.values():
            plc.report = partial(event, "plc")

    def advance(self, scan: int, player: Player) -> None:
        """Move on to a scan, and play its steps. The first call sets the starting state."""
        self.cabinet.actuate()
        self._move.run(1, 0)
        if not self._has_started:
            # A plant's first step may preset the outputs.
            self._has_started = True
            for plc in self.cabinet.plcs.values():
                plc.show_actuators()
        self._mishaps.expire(scan)
        player.play(scan)
        self._sense.run(1, 0)
        self.cabinet.sense()

    async def stand_still(self) -> None:
        """Once the scans have ended, devices go on streaming, since only their frames confirm the safe values."""
        while True:
            await asyncio.sleep(self._period)
            for server in self.cabinet.servers:
                server.sensed()
