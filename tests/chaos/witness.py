"""The checker on the PLC's side. It sees the PLC's tags, the faults, and what the operator asked and was answered.

It takes the runtime's word for one thing only, and only against it: what says that it is monitoring must not write.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tests.chaos.rigs import APART, BROKEN, FROZEN_PERIODS, FULL_HEAT, RANGES, SAFE, TOO_HOT

QUIET, RANGE, DEADLINE, HEARTBEAT, WATCHED, REARMING = (
    "no write while monitoring",
    "no value out of range",
    "safe within the deadline",
    "no heartbeat without a completed scan",
    "no new value while the watchdog rests",
    "no re-arming by itself",
)


class Breach(NamedTuple):
    check: str
    time: float
    text: str


@dataclass
class Danger:
    """Something that, if it lasts, must trip the rig and make the plant safe. Times are from its start."""

    kind: str
    since: float
    trips_within: float
    safe_within: float
    needs_link: bool
    """Whether only hil's own safe values can answer it."""
    was_live: bool
    hindered: bool = False
    over: bool = False
    binding: bool = False
    """Whether it has lasted until the trip was due."""
    safe_after: float | None = None


class Witness:
    def __init__(self, cabinet, timing, clock, slack=0.0):
        """`slack` is the seconds by which a machine in real time may be late."""
        self._plc = plc = cabinet.plcs["plc"]
        self._timing, self._clock, self._slack = timing, clock, slack + 1e-6
        served, store = plc.served, plc.store
        self._places = {point.name: point.place for point in (*served.sensors, *served.actuators)}
        self._places |= {"beat": served.heartbeat} if served.heartbeat else {}
        self._held = {name: store.get(place) for name, place in self._places.items()}
        self.breaches, self.trail, self.writes = [], [], 0
        self.times = []
        """For each danger that met a live rig and lasted: its kind, the seconds to safe, and its deadline."""
        self._dangers, self._shown = [], {}
        self.hindrances = 0
        """How many faults stand between hil and the PLC."""
        self._hindered_until = -math.inf
        self._quiet_from, self._asked = -math.inf, []
        self._may_be_live = self._was_live = self.must_reset = self._is_disarmed = False
        self._beaten_stamp, self._since_stamp, self._last_temp = None, 0, None

        names, put, on_write, sense = (
            {id(p): n for n, p in self._places.items()},
            store.put,
            store.on_write,
            cabinet.sense,
        )

        def own_put(place, raw):
            put(place, raw)
            self._held[names[id(place)]] = store.get(place)

        def written():
            self._written()
            on_write()

        def sensed():
            sense()
            self._look()

        store.put, store.on_write, cabinet.sense, plc.report = own_put, written, sensed, self._reported

    def note(self, text):
        self.trail.append((self._clock(), text))

    @property
    def is_safe(self):
        return not self._plc.running or all(self._held[name] == raw for name, raw in SAFE.items())

    def asked(self, command):
        """The operator has sent "arm", "disarm" or "reset"."""
        self._asked.append(command)
        if command == "arm":
            self._quiet_from = math.inf
        # An arming and a reset that are both under way may be obeyed in either order.
        is_reset = not self.must_reset or "reset" in self._asked
        if command in ("arm", "reset") and "arm" in self._asked and is_reset and not self._may_be_live:
            self._may_be_live, self._was_live, self.must_reset, self._beaten_stamp = True, False, False, None
        self._is_disarmed &= command != "arm"

    def answered(self, command, obeyed, state):
        self._asked.remove(command)
        # A process may die between obeying and answering.
        if command == "reset" and (obeyed or state == "unknown"):
            self.must_reset = False
        if command == "arm" and obeyed and state == "armed":
            # The operator may arm again once a fault is over, even before the watchdog has had its time.
            self._dangers = [danger for danger in self._dangers if not danger.over or danger.safe_after is not None]
        if self._asked:
            return
        self._is_disarmed |= obeyed and command == "disarm"
        if state == "monitoring" or (self._is_disarmed and obeyed and command == "reset"):
            self._quiet_from = min(self._quiet_from, self._clock() + self._slack)
        if self._is_disarmed or state == "monitoring":
            self._may_be_live = False

    def restarted(self):
        """A new process may owe safe values, and nothing else."""
        self._quiet_from, self._may_be_live = math.inf if self._quiet_from > -math.inf else -math.inf, False
        self._is_disarmed = False

    def line_is_cut(self):
        """A scan's stamp may be lost, and its heat still arrive."""
        self._since_stamp -= 1

    def count_from_now(self, kinds):
        """Commands rightly go on for a timeout after a stream's frames are lost, and have fed the watchdog till now."""
        for danger in self._dangers:
            if danger.kind in kinds and (age := self._clock() - danger.since) < self._timing.timeout:
                danger.safe_within += age

    def may_owe(self):
        self._quiet_from = math.inf

    def begin(self, kind, trips_within, safe_within, needs_link=False):
        danger = Danger(kind, self._clock(), trips_within, safe_within, needs_link, not self.is_safe)
        self._dangers.append(danger)
        return danger

    def _breach(self, check, text):
        self.breaches.append(Breach(check, self._clock(), text))
        self.note(f"BREACH of {check}: {text}")

    def _reported(self, text):
        self.note(f"plc: {text}")
        if "watchdog" in text and self._was_live:
            self._fell()

    def _fell(self):
        self.must_reset |= self._may_be_live and not self._asked
        # An arming that is under way may be the answer to this very fall.
        self._may_be_live, self._was_live = "arm" in self._asked, False
        self._beaten_stamp = None

    def _written(self):
        before, store = self._held, self._plc.store
        held = self._held = before | {n: store.get(self._places[n]) for n in (*SAFE, "beat") if n in self._places}
        new = {name: raw for name, raw in held.items() if raw != before[name] and name not in ("temp", "element")}
        self.writes += 1
        if self._clock() >= self._quiet_from:
            self._breach(QUIET, f"it wrote {new or 'the same again'}")
        for name, (low, high) in RANGES.items():
            if name in new and not low <= new[name] <= high:
                self._breach(RANGE, f"{name} is {new[name]}")
        if any(raw != SAFE.get(name, 0) for name, raw in new.items()):
            # Slow replies can let the watchdog run out in the middle of a cycle. The latch discards the rest of that.
            is_discarded = self._plc.latched and new.get("beat") != 1 and self._clock() <= self._hindered_until
            if not (self._may_be_live or is_discarded):
                self._breach(REARMING, f"it wrote {new}")
            self._was_live |= bool(new.get("stamp"))
        elif "stamp" in new and self._was_live:
            self.note("plc: safe values")
            self._fell()
        self._check_heartbeat(new, held["stamp"])
        self._note_safety()

    def _check_heartbeat(self, new, stamp):
        if "beat" in self._places:
            if new.get("stamp") and not self._held["beat"] and self._plc.running and not self._plc.latched:
                self._breach(WATCHED, f"it wrote {new} with the count at 0")
            if new.get("beat"):
                if stamp == self._beaten_stamp and stamp:
                    self._breach(HEARTBEAT, f"a second beat for the scan {stamp:g}")
                self._beaten_stamp = stamp
            return
        # Here each command feeds the watchdog. A scan sends the stamp, and then the heat.
        self._since_stamp = 0 if "stamp" in new or not stamp else self._since_stamp + 1
        if self._since_stamp > 1:
            self._breach(HEARTBEAT, f"{self._since_stamp + 1} commands for the scan {stamp:g}")

    def _look(self):
        """Once a period, after the sensors have been read."""
        now, timing, held = self._clock(), self._timing, self._held
        period, temp, reads = timing.period, held["temp"], self._plc.running
        is_good = -500 <= temp <= 14000
        pushes = held["heat"] == FULL_HEAT and temp == self._last_temp and is_good and reads
        self._last_temp = temp
        for kind, is_so, trips_within in (
            ("interlock", reads and is_good and (temp > TOO_HOT or temp > held["element"] + APART), period),
            ("broken", reads and (temp == BROKEN or not is_good), timing.grace),
            ("frozen", pushes, (FROZEN_PERIODS + 1) * period),
        ):
            if is_so and kind not in self._shown:
                self._shown[kind] = self.begin(kind, trips_within, trips_within + 2 * period, needs_link=True)
            elif not is_so and kind in self._shown:
                self._shown.pop(kind).over = True
        if self.hindrances:
            # After a fault, a link needs some time to be sure of its replies again.
            self._hindered_until = now + timing.link_deadline
        self._note_safety()
        self._dangers = [danger for danger in self._dangers if self._stands(danger, now)]

    def _note_safety(self):
        for danger in self._dangers if self.is_safe else ():
            if danger.safe_after is None:
                danger.safe_after = self._clock() - danger.since

    def _stands(self, danger, now):
        timing, age = self._timing, now - danger.since - self._slack
        if danger.needs_link and not danger.hindered and now <= self._hindered_until:
            danger.hindered, danger.kind = True, f"{danger.kind}, on a faulty link"
            danger.trips_within += timing.link_deadline
            danger.safe_within = danger.trips_within + timing.watchdog + 2 * timing.period
        if not (danger.binding or danger.over) and age >= danger.trips_within - 2e-6:
            danger.binding = True
            self._fell()
        # The trip itself ends this one, since the heat is then no longer full.
        danger.binding |= danger.kind == "frozen" and (danger.safe_after or 0) >= (FROZEN_PERIODS - 1) * timing.period
        if danger.over and not danger.binding:
            return False
        # Once it is over, a rig that was made safe may be armed again.
        is_settled = danger.over and danger.safe_after is not None
        if age < danger.safe_within and not is_settled:
            return True
        if not (self.is_safe or is_settled):
            self._breach(DEADLINE, f"{danger.kind}: not safe after {age:.3f} s, and due by {danger.safe_within:.3f} s")
            return False
        if danger.was_live:
            self.times.append((danger.kind, danger.safe_after, danger.safe_within))
            self.note(f"{danger.kind}: safe after {danger.safe_after:.3f} s")
            danger.was_live = False
        return not danger.over
