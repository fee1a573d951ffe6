"""The virtual PLCs on their own, in real time: `hil emulate`, and the child of `hil run --emulate`."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Callable

import uvloop

from controllers.execution.compiler import kernels
from controllers.execution.engine import Engine
from controllers.execution.expressions.operations import Op
from drivers.endpoint import Endpoint
from hil.command import Command
from hil.commands.setpoint import Set
from hil.errors import Failure
from hil.player import Player
from hil.rig.emulation import Emulation
from hil.rig.rig import Rig
from hil.rig.scenario import JUDGE, Scenario
from hil.rig.source import Source
from hil.rig.step import Venue
from hil.runtime import pipe
from hil.runtime.real_time import ask_for_real_time
from hil.runtime.ticker import Ticker
from hil.runtime.virtual_rig import VirtualRig
from hil.verdict import Verdict, judge
from plant_emulators.listening import ANY_PORT

OBSERVE = "observe"
SHORTEST_TICK = 0.001
MOST_AT_A_TIME = 200
"""Periods. A plant that cannot keep up falls behind, and its PLC still answers."""


class Emulator:
    def __init__(self, rig: Rig, scenario: Scenario | None = None, speed: float = 1.0) -> None:
        """At a speed of zero, the plant and the watchdogs move only when `advance` is called."""
        self._rig, self._scenario, self._speed = rig, scenario, speed
        self.emulation = Emulation(rig)
        self.venue = Venue(rig, self.emulation, has_controller=False)
        if scenario:
            scenario.bind(self.venue)
        self._observe_tags()
        self.engine = Engine(rig.program)
        self._judge = self.engine.sequence(OBSERVE, JUDGE)
        self._virtual = VirtualRig(rig, self.emulation, self.engine)
        # Commands are for a controller, which is somebody else's here.
        self.player = Player(scenario, self._virtual.world, self._obey, lambda _: None)
        self.scan = -1
        self._ticker: Ticker | None = None

    async def start(self, listen: Endpoint | None, watchdog: bool, event: Callable[[str, str], None]) -> dict[str, str]:
        """Serve, and return each device's URL."""
        loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = loop.create_future()
        cabinet = self._virtual.open(loop.time if self._speed else lambda: self.scan * self._rig.period, watchdog)
        self._virtual.report_to(event)
        self.advance()
        try:
            urls = await cabinet.start(listen)
        except OSError as error:
            raise Failure(str(error)) from None
        if self._speed:
            self._tick = max(self._rig.period / self._speed, min(SHORTEST_TICK, self._rig.period))
            self._ticker = Ticker(self._tick, self._on_tick, spin=False)
            # A full collection of all that Numba has loaded would stall the frames for longer than a fast rig's grace.
            gc.collect()
            gc.freeze()
            self._ticker.run()
        return urls

    async def close(self) -> None:
        if self._ticker:
            self._ticker.stop()
        await self._virtual.cabinet.close()

    async def run(
        self,
        listen: Endpoint | None,
        watchdog: bool,
        ready: Callable[[dict[str, str]], None],
        report: Callable[[str], None],
        stop: "asyncio.Future[None] | None" = None,
    ) -> list[Verdict]:
        """Serve until a signal, `stop`, or the end of the scenario."""
        urls = await self.start(
            listen, watchdog, lambda kind, text: report(text if kind == "plc" else f"{kind} {text}")
        )
        if stop:
            stop.add_done_callback(lambda _: self._end())
        for number in () if stop else (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        if self._speed == 1:
            # Faster than that, it may want all of a core.
            ask_for_real_time()
        ready(urls)
        await self.ended
        await self.close()
        return judge(self._scenario, self.engine.slots, []) if self._scenario and self._scenario.claims else []

    def advance(self) -> None:
        self.scan += 1
        self._virtual.advance(self.scan, self.player)
        self._judge.run()
        if self._scenario and self.scan >= self._scenario.last_scan:
            self._end()

    def _obey(self, command: Command) -> None:
        if isinstance(command, Set):
            self.engine.slots[self._rig.program.signals[command.name]] = command.value

    def _observe_tags(self) -> None:
        """Give each tag the value that the PLC holds, for the expectations to read."""
        rig, program = self._rig, self._rig.program
        for name, placed in rig.readings.items():
            program.operate(OBSERVE, Op.COPY, self.emulation.sensors[name]["raw"], into=placed["raw"])
            program.call(OBSERVE, placed, {})
        for name, placed in rig.limiters.items():
            program.operate(OBSERVE, Op.COPY, self.emulation.actuators[name]["position"], into=placed["value"])

    def _on_tick(self, tick: int) -> None:
        due = int(tick * self._tick * self._speed / self._rig.period + 1e-6)
        for _ in range(min(due - self.scan, MOST_AT_A_TIME)):
            if not self.ended.done():
                self.advance()

    def _end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)


async def _serve(emulator: Emulator, end: socket.socket) -> None:
    channel = await pipe.Pipe.on(end, lambda _: None)
    await emulator.run(
        ANY_PORT, True, lambda urls: channel.send(urls=urls), lambda text: channel.send(plc=text), channel.closed
    )


def main() -> None:
    orders, end = pipe.inherit()
    # A service manager signals every process at once, and the scan needs its PLC to the end.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    kernels.announce = lambda name: pipe.tell(end, compiled=name)
    try:
        uvloop.run(_serve(Emulator(Rig(Source.unpacked(orders["rig"]))), end.dup()))
    except kernels.CompileError as error:
        pipe.tell(end, mistake=str(error))


if __name__ == "__main__":
    main()
    os._exit(0)
