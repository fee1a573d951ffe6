"""Appends the scan to a rig's program: read, blocks, interlocks, limits, track back."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from controllers.coordination import balance, prediction
from controllers.execution.blocks import pid
from controllers.execution.expressions.lowering import Lowering, Term
from controllers.execution.expressions.operations import Op
from controllers.execution.program import Placed, Role, feeds_of
from controllers.execution.safety import frozen, guard, latch, reading
from controllers.execution.tracking import Outcome, Tracking
from hil.rig.rig import SCAN, Rig
from hil.rig.sections import NONE
from hil.rig.station import Harness, OutputTag, Station
from hil.rig.vouching import append_vouching
from plant_emulators.plant import Plant

LEAST_FROZEN = 600.0
GRACE_WITHOUT_DEVICES = 0.25


@dataclass(frozen=True)
class Watch:
    """One thing that can trip a group."""

    kind: Literal["interlock", "source", "write", "frozen"]
    name: str
    """The interlock, output or device."""
    placed: Placed
    sensors: list[str]
    """The inputs behind it."""
    term: Term
    """The value that it watches."""


@dataclass
class Group:
    name: str
    armed: int
    tripped: int
    """The slots of the two signals that expressions read and records keep."""
    outputs: list[OutputTag] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    confirmed: dict[str, int] = field(default_factory=dict)
    """For each device, a slot that its link sets to NaN while this group's writes are unconfirmed."""
    latch: Placed = field(init=False)


