"""The bulk of the chaos run: the scan and its virtual PLC in lock-step, behind real sockets and ptys."""

import asyncio

from hil.api.tokens import Holder
from hil.changes.versions import Versions
from hil.command import commands
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.runtime.applying import Applying
from hil.runtime.lockstep import LockStepLoop
from hil.testing.stand import Stand
from tests.chaos.episode import Episode
from tests.chaos.witness import Witness

OWNER = Holder("owner", "engineer")


class Changing(Applying):
    async def _compile(self, source):
        """With no scan to hold up, it can compile where it runs."""


class ChangeableStand(Stand):
    """It stands in for the supervisor of a live change too."""

    async def command(self, _, arguments, who):
        return await self.run.live.swapping.obey(arguments)

    def _receive(self, message):
        super()._receive(message)
        self.status.shadow = message.get("shadow", self.status.shadow)


class LockStep(Episode):
    def play(self, count):
        """Until there have been so many faults."""
        self.stand = ChangeableStand(Rig.load(self.rig_file), None, self.folder)
        with asyncio.Runner(loop_factory=LockStepLoop) as runner:
            runner.run(self._play(count))
        self.replay(self.stand.record)
        return self

    async def _play(self, count):
        stand = self.stand
        async with stand.running():
            self._live, virtual = stand.run.live, stand.run.virtual
            self.venue, self.world = stand.run.venue, virtual.world
            self.witness = Witness(virtual.cabinet, self.timing, asyncio.get_running_loop().time)
            self.take_turns_with(stand.run.player)
            self._applying = Changing(Versions(None, stand.rig.source), stand, stand.status, stand._recorder, "", False)
            await asyncio.sleep(self.timing.timeout)
            while self.faults.total() < count and not self.witness.breaches:
                try:
                    await asyncio.wait_for(self.round(), 1000)
                finally:
                    stand._raise_crash()
            self.witness.asked("end")

    async def state(self):
        return self.stand.status.brief()["state"]

    async def send(self, command, **arguments):
        if command in ("arm", "disarm", "reset"):
            await self._live.states.obey(command)
        elif command == "apply":
            await self._applying.apply(arguments | {"overrides": []}, OWNER, arguments["how"])
        elif command == "rollback":
            await self._applying.apply(None, OWNER, "swap")
        elif command == "end-shadow":
            await self._applying.end_shadow(OWNER)
        else:
            order = commands()[command].model_validate(arguments)
            if mistakes := list(order.mistakes(self._live.rig)):
                raise Mistake(*mistakes)
            self._live.panel.obey(order, "the test")
