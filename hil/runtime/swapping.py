"""A live change inside the scan process: the new version is made ready on a thread, and takes over between two scans.

The links keep the first version's arena for their raw numbers, and a later version copies to and from that.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from controllers.execution.engine import Rows
from controllers.execution.program import TICK, TIME
from hil.changes.edition import Edition
from hil.changes.layout import Terminals, add_truths
from hil.errors import Failure, contained
from hil.keeping import Keeping
from hil.panel import Panel, State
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


class Standing(NamedTuple):
    """What operators have made of a rig, as far as the trial of another version rests on it."""

    states: list[State]
    commanded: dict[str, float]
    driven: set[str]
    manual: list[float]


def _standing(panel: Panel) -> Standing:
    manual = [panel.get(placed["manual"]) for placed in panel.rig.limiters.values()]
    return Standing([*map(panel.state, panel.groups.values())], dict(panel.commanded), set(panel.drivers), manual)


class Swapping:
    def __init__(self, live: "Live", pipe: Pipe) -> None:
        self._live, self._pipe, self._loop = live, pipe, asyncio.get_running_loop()
        self._first, self._wire = live.panel.assembly, live.panel.image
        self._slack = Slack(live.rig.period, not isinstance(self._loop, LockStepLoop))
        self.shadow: Shadow | None = None
        self.on_wire: dict[int, int] = {}
        """Where the links have the running version's raw numbers, unless it is the first."""
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._seating: Callable[[], None] | None = None

    @property
    def is_preparing(self) -> bool:
        return self._slack.is_busy

    async def obey(self, arguments: Message) -> Message:
        """With no `source` it ends the shadow. With no `ring` the source becomes the shadow."""
        if "source" not in arguments:
            self._end_shadow()
            return {}
        with contained("the new version could not be made ready, and the old one runs on"):
            edition, bridged, ring, keeping = await self._slack.run(lambda: self._prepared(arguments))
            if not ring:
                await self._between_scans(lambda: self._begin_shadow(edition))
            else:
                deadline = self._loop.time() + SETTLING
                while not await self._tried(edition, bridged, ring, keeping):
                    if self._loop.time() > deadline:
                        raise Failure("it is being armed, disarmed or reset. Try again.")
        # Until then the new ring has no row to show.
        await self._between_scans(lambda: None)
        return {"time": self._live.panel.time}

    def put(self, slot: int, value: float) -> None:
        if slot in self.on_wire:
            self._wire.values[self.on_wire[slot]] = value
        if self.shadow:
            self.shadow.put(slot, value)

    def after_scan(self) -> None:
        self._slack.after_scan()
        if self.shadow:
            try:
                self.shadow.after_scan()
            except Exception as error:
                self._end_shadow()
                self._live.event("shadow", f"the shadow has failed, and is ended: {error!r}")
        while self._waiting:
            work, done = self._waiting.pop(0)
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)
        if self._seating:
            # A fault from here on would leave half of each version. It ends the scan, and the supervisor takes over.
            seat, self._seating = self._seating, None
            seat()

    async def _between_scans(self, work: Callable[[], Any]) -> Any:
        self._waiting.append((work, done := self._loop.create_future()))
        await asyncio.wait([done, self._live.ended], return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise Failure("the run is ending")
        return done.result()

    def _prepared(self, arguments: Message) -> tuple[Edition, Bridged, Ring | None, Keeping]:
        rig = Rig(Source.unpacked(arguments["source"]))
        assembly = Assembly(rig)
        add_truths(rig, self._first.rig.program.columns)
        edition = Edition(assembly)
        edition.follow(self._live.panel.assembly)
        ring = self._live.scanner.ring.after(rig, arguments["ring"]) if "ring" in arguments else None
        bridged = Bridged(edition, self._first, np.asarray(self._wire.values))
        return edition, bridged, ring, Keeping(edition.panel)

    async def _tried(self, edition: Edition, bridged: Bridged, ring: Ring, keeping: Keeping) -> bool:
        """Try it, and swap it in. False if the trial says nothing, since the rig was armed or steered meanwhile."""
        old, states = self._live.panel, self._live.states
        found = await self._between_scans(lambda: states.is_settled and (np.array(old.image.values), _standing(old)))
        if not found:
            return False
        lane, standing = found
        objections = await self._slack.run(lambda: edition.objections(lane, standing.driven))

        def swap() -> bool:
            if not states.is_settled or _standing(old) != standing:
                return False
            desks = [desk for name, desk in old.tiers.desks.items() if name not in old.tiers.failures]
            if reasons := [*objections, *(text for desk in desks for text in desk.objections(edition.rig))]:
                raise Failure(*reasons)
            self._seating = partial(self._seat, edition, bridged, ring, keeping, self._take_over(edition, keeping))
            return True

        return await self._between_scans(swap)

    def _take_over(self, edition: Edition, keeping: Keeping) -> list[tuple[str, str]]:
        """Fill the new version's arena and desks, and return their events. The old version is not touched."""
        old, new = self._live.panel, edition.panel
        events: list[tuple[str, str]] = []
        edition.take_over(np.asarray(old.image.values), old.drivers)
        new.trips, new.history = dict(old.trips), list(old.history)
        new.event = lambda kind, text: events.append((kind, text))
        keeping.carry_on(self._live.upstairs.keeping.taken())
        if failed := ", ".join(new.tiers.failures):
            raise Failure(f"the new version's {failed} could not take over, and the old one runs on.")
        return events

    def _seat(
        self, edition: Edition, bridged: Bridged, ring: Ring, keeping: Keeping, events: list[tuple[str, str]]
    ) -> None:
        self._end_shadow()
        edition.panel.diagnosis.fault_at = lambda slot: self._wire.faults.get(bridged.on_wire[slot])
        self.on_wire = bridged.on_wire
        self._live.seat(edition.panel, bridged, ring, keeping)
        for event in events:
            self._live.event(*event)

    def _begin_shadow(self, edition: Edition) -> None:
        self.shadow = Shadow(edition, self._live.panel, self._pipe)

    def _end_shadow(self) -> None:
        if self.shadow:
            self.shadow = None
            self._pipe.send(shadow=None)
