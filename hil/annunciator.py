"""The operator's one list of alarms, whoever raises them, with the states of ISA-18.2. It has no I/O and no clock."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from controllers.coordination.alarm import CLEARS_AFTER, LONGEST_SHELF, Priority
from controllers.execution.durations import spell_duration

RIG = "rig"
"""The owner of bad readings, interlocks that hold, lost links and the like."""
TRIPS, SUPERVISOR = "trips", "supervisor"
"""Owners that record their own events, and whose alarms cannot be shelved."""
_PRIORITIES = get_args(Priority)


@dataclass(frozen=True)
class Alarm:
    text: str
    priority: Priority = "high"
    first_out: str | None = None
    longest_shelf: float = LONGEST_SHELF


@dataclass
class Entry:
    """An alarm that is active, or that has gone and has not been acknowledged."""

    alarm: Alarm
    owner: str
    since: float | None
    """None for one from before this run."""
    active: bool = True
    acknowledged: bool = False
    is_first: bool = False
    count: int = 1
    """How often it has come since it was last acknowledged."""
    is_news: bool = False
    """It tells of something that has happened, so it goes once it is acknowledged."""


class Annunciator:
    def __init__(self, event: Callable[[str, str], None], now: Callable[[], float]) -> None:
        self._event, self._now = event, now
        self.entries: dict[str, Entry] = {}
        self.shelves: dict[str, tuple[float, str]] = {}
        """When each shelf ends, and the reason for it."""
        self.version = 0
        self.on_change: Callable[[], None] = lambda: None
        self._shown: defaultdict[str, set[str]] = defaultdict(set)
        self._going: dict[str, float] = {}

    @property
    def due(self) -> float:
        """When `expire` next has something to do."""
        return min([*self._going.values(), *(until for until, _ in self.shelves.values())], default=math.inf)

    def show(self, owner: str, wrong: Mapping[str, Alarm | str], lingering: bool = False) -> None:
        """Take all that an owner finds wrong now, by lasting names. A `lingering` alarm clears only after a while."""
        named = {self._name(owner, key): Alarm(a) if isinstance(a, str) else a for key, a in wrong.items()}
        changed, now = bool(back := self._going.keys() & named.keys()), self._now()
        for name in back:
            del self._going[name]
        news = {n: a for n, a in named.items() if not ((e := self.entries.get(n)) and e.active and e.alarm is a)}
        # Those that come in one scan are all first, since nothing tells them apart.
        beaten = {entry.alarm.first_out for entry in self.entries.values() if entry.since != now} if news else set()
        for name, alarm in news.items():
            is_first = bool(alarm.first_out) and alarm.first_out not in beaten
            changed |= self._raise(name, Entry(alarm, owner, now, is_first=is_first))
        for name in sorted(self._shown[owner] - named.keys() - self._going.keys()):
            changed = True
            if lingering:
                self._going[name] = now + CLEARS_AFTER
            else:
                self._clear(name)
        if changed:
            self._changed()

    def announce(self, owner: str, name: str, alarm: Alarm) -> None:
        """Raise an alarm for something that has happened. It is active until it is acknowledged."""
        self.entries.pop(name, None)
        self.entries[name] = Entry(alarm, owner, self._now(), is_news=True)
        self._tell("alarm", name)
        self._changed()

    def expire(self) -> None:
        """End the shelves and the lingering whose time is up."""
        now = self._now() + 1e-9
        for name in (gone := [name for name, at in self._going.items() if at <= now]):
            self._clear(name)
        if gone:
            self._changed()
        for name in [name for name, (until, _) in self.shelves.items() if until <= now]:
            self.unshelve(name, "its time is up")

    def acknowledge(self, names: Iterable[str]) -> list[str]:
        """Returns those that were waiting for it."""
        waiting = [n for n in names if n in self.entries and not self.entries[n].acknowledged and n not in self.shelves]
        for name in waiting:
            entry = self.entries[name]
            entry.acknowledged = True
            self._event("ack", entry.alarm.text)
            if entry.is_news or not entry.active:
                del self.entries[name]
        self._changed()
        return waiting

    def shelve(self, name: str, seconds: float, reason: str = "") -> None:
        self.shelves[name] = self._now() + seconds, reason
        if name in self.entries and not self.entries[name].active:
            del self.entries[name]
        self._event("shelve", f"{name} is shelved for {spell_duration(seconds)}" + (f": {reason}" if reason else ""))
        self._changed()

    def unshelve(self, name: str, reason: str = "") -> None:
        del self.shelves[name]
        self._event("shelve", f"{name} is no longer shelved" + (f": {reason}" if reason else ""))
        if entry := self.entries.get(name):
            entry.acknowledged = False
            self._tell("alarm", name)
        self._changed()

    def texts(self) -> list[str]:
        """Of those that are active and not shelved, oldest first. The supervisor tells of its own."""
        entries = (entry for name, entry in self.entries.items() if entry.active and name not in self.shelves)
        return [entry.alarm.text for entry in entries if entry.owner != SUPERVISOR]

    def listing(self) -> list[dict[str, Any]]:
        """The most urgent first, and among equals the newest."""
        rows = [
            {
                "name": name,
                "text": entry.alarm.text,
                "priority": entry.alarm.priority,
                "state": "shelved" if name in self.shelves else _state(entry),
                "active": entry.active,
                "since": entry.since,
                "count": entry.count,
                "first_out": entry.is_first,
                "source": entry.owner,
                "longest_shelf": self.longest_shelf(name),
            }
            for name, entry in reversed(self.entries.items())
        ]
        order = ["unacknowledged", "acknowledged", "returned", "shelved"]
        return sorted(rows, key=lambda row: (order.index(row["state"]), _PRIORITIES.index(row["priority"])))

    def longest_shelf(self, name: str) -> float:
        entry = self.entries[name]
        return 0.0 if entry.owner in (TRIPS, SUPERVISOR) else entry.alarm.longest_shelf

    def kept(self) -> dict[str, Any]:
        shelves = {name: [until - self._now(), reason] for name, (until, reason) in self.shelves.items()}
        entries = {name: vars(entry) | {"alarm": vars(entry.alarm)} for name, entry in self.entries.items()}
        return {"entries": entries, "shelves": shelves}

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        """After an outage, what nobody had seen is still to be seen, and what is still wrong comes anew."""
        for name, (left, reason) in kept["shelves"].items():
            if left > (outage or 0.0):
                self.shelves[name] = self._now() + left - (outage or 0.0), reason
        for name, fields in kept["entries"].items():
            entry = Entry(**fields | {"alarm": Alarm(**fields["alarm"])})
            if outage is None:
                if entry.active and not entry.is_news and name not in self._shown[entry.owner]:
                    self._shown[entry.owner].add(name)
                    self._going[name] = self._now() + CLEARS_AFTER
                self.entries[name] = entry
            elif not (entry.acknowledged or name in kept["shelves"]):
                entry.active, entry.since = entry.is_news, None
                self.entries.setdefault(name, entry)
        self._changed()

    def _name(self, owner: str, key: str) -> str:
        taken = key in self.entries and self.entries[key].owner != owner
        return f"{owner} {key}" if taken or f"{owner} {key}" in self._shown[owner] else key

    def _raise(self, name: str, entry: Entry) -> bool:
        before, alarm = self.entries.get(name), entry.alarm
        if before and before.active and _PRIORITIES.index(alarm.priority) >= _PRIORITIES.index(before.alarm.priority):
            changed, before.alarm = before.alarm != alarm, alarm
            return changed
        if before:
            entry.is_first, entry.count = before.is_first, 1 if before.acknowledged else before.count + 1
            del self.entries[name]
        self.entries[name] = entry
        self._shown[entry.owner].add(name)
        self._tell("alarm", name)
        return True

    def _clear(self, name: str) -> None:
        entry = self.entries[name]
        self._tell("clear", name)
        self._shown[entry.owner].discard(name)
        self._going.pop(name, None)
        entry.active = False
        if entry.acknowledged or name in self.shelves:
            del self.entries[name]

    def _tell(self, kind: str, name: str) -> None:
        entry = self.entries[name]
        if name not in self.shelves and entry.owner not in (TRIPS, SUPERVISOR):
            self._event(kind, entry.alarm.text + (" [first out]" if entry.is_first and kind == "alarm" else ""))

    def _changed(self) -> None:
        self.version += 1
        self.on_change()


def _state(entry: Entry) -> str:
    return "returned" if not entry.active else "acknowledged" if entry.acknowledged else "unacknowledged"
