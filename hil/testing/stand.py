"""A test stand: a rig and its virtual PLCs in lock-step inside this process, with no supervisor and no API."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import numpy as np

from hil import folders
from hil.records.record import SUFFIX, Event, Record, Rows, new_run_id
from hil.records.recorder import Recorder
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.runtime.lockstep import LockStepLoop
from hil.runtime.pipe import Pipe
from hil.runtime.result import wind_up
from hil.runtime.ring import Ring
from hil.runtime.run import Run
from hil.runtime.status import Status

_JUST_BEFORE = 1e-3
"""Periods."""


class _ShortPipe(Pipe):
    """Hands the scan's messages straight to their reader."""

    def send(self, **message: Any) -> None:
        self.receive(message)


class Stand:
    def __init__(self, rig: Rig, scenario: Scenario | None, folder: Path) -> None:
        """With a scenario it arms itself, and ends when that does. It is recorded in `folder`."""
        self.rig, self._scenario, self._folder = rig, scenario, folder
        self.run = Run(rig, scenario, True, scenario.keys.duration if scenario else None)
        self.events: list[Event] = []
        self.result: dict[str, Any] = {}
        self._id = new_run_id()
        self.record = folder / folders.RUNS / f"{self._id}{SUFFIX}"
        self._crash: BaseException | None = None

    def play(self) -> dict[str, Any]:
        """Run the scenario to its end, and return the result."""

        async def to_the_end() -> None:
            async with self.running():
                await asyncio.shield(self.run.live.ended)

        with asyncio.Runner(loop_factory=LockStepLoop) as runner:
            runner.run(to_the_end())
        return self.result

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Use it on a LockStepLoop."""
        rig, judged, self._loop = self.rig, self._scenario is not None, asyncio.get_running_loop()
        assert self.run.venue.emulation
        with contextlib.closing(Ring.of(rig, deep=True)) as self._ring:
            self.status = Status(rig, self._id, "lock-step", self._ring)
            units = self.run.venue.emulation.units | rig.units
            parts = (self._folder, rig, self._scenario, units, self.status, self._ring, self.events.append)
            self._recorder = Recorder(*parts)
            with self._recorder:
                live = await self.run.start(self._ring, _ShortPipe(self._receive), {}, {}, arm=judged)
                self._loop.set_exception_handler(self._crashed)
                self._origin = self._loop.time()
                live.scanner.ticker.run()
                try:
                    yield
                finally:
                    live.end("the test ended")
                    self.result = wind_up(await self.run.finish(), self.status, self._recorder, judged, judged)
        self._raise_crash()

    async def advance(self, scans: int) -> None:
        """Finish the period that has begun and some more, and stop just before the next one."""
        period = self.rig.period
        begun = math.floor((self._loop.time() - self._origin) / period + _JUST_BEFORE / 2) + 1
        await asyncio.sleep(self._origin + (begun + scans - _JUST_BEFORE) * period - self._loop.time())
        self._raise_crash()

    def flush(self) -> None:
        """Wait until the record holds every scan so far."""
        while not self.result and len(self._ring.waiting()) and "record" not in self.status.alarms:
            time.sleep(0.005)

    def history(self) -> dict[str, Rows]:
        """Each signal's value at every scan so far."""
        self.flush()
        with Record(self.record) as record:
            return dict(zip(record.columns, np.concatenate(list(record.blocks())).T, strict=True))

    def _receive(self, message: dict[str, Any]) -> None:
        if event := message.get("event"):
            self._recorder.event(event["kind"], event["text"], event["time"], event["who"])
        if entry := message.get("journal"):
            self._recorder.journal(*entry)
        self.status.state = message.get("state", self.status.state)
        if tiers := message.get("tiers"):
            self.status.hear(*tiers)

    def _crashed(self, _: object, context: dict[str, Any]) -> None:
        """A fault of our own must not pass for a result."""
        if not isinstance(error := context.get("exception"), OSError):
            self._crash = self._crash or error or RuntimeError(context["message"])
            self.run.live.end("the scan failed")

    def _raise_crash(self) -> None:
        if self._crash:
            raise self._crash
