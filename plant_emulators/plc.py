"""The logic of a virtual PLC, whatever its protocol: its I/O cards and its heartbeat watchdog."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from drivers.endpoint import Endpoint
from drivers.protocols import scheme_of
from plant_emulators.server import Served, Server, Store, server_for


class Plc:
    """Copies sensors to a device's tags, and its tags to actuators.

    The watchdog runs while the heartbeat is not zero. When the count stands still for the watchdog time
    it latches: the outputs are held safe and the count at zero, until a new arming starts again from 1.
    With a handover, it grants while the request stands and the heartbeat runs, and otherwise runs its own loops.
    """

    def __init__(self, served: Served, store: Store, slots: "memoryview[float]", watchdog: bool) -> None:
        self.served, self.store, self._slots = served, store, slots
        self._sensors, self._actuators = store.bank(served.sensors, slots), store.bank(served.actuators, slots)
        self.latched = False
        self.report: Callable[[str], None] = lambda _: None
        self._heartbeat = served.heartbeat if watchdog else None
        self._count, self._counted_at = 0.0, 0.0
        self._watches_commands, self._stopped = watchdog and served.watches_commands, False
        if served.stop is not None and slots[served.stop]:
            # A plant that starts stopped stays so until the first command.
            store.stopped = self._stopped = True
        self.clock = asyncio.get_running_loop().time
        self._halts = 0
        store.on_write = self.watch
        self.show_actuators()

    @property
    def running(self) -> bool:
        return not self._halts

    def halt(self, forget: bool) -> None:
        """Go to STOP, where inputs freeze, outputs fall to safe, and the tags can still be read and written.

        A reboot also makes it `forget` what was written.
        """
        self._halts += 1
        if forget:
            self.latched = False
            self._clear()

    def resume(self) -> None:
        """What was written before its first scan is stale, and no watchdog has timed it.

        It latches, since a controller that is still armed may write again before it has seen the count at zero.
        """
        self._halts -= 1
        if self.running:
            self.latched = self._heartbeat is not None
            self._clear()

    def sense(self) -> None:
        if self.running:
            self._sensors.put()
        if (flags := self.served.handover) and not self._slots[flags.remote]:
            self.show_actuators()

    def show_actuators(self) -> None:
        for point in self.served.actuators:
            self.store.put(point.place, self._slots[point.slot])

    def actuate(self) -> None:
        if self.running:
            self._actuators.get()
        else:
            for point, safe in zip(self.served.actuators, self.served.safe, strict=True):
                self._slots[point.slot] = safe
        if self.served.stop is not None and (stopped := self.store.stopped or not self.running) != self._stopped:
            self._slots[self.served.stop] = self._stopped = stopped

    def watch(self) -> None:
        self._watch_heartbeat()
        if flags := self.served.handover:
            alive = self.running and (self.served.heartbeat is None or self.store.get(self.served.heartbeat) != 0)
            granted = alive and self.store.get(flags.request) != 0
            if granted != self.store.get(flags.granted):
                self.store.put(flags.granted, granted)
                self.report(f"{self.served.name}: {'its outputs are granted' if granted else 'it runs its own loop'}")
            # In STOP its own loops stand still too.
            self._slots[flags.remote] = granted or not self.running

    def _watch_heartbeat(self) -> None:
        if self._watches_commands and self.store.watch_commands(self.clock()):
            self.report(f"{self.served.name}: commands have ceased, so the watchdog has stopped it")
        if self._heartbeat is None or self._halts:
            return
        count, now = self.store.get(self._heartbeat), self.clock()
        if self.latched and count == 1:
            self.latched = False
            self.report(f"{self.served.name}: a new heartbeat has started")
        if count != self._count:
            self._count, self._counted_at = count, now
        elif count and now - self._counted_at >= self.served.watchdog - 1e-9:
            self.latched = True
            outcome = "takes the outputs back" if self.served.handover else "holds the outputs safe"
            self.report(f"{self.served.name}: the watchdog has run out, and {outcome}")
        if self.latched:
            self._clear()

    def _clear(self) -> None:
        self._count = 0.0
        if self.served.heartbeat:
            self.store.put(self.served.heartbeat, 0)
        if self.served.handover:
            self.store.put(self.served.handover.request, 0)
            return
        for point, raw in zip(self.served.actuators, self.served.safe, strict=True):
            self.store.put(point.place, raw)


class Cabinet:
    """The virtual PLCs of all of a rig's devices, behind as few servers as the rig file has endpoints."""

    def __init__(self, devices: Sequence[Served], slots: "memoryview[float]", watchdog: bool = True) -> None:
        behind = defaultdict(list)
        for served in devices:
            kind = server_for(scheme_of(served.device.url))
            behind[kind, kind.shared_by(served.device)].append(served)
        self.servers: list[Server] = [kind(group) for (kind, _), group in behind.items()]
        self.plcs = {
            served.name: Plc(served, server.store(served), slots, watchdog)
            for server in self.servers
            for served in server.devices
        }

    async def start(self, listen: Endpoint | None) -> dict[str, str]:
        """Serve, and return each device's URL. Several endpoints take successive ports from `listen`."""
        urls: dict[str, str] = {}
        for index, server in enumerate(self.servers):
            url = await server.start(listen and Endpoint(listen.host, listen.port and listen.port + index))
            urls |= {served.name: url for served in server.devices}
        return urls

    def sense(self) -> None:
        for plc in self.plcs.values():
            plc.sense()
        for server in self.servers:
            server.sensed()

    def actuate(self) -> None:
        for plc in self.plcs.values():
            plc.watch()
            plc.actuate()

    async def close(self) -> None:
        for server in self.servers:
            await server.close()
