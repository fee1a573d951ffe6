"""A rig from its first scan to its safe end, with its scenario and, in lock-step, its virtual PLCs."""

import asyncio
import math
import time
from collections.abc import Mapping
from dataclasses import asdict

from controllers.execution.durations import scans_until
from controllers.execution.engine import RECORD, Engine
from hil.changes.layout import Terminals
from hil.command import Command
from hil.errors import Failure
from hil.keeping import Kept
from hil.panel import MONITORING
from hil.player import Player
from hil.rig.assembly import Assembly
from hil.rig.emulation import Emulation
from hil.rig.rig import SCAN, Rig
from hil.rig.scenario import JUDGE, Scenario
from hil.rig.step import Venue
from hil.runtime.live import Live
from hil.runtime.lockstep import LockStepLoop, LockStepTicker
from hil.runtime.pipe import Message, Pipe
from hil.runtime.recovery import Recovery
from hil.runtime.ring import Ring
from hil.runtime.states import Interrupted
from hil.runtime.ticker import Ticker
from hil.runtime.virtual_rig import VirtualRig
from hil.simulation import ARMING_WAIT
from hil.verdict import judge, unexpected
from plant_emulators.listening import ANY_PORT

_RECORDER_WAIT = 5.0


class Run:
    def __init__(self, rig: Rig, scenario: Scenario | None, lock_step: bool, duration: float | None) -> None:
        """Compiles all that it needs, and touches no device."""
        self.rig, self._scenario, self._assembly = rig, scenario, Assembly(rig)
        self.venue = Venue(rig, Emulation(rig) if lock_step else None)
        if scenario:
            scenario.bind(self.venue)
        rig.program.unlisted = list(Terminals.of(self._assembly).read.values())
        self.engine = Engine(rig.program)
        self._sequence = self.engine.sequence(SCAN, JUDGE, RECORD)
        self.virtual = VirtualRig(rig, self.venue.emulation, self.engine) if self.venue.emulation else None
        self._last_scan = math.inf if duration is None else scans_until(duration, rig.period)
        self.until: str | None = None
        """A signal that ends the run by becoming true."""
        self._arming = 0
        self._left_armed = False
        """Whether the last command of the run's own was to arm, and has been obeyed or interrupted."""
        self._recorder_failed = False

    async def start(
        self,
        ring: Ring,
        pipe: Pipe,
        urls: Mapping[str, str],
        tripped: Mapping[str, str],
        arm: bool,
        kept: tuple[Kept, float] | None = None,
    ) -> Live:
        """Get everything ready. `live.scanner.ticker.run()` then starts the scans.

        `kept` is what the last run left, and the seconds since. With None, this run leaves nothing either.
        """
        self._loop, virtual = asyncio.get_running_loop(), self.virtual
        if virtual:
            urls = await virtual.open(self._loop.time).start(ANY_PORT)
        ticker = LockStepTicker if virtual else Ticker
        live = self.live = Live(self._assembly, self.engine, self._sequence, ring, pipe, urls, ticker, not virtual)
        self.player = Player(self._scenario, virtual.world if virtual else None, self._play, self._command)
        live.panel.request = self._request
        for link in live.links:
            live.spawn(link.run())
        await asyncio.sleep(0)
        live.after_scan = self._after_scan
        live.states.restore(tripped)
        if kept:
            live.upstairs.restore(*kept)
        self._recovery = Recovery(live)
        if arm and not tripped:
            self._command("arm")
        if virtual:
            virtual.report_to(live.event)
        if isinstance(self._loop, LockStepLoop):
            self._loop.awaiting = lambda: any(link.busy for link in live.links)
        if virtual or self._scenario:
            live.scanner.on_tick = self._before_scan
        live.journal.snapshot()
        return live

    async def finish(self) -> Message:
        """Wait for the end, leave everything safe, and say how it went."""
        live, why = self.live, await self.live.ended
        if self._arming:
            reasons = "".join(f"; {text}" for text in live.states.waiting_for)
            self._refuse("arm", Failure(f"cannot arm: the run ended first{reasons}"))
        if self.virtual:
            live.spawn(self.virtual.stand_still())
        unconfirmed = await live.states.end()
        live.upstairs.publish(keep=True)
        live.journal.flush()
        await live.close()
        if self.virtual:
            await self.virtual.cabinet.close()
        verdicts = judge(self._scenario, self.engine.slots, live.panel.history) if self._scenario else []
        return {
            "why": why,
            "complete": live.scanner.tick >= self._last_scan,
            "unconfirmed": unconfirmed,
            "refusals": [refusal.detail for refusal in self.player.refusals],
            "expectations": [asdict(verdict) for verdict in verdicts],
        }

    async def obey(self, command: str, group: str | None = None) -> None:
        """As a patient operator does. Raises Failure with the reasons."""
        if command != "arm":
            return await self.live.states.obey(command, group)
        watchdog = max((s.watchdog for s in self.rig.equipment.stations.values() if s.outputs), default=0.0)
        return await self.live.states.arm(group, wait=ARMING_WAIT + watchdog)

    def _play(self, command: Command) -> object:
        return self.live.panel.obey(command, "the scenario" if self._scenario else "the test")

    def _command(self, command: str, group: str | None = None) -> None:
        async def work() -> None:
            try:
                self._left_armed = False
                await self.obey(command, group)
                self._left_armed = command == "arm"
            except Interrupted:
                self._left_armed = self._last_command == "arm"
            except Failure as failure:
                self._refuse(command, failure)
                if not (self._scenario and self.virtual):
                    self.live.end("arming was refused" if command == "arm" else f"{command} was refused")
            finally:
                self._arming -= command == "arm"

        self._arming += command == "arm"
        self._last_command = command
        self.live.spawn(work())

    def _request(self, command: str, group: str | None = None) -> None:
        """A tier's, such as a program's ending. The service outlives a refusal, and goes on writing the safe values."""

        async def work() -> None:
            try:
                await self.obey(command, group)
            except Failure as failure:
                self.live.event("refused", f"{command}: {failure.line}")

        if self._scenario:
            self._command(command, group)
        else:
            self.live.spawn(work())

    def _refuse(self, command: str, failure: Failure) -> None:
        self.player.refuse(command, failure, self.live.scanner.tick * self.rig.period)

    def _before_scan(self, tick: int) -> None:
        self.live.states.before_scan()
        if self.virtual:
            self._wait_for_recorder()
            self.virtual.advance(tick, self.player)
        elif not self._cause_to_end():
            self.player.play(tick)

    def _after_scan(self) -> None:
        if self.live.scanner.tick >= self._last_scan:
            self.live.end("its time was up")
        elif self.until and self.live.panel.get(self.rig.program.signals[self.until]) > 0:
            self.live.end(f"{self.until} became true")
        elif cause := self._cause_to_end():
            self.live.end(cause)

    def _cause_to_end(self) -> str | None:
        """A trip ends a timed run. A scenario plays on, but its later steps may reset and arm, so on a real plant
        it ends at a trip that it does not expect, and when someone else disarms."""
        panel = self.live.panel
        if not self._scenario:
            timed = self._last_scan < math.inf
            return "it tripped" if panel.trips and timed and not self._recovery.under_way else None
        if self.virtual:
            return None
        if panel.history and unexpected(self._scenario, panel.history):
            return "it tripped"
        if self._left_armed and MONITORING in map(panel.state, panel.groups.values()):
            return "it was disarmed, and not by the scenario"
        return None

    def _wait_for_recorder(self) -> None:
        """In lock-step nothing is waiting for us, so no scan needs to go unrecorded."""
        assert isinstance(self._loop, LockStepLoop)
        ring, since = self.live.scanner.ring, time.monotonic()
        while (full := ring.free_row() == ring.capacity) and not self._recorder_failed:
            time.sleep(0.005)
            self._loop.breathe()
            self._recorder_failed = time.monotonic() - since > _RECORDER_WAIT
        self._recorder_failed &= full
