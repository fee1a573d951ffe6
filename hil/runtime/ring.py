"""The memory that the scan shares with the supervisor: a ring of samples, timing, and each one's pulse."""

import math
import mmap
import os
import time

import numpy as np
from numpy.typing import NDArray

from hil.rig.rig import Rig

# Each counter has one writer.
SCANS, MISSED, SCAN_PULSE, SUPERVISOR_PULSE, _WRITTEN, _TAKEN, _NEWEST = range(7)
_COUNTERS = 8
_PER_OCTAVE, _BINS, _FINEST = 32, 1024, 1e-8
HOLDS = 10.0
"""Seconds of samples."""
_MOST_BYTES = 1 << 28


def wires_of(rig: Rig) -> list[str]:
    """The tags whose raw numbers follow the columns in each row."""
    return [*rig.inputs, *(name for name, tag in rig.outputs.items() if tag.is_read_back)]


class Ring:
    def __init__(
        self, columns: int, period: float, descriptor: int | None = None, deep: bool = False, offset: int = 0
    ) -> None:
        """A `deep` ring is for lock-step, where ten seconds pass in no time."""
        wanted = max(math.ceil(HOLDS / period), (1 << 20) // columns if deep else 16)
        self.capacity, self._deep = min(wanted, _MOST_BYTES // (8 * columns)), deep
        head = -(-8 * (_COUNTERS + 2 * _BINS) // mmap.PAGESIZE) * mmap.PAGESIZE
        # The first ring's counts and timing serve all the later ones.
        self._lasting = 0 if offset else head
        # One spare row takes the scans that find the ring full, so that the status stays current.
        size = head + 8 * columns * (self.capacity + 1)
        self.end = offset + -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        self.descriptor = os.memfd_create("hil-ring") if descriptor is None else descriptor
        if os.fstat(self.descriptor).st_size < self.end:
            os.ftruncate(self.descriptor, self.end)
        self._memory = mmap.mmap(self.descriptor, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE, offset=offset)
        numbers = memoryview(self._memory)[:head].cast("q")
        self.counters = self._marks = numbers[:_COUNTERS]
        self.lateness = Histogram(numbers[_COUNTERS : _COUNTERS + _BINS])
        """From a tick's deadline to the start of its scan."""
        self.latency = Histogram(numbers[_COUNTERS + _BINS : _COUNTERS + 2 * _BINS])
        """From a tick's deadline to a device's last reply."""
        self.rows = np.frombuffer(self._memory, np.float64, offset=head).reshape(-1, columns)

    @classmethod
    def of(cls, rig: Rig, descriptor: int | None = None, deep: bool = False, offset: int = 0) -> "Ring":
        return cls(len(rig.program.columns) + len(wires_of(rig)), rig.period, descriptor, deep, offset)

    def after(self, rig: Rig, offset: int) -> "Ring":
        """For another version of the rig, further on in the same memory. The counts and the timing go on."""
        ring = Ring.of(rig, self.descriptor, self._deep, offset)
        ring.counters, ring.lateness, ring.latency = self.counters, self.lateness, self.latency
        return ring

    def release(self) -> None:
        """Give back the memory of rows that nobody needs any more."""
        self._memory.madvise(mmap.MADV_REMOVE, self._lasting)

    def close(self) -> None:
        os.close(self.descriptor)

    def free_row(self) -> int:
        """Where the next scan goes: the spare row, `capacity`, if the ring is full."""
        written = self._marks[_WRITTEN]
        return written % self.capacity if written - self._marks[_TAKEN] < self.capacity else self.capacity

    def filled(self, row: int) -> None:
        marks = self._marks
        marks[_NEWEST] = row + 1
        marks[_WRITTEN] += row != self.capacity
        self.counters[SCANS] += 1

    def waiting(self) -> NDArray[np.float64]:
        """The oldest rows that have not been taken, up to the end of the buffer."""
        start = self._marks[_TAKEN] % self.capacity
        return self.rows[start : min(start + self._marks[_WRITTEN] - self._marks[_TAKEN], self.capacity)]

    def take(self, count: int) -> bool:
        """Returns whether that has reached the end of the buffer, so that more may be waiting at its start."""
        self._marks[_TAKEN] += count
        return count > 0 and self._marks[_TAKEN] % self.capacity == 0

    def newest(self) -> NDArray[np.float64] | None:
        return self.rows[newest - 1].copy() if (newest := self._marks[_NEWEST]) else None


class Histogram:
    """Durations in bins about 2 % wide, so a year of scans takes no more room than a second."""

    def __init__(self, bins: memoryview) -> None:
        self._bins = bins

    def add(self, seconds: float) -> None:
        self._bins[min(int(_PER_OCTAVE * math.log2(1 + abs(seconds) / _FINEST)), _BINS - 1)] += 1

    def percentiles(self) -> dict[str, float] | None:
        """In microseconds."""
        counts = np.cumsum(self._bins)
        if not counts[-1]:
            return None
        shares = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "max": 1.0}
        bins = {name: np.searchsorted(counts, share * counts[-1]) for name, share in shares.items()}
        return {name: round(float(2 ** ((n + 0.5) / _PER_OCTAVE) - 1) * _FINEST * 1e6, 2) for name, n in bins.items()}


class Pulse:
    """Shows that this process lives, and times the other's silence."""

    EVERY = 0.1

    def __init__(self, ring: Ring, ours: int, theirs: int) -> None:
        self._counters, self._ours, self._theirs = ring.counters, ours, theirs
        self._seen, self._silence, self._looked = -1, 0.0, time.monotonic()

    def beat(self) -> float:
        """For how many seconds the other has been silent. Time in which we did not run either is left out."""
        now, count = time.monotonic(), self._counters[self._theirs]
        self._counters[self._ours] += 1
        self._silence = self._silence + min(now - self._looked, 5 * self.EVERY) if count == self._seen else 0.0
        self._seen, self._looked = count, now
        return self._silence
