"""Deletes the oldest of a rig's records, as its `keep` asks. Without that it does nothing."""

import contextlib
import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from hil import folders
from hil.records.recorder import Recorder
from hil.records.shelf import Shelf, Shelved
from hil.records.wall_clock import EARLIEST, iso, time_of
from hil.records.writer import RecordWriter
from hil.rig.retention import Retention
from hil.runtime.status import Status

LOOK_EVERY = 10.0
IN_LOCK_STEP = 0.5
TAIL = 60.0
"""Seconds at the end of a record that are never cut."""
STEP_BYTES = 1 << 22
"""The recorder waits while a step is taken."""
PAUSE = 0.15
"""Seconds between steps. SQLite's waiting writer tries each 0.1 s."""


class Pruning:
    def __init__(self, folder: Path, status: Status, recorder: Recorder) -> None:
        self._folder, self._status, self._event, self._alarm = folder, status, recorder.event, recorder.alarm
        self._shelf, self._closing = Shelf(folder), threading.Event()
        self._cut: set[Path] = set()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="pruning", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._closing.set()
            thread.join(LOOK_EVERY)

    def _run(self) -> None:
        status, pause = self._status, 1.0
        while not self._closing.wait(pause):
            pause = IN_LOCK_STEP if status.mode == "lock-step" else LOOK_EVERY
            header = status.rig.equipment.header
            try:
                if header and header.keep and status.started and self.step(header.keep):
                    pause = PAUSE
            except (OSError, sqlite3.Error) as error:
                self._alarm("keep", f"old records cannot be deleted: {error}")
            else:
                self._alarm("keep", None)

    def step(self, keep: Retention) -> bool:
        """Returns whether it deleted anything, so that there may be more."""
        status, running, did = self._status, folders.running(self._folder), False
        records = self._shelf.look(status.rig.name, status.mode)
        excess = sum(record.size for record in records) - keep.size
        newest = status.ring.newest()
        elapsed = 0.0 if newest is None else float(newest[0])
        # By the run's own time, so that a step of the wall clock deletes nothing.
        now = time.time() if status.mode == "lock-step" or not status.started else status.started + elapsed
        for record in records:
            is_ours = record.path.stem == status.run
            if record.path.stem in running and not is_ours:
                continue
            horizon = elapsed - keep.age if is_ours else _horizon(record, now - keep.age)
            if not is_ours and (horizon > record.last or excess >= record.size):
                self._delete(record)
            elif self._trim(record, math.inf if excess > 0 else horizon, excess):
                return True
            elif excess > 0 and not is_ours:
                self._delete(record)
            else:
                continue
            excess, did = excess - record.size, True
        return did

    def _delete(self, record: Shelved) -> None:
        for ending in ("", "-wal", "-shm"):
            Path(f"{record.path}{ending}").unlink(missing_ok=True)
        self._event("keep", f"deleted run {record.path.stem}, begun at {iso(record.started)}")

    def _trim(self, record: Shelved, horizon: float, excess: float) -> bool:
        if (horizon := min(horizon, record.last - TAIL)) < record.first:
            return False
        with contextlib.closing(RecordWriter(record.path)) as writer:
            # The summaries and the journal go with the scans, so half is enough for one step.
            did = writer.cut(horizon, int(min(excess / 2, STEP_BYTES)) if excess > 0 else STEP_BYTES)
        if did and record.path not in self._cut:
            self._cut.add(record.path)
            self._event("keep", f"began to delete the oldest part of run {record.path.stem}")
        return did


def _horizon(record: Shelved, unix: float) -> float:
    """That moment, in the seconds of a run that has ended."""
    started = record.started if record.started >= EARLIEST else time_of(record.path.stem)
    if started < EARLIEST:
        # Its clock was never set, so nobody knows its age.
        return -math.inf
    return math.copysign(math.inf, unix - started) if record.mode == "lock-step" else unix - started
