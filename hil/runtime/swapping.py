"""A live change inside the scan process: the new version is made ready on a thread, and takes over between two scans.

The links keep the first version's arena for their raw numbers, and a later version copies to and from that.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from controllers.execution.engine import Rows
from controllers.execution.program import TICK, TIME
from hil.changes.edition import Edition
from hil.changes.layout import Terminals, add_truths
from hil.errors import Failure
from hil.keeping import Keeping
from hil.rig.assembly import Assembly
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.runtime.lockstep import LockStepLoop
from hil.runtime.pipe import Message, Pipe
from hil.runtime.ring import Ring
from hil.runtime.shadow import Shadow
from hil.runtime.slack import Slack

if TYPE_CHECKING:
    from hil.runtime.live import Live

SETTLING = 15.0
"""Seconds to wait for an arming, a disarming or a reset to end."""


class Bridged:
    """A later version's scan, as the scanner runs it."""

    def __init__(self, edition: Edition, first: Assembly, wire: Rows) -> None:
        ours, theirs, signals = edition.terminals, Terminals.of(first), edition.rig.program.signals
        truths = {signals[n]: slot for n, slot in first.rig.program.columns.items() if n.startswith("plant.")}
        inward = {slot: theirs.read[name] for name, slot in ours.read.items()} | truths
        outward = {slot: theirs.written[name] for name, slot in ours.written.items()} | {TICK: TICK, TIME: TIME}
        self.on_wire = inward | outward
        self._in, self._out = (
            np.array(list(pairs.items()), np.intp).reshape(-1, 2).T.copy() for pairs in (inward, outward)
        )
        self._scan, self._lane, self._wire = edition.recorded_scan, edition.lane, wire

    def run(self, scans: int, ticks: int, rows: Rows, row: int) -> int:
        (ours, theirs), lane, wire = self._in, self._lane, self._wire
        lane.put(ours, wire.take(theirs))
        self._scan.run(scans, ticks, rows, row)
        wire.put(self._out[1], lane.take(self._out[0]))
        return scans


class Swapping:
    def __init__(self, live: "Live", pipe: Pipe) -> None:
        self._live, self._pipe, self._loop = live, pipe, asyncio.get_running_loop()
        self._first, self._wire = live.panel.assembly, live.panel.image
        self._slack = Slack(live.rig.period, not isinstance(self._loop, LockStepLoop))
        self.shadow: Shadow | None = None
        self.on_wire: dict[int, int] = {}
        """Where the links have the running version's raw numbers, unless it is the first."""
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    @property
    def is_preparing(self) -> bool:
        return self._slack.is_busy

    async def obey(self, arguments: Message) -> Message:
        """With no `source` it ends the shadow. With no `ring` the source becomes the shadow."""
        if "source" not in arguments:
            self._end_shadow()
            return {}
        edition, bridged, ring, keeping = await self._prepared(arguments)
        live, deadline = self._live, self._loop.time() + SETTLING

        def begin() -> bool:
            if not ring:
                self.shadow = Shadow(edition, live.panel, self._pipe)
            elif live.states.is_settled:
                self._end_shadow()
                self._swap(edition, bridged, ring, keeping)
            return not ring or live.states.is_settled

        while not await self._between_scans(begin):
            if self._loop.time() > deadline:
                raise Failure("it is being armed, disarmed or reset. Try again.")
        # Until then the new ring has no row to show.
        await self._between_scans(lambda: None)
        return {"time": live.panel.time}

    def put(self, slot: int, value: float) -> None:
        if slot in self.on_wire:
            self._wire.values[self.on_wire[slot]] = value
        if self.shadow:
            self.shadow.put(slot, value)

    def after_scan(self) -> None:
        self._slack.after_scan()
        if self.shadow:
            self.shadow.after_scan()
        while self._waiting:
            work, done = self._waiting.pop(0)
            done.set_result(work())

    async def _between_scans(self, work: Callable[[], Any]) -> Any:
        self._waiting.append((work, done := self._loop.create_future()))
        await asyncio.wait([done, self._live.ended], return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise Failure("the run is ending")
        return done.result()

    async def _prepared(self, arguments: Message) -> tuple[Edition, Bridged, Ring | None, Keeping]:
        live = self._live

        def prepare() -> tuple[Edition, Bridged, Ring | None, Keeping]:
            rig = Rig(Source.unpacked(arguments["source"]))
            assembly = Assembly(rig)
            add_truths(rig, self._first.rig.program.columns)
            edition = Edition(assembly)
            edition.follow(live.panel.assembly)
            ring = live.scanner.ring.after(rig, arguments["ring"]) if "ring" in arguments else None
            bridged = Bridged(edition, self._first, np.asarray(self._wire.values))
            return edition, bridged, ring, Keeping(edition.panel)

        try:
            prepared = await self._slack.run(prepare)
            lane = await self._between_scans(lambda: np.array(live.panel.image.values))
            objections = await self._slack.run(lambda: prepared[0].objections(lane))
        except Failure:
            raise
        except Exception as error:
            raise Failure(f"the new version could not be made ready, and the old one runs on: {error!r}") from error
        if objections and prepared[2]:
            raise Failure(*objections)
        return prepared

    def _swap(self, edition: Edition, bridged: Bridged, ring: Ring, keeping: Keeping) -> None:
        edition.take_over(np.asarray(self._live.panel.image.values))
        edition.panel.fault_at = lambda slot: self._wire.faults.get(bridged.on_wire[slot])
        self.on_wire = bridged.on_wire
        self._live.seat(edition.panel, bridged, ring, keeping)

    def _end_shadow(self) -> None:
        if self.shadow:
            self.shadow = None
            self._pipe.send(shadow=None)
