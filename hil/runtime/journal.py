"""All that Python writes into the scan's arena, and a snapshot each minute. With the raw inputs, that is a replay."""

import asyncio
import base64
import math

import numpy as np
from numpy.typing import ArrayLike

from controllers.execution.program import TICK, TIME
from hil.panel import Panel
from hil.runtime.pipe import Pipe

SNAPSHOT_EVERY = 60.0


class Journal:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._loop = pipe, asyncio.get_running_loop()
        self.segment = -1
        """It counts the versions that the run has had."""
        self._puts: dict[int, float] = {}
        self._tick = self._due = -math.inf

    def follow(self, panel: Panel) -> None:
        """Begin a segment. Its first snapshot is still to be taken."""
        self.flush()
        size, self.segment = panel.assembly.size, self.segment + 1
        self._slots, self._lane = panel.image.values, np.asarray(panel.image.values)[:size]
        self._start = panel.assembly.start.view(np.int64)

    def put(self, slot: int, value: float) -> None:
        if self._due == math.inf:
            return
        if self._slots[TICK] != self._tick:
            self.flush()
        if not self._puts:
            self._tick = self._slots[TICK]
            self._loop.call_soon(self.flush)
        self._puts[slot] = value

    def flush(self) -> None:
        if self._puts:
            self._send("put", self._tick, list(self._puts), list(self._puts.values()))
            self._puts = {}

    def after_scan(self) -> None:
        if self._slots[TIME] >= self._due:
            self.snapshot()

    def snapshot(self) -> None:
        """Of the slots that are no longer as the rig file starts them."""
        self.flush()
        moved = np.flatnonzero(self._lane.view(np.int64) != self._start)
        self._send("snapshot", self._slots[TICK], moved, self._lane[moved])
        self._due = self._slots[TIME] + SNAPSHOT_EVERY

    def gap(self) -> None:
        """The last scan went unrecorded, so nothing follows from here, and nothing is sent, until a snapshot."""
        self.flush()
        self._send("gap", self._slots[TICK], [], [])
        self._due = math.inf

    def _send(self, kind: str, tick: float, slots: ArrayLike, values: ArrayLike) -> None:
        data = np.asarray(slots, "<i8").tobytes() + np.asarray(values, "<f8").tobytes()
        self._pipe.send(journal=[self.segment, int(tick), kind, base64.b64encode(data).decode()])
