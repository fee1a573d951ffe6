"""A live rig inside the scan process: its links, its scanner and its states, joined to the supervisor."""

import asyncio
import gc
import math
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

import numpy as np

from controllers.execution.durations import spell_duration
from controllers.execution.engine import Engine, Sequence
from controllers.execution.program import TIME
from drivers.tags import Image
from hil.command import Answer, commands
from hil.errors import Failure, Stop, contained
from hil.keeping import Keeping
from hil.panel import Panel
from hil.rig.assembly import Assembly
from hil.runtime.frame_clock import FrameClock
from hil.runtime.journal import Journal
from hil.runtime.link import Link, Listener
from hil.runtime.live_alarms import LiveAlarms
from hil.runtime.pipe import Message, Pipe
from hil.runtime.ring import SCAN_PULSE, SUPERVISOR_PULSE, Pulse, Ring
from hil.runtime.scanner import Scan, Scanner
from hil.runtime.states import States
from hil.runtime.swapping import Swapping
from hil.runtime.ticker import Ticker
from hil.runtime.upstairs import Upstairs

YOUNG_GARBAGE = 1000
_WHO = ContextVar("who", default="")
"""Whose command a task is obeying."""


class Live(Listener):
    def __init__(
        self,
        assembly: Assembly,
        engine: Engine,
        sequence: Sequence,
        ring: Ring,
        pipe: Pipe,
        urls: Mapping[str, str],
        ticker: type[Ticker],
        durable: bool,
    ) -> None:
        """A rig that is `durable` arms only once the supervisor has saved that."""
        self.rig, self._pipe, self._durable, self._slots = assembly.rig, pipe, durable, engine.slots
        self._loop = asyncio.get_running_loop()
        self.panel = Panel(assembly, Image(engine.slots))
        self.panel.event = self.event
        self.upstairs = Upstairs(self.panel, pipe, durable)
        stations = self.rig.equipment.stations
        self.links = [Link(s, assembly.harness(s), self.panel.image, urls.get(n)) for n, s in stations.items()]
        self._alarms = LiveAlarms(self.panel, self.links)
        self.panel.survey = self._alarms.soon
        self.scanner = Scanner(sequence, self.links, ring, ticker, self.rig.period)
        self.states = States(self.panel, self.links, self.event, self._publish, self._saved)
        self.scanner.on_gap, self.scanner.on_scan = self._after_gap, self._after_scan
        self.scanner.on_tick = lambda _: self.states.before_scan()
        self._pulse = Pulse(ring, SCAN_PULSE, SUPERVISOR_PULSE)
        self._alarms_seen = 0
        self._alarms_told: list[str] = []
        self._watch(self.panel)
        self.journal, self.swapping = Journal(pipe), Swapping(self, pipe)
        self.journal.follow(self.panel)
        self.panel.on_put = self._put
        self._unrecorded_from: float | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._saving: asyncio.Future[str | None] | None = None
        self.ended: asyncio.Future[str] = self._loop.create_future()
        """Why the run is to end."""
        self.after_scan: Callable[[], None] = lambda: None
        for link in self.links:
            link.listener = self

    def seat(self, panel: Panel, scan: Scan, ring: Ring, keeping: Keeping) -> None:
        """Between two scans, put another version in the place of the one that runs. It has taken all over."""
        self.journal.follow(panel)
        panel.inherit(self.panel)
        self.panel, self.rig, self._slots = panel, panel.rig, panel.image.values
        self.states.panel, self.scanner.sequence, self.scanner.ring = panel, scan, ring
        self._watch(panel)
        self._alarms_seen = -1
        self.upstairs.seat(panel, keeping)
        panel.show_trips()
        self._alarms.seat(panel)
        self.journal.snapshot()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a task whose failure ends the process, so that the supervisor takes over."""
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def end(self, why: str) -> None:
        if not self.ended.done():
            self.scanner.halt()
            if self._unrecorded_from is not None:
                self.event("gap", f"the scans from {self._unrecorded_from:.10g} s to the end were not recorded")
            self.ended.set_result(why)

    def event(self, kind: str, text: str) -> None:
        time = round(max(self.scanner.tick, 0) * self.rig.period, 9)
        self._pipe.send(event={"time": time, "kind": kind, "text": text, "who": self.panel.who or _WHO.get()})

    def receive(self, message: Message) -> None:
        if "saved" in message and self._saving and not self._saving.done():
            self._saving.set_result(message["saved"])
        elif "end" in message:
            self.end(message["end"])
        elif "command" in message:
            self.spawn(self._obey(message["id"], message["command"], message["arguments"], message["who"]))
        elif "consulted" in message:
            self.upstairs.consulted(message)
        elif "alarms" in message:
            self._alarms.from_supervisor(message["alarms"])

    def breathe(self) -> None:
        """Call this about ten times a real second."""
        if isinstance(self.scanner.ticker, FrameClock):
            self._alarms.set("clock", self.scanner.ticker.haste())
        hung = "the supervisor is hung" if self._pulse.beat() >= self.rig.equipment.patience else None
        self._alarms.set("supervisor", hung)
        if hung:
            self.states.trip_armed(hung)

    def was_read(self, link: Link) -> Awaitable[None] | None:
        return self.scanner.was_read(link)

    def cycled(self, link: Link) -> None:
        self.scanner.cycled(link)

    def was_written(self, link: Link, group: str, fault: str | None) -> None:
        slot = self.panel.groups[group].confirmed[link.name]
        if fault or self._slots[slot]:
            self.panel.put(slot, math.nan if fault else 0.0)
        if fault:
            self.panel.diagnosis.write_faults[group, link.name] = fault

    def lost_heartbeat(self, link: Link, cause: str) -> None:
        self.states.trip_armed(cause, link, urgent=True)

    def has_tripped(self, group: str) -> bool:
        return bool(self._slots[self.panel.groups[group].tripped])

    def lost_grant(self, link: Link) -> None:
        if self.states.give_back(link):
            self._alarms.set(f"grant {link.name}", f"{link.name} has taken its outputs back, so the rig only monitors")

    def changed(self, link: Link) -> None:
        self._alarms.soon()
        self._publish()

    async def _obey(self, number: int, command: str, arguments: Message, who: str) -> None:
        _WHO.set(who)
        try:
            if self.ended.done():
                raise Failure("the run is ending")
            answer: Answer = {}
            if kind := commands().get(command):
                with contained(f"{command} has failed"):
                    found = self.panel.obey(kind.model_validate(arguments), who)
                    answer = await asyncio.wrap_future(found) if isinstance(found, Future) else found
                self.upstairs.publish(keep=kind.role != "viewer")
                self._tell_alarms()
            elif command == "change":
                answer = await self.swapping.obey(arguments)
            else:
                await self.states.obey(command, arguments["group"])
            self._pipe.send(reply=number, result=answer)
        except Stop as stop:
            self._pipe.send(reply=number, status=stop.status, errors=stop.messages)

    def _put(self, slot: int, value: float) -> None:
        self.journal.put(slot, value)
        self.swapping.put(slot, value)

    def _task_done(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            # Bare, an OSError would pass for a transport's report of a lost connection.
            raise RuntimeError(f"a task of the scan has failed: {error!r}") from error

    def _publish(self, save: bool = False) -> None:
        panel, self._alarms_told = self.panel, self.panel.annunciator.texts()
        groups = {
            name: {"state": panel.state(group), "trip": panel.trips[name].cause if name in panel.trips else None}
            for name, group in panel.groups.items()
        }
        state = {
            "groups": groups,
            "devices": {
                link.name: {"url": link.url, "fault": link.fault, "reached": link.reached} for link in self.links
            },
            "alarms": self._alarms_told,
            "owed": self.states.owed(),
            "claimed": [link.name for link in self.links if link.claimed],
        }
        self._pipe.send(state=state, save=save)

    async def _saved(self) -> None:
        for link in self.links:
            self._alarms.set(f"grant {link.name}", None)
        self._saving = self._loop.create_future()
        self._publish(save=self._durable)
        if self._durable and (cause := await self._saving):
            raise Failure(f"cannot arm: being armed cannot be saved: {cause}")

    def _after_gap(self, seconds: float) -> None:
        for link in self.links:
            if seconds > link.station.grace:
                self.states.trip_armed(cause := f"the scan stood still for {spell_duration(seconds)}", link)
                self._alarms.flash("gap", cause)

    def _watch(self, panel: Panel) -> None:
        self._lane, self._flag_slots = np.asarray(panel.image.values), panel.diagnosis.flags
        self._watched = np.concatenate([panel.diagnosis.flags, panel.tiers.flags])
        self._flags = self._seen = b""

    def _after_scan(self, recorded: bool) -> None:
        flagged, now = False, self._slots[TIME]
        # After nearly every scan, this one comparison stands for the panel's and for each desk's.
        if stirred := self._lane.take(self._watched).tobytes() != self._seen:
            flags = self._lane.take(self._flag_slots).tobytes()
            flagged, self._flags = flags != self._flags, flags
        self.states.after_scan(flagged)
        if stirred:
            self.panel.tiers.notice()
            self._seen = self._flags + self.panel.tiers.seen()
        self.upstairs.after_scan(now)
        if recorded == (self._unrecorded_from is not None):
            self._note_overflow(now)
        if flagged or now >= self._alarms.due:
            self._alarms.update(now)
        if self.panel.annunciator.version != self._alarms_seen:
            self._tell_alarms()
        # The scan process has switched the collector off, and frozen all that start-up made, so this is brief.
        if gc.get_count()[0] > YOUNG_GARBAGE and not gc.isenabled():
            gc.collect(0 if self.swapping.is_preparing else 2)
        self.journal.after_scan()
        self.swapping.after_scan()
        self.after_scan()

    def _note_overflow(self, now: float) -> None:
        if self._unrecorded_from is None:
            self._unrecorded_from = now
            self._alarms.set("record", "scans are not being recorded")
            self.journal.gap()
        else:
            self.event("gap", f"the scans from {self._unrecorded_from:.10g} s up to {now:.10g} s were not recorded")
            self._unrecorded_from = None
            self.journal.snapshot()
            self._alarms.set("record", None)

    def _tell_alarms(self) -> None:
        self._alarms_seen = self.panel.annunciator.version
        if self.panel.annunciator.texts() != self._alarms_told:
            self._publish()
