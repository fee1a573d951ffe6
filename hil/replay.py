"""Runs a record's scans again: on its raw inputs, with all that operators and the upper tiers did at the same scans."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from controllers.design.fuzzy import playback
from controllers.execution.engine import RECORD, Rows
from controllers.execution.expressions.operations import Op
from controllers.execution.program import TICK
from hil.changes.edition import Edition
from hil.changes.layout import Terminals
from hil.errors import Mistake
from hil.records.record import Entry, Record
from hil.rig.assembly import Assembly
from hil.rig.rig import SCAN, Rig
from hil.rig.source import Source, Table

FEED = "feed"
_CELLS_AT_A_TIME = 1 << 16


class Replayed(Edition):
    """A version of the rig whose raw inputs come from a table."""

    def __init__(self, rig: Rig, wires: list[str]) -> None:
        assembly = Assembly(rig)
        read, program = Terminals.of(assembly).read, rig.program
        if missing := [name for name in rig.inputs if name not in wires]:
            raise Mistake(f"{rig.source.path.name} has inputs that the run did not record: {', '.join(missing)}.")
        self.most = max(_CELLS_AT_A_TIME // (len(wires) + len(program.columns)), 1)
        self._source = program.add(FEED, playback.Settings(rows=self.most, columns=max(len(wires), 1)))
        for name, slot in zip(wires, self._source.results.values(), strict=False):
            if name in read:
                program.operate(FEED, Op.COPY, slot, into=read[name])
        super().__init__(assembly)
        self._fed = self.engine.sequence(FEED, SCAN, RECORD, alerts=[program.signals["tripped"]])
        cells = self._source.fields["table"].slots
        self._table = self.lane[cells.start : cells.stop].reshape(self.most, -1)

    def play(self, tick: int, raw: Rows) -> Rows:
        """Successive scans, from a tick on."""
        program = self.rig.program
        rows, done = np.empty((len(raw), len(program.columns) + len(program.unlisted))), 0
        self._table[: len(raw), : raw.shape[1]], self.lane[self._source["row"]] = raw, 0
        while done < len(raw):
            for name in [name for name in self.panel.trips if not self.lane[self.panel.groups[name].tripped]]:
                del self.panel.trips[name]
            ticks = tick + done - int(self.lane[TICK])
            done += self._fed.run(1 if ticks != 1 else len(raw) - done, ticks, rows, done)
            self.panel.new_trips()
        return rows


@dataclass
class Replay:
    record: Record
    open_source: Callable[[Table], Source]
    other: Callable[[], Rig] | None = None
    """Loads a rig to run in place of the recorded ones."""
    skipped: int = 0
    """Scans that came after a gap in the record, and before a snapshot."""
    trips: list[str] = field(default_factory=list)
    """With another rig, why it tripped where the run had not."""

    def stretches(self) -> Iterator[tuple[dict[str, Rows], dict[str, Rows]]]:
        """Some scans at a time: each signal as it was recorded, and as it is now computed."""
        played: Replayed | None = None
        declared: dict[str, float] = {}
        for number in self.record.extents:
            facts = self.record.segments[number]
            rig = Rig(self.open_source(facts["source"]))
            if self.other:
                before, played, recorded = played, Replayed(self.other(), facts["wires"]), Assembly(rig)
                played.follow(recorded)
                if before:
                    played.lane[: before.assembly.size] = before.lane[: before.assembly.size]
                    for name, (keys, _) in rig.setpoints.items():
                        # A live change that edited a setpoint's value was a command too.
                        if name in played.rig.setpoints and keys.value != declared.get(name, keys.value):
                            played.lane[played.rig.setpoints[name][1]["value"]] = keys.value
                declared = {name: keys.value for name, (keys, _) in rig.setpoints.items()}
                if played.rig.period != rig.period:
                    raise Mistake(f"{played.rig.source.path.name} has another period than the run had.")
            else:
                played = Replayed(rig, facts["wires"])
                before, recorded = None, played.assembly
            yield from self._segment(number, played, recorded, goes_on=before is not None)

    def _segment(
        self, number: int, played: Replayed, recorded: Assembly, goes_on: bool
    ) -> Iterator[tuple[dict[str, Rows], dict[str, Rows]]]:
        columns, entries, in_step = self.record.segments[number]["columns"], self.record.journal(number), goes_on
        due = deque(entry for entry in [next(entries, None)] if entry)
        for rows in self.record.raw_blocks(number):
            ticks, at = np.rint(rows[:, 0] / recorded.rig.period).astype(np.int64), 0
            breaks = np.append(np.flatnonzero(np.diff(ticks) != 1) + 1, len(rows))
            while at < len(rows):
                while due and due[0].tick < ticks[at]:
                    in_step = self._enter(due.popleft(), played, recorded, in_step)
                    due.extend(entry for entry in [next(entries, None)] if entry)
                end = min(int(breaks[np.searchsorted(breaks, at, "right")]), at + played.most)
                end = min(end, int(np.searchsorted(ticks, due[0].tick, "right"))) if due else end
                if in_step:
                    again = played.play(int(ticks[at]), rows[at:end, len(columns) :])
                    for trip in played.panel.history:
                        if not rows[np.searchsorted(ticks, trip.scan), columns.index("tripped")]:
                            self.trips.append(f"at {trip.scan * recorded.rig.period:g} s, {trip.cause}")
                    played.panel.history.clear()
                    names = played.rig.program.columns
                    yield dict(zip(columns, rows[at:end].T, strict=False)), dict(zip(names, again.T, strict=False))
                else:
                    self.skipped += end - at
                at = end

    def _enter(self, entry: Entry, played: Replayed, recorded: Assembly, in_step: bool) -> bool:
        """Returns whether the arena is now known."""
        if len(entry.slots) and entry.slots.max() >= recorded.size:
            raise Mistake(f"it was recorded by hil {self.record.facts['hil']}, and needs that version for a replay.")
        if entry.kind == "snapshot" and not in_step:
            lane = recorded.start.copy()
            lane[entry.slots] = entry.values
            if self.other:
                played.take_over(lane)
            else:
                played.lane[: len(lane)] = lane
        elif entry.kind == "put":
            for slot, value in zip(entry.slots.tolist(), entry.values, strict=True):
                if (slot := played.carry.slots.get(slot) if self.other else slot) is not None:
                    played.lane[slot] = value
        return entry.kind == "snapshot" or (in_step and entry.kind == "put")