class Assembly:
    def __init__(self, rig: Rig) -> None:
        self.rig, self._program, self._circuit = rig, rig.program, rig.circuit
        signals, several = rig.program.signals, len(rig.groups) > 1
        self.groups = {
            name: Group(name, signals["armed" + f".{name}" * several], signals["tripped" + f".{name}" * several])
            for name in rig.groups
        }
        self.readbacks: dict[str, Placed] = {}
        """The readings of the outputs that are read back from their own addresses."""
        self.users: defaultdict[str, dict[str, Group]] = defaultdict(dict)
        """The groups that depend on each signal or block."""
        for tag in rig.outputs.values():
            group = self.groups[tag.keys.group]
            group.outputs.append(tag)
            for name in self._circuit.upstream(tag.keys.source.reads):
                self.users[self._circuit.owners.get(name, name)][group.name] = group
        self._plain = self._circuit.lowering()
        self._read()
        for part in rig.parts.values():
            part.before_blocks(self)
        self._circuit.compute_blocks()
        for part in rig.parts.values():
            part.after_blocks(self)
        sources = {
            name: self._lowering(self.groups[tag.keys.group]).lower(tag.keys.source)
            for name, tag in rig.outputs.items()
        }
        self.presents = {name: self._present(tag) for name, tag in rig.outputs.items()}
        """The value that each output starts from when it is armed."""
        for group in self.groups.values():
            self._protect(group, sources)
        if several:
            for state in ("armed", "tripped"):
                any_group = self._plain.fold(Op.OR, [Term(getattr(g, state)) for g in self.groups.values()])
                self._program.operate(SCAN, Op.COPY, any_group.slot, into=signals[state])
        self._limit(sources)
        for part in rig.parts.values():
            part.after_outputs(self)
        self._circuit.finish()
        self.start = np.array(self._program.values)
        """The scan's own slots, as they start. An emulator's or a scenario's come after them."""
        self.size = len(self.start)

    def harness(self, station: Station) -> Harness:
        names = [tag.name for tag in station.inputs] + [tag.name for tag in station.outputs]
        inputs, readbacks, outputs = (
            {name: placed[name]["raw"] for name in names if name in placed}
            for placed in (self.rig.readings, self.readbacks, self.rig.limiters)
        )
        return Harness.of(station, inputs, readbacks, outputs)

    def _lowering(self, group: Group) -> Lowering:
        return self._circuit.lowering(armed=group.armed, tripped=group.tripped)

    def _in_use(self, name: str) -> Term:
        groups = self.users.get(name)
        if not groups:
            return Term(self._program.signals["armed"])
        return self._plain.fold(Op.OR, [Term(group.armed) for group in groups.values()])

    def _read(self) -> None:
        for placed in self.rig.readings.values():
            self._program.call(SCAN, placed, {})
        for tag in self.rig.inputs.values():
            if tag.keys.requires:
                append_vouching(tag, self.rig.readings, self._plain)
        for name, (keys, placed) in self.rig.setpoints.items():
            if keys.track:
                feeds = feeds_of(placed, input=self._program.signals[keys.track], armed=self._in_use(name).slot)
                self._program.call(SCAN, placed, feeds)

    def _present(self, tag: OutputTag) -> Term:
        if tag.keys.readback:
            return self._plain.lower(tag.keys.readback)
        if not tag.is_read_back:
            return Term(self._program.constant(math.nan))
        settings = reading.Settings(scale=tag.keys.scale, offset=tag.keys.offset)
        self.readbacks[tag.name] = self._program.add(SCAN, settings)
        return Term(self.readbacks[tag.name]["out"])

    def _protect(self, group: Group, sources: dict[str, Term]) -> None:
        stations = {tag.station.name: tag.station for tag in group.outputs}
        own_grace = min((station.grace for station in stations.values()), default=GRACE_WITHOUT_DEVICES)

        def watch(
            kind: Literal["interlock", "source", "write"],
            name: str,
            value: Term,
            reads: Collection[str],
            grace: float,
        ) -> None:
            upstream = self._circuit.upstream(reads)
            sensors = [signal for signal in upstream if signal in self._circuit.sensors]
            settings = guard.Settings(is_interlock=kind == "interlock")
            feeds = {"value": value.slot, "armed": group.armed, "grace": self._grace(upstream, sensors, grace)}
            # An output in manual has no use for its source.
            feeds |= {"unused": self.rig.limiters[name]["manual"]} if kind == "source" else {}
            placed = self._program.add(SCAN, settings, **feeds)
            group.watches.append(Watch(kind, name, placed, sensors, value))

        # Of causes that come due in one scan, the first is named.
        for name, interlock in self.rig.interlocks.items():
            if interlock.group in (None, group.name):
                condition = self._lowering(group).lower(interlock.when)
                watch("interlock", name, condition, interlock.when.reads, own_grace)
        for name, station in stations.items():
            group.confirmed[name] = self._program.reserve([0.0], Role.SIGNAL)
            watch("write", name, Term(group.confirmed[name]), (), station.grace)
        for tag in group.outputs:
            watch("source", tag.name, sources[tag.name], tag.keys.source.reads, tag.station.grace)
            self._watch_frozen(group, tag)
        trips = [watch.placed["trip"] for watch in group.watches]
        group.latch = self._program.add(SCAN, latch.Settings(causes=len(trips)), trips=trips)
        self._program.operate(SCAN, Op.COPY, group.latch["armed"], into=group.armed)
        self._program.operate(SCAN, Op.COPY, group.latch["tripped"], into=group.tripped)

    def _grace(self, upstream: list[str], sensors: list[str], otherwise: float) -> int:
        """The slot of the grace that applies: the shortest among the devices whose inputs are bad now."""
        circuit, behind = self._circuit, defaultdict(list)
        for name in sensors:
            behind[self.rig.inputs[name].station.grace].append(circuit.sensors[name])
        # A slow block that has met a glitch stays bad until it runs again, so it gets three runs, as a device does.
        every = [circuit.blocks[circuit.owners[n]].every for n in upstream if n in circuit.owners]
        longest = max([*(behind or [otherwise]), *(3 * n * self.rig.period for n in every if n > 1)])
        grace = Term(self._program.constant(longest))
        for seconds in sorted(set(behind) - {longest}, reverse=True):
            any_bad = self._plain.fold(Op.OR, [self._plain.apply(Op.BAD, Term(slot)) for slot in behind[seconds]])
            grace = self._plain.apply(Op.IF, any_bad, seconds, grace)
        return grace.slot

    def _watch_frozen(self, group: Group, tag: OutputTag) -> None:
        circuit, keys = self._circuit, tag.keys
        # Behind a coordinator lie the other zones' loops, whose readings this output is not there to move.
        ends = (pid.Settings, balance.Settings, prediction.Settings)
        near = circuit.upstream(keys.source.reads, past=lambda placed: not isinstance(placed.block, ends))
        blocks = {owner: circuit.blocks[owner].block for name in near if (owner := circuit.owners.get(name))}
        loops = {name: block for name, block in blocks.items() if isinstance(block, pid.Settings)}
        if keys.controls:
            controlled = [[keys.controls]] if keys.controls != NONE else []
        elif isinstance(blocks.get(circuit.owner(keys.source.name or "") or ""), Plant):
            # It stands in for a sensor, and pushes at nothing.
            controlled = []
        else:
            by_loop = [circuit.sensors_of(getattr(loop.pv, "reads", ())) for loop in loops.values()]
            own = [name for name in near if name in circuit.sensors]
            controlled = by_loop or ([own] if len(own) == 1 else [])
        slowest = max((2 * loop.ti for loop in loops.values() if isinstance(loop.ti, float)), default=0.0)
        for sensors in controlled:
            # A switch rightly stays as it is for hours.
            sensors = [s for s in sensors if keys.controls or self.rig.inputs[s].place.format.name != "bool"]
            if not sensors:
                continue
            low, high = tag.limits.low, tag.limits.high
            direct = loops.get(circuit.spelled(keys.source.name or ""))
            if direct and direct.limits:
                low, high = max(low, direct.limits[0]), min(high, direct.limits[1])
            after = keys.frozen_after or max(slowest, LEAST_FROZEN)
            placed = self._program.add(
                SCAN,
                frozen.Settings(readings=len(sensors), after=after, low=low, high=high, safe=keys.safe),
                level=self.rig.limiters[tag.name]["level"],
                armed=group.armed,
                raw=[self.rig.readings[name]["raw"] for name in sensors],
            )
            group.watches.append(Watch("frozen", tag.name, placed, sensors, Term(placed["level"])))

    def _limit(self, sources: dict[str, Term]) -> None:
        # A source that is another output's name must be read before any limiter has run.
        outputs = {placed["value"] for placed in self.rig.limiters.values()}
        taken = {n: self._plain.apply(Op.COPY, t) if t.slot in outputs else t for n, t in sources.items()}
        for name, placed in self.rig.limiters.items():
            group = self.groups[self.rig.outputs[name].keys.group]
            feeds = feeds_of(
                placed,
                source=taken[name].slot,
                present=self.presents[name].slot,
                armed=group.armed,
                tripped=group.tripped,
            )
            self._program.call(SCAN, placed, feeds)
        tracking = Tracking(self._circuit)
        for name, placed in self.rig.limiters.items():
            tracking.tell(sources[name], Outcome(Term(placed["applied"]), Term(placed["control"])))
        tracking.follow(self._in_use)
