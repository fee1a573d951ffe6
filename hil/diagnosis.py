"""The words for what a scan has found wrong: bad inputs, guards' findings and the causes of trips."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from controllers.execution.durations import spell_duration
from controllers.execution.expressions.lowering import Term
from controllers.execution.program import TIME
from controllers.execution.safety import guard, reading
from controllers.execution.safety.scaling import to_value
from drivers.tags import Image
from hil.bad_arithmetic import why_not_finite
from hil.flags import Flags
from hil.rig.assembly import Assembly, Group, Watch
from hil.rig.station import InputTag
from hil.rig.vouching import UNVOUCHED, why_unvouched
from hil.text import with_unit

NOT_READ = "not read yet"
MOST_NAMED = 5


def value_text(name: str, value: float, unit: str) -> str:
    return f"{name} is bad" if math.isnan(value) else f"{name} = {with_unit(value, unit)}"


def why_bad(tag: InputTag, quality: float, raw: float, fault: str | None) -> str:
    if math.isnan(raw):
        # The link may have failed since the scan that gave the quality.
        return fault or "not a finite number"
    if quality == reading.INVALID:
        word = f" (0x{int(raw) % (1 << 8 * tag.place.format.size):X})" if tag.place.format.whole else ""
        return f"invalid code {raw:.10g}{word}"
    if quality == reading.OUT_OF_RANGE and tag.keys.range:
        value, (low, high) = to_value(raw, tag.keys.scale, tag.keys.offset), tag.keys.range
        return f"{with_unit(value, tag.keys.unit)} is out of range [{low:g}, {high:g}]"
    return fault or "not a finite number"


class Diagnosis:
    def __init__(self, assembly: Assembly, image: Image) -> None:
        self._assembly, self.rig, self._groups = assembly, assembly.rig, assembly.groups
        self._slots, self._units = image.values, assembly.rig.units
        self.write_faults: dict[tuple[str, str], str] = {}
        """Why the last write of a group to a device was not confirmed."""
        image.faults.update({placed["raw"]: NOT_READ for placed in self.rig.readings.values()})
        self.fault_at: Callable[[int], str | None] = image.faults.get
        """Why a link has no raw number for a slot."""
        self._lapses: dict[str, tuple[float, str]] = {}
        """When each input was last seen to be bad, and why."""
        self._readings = Flags(image, [(name, placed["quality"]) for name, placed in self.rig.readings.items()])
        self._readbacks = Flags(image, [(name, placed["quality"]) for name, placed in assembly.readbacks.items()])
        watches = [(group, w) for group in self._groups.values() for w in group.watches if w.kind != "frozen"]
        self._findings = Flags(image, [((group, watch), watch.placed["finding"]) for group, watch in watches])
        latches = [group.tripped for group in self._groups.values()]
        self.flags = np.concatenate([self._readings.slots, self._readbacks.slots, self._findings.slots, latches])
        """The slots that are all zero while nothing is wrong."""

    def obstacles(self, group: Group) -> list[str]:
        """What stands in the way of arming."""
        found = [text for watch in group.watches if watch.kind != "write" and (text := self.finding(group, watch))]
        for tag in group.outputs:
            if tag.keys.readback and math.isnan(self._slots[self.rig.limiters[tag.name]["present"]]):
                sensors = self.rig.circuit.sensors_of(tag.keys.readback.reads)
                found.append(self._bad(sensors, self._assembly.presents[tag.name], f"the readback of {tag.name}"))
        return found

    def cause(self, group: Group) -> tuple[str, list[str]]:
        """Why the last scan tripped a group, and the names of what had a part in it."""
        watch = group.watches[int(self._slots[group.latch["cause"]])]
        sensors = watch.sensors if watch.kind == "frozen" else list(self._blamed(watch.sensors))
        devices = [self.rig.inputs[name].station.name for name in sensors]
        return self._cause(group, watch), [watch.name, *sensors, *devices]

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
            return self._bad(watch.sensors, watch.term, f"the source of {watch.name}")
        if finding == guard.BAD:
            return self._bad(watch.sensors, watch.term, f"interlock {watch.name}")
        keys = self.rig.interlocks[watch.name]
        readings = ", ".join(self.shown(name) for name in keys.when.reads[:MOST_NAMED])
        description = f"{keys.description}: " if keys.description else ""
        return f"interlock {watch.name}: {description}{keys.when.text}" + (f" ({readings})" if readings else "")

    def alarms(self) -> Iterator[tuple[str, str | None, str]]:
        """A lasting key, the device if any, and a text, for each tag that is bad and each guard with a finding."""
        for name in self._readings.raised():
            if (fault := self.fault(name)) and fault != NOT_READ:
                self._lapses[name] = self._slots[TIME], fault
                yield name, self.rig.inputs[name].station.name, f"{name} is bad: {fault}"
        for name in self._readbacks.raised():
            output, fault = self.rig.outputs[name], self.fault_at(self._assembly.readbacks[name]["raw"])
            latch = self._groups[output.keys.group].latch
            if fault and not (self._slots[latch["armed"]] or self._slots[latch["tripped"]]):
                yield name, output.station.name, f"{name} cannot be read back, so it would start from safe: {fault}"
        for group, watch in self._findings.raised():
            explained = self._slots[watch.placed["finding"]] == guard.BAD and bool(self._blamed(watch.sensors))
            if not explained and (text := self.finding(group, watch)):
                yield f"{watch.kind} {watch.name}", watch.name if watch.kind == "write" else None, text

    def shown(self, name: str, lane: "memoryview[float] | None" = None) -> str:
        name = self.rig.circuit.spelled(name)
        return value_text(name, (lane or self._slots)[self.rig.program.signals[name]], self._units.get(name, ""))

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
            if (lapse := self._lapses.get(name)) and self._slots[TIME] - lapse[0] <= self.rig.inputs[name].station.grace
        }

    def _bad(self, sensors: list[str], term: Term, what: str) -> str:
        faults = list(self._blamed(sensors).values())
        if not faults:
            why = why_not_finite(term, self.rig.circuit, self._slots)
            return f"{what} has no finite value, though its inputs are good: {why}"
        more = f" and {len(faults) - MOST_NAMED} more" if len(faults) > MOST_NAMED else ""
        return f"{', '.join(faults[:MOST_NAMED])}{more}, and {what} needs it"
