"""A rig's state as an operator meets it: arm, disarm, trip, reset and set.

It is free of I/O and of the clock, and serves live runs and simulations alike.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from controllers.execution.program import TICK, TIME
from drivers.tags import Image
from hil.annunciator import RIG, TRIPS, Alarm, Annunciator
from hil.command import Answer, Command
from hil.consulting import Thought, at_once, consult_here
from hil.diagnosis import Diagnosis
from hil.errors import Failure, Mistake, contained
from hil.rig.assembly import Assembly, Group
from hil.tiers import Tiers

State = Literal["monitoring", "armed", "tripped"]
MONITORING: State = "monitoring"
ARMED: State = "armed"
TRIPPED: State = "tripped"


@dataclass(frozen=True)
class Trip:
    scan: int
    cause: str
    names: tuple[str, ...] = ()
    """The interlock, output, device and inputs that had a part in it."""


def _ignore(*_: object) -> None:
    pass


def overall(states: list[State]) -> State:
    return TRIPPED if TRIPPED in states else ARMED if ARMED in states else MONITORING


class Panel:
    def __init__(self, assembly: Assembly, image: Image, steering_only: bool = False) -> None:
        """With `steering_only`, desks that only put words to things are left out."""
        self.assembly, self.rig, self.image = assembly, assembly.rig, image
        self.groups = assembly.groups
        self._slots, self.diagnosis = image.values, Diagnosis(assembly, image)
        self.trips: dict[str, Trip] = {}
        """The first cause of each group that is tripped now."""
        self.history: list[Trip] = []
        self.before_trip: dict[str, bytes] = {}
        """The arena as it was when each group last tripped."""
        self.arming_refused: list[str] = []
        """What stood in the way of the last attempt to arm, if that failed."""
        self.commanded: dict[str, float] = {}
        """The setpoints that an operator has changed, with their last values."""
        self.on_put: Callable[[int, float], None] = lambda slot, value: None
        self.who = ""
        """Whose command is being obeyed. Empty between commands."""
        self.event: Callable[[str, str], None] = lambda kind, text: None
        self.request: Callable[..., None] = lambda command, group=None: None
        """Has the rig "arm", or it or one group "disarm" or "reset". That takes time, and may be refused."""
        self.consult: Callable[[str, Any], Future[Any]] = consult_here
        """Has a slow job done. Live, that is in another process, and ends in Failure if it throws or hangs."""
        self.ponder: Callable[[Thought], Answer | Future[Answer]] = at_once
        """Has a long answer worked out. A fast live rig takes one step of it after each scan."""
        self.annunciator = Annunciator(lambda kind, text: self.event(kind, text), lambda: self.time)
        self.survey: Callable[[], None] = self.show_faults
        """Has the rig's own alarms looked for again. A live rig adds those of its links."""
        self.drivers: dict[str, str] = {}
        """What moves each setpoint that an operator may not change for now, such as "the program bisque"."""
        self.tiers = Tiers(self)
        self.tiers.open(steering_only)

    @property
    def time(self) -> float:
        """Of the last scan, in seconds."""
        return max(self._slots[TIME], 0.0)

    def get(self, slot: int) -> float:
        return self._slots[slot]

    def put(self, slot: int, value: float) -> None:
        """The one way for Python to change the arena, so that a replay can too. The next scan sees it."""
        self._slots[slot] = value
        self.on_put(slot, value)

    def obey(self, command: Command, who: str = "") -> Answer | Future[Answer]:
        """Raises Mistake or Failure with the reasons. A fault of a tier's own is a Failure too."""
        if mistakes := list(command.mistakes(self.rig)):
            raise Mistake(*mistakes)
        self.who = who
        try:
            with contained(f"{command.verb} has failed"):
                return command.obey(self)
        finally:
            self.who = ""

    def state(self, group: Group) -> State:
        slots = self._slots
        return TRIPPED if slots[group.latch["tripped"]] else ARMED if slots[group.latch["armed"]] else MONITORING

    def obstacles(self, group: Group) -> list[str]:
        """What the last scan found that stands in the way of arming."""
        if group.name in self.trips:
            return [f"it is tripped ({self.trips[group.name].cause}). Reset it first"]
        return self.diagnosis.obstacles(group)

    def enter(self, group: Group, state: State) -> None:
        slots, was_written = self._slots, self.state(group) != MONITORING
        for flag, own, value in (("armed", group.armed, ARMED), ("tripped", group.tripped, TRIPPED)):
            self.put(group.latch[flag], state == value)
            self.put(own, state == value)
            self.put(self.rig.program.signals[flag], any(slots[getattr(g, flag)] for g in self.groups.values()))
        if state == ARMED:
            self.arming_refused = []
        if state != TRIPPED and group.name in self.trips:
            del self.trips[group.name]
            self.show_trips()
        for tag in group.outputs:
            placed = self.rig.limiters[tag.name]
            self.put(placed["offered"], False)
            if state != ARMED:
                # The links may write before the next scan, and a slow one may not read back for a while.
                self.put(placed["raw"], slots[placed["safe_raw"]])
                self.put(placed["engaged"], False)
                readback = self.assembly.readbacks.get(tag.name)
                if was_written and readback and not tag.station.habits.request:
                    self.put(readback["raw"], slots[placed["safe_raw"]])

    def inherit(self, old: "Panel") -> None:
        """Take the place of another version's panel, which can change nothing from then on."""
        self.event, self.request, self.consult, self.survey = old.event, old.request, old.consult, old.survey
        self.on_put, self.ponder = old.on_put, old.ponder
        self.diagnosis.write_faults = old.diagnosis.write_faults
        # Its desks may still be given the answers that they await.
        old.on_put = old.event = old.request = old.survey = _ignore

    def offer(self, group: Group) -> None:
        """Have the outputs give their present values, though the group is not armed yet."""
        for tag in group.outputs:
            self.put(self.rig.limiters[tag.name]["offered"], True)

    def trip(self, group: Group, cause: str, *names: str) -> None:
        """Trip a group. It keeps its first cause."""
        self.trip_all([(group, cause, names)])

    def trip_all(self, causes: Sequence[tuple[Group, str, Sequence[str]]]) -> None:
        """With one copy of the arena and one list of alarms, since the safe values wait for this."""
        if not (causes := [entry for entry in causes if entry[0].name not in self.trips]):
            return
        arena = bytes(self._slots)
        for group, cause, names in causes:
            self.before_trip[group.name] = arena
            self.enter(group, TRIPPED)
            self.trips[group.name] = Trip(max(int(self._slots[TICK]), 0), cause, tuple(names))
            self.history.append(self.trips[group.name])
        self.show_trips()

    def new_trips(self) -> list[Group]:
        """Put words to what the last scan tripped."""
        tripped = [g for g in self.groups.values() if self._slots[g.tripped] and g.name not in self.trips]
        self.trip_all([(group, *self.diagnosis.cause(group)) for group in tripped])
        return tripped

    def set(self, name: str, value: float) -> float:
        """Change a setpoint, and return what it was."""
        if reason := self.rig.refusal(name, value):
            raise Mistake(reason)
        if name in self.drivers:
            raise Failure(f"{name} is driven by {self.drivers[name]}. Abort that first.")
        keys, placed = self.rig.setpoints[name]
        users = self.assembly.users.get(name) or self.groups
        if keys.track and not any(self._slots[group.armed] for group in users.values()):
            raise Failure(f"{name} follows {keys.track} until the rig is armed. Arm it first.")
        before, self.commanded[name] = self._slots[placed["value"]], value
        self.put(placed["value"], value)
        self.put(placed["commands"], self._slots[placed["commands"]] + 1)
        return before

    def alarms(self) -> Iterator[tuple[str, str | None, str]]:
        """A lasting key, the device if any, and a text, for each desk that has failed and all that is amiss."""
        for name, failure in self.tiers.failures.items():
            yield f"tier {name}", None, failure
        yield from self.diagnosis.alarms()

    def show_faults(self) -> None:
        self.annunciator.show(RIG, {key: text for key, _, text in self.alarms()}, lingering=True)

    def show_trips(self) -> None:
        named = {name: f" {name}" if len(self.groups) > 1 else "" for name in self.trips}
        trips = {f"tripped{x}": Alarm(f"tripped{x}: {self.trips[name].cause}", "critical") for name, x in named.items()}
        self.annunciator.show(TRIPS, trips)
