"""A rig's state as an operator meets it: arm, disarm, reset and set, and the words for what is wrong.

It is free of I/O and of the clock, and serves live runs and simulations alike.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from controllers.execution.durations import spell_duration
from controllers.execution.program import TICK, TIME
from controllers.execution.safety import guard, reading
from controllers.execution.safety.scaling import to_value
from drivers.tags import Image
from hil.annunciator import RIG, TRIPS, Alarm, Annunciator
from hil.command import Answer, Command
from hil.consulting import Thought, at_once, consult_here
from hil.errors import Failure, Mistake
from hil.flags import Flags
from hil.rig.assembly import Assembly, Group, Watch
from hil.rig.station import InputTag
from hil.rig.vouching import UNVOUCHED, why_unvouched
from hil.tiers import Tiers

State = Literal["monitoring", "armed", "tripped"]
MONITORING: State = "monitoring"
ARMED: State = "armed"
TRIPPED: State = "tripped"
NOT_READ = "not read yet"
MOST_NAMED = 5


@dataclass(frozen=True)
class Trip:
    scan: int
    cause: str
    names: tuple[str, ...] = ()
    """The interlock, output, device and inputs that had a part in it."""


def why_bad(tag: InputTag, quality: float, raw: float, fault: str | None) -> str:
    if math.isnan(raw):
        # The link may have failed since the scan that gave the quality.
        return fault or "not a finite number"
    if quality == reading.INVALID:
        word = f" (0x{int(raw) % (1 << 8 * tag.place.format.size):X})" if tag.place.format.whole else ""
        return f"invalid code {raw:.10g}{word}"
    if quality == reading.OUT_OF_RANGE and tag.keys.range:
        value, (low, high) = to_value(raw, tag.keys.scale, tag.keys.offset), tag.keys.range
        return f"{f'{value:g} {tag.keys.unit}'.strip()} is out of range [{low:g}, {high:g}]"
    return fault or "not a finite number"


def _ignore(*_: object) -> None:
    pass


def overall(states: list[State]) -> State:
    return TRIPPED if TRIPPED in states else ARMED if ARMED in states else MONITORING


class Panel:
    def __init__(self, assembly: Assembly, image: Image, steering_only: bool = False) -> None:
        """With `steering_only`, desks that only put words to things are left out."""
        self.assembly, self.rig, self.image = assembly, assembly.rig, image
        self.groups = assembly.groups
        self._slots, self._units = image.values, assembly.rig.units
        self.trips: dict[str, Trip] = {}
        """The first cause of each group that is tripped now."""
        self.history: list[Trip] = []
        self.before_trip: dict[str, bytes] = {}
        """The arena as it was when each group last tripped."""
        self.arming_refused: list[str] = []
        """What stood in the way of the last attempt to arm, if that failed."""
        self.write_faults: dict[tuple[str, str], str] = {}
        """Why the last write of a group to a device was not confirmed."""
        image.faults.update({placed["raw"]: NOT_READ for placed in self.rig.readings.values()})
        self.commanded: dict[str, float] = {}
        """The setpoints that an operator has changed, with their last values."""
        self.on_put: Callable[[int, float], None] = lambda slot, value: None
        self.fault_at: Callable[[int], str | None] = image.faults.get
        """Why a link has no raw number for a slot."""
        self.lent: set[str] = set()
        """The setpoints that are held at another value for now, and will go back to the commanded one."""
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
        self._lapses: dict[str, tuple[float, str]] = {}
        """When each input was last seen to be bad, and why."""
        self._readings = Flags(image, [(name, placed["quality"]) for name, placed in self.rig.readings.items()])
        self._readbacks = Flags(image, [(name, placed["quality"]) for name, placed in assembly.readbacks.items()])
        watches = [(group, w) for group in self.groups.values() for w in group.watches if w.kind != "frozen"]
        self._findings = Flags(image, [((group, watch), watch.placed["finding"]) for group, watch in watches])
        latches = [group.tripped for group in self.groups.values()]
        self.flags = np.concatenate([self._readings.slots, self._readbacks.slots, self._findings.slots, latches])
        """The slots that are all zero while nothing is wrong."""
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
            return command.obey(self)
        except (Mistake, Failure):
            raise
        except Exception as error:
            raise Failure(f"{command.verb} has failed: {error!r}") from error
        finally:
            self.who = ""

    def state(self, group: Group) -> State:
        slots = self._slots
        return TRIPPED if slots[group.latch["tripped"]] else ARMED if slots[group.latch["armed"]] else MONITORING

    def obstacles(self, group: Group) -> list[str]:
        """What the last scan found that stands in the way of arming."""
        if group.name in self.trips:
            return [f"it is tripped ({self.trips[group.name].cause}). Reset it first"]
        found = [text for watch in group.watches if watch.kind != "write" and (text := self.finding(group, watch))]
        for tag in group.outputs:
            if tag.keys.readback and math.isnan(self._slots[self.rig.limiters[tag.name]["present"]]):
                sensors = self.rig.circuit.sensors_of(tag.keys.readback.reads)
                found.append(self._bad(sensors, f"the readback of {tag.name}"))
        return found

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
        self.on_put, self.ponder, self.write_faults = old.on_put, old.ponder, old.write_faults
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
        causes = []
        for group in tripped:
            watch = group.watches[int(self._slots[group.latch["cause"]])]
            sensors = watch.sensors if watch.kind == "frozen" else list(self._blamed(watch.sensors))
            devices = [self.rig.inputs[name].station.name for name in sensors]
            causes.append((group, self._cause(group, watch), [watch.name, *sensors, *devices]))
        self.trip_all(causes)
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

    def fault(self, name: str) -> str | None:
        """Why an input is bad, if it is."""
        placed = self.rig.readings[name]
        if (quality := self._slots[placed["quality"]]) == reading.GOOD:
            return None
        if quality == UNVOUCHED:
            return why_unvouched(name, self.rig.inputs, lambda other: self._slots[self.rig.readings[other]["out"]])
        raw = placed["raw"]
        return why_bad(self.rig.inputs[name], quality, self._slots[raw], self.fault_at(raw))

    def finding(self, group: Group, watch: Watch) -> str | None:
        """What a guard finds wrong now, if anything."""
        if watch.kind == "frozen" or (finding := self._slots[watch.placed["finding"]]) == guard.CLEAR:
            return None
        if watch.kind == "write":
            fault = self.write_faults.get((group.name, watch.name), "no reply")
            return f"writes to {watch.name} are not confirmed: {fault}"
        if watch.kind == "source":
            return self._bad(watch.sensors, f"the source of {watch.name}")
        if finding == guard.BAD:
            return self._bad(watch.sensors, f"interlock {watch.name}")
        keys = self.rig.interlocks[watch.name]
        readings = ", ".join(self.shown(name) for name in keys.when.reads[:MOST_NAMED])
        description = f"{keys.description}: " if keys.description else ""
        return f"interlock {watch.name}: {description}{keys.when.text}" + (f" ({readings})" if readings else "")

    def alarms(self) -> Iterator[tuple[str, str | None, str]]:
        """A lasting key, the device if any, and a text, for each tag that is bad and each guard with a finding."""
        for name, failure in self.tiers.failures.items():
            yield f"tier {name}", None, failure
        for name in self._readings.raised():
            if (fault := self.fault(name)) and fault != NOT_READ:
                self._lapses[name] = self.time, fault
                yield name, self.rig.inputs[name].station.name, f"{name} is bad: {fault}"
        for name in self._readbacks.raised():
            output, fault = self.rig.outputs[name], self.fault_at(self.assembly.readbacks[name]["raw"])
            if fault and self.state(self.groups[output.keys.group]) == MONITORING:
                yield name, output.station.name, f"{name} cannot be read back, so it would start from safe: {fault}"
        for group, watch in self._findings.raised():
            explained = self._slots[watch.placed["finding"]] == guard.BAD and bool(self._blamed(watch.sensors))
            if not explained and (text := self.finding(group, watch)):
                yield f"{watch.kind} {watch.name}", watch.name if watch.kind == "write" else None, text

    def show_faults(self) -> None:
        self.annunciator.show(RIG, {key: text for key, _, text in self.alarms()}, lingering=True)

    def shown(self, name: str, lane: "memoryview[float] | None" = None) -> str:
        name = self.rig.circuit.spelled(name)
        value = (lane or self._slots)[self.rig.program.signals[name]]
        return f"{name} is bad" if math.isnan(value) else f"{name} = {value:g} {self._units.get(name, '')}".strip()

    def show_trips(self) -> None:
        named = {name: f" {name}" if len(self.groups) > 1 else "" for name in self.trips}
        trips = {f"tripped{x}": Alarm(f"tripped{x}: {self.trips[name].cause}", "critical") for name, x in named.items()}
        self.annunciator.show(TRIPS, trips)

    def _cause(self, group: Group, watch: Watch) -> str:
        if watch.kind != "frozen":
            return self.finding(group, watch) or f"{watch.kind} {watch.name}"
        still = spell_duration(self._slots[watch.placed["after"]])
        return (
            f"{' and '.join(watch.sensors)} is frozen: no change in {still} "
            f"with {watch.name} at its limit. Check the sensor and that the device runs, or see frozen_after "
            f"in [outputs.{watch.name}]"
        )

    def _blamed(self, sensors: list[str]) -> dict[str, str]:
        """Those that are bad or, failing that, just were: `previous()` and slow blocks stay bad for longer."""
        return {name: f"{name} is bad ({fault})" for name in sensors if (fault := self.fault(name))} or {
            name: f"{name} was bad just before ({lapse[1]})"
            for name in sensors
            if (lapse := self._lapses.get(name)) and self.time - lapse[0] <= self.rig.inputs[name].station.grace
        }

    def _bad(self, sensors: list[str], what: str) -> str:
        faults = list(self._blamed(sensors).values())
        if not faults:
            return f"{what} has no finite value, though its inputs are good. Check its blocks and arithmetic"
        more = f" and {len(faults) - MOST_NAMED} more" if len(faults) > MOST_NAMED else ""
        return f"{', '.join(faults[:MOST_NAMED])}{more}, and {what} needs it"
