"""When a run began, by a wall clock that may be stepped, or may have been wrong at the start.

A scan's wall time is the run's start plus its own time, so a step neither tears nor folds a record. But a machine with
no battery wakes with its clock behind. If a run began then, a step forward corrects its start.
"""

import calendar
import contextlib
import time
from datetime import UTC, datetime
from pathlib import Path

from hil.records.record import ID_TIME, new_run_id, record_paths

EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
"""No run began before this."""
WAKING = 600.0
"""Seconds after a boot in which the clock may not have been set."""
LEAST_STEP = 2.0


def _uptime() -> float:
    # It counts a suspend, which is no step.
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _offset() -> float | None:
    """None if we were held up between the readings."""
    before, now, after = _uptime(), time.time(), _uptime()
    return now - before if after - before < 0.01 else None


class WallClock:
    def __init__(self) -> None:
        """The run begins now."""
        self.started, self._offset = time.time(), _offset()
        self._is_doubtful = self.started < EARLIEST or _uptime() < WAKING

    def look(self) -> str | None:
        """What has become of the clock since the last look, if anything has."""
        if (offset := _offset()) is None:
            return None
        step, self._offset = offset - (offset if self._offset is None else self._offset), offset
        if abs(step) < LEAST_STEP:
            return None
        text = f"the wall clock was set {'forward' if step > 0 else 'back'} by {abs(step):.0f} s"
        if step < 0 or not self._is_doubtful:
            return f"{text}. The record goes on counting from the run's start"
        self.started += step
        self._is_doubtful = self.started < EARLIEST
        return f"{text}. It had not been set at the start, so the run began at {iso(self.started)}"


def iso(unix: float) -> str:
    return datetime.fromtimestamp(unix, UTC).isoformat(timespec="milliseconds")


def time_of(run: str) -> float:
    """As its id has it."""
    with contextlib.suppress(ValueError):
        return calendar.timegm(time.strptime(run.rpartition("-")[0], ID_TIME))
    return 0.0


def next_run_id(folder: Path) -> str:
    """It sorts last, also while the clock is behind."""
    earlier = record_paths(folder) if folder.is_dir() else []
    run, latest = new_run_id(), next((path.stem for path in reversed(earlier) if time_of(path.stem)), "")
    return run if run > latest else new_run_id(time_of(latest) + 1)
