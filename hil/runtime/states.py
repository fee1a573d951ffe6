"""How a live rig moves between monitoring, armed and tripped (safety rules 1, 4, 5, 7 and 8)."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence

from controllers.execution.expressions.syntax import nearest
from hil.errors import Failure, Mistake
from hil.panel import ARMED, MONITORING, TRIPPED, Panel, State
from hil.rig.assembly import Group
from hil.runtime.link import Link
from hil.runtime.securing import LOOK_EVERY, left_alone, secured
from hil.runtime.writer import Duty


class Interrupted(Failure):
    """A disarm came while arming was under way."""


class States:
    def __init__(
        self,
        panel: Panel,
        links: Sequence[Link],
        event: Callable[[str, str], None],
        changed: Callable[[], None],
        saved: Callable[[], Awaitable[None]],
    ) -> None:
        """`changed` publishes the state. `saved` does so too, and returns once it is on the disk."""
        self.panel, self._event, self._changed, self._saved = panel, event, changed, saved
        self._links = {name: [link for link in links if name in link.duties] for name in panel.groups}
        self._duties = dict.fromkeys(panel.groups, Duty.NONE)
        self._loop = asyncio.get_running_loop()
        self._next_scan: asyncio.Future[None] | None = None
        self._arming, self.interruptions = asyncio.Lock(), 0
        self.waiting_for: list[str] = []
        """What last stood in the way of arming."""
        self._engaging: list[tuple[Group, list[Link]]] = []
        self._disarming: dict[str, asyncio.Task[list[str]]] = {}
        self._resetting = 0

    @property
    def is_settled(self) -> bool:
        """Whether no change of state is under way, so that another version's panel can take this one's place."""
        return not (self._arming.locked() or self._engaging or self._disarming or self._resetting)

    def owed(self) -> dict[str, str | None]:
        """The groups whose outputs we answer for, each with the cause of its trip if it has one."""
        trips = self.panel.trips
        return {g: trips[g].cause if g in trips else None for g, duty in self._duties.items() if duty is not Duty.NONE}

    def restore(self, causes: Mapping[str, str]) -> None:
        """Take on the last run's trips, and publish the first state. All come first, since that is saved."""
        groups = [self.panel.groups[name] for name in causes]
        for group in groups:
            self.panel.trip(group, causes[group.name])
            self._assign(group, Duty.SAFE)
        self._announce(causes, "trip")

    def before_scan(self) -> None:
        """A group that has been armed is written from the next scan that is computed."""
        for group, links in self._engaging:
            for link in links:
                if link.duties[group.name] is Duty.READY:
                    link.assign(group.name, Duty.LIVE)
                    link.fresh = False
        self._engaging.clear()

    def after_scan(self, flagged: bool) -> None:
        if flagged:
            self._note_trips()
        if self._next_scan:
            self._next_scan.set_result(None)
            self._next_scan = None

    def trip_armed(self, cause: str, link: Link | None = None, urgent: bool = False) -> None:
        """Trip what is armed: everything, or what writes to one device.

        A trip is `urgent` if the plant may be in danger, and not if only we have failed.
        """
        self._note_trips()
        groups = [group for group in self._chosen(None, ARMED) if link is None or group.name in link.duties]
        self.panel.trip_all([(group, cause, [link.name] if link else []) for group in groups])
        self._tripped(groups, urgent)

    def give_back(self, link: Link) -> bool:
        """Return to monitoring, because a device has taken its outputs back. Says whether anything was armed."""
        self._begin_disarming(groups := [group for group in self._chosen(None, ARMED) if group.name in link.duties])
        return bool(groups)

    async def obey(self, command: str, group: str | None = None) -> None:
        await {"arm": self.arm, "disarm": self.disarm, "reset": self.reset}[command](group)

    async def arm(self, name: str | None = None, wait: float = 0.0) -> None:
        """Raises Failure with the reasons, once they have stood for `wait` seconds."""
        interruptions, deadline = self.interruptions, self._loop.time() + wait
        async with self._arming:
            groups = self._chosen(name, MONITORING, TRIPPED)
            try:
                while obstacles := await self._obstacles(groups, interruptions):
                    self._call_off(groups)
                    self.waiting_for = self.panel.arming_refused = obstacles
                    if self._loop.time() >= deadline or any(g.name in self.panel.trips for g in groups):
                        raise Failure(*(f"cannot arm: {obstacle}" for obstacle in obstacles))
                for group in groups:
                    self._assign(group, Duty.READY)
                await self._saved()
                await self._take_over(groups, interruptions)
                # Saving takes time, in which anything may have happened.
                if obstacles := self._found(groups, interruptions):
                    raise Failure(*(f"cannot arm: {obstacle}" for obstacle in obstacles))
            except BaseException:
                self._call_off(groups)
                self._changed()
                raise
            for group in groups:
                found = {t.name: self.panel.get(self.panel.rig.limiters[t.name]["kept"]) for t in group.outputs}
                for link in self._links[group.name]:
                    link.writer.start_from(group.name, found)
                self.panel.enter(group, ARMED)
                self._duties[group.name] = Duty.LIVE
                self._engaging.append((group, self._links[group.name]))
            self._announce({group.name: ARMED for group in groups})

    async def disarm(self, name: str | None = None) -> None:
        """Raises Failure, and leaves the group tripped, if its safe values cannot be confirmed."""
        self._call_off(self._chosen(name, MONITORING))
        self.interruptions += 1
        self._begin_disarming(self._chosen(name, ARMED))
        if unconfirmed := [text for texts in await asyncio.gather(*self._disarming.values()) for text in texts]:
            raise Failure(f"the safe values are not confirmed: {'; '.join(unconfirmed)}")

    async def reset(self, name: str | None = None) -> None:
        groups = self._chosen(name, TRIPPED)
        found = [link.writer.unconfirmed(g.name) for g in groups for link in self._links[g.name]]
        self._resetting += 1
        try:
            unconfirmed = [text for text in found if text] or await self._secured(groups)
        finally:
            self._resetting -= 1
        if unconfirmed:
            raise Failure(f"cannot reset: the safe values are not confirmed: {'; '.join(unconfirmed)}")
        for group in (still := [group for group in groups if self.panel.state(group) == TRIPPED]):
            self.panel.enter(group, MONITORING)
            self._assign(group, Duty.NONE)
        self._announce({group.name: "reset: monitoring" for group in still})
        for group in groups:
            await left_alone(self._links[group.name], group.name)

    async def end(self) -> list[str]:
        """Leave everything safe, and return what could not be confirmed."""
        self._note_trips()
        for name in self.panel.trips:
            for link in self._links[name]:
                link.repeat(name)
        tripped = self._loop.create_task(self._secured(self._chosen(None, TRIPPED)))
        with contextlib.suppress(Failure):
            await self.disarm()
        await tripped
        found = [link.writer.unconfirmed(name) for name in self.panel.trips for link in self._links[name]]
        return [text for text in found if text]

    def _chosen(self, name: str | None, *states: State) -> list[Group]:
        groups = self.panel.groups
        if name is not None and name not in groups:
            raise Mistake(f"there is no group {name!r}. {nearest(name, groups)}")
        return [group for group in groups.values() if name in (None, group.name) and self.panel.state(group) in states]

    async def _obstacles(self, groups: list[Group], interruptions: int) -> list[str]:
        self._next_scan = self._next_scan or self._loop.create_future()
        await asyncio.shield(self._next_scan)
        return self._found(groups, interruptions)

    def _found(self, groups: list[Group], interruptions: int) -> list[str]:
        """What stands in the way of arming. The devices are claimed on the way."""
        if interruptions != self.interruptions:
            raise Interrupted("cannot arm: it was told to disarm meanwhile")
        found = [text for group in groups for text in self.panel.obstacles(group)]
        found += [f"{group.name} is still being disarmed" for group in groups if group.name in self._disarming]
        if not any(group.name in self.panel.trips for group in groups):
            links = [link for group in groups for link in self._links[group.name]]
            found += [f"{link.name}: {cause}" for link in links if (cause := link.claim())]
            found += [f"{link.name}: {cause}" for g in groups for link in links if (cause := link.misfits.get(g.name))]
        return list(dict.fromkeys(found))

    async def _take_over(self, groups: list[Group], interruptions: int) -> None:
        """Have the devices with a handover written their present values, and await their grants."""
        asked: dict[Link, float] = {}
        for group in groups if interruptions == self.interruptions else ():
            if links := [link for link in self._links[group.name] if link.writer.handover]:
                self.panel.offer(group)
                self._engaging.append((group, links))
                asked |= {link: self._loop.time() + link.station.patience for link in links}
        while interruptions == self.interruptions and (
            waiting := [link for link in asked if link.writer.handover and not link.writer.handover.is_ours]
        ):
            for link in waiting:
                if self._loop.time() >= asked[link]:
                    cause = link.fault or "it may be in local mode, or its program may lack the handover"
                    raise Failure(f"cannot arm: {link.name} has not granted the handover: {cause}")
            await asyncio.sleep(LOOK_EVERY)

    def _begin_disarming(self, groups: list[Group]) -> None:
        for group in groups:
            self.panel.enter(group, MONITORING)
            self._assign(group, Duty.SAFE)
            self._disarming[group.name] = self._loop.create_task(self._disarmed(group))

    def _call_off(self, groups: list[Group]) -> None:
        """Undo as much of an arming as has happened: a claim, or a handover that has been asked for."""
        for group in groups:
            if any(link.duties[group.name] is Duty.LIVE for link in self._links[group.name]):
                self._begin_disarming([group])
            elif self._duties[group.name] in (Duty.NONE, Duty.READY):
                self.panel.enter(group, MONITORING)
                self._assign(group, Duty.NONE)

    async def _secured(self, groups: list[Group]) -> list[str]:
        found = await asyncio.gather(*(secured(self._links[group.name], group.name) for group in groups))
        return [text for texts in found for text in texts]

    async def _disarmed(self, group: Group) -> list[str]:
        if not (unconfirmed := await self._secured([group])):
            self._assign(group, Duty.NONE)
            await left_alone(self._links[group.name], group.name)
        del self._disarming[group.name]
        if unconfirmed:
            self.panel.trip(group, f"the safe values are not confirmed: {'; '.join(unconfirmed)}")
            self._announce({group.name: self.panel.trips[group.name].cause}, "trip")
        else:
            self._announce({group.name: "disarmed: monitoring"})
        return unconfirmed

    def _note_trips(self) -> None:
        self._tripped(self.panel.new_trips(), urgent=True)

    def _tripped(self, groups: list[Group], urgent: bool) -> None:
        for group in groups:
            self._assign(group, Duty.SAFE, urgent)
        if groups:
            self._announce({group.name: self.panel.trips[group.name].cause for group in groups}, "trip")

    def _assign(self, group: Group, duty: Duty, urgent: bool = False) -> None:
        self._duties[group.name] = duty
        for slot in group.confirmed.values():
            self.panel.put(slot, 0.0)
        for link in self._links[group.name]:
            link.assign(group.name, duty, urgent)

    def _announce(self, texts: Mapping[str, str], kind: str = "state") -> None:
        """The state is published once for all the groups, since safe values may be waiting behind this."""
        for name, text in texts.items():
            self._event(kind, f"{name}: {text}" if len(self._duties) > 1 else text)
        self._changed()
