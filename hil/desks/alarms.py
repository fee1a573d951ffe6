"""Puts words to the rig file's alarms, and tells of the whole list."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from controllers.coordination import alarm
from controllers.execution.expressions.syntax import Expression
from controllers.execution.program import Placed
from hil.annunciator import Alarm
from hil.desk import Desk
from hil.rig.parts.alarms import Alarms

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

MOST_READINGS = 4


class _Wording(NamedTuple):
    """What can be said of an alarm before it comes, since a flood must be put into words between two scans."""

    name: str
    keys: alarm.Settings
    placed: Placed
    reads: list[str]
    above: str
    below: str

    @classmethod
    def of(cls, name: str, keys: alarm.Settings, placed: Placed) -> "_Wording":
        reads = dict.fromkeys(n for key, _, source in placed.inputs if key != "suppress" for n in source.reads)
        plain = keys.description or ("when" in keys.model_fields_set and _spelled(keys.when))
        above, below = (
            f"{name}: {plain or f'{_spelled(keys.value)} is {side} {_spelled(getattr(keys, side))}'}"
            for side in ("above", "below")
        )
        return cls(name, keys, placed, list(reads), above, below)


class AlarmDesk(Desk):
    name: ClassVar = "alarms"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return True

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._part, self._list = self.rig.part(Alarms), panel.annunciator
        self._names, self._lane = list(self._part.alarms), np.asarray(panel.image.values)
        self._states, self._suppressed = (
            np.array([placed[key] for _, placed in self._part.alarms.values()], np.intp)
            for key in ("state", "suppressed")
        )
        self._faults, self._seen = panel.diagnosis.flags, b""
        self._wordings = [_Wording.of(name, keys, placed) for name, (keys, placed) in self._part.alarms.items()]
        self._told = np.zeros(len(self._names))
        self._raised: dict[str, Alarm] = {}
        self._kept: tuple[int, dict[str, Any]] = -1, {}
        self._list.on_change = self._changed

    def flags(self) -> Sequence[int]:
        return [self._part.is_due, *np.concatenate([self._states, self._suppressed, self._faults]).tolist()]

    def notice(self) -> None:
        if (faults := self._lane.take(self._faults).tobytes()) != self._seen:
            self._seen = faults
            self.panel.survey()
        before, self._told = self._told, self._lane.take(self._states)
        changed = np.flatnonzero(self._told != before)
        for index, state in zip(changed.tolist(), self._told[changed].tolist(), strict=True):
            if state:
                self._raised[self._names[index]] = self._worded(self._wordings[index], state)
            else:
                del self._raised[self._names[index]]
        self._list.show(self.name, self._raised)
        self._list.expire()

    def status(self) -> dict[str, Any]:
        rows = self._list.listing()
        return {
            "list": [row for row in rows if row["state"] != "shelved"],
            "shelved": [
                {"name": name, "until": until, "reason": reason, "active": name in self._list.entries}
                for name, (until, reason) in self._list.shelves.items()
            ],
            "suppressed": [self._names[index] for index in np.flatnonzero(self._lane.take(self._suppressed))],
        }

    def kept(self) -> dict[str, Any]:
        # What is left of a shelf changes with the time alone.
        if self._list.shelves or self._list.version != self._kept[0]:
            self._kept = self._list.version, self._list.kept()
        return self._kept[1]

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        declared = self._part.alarms
        allowed = {
            name: (min(left, declared[name][0].longest_shelf) if name in declared else left, reason)
            for name, (left, reason) in kept["shelves"].items()
        }
        self._list.restore(kept | {"shelves": allowed}, outage)

    def _changed(self) -> None:
        for slot, value in ((self._part.due, self._list.due - 1e-10), (self._part.is_due, 0.0)):
            if self.panel.get(slot) != value:
                self.panel.put(slot, value)
        self.panel.tiers.touch(self)

    def _worded(self, wording: _Wording, state: float) -> Alarm:
        name, keys, placed, reads, above, below = wording
        get, diagnosis = self.panel.get, self.panel.diagnosis
        if state == alarm.UNKNOWN:
            bad = [sensor for sensor in self.rig.circuit.sensors_of(reads) if diagnosis.fault(sensor)]
            text = f"{name} cannot be judged, since {f'{bad[0]} is bad' if bad else 'it has no good value'}"
        else:
            text = above if get(placed["value"]) > get(placed["above"]) - keys.deadband else below
            text += f" ({', '.join(map(diagnosis.shown, reads[:MOST_READINGS]))})" if reads else ""
        return Alarm(text, keys.priority, keys.first_out, keys.longest_shelf)


def _spelled(source: Expression | float) -> str:
    return source.text if isinstance(source, Expression) else f"{source:g}"
