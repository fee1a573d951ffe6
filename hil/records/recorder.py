"""The supervisor's thread that moves samples and events to the record. A failing disk only alarms."""

import base64
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hil import folders
from hil.errors import Failure
from hil.records.record import SUFFIX, Event, RecordWriter
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.runtime.ring import Ring, wires_of
from hil.runtime.status import Status

COMMIT_EVERY = 0.5
IN_LOCK_STEP = 0.1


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
        self._status, self._show = status, show
        self._first_facts = {
            "hil": version("hil"),
            "rig": rig.name,
            "mode": status.mode,
            "period": rig.period,
            "started": _now(),
            **_segment_facts(rig, status.version["running"] if status.version else 1),
            "units": units,
            "scenario": scenario and scenario.source.packed(),
        }
        self._facts: deque[tuple[str, Any]] = deque()
        self._events: deque[Event] = deque()
        self._journal: deque[tuple[int, int, str, bytes]] = deque()
        self._segment, self._rings = 0, deque([ring])
        """The first is that of the segment that is being written."""
        self._changes = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder")
        self.result: dict[str, Any] | None = None

    def __enter__(self) -> None:
        try:
            self._writer = RecordWriter(self._path, self._first_facts)
        except sqlite3.Error as error:
            raise Failure(f"cannot start the record {self._path}: {error}.") from None
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        if self.result:
            self._facts.append(("result", self.result))
        self._closing.set()
        self._thread.join()

    def started(self) -> None:
        """Time zero is now."""
        self._facts.append(("started", _now()))

    def event(self, kind: str, text: str, at: float | None = None, who: str = "") -> None:
        if at is None:
            at = 0.0 if (row := self._rings[-1].newest()) is None else float(row[0])
        # SQLite refuses half of a surrogate pair, which a request or a file's name can hold.
        self._events.append(event := Event(at, time.time(), kind, text.encode(errors="replace").decode(), who))
        self._status.note(event)
        self._show(event)

    def journal(self, segment: int, tick: int, kind: str, data: str) -> None:
        self._journal.append((segment, tick, kind, base64.b64decode(data)))

    def change(self, rig: Rig, version: int, ring: Ring) -> None:
        """Another version has taken over, and fills another ring."""
        self._changes += 1
        self._facts.append((f"segment {self._changes}", _segment_facts(rig, version)))
        self._rings.append(ring)

    def _run(self) -> None:
        while not self._closing.wait(IN_LOCK_STEP if self._status.mode == "lock-step" else COMMIT_EVERY):
            self._commit()
        self._commit()
        self._writer.close()

    def _commit(self) -> None:
        """What fails stays for the next try."""
        more = True
        while more:
            is_over, ring = len(self._rings) > 1, self._rings[0]
            # The rows come first, so that what was journalled before a scan is never committed after it.
            rows = ring.waiting()
            facts, events, journal = self._facts.copy(), self._events.copy(), self._journal.copy()
            try:
                if facts or events or journal or len(rows):
                    self._writer.commit(dict(facts), events, rows, self._segment, journal)
            except sqlite3.Error as error:
                if "record" not in self._status.alarms:
                    self._status.alarms["record"] = f"the record cannot be written: {error}"
                    self.event("alarm", self._status.alarms["record"])
                return
            more = ring.take(len(rows))
            for queue, done in ((self._facts, facts), (self._events, events), (self._journal, journal)):
                for _ in done:
                    queue.popleft()
            if alarm := self._status.alarms.pop("record", None):
                self.event("clear", alarm)
            if is_over and not more:
                self._rings.popleft().release()
                self._segment, more = self._segment + 1, True


def _segment_facts(rig: Rig, version: int) -> dict[str, Any]:
    layout = {"columns": list(rig.program.columns), "wires": wires_of(rig), "units": rig.units}
    return layout | {"version": version, "source": rig.source.packed()}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
