"""The scan process: drivers and the compiled core. Once it scans, it touches no disk and no terminal."""

import gc

if __name__ == "__main__":
    # Before the imports, since collecting among all that they make would take a seventh of their time.
    gc.set_threshold(100_000)

import asyncio
import os
import signal
import socket
import sys
import traceback
from typing import Any

import uvloop

from controllers.execution.compiler import kernels
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.runtime import pipe
from hil.runtime.live import Live
from hil.runtime.lockstep import LockStepLoop
from hil.runtime.pipe import Message, Pipe
from hil.runtime.ports import borrow_ports
from hil.runtime.real_time import ask_for_real_time, stay_in_memory
from hil.runtime.ring import Pulse, Ring
from hil.runtime.run import Run

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_COMPILED = "--compiled"


class ScanProcess:
    """Joins a run to its supervisor and to the operating system."""

    def __init__(self, orders: Message) -> None:
        self._orders, self.lock_step = orders, orders["speed"] is not None
        rig = Rig(Source.unpacked(orders["rig"]))
        scenario = Scenario(Source.unpacked(orders["scenario"])) if orders["scenario"] else None
        self._run = Run(rig, scenario, self.lock_step, orders["duration"])
        self._run.until = orders["until"]
        self._ring = Ring.of(rig, orders["ring"], deep=self.lock_step)

    async def run(self, end: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(_die)
        first: asyncio.Future[Message] = loop.create_future()
        early: list[Message] = []
        channel = await Pipe.on(
            end, lambda message: early.append(message) if first.done() else first.set_result(message)
        )
        channel.send(loaded=True)
        either: list[asyncio.Future[Any]] = [first, channel.closed]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not first.done() or "urls" not in first.result():
            return
        urls, orders = first.result()["urls"], self._orders
        live = await self._run.start(self._ring, channel, urls, orders["tripped"], orders["arm"], orders["kept"])
        live.breathe()
        self._scan(live, channel)
        for message in early:
            live.receive(message)
        channel.send(summary=await self._run.finish())
        channel.close()
        await channel.closed

    def _scan(self, live: Live, channel: Pipe) -> None:
        loop = asyncio.get_running_loop()
        channel.receive = live.receive
        channel.closed.add_done_callback(lambda _: _orphaned(live))
        for number in SIGNALS:
            loop.add_signal_handler(number, live.end, f"stopped by {number.name}")
        if isinstance(loop, LockStepLoop):
            loop.breathe = live.breathe
        else:
            live.spawn(_breathe(live))
        gc.freeze()
        gc.disable()
        if not self.lock_step:
            stay_in_memory()
        channel.send(scanning={"real_time": not self.lock_step and ask_for_real_time()})
        live.scanner.ticker.run()


def _orphaned(live: Live) -> None:
    if not live.ended.done():
        live.states.trip_armed("the supervisor has died")
        live.end("the supervisor has died")


async def _breathe(live: Live) -> None:
    while True:
        live.breathe()
        await asyncio.sleep(Pulse.EVERY)


def _die(_: object, context: dict[str, Any]) -> None:
    """A scan that has met a fault of its own is not to be trusted. The supervisor makes things safe."""
    error = context.get("exception")
    # A library's abandoned task, or a connection that broke, is no fault of the scan. Its link deals with that.
    if not ("future" in context or "task" in context or ("transport" in context and isinstance(error, OSError))):
        print(context["message"], *(traceback.format_exception(error) if error else ()), file=sys.stderr)
        os._exit(70)


def main() -> None:
    orders, end = pipe.inherit()
    kernels.announce = lambda name: pipe.tell(end, compiled=name)
    try:
        process = ScanProcess(orders)
    except kernels.CompileError as error:
        pipe.tell(end, mistake=str(error))
        return
    if kernels.compiled and not process.lock_step and _COMPILED not in sys.argv:
        # The compiler leaves a hundred megabytes behind, which a fresh start from the cache does without.
        os.execv(sys.executable, [*sys.orig_argv, _COMPILED])
    if not process.lock_step:
        borrow_ports(orders["ports"])
    speed = orders["speed"]
    with asyncio.Runner(loop_factory=uvloop.new_event_loop if speed is None else lambda: LockStepLoop(speed)) as runner:
        runner.run(process.run(end))


if __name__ == "__main__":
    main()
    # Unloading the compiler takes a noticeable time, and there is nothing left to save.
    os._exit(0)
