"""The one case in which a rig resets and arms by itself: a program's power-fail policy (safety rule 7)."""

import asyncio

from hil.desks.programs import ProgramDesk
from hil.errors import Failure
from hil.firing import Firing
from hil.runtime.live import Live
from hil.runtime.saved_state import ENDED_ARMED

TRY_EVERY = 0.25


class Recovery:
    def __init__(self, live: Live) -> None:
        """Make it once the last run's trips and programs have been restored."""
        self._live, self._panel = live, live.panel
        self.under_way = 0
        desk = live.panel.tiers.desks.get(ProgramDesk.name)
        if isinstance(desk, ProgramDesk) and desk.name not in live.panel.tiers.failures:
            self._desk = desk
            for firing in list(desk.recovering):
                self._begin(firing)

    def _begin(self, firing: Firing) -> None:
        self._desk.recovering.remove(firing)
        trips = [self._panel.trips.get(group) for group in firing.groups]
        if cause := next((trip.cause for trip in trips if trip and trip.cause != ENDED_ARMED), None):
            self._desk.give_up(firing, f"since the rig had tripped ({cause})")
        elif not all(trips):
            self._desk.give_up(firing, "since the rig had been stopped")
        else:
            # This is on the disk before being armed is, so a rig that dies at once does not try again.
            self._desk.begin_recovery()
            self._live.upstairs.publish(keep=True)
            self.under_way += 1
            self._desk.recovering.append(firing)
            self._live.spawn(self._recover(firing))

    async def _recover(self, firing: Firing) -> None:
        obstacle = await self._rearm(firing)
        self.under_way -= 1
        self._desk.recovering.remove(firing)
        if firing.state != "running":
            return
        if obstacle:
            self._desk.give_up(firing, f"since {obstacle}")
        else:
            self._desk.recovered(firing)

    async def _rearm(self, firing: Firing) -> str | None:
        """The PLC may start later than we do, so it tries for as long as the outage may still last."""
        states, obstacle = self._live.states, "there was no time left"
        disarms = states.interruptions

        def is_wanted() -> bool:
            return firing.state == "running" and states.interruptions == disarms and not self._live.ended.done()

        while is_wanted() and self._desk.patience(firing) > 0:
            try:
                for command in ("reset", "arm"):
                    for group in firing.groups:
                        trip = self._panel.trips.get(group)
                        if trip and trip.cause != ENDED_ARMED:
                            return f"the rig has tripped ({trip.cause})"
                        if not is_wanted():
                            return "it was told to stop"
                        await states.obey(command, group)
            except Failure as failure:
                obstacle = failure.line
                await asyncio.sleep(TRY_EVERY)
            else:
                return None
        return obstacle if is_wanted() else "it was told to stop"
