"""The supervisor's thread that moves samples and events to the record. A failing or slow disk only alarms."""

import base64
import contextlib
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hil import folders
from hil.records.backlog import Backlog
from hil.records.record import SUFFIX, Event
from hil.records.wall_clock import WallClock, iso
from hil.records.writer import RecordWriter
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.runtime.ring import Ring, wires_of
from hil.runtime.status import Status

COMMIT_EVERY = 0.5
IN_LOCK_STEP = 0.1
SLOW = 2.0
"""Seconds that one commit may take without an alarm."""
PATIENCE = 20.0
"""Seconds that the end of a run waits for one commit."""
MOST_RINGS = 4
"""That wait for the disk. Each live change adds one."""


class Recorder:
    def __init__(
        self,
        folder: Path,
        rig: Rig,
        scenario: Scenario | None,
        units: dict[str, str],
        status: Status,
        ring: Ring,
        show: Callable[[Event], None],
    ) -> None:
        self._path = folder / folders.RUNS / f"{status.run}{SUFFIX}"
        self._status, self._show, self._clock = status, show, WallClock()
        self._first_facts = {
            "hil": version("hil"),
            "rig": rig.name,
            "mode": status.mode,
            "period": rig.period,
            "started": iso(self._clock.started),
            **_segment_facts(rig, status.version["running"] if status.version else 1),
            "units": units,
            "scenario": scenario and scenario.source.packed(),
        }
        self._writer: RecordWriter | None = None
        self._facts: deque[tuple[str, Any]] = deque()
        self._backlog, self._events = Backlog(), list[Event]()
        """The second are those that are being written."""
        self._journal: deque[tuple[int, int, str, bytes]] = deque()
        self._rings = deque([(0, ring)])
        """With their segments. The first is being written."""
        self._changes = 0
        self._busy_since: float | None = None
        self._closing, self._turn = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self.result: dict[str, Any] | None = None

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        if self.result:
            self._facts.append(("result", self.result))
        self._closing.set()
        while self._thread.is_alive() and self._busy_for() < PATIENCE:
            self._thread.join(0.1)
        if self._thread.is_alive() or "record" in self._status.alarms:
            why = self._status.alarms.get("record", "the disk does not answer")
            self._show(Event(self._now(), time.time(), "alarm", f"the end of the run is not recorded: {why}"))

    def started(self) -> None:
        """Time zero is now."""
        self._clock = WallClock()
        self._note_start()

    def look(self) -> None:
        """Call this often. It does not touch the disk."""
        if self._busy_for() > SLOW and self._status.mode != "lock-step" and "record" not in self._status.alarms:
            self.alarm("record", "the record is behind: the disk is slow")
        started = self._clock.started
        if news := self._clock.look():
            self.event("clock", news)
        if self._clock.started != started:
            self._note_start()

    def event(self, kind: str, text: str, at: float | None = None, who: str = "") -> None:
        # SQLite refuses half of a surrogate pair, which a request or a file's name can hold.
        event = Event(self._now() if at is None else at, time.time(), kind, text.encode(errors="replace").decode(), who)
        self._backlog.add(event)
        self._status.note(event)
        self._show(event)

    def alarm(self, key: str, text: str | None) -> None:
        """One of the supervisor's own, or with no text its end."""
        alarms = self._status.alarms
        if text and text != alarms.get(key):
            alarms[key] = text
            self.event("alarm", text)
        elif not text and (gone := alarms.pop(key, None)):
            self.event("clear", gone)

    def journal(self, segment: int, tick: int, kind: str, data: str) -> None:
        """The scan sends none while its ring is full, so these cannot pile up."""
        self._journal.append((segment, tick, kind, base64.b64decode(data)))

    def change(self, rig: Rig, version: int, ring: Ring) -> None:
        """Another version has taken over, and fills another ring."""
        self._changes += 1
        self._facts.append((f"segment {self._changes}", _segment_facts(rig, version)))
        with self._turn:
            self._rings.append((self._changes, ring))
            if len(self._rings) <= MOST_RINGS:
                return
            # The status still shows the last but one.
            segment, dropped = self._rings[-3]
            del self._rings[-3]
        dropped.release()
        self.event("gap", f"the scans between live changes {segment} and {segment + 1} were not recorded")

    def _now(self) -> float:
        return 0.0 if (row := self._rings[-1][1].newest()) is None else float(row[0])

    def _note_start(self) -> None:
        self._status.started = round(self._clock.started, 3)
        self._facts.append(("started", iso(self._status.started)))

    def _busy_for(self) -> float:
        return 0.0 if (since := self._busy_since) is None else time.monotonic() - since

    def _run(self) -> None:
        every, is_last = IN_LOCK_STEP if self._status.mode == "lock-step" else COMMIT_EVERY, False
        while not is_last:
            is_last, began = self._closing.is_set(), time.monotonic()
            try:
                while self._commit():
                    pass
            except (sqlite3.Error, OSError) as error:
                self.alarm("record", f"the record cannot be written: {getattr(error, 'strerror', None) or error}")
            else:
                if is_last or time.monotonic() - began < SLOW:
                    self.alarm("record", None)
            self._busy_since = None
            self._closing.wait(max(every - (time.monotonic() - began), every / 5))
        self._busy_since = time.monotonic()
        if self._writer:
            with contextlib.suppress(sqlite3.Error):
                # An alarm may have ended with that last commit.
                self._commit()
            self._writer.finish()

    def _commit(self) -> bool:
        """Returns whether more is waiting. What fails stays for the next try."""
        self._busy_since = time.monotonic()
        self._writer = self._writer or RecordWriter(self._path, self._first_facts)
        is_over, (segment, ring) = len(self._rings) > 1, self._rings[0]
        # The rows come first, so that what was journalled before a scan is never committed after it.
        rows, is_retry = ring.waiting(), bool(self._events)
        facts, journal, self._events = self._facts.copy(), self._journal.copy(), self._events or self._backlog.take()
        if facts or self._events or journal or len(rows):
            self._writer.commit(dict(facts), self._events, rows, segment, journal)
        more, self._events = ring.take(len(rows)), []
        for queue, done in ((self._facts, facts), (self._journal, journal)):
            for _ in done:
                queue.popleft()
        if is_over and not more:
            with self._turn:
                self._rings.popleft()
            ring.release()
        return more or is_over or is_retry


def _segment_facts(rig: Rig, version: int) -> dict[str, Any]:
    layout = {"columns": list(rig.program.columns), "wires": wires_of(rig), "units": rig.units}
    return layout | {"version": version, "source": rig.source.packed()}
