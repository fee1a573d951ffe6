"""What the supervisor knows of its rig, for the terminal, the API and the end of the run."""

import math
import os
import threading
import time
from collections import deque
from typing import Any

from hil.panel import MONITORING, overall
from hil.records.record import Event
from hil.rig.rig import Rig
from hil.runtime.pipe import Message
from hil.runtime.ring import MISSED, SCANS, Ring

LATEST_EVENTS = 1000
STALE_AFTER = 1.0
"""Seconds without a scan, or three periods if that is longer."""


class Status:
    def __init__(self, rig: Rig, run: str, mode: str, ring: Ring) -> None:
        self.run, self.mode = run, mode
        self.change(rig, ring)
        self.version: Message | None = None
        self.shadow: Message | None = None
        self.shadowed = ""
        """The file of the last shadow."""
        self.state: Message = {
            "groups": {name: {"state": MONITORING, "trip": None} for name in rig.groups},
            "devices": {},
            "alarms": [],
            "owed": {},
            "claimed": [],
        }
        """The scan's last word."""
        self.tiers: Message = {}
        """Each desk's last word."""
        self.alarms: dict[str, str] = {}
        """The supervisor's own."""
        self.processes = {"supervisor": os.getpid()}
        self.real_time = False
        self.started: float | None = None
        """Unix time at the run's second 0."""
        self.event_count = 0
        self._events: deque[Message] = deque(maxlen=LATEST_EVENTS)
        self._noting = threading.Lock()
        self._last_seen = 0, -math.inf

    def change(self, rig: Rig, ring: Ring) -> None:
        # Other threads read them, and must get all three from one version.
        self._layout = ring, list(rig.program.columns), rig.units
        self.rig, self.ring = rig, ring

    def hear(self, desks: list[str], news: Message, rows: Message) -> None:
        """Each desk's whole status is in `news`, or its changed rows are in `rows`, or it is as it was."""
        known = self.tiers | news | {name: self.tiers[name] | changed for name, changed in rows.items()}
        self.tiers = {name: known.get(name) for name in desks}

    def note(self, event: Event) -> None:
        with self._noting:
            self.event_count += 1
            self._events.append(event._asdict() | {"number": self.event_count})

    def events_after(self, number: int) -> list[Message]:
        with self._noting:
            return [event for event in self._events if event["number"] > number] if number < self.event_count else []

    def is_stale(self) -> bool:
        """Whether the signals are no longer fresh. The supervisor asks often, so the answer is never far behind."""
        if (scans := self.ring.counters[SCANS]) != self._last_seen[0]:
            self._last_seen = scans, time.monotonic()
        return time.monotonic() - self._last_seen[1] > max(STALE_AFTER, 3 * self.rig.period)

    def brief(self) -> dict[str, Any]:
        state, ring = self.state, self.ring
        return {
            "rig": self.rig.name,
            "run": self.run,
            "mode": self.mode,
            "state": overall([group["state"] for group in state["groups"].values()]),
            "trip": next((group["trip"] for group in state["groups"].values() if group["trip"]), None),
            "groups": state["groups"],
            "scans": ring.counters[SCANS],
            "missed": ring.counters[MISSED],
            "timing": {
                "period": self.rig.period,
                "real_time_priority": self.real_time,
                "lateness_us": ring.lateness.percentiles(),
                "latency_us": ring.latency.percentiles(),
            },
        }

    def full(self) -> dict[str, Any]:
        ring, columns, units = self._layout
        row = ring.newest()
        values = dict(zip(columns, [math.nan] * len(columns) if row is None else row.tolist(), strict=False))
        signals = {
            name: {"value": None if math.isnan(value) else value, "unit": units.get(name, "")}
            for name, value in values.items()
            if name.partition(".")[0] not in ("time", "armed", "tripped")
        }
        return self.brief() | {
            "time": 0.0 if row is None else values["time"],
            "started": self.started,
            "stale": self.is_stale(),
            "signals": signals,
            "alarms": [*self.state["alarms"], *self.alarms.values()],
            "devices": self.state["devices"],
            "tiers": self.tiers,
            "version": self.version,
            "shadow": self.shadow,
            "processes": self.processes,
        }
