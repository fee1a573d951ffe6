"""Runs a program: the one compiled core of live runs, lock-step, simulation and tuning."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from controllers.execution.compiler import kernels, loops
from controllers.execution.program import TICK, Call, Program

RECORD = "record"
"""The name of a stage that copies the program's columns, from the first lane, to a row."""

Lane = NDArray[np.float64]
Rows = NDArray[np.float64]
_NO_ROWS = np.empty((0, 0))


class Engine:
    """An arena for a program. Each lane is a whole, independent copy of the rig."""

    def __init__(self, program: Program, lanes: int = 1) -> None:
        self.program = program
        self.arena = np.tile(np.array(program.values, dtype=np.float64), (lanes, 1))
        self.slots: memoryview[float] = self.arena[0].data.cast("B").cast("d")
        """The first lane. A memoryview reads and writes single numbers faster than an array does."""

    def sequence(self, *stages: str, alerts: Collection[int] = (), brief: bool = False) -> "Sequence":
        """Some stages, in order, ready to run. Compiles what the cache does not hold.

        A run stops early after a scan that changes one of the `alerts`, which are slots of the first lane.
        `brief` work would not repay compiling for packs, so it has them only if the cache does.
        """
        calls: list[Call | None] = []
        for stage in stages:
            calls += [None] if stage == RECORD else self.program.stages.get(stage, [])
        return Sequence(self, calls, alerts, brief)


class Sequence:
    def __init__(self, engine: Engine, calls: list[Call | None], alerts: Collection[int], brief: bool) -> None:
        """A None among the calls records a row."""
        table, operands = [], [len(alerts), *alerts]
        recorded = [*engine.program.columns.values(), *engine.program.unlisted]
        for call in calls:
            address = kernels.kernel_code(call.kernel).address if call else loops.RECORD
            table.append((address, len(operands), call.every if call else 1))
            operands += call.operands if call else recorded
        self._loop, self._arena = kernels.scan_loop(), engine.arena
        self._calls, self._operands = np.array(table, np.int64).reshape(-1, 3), np.array(operands, np.int64)
        self._period, self._width = engine.program.period, len(recorded)
        self._has_alerts = bool(alerts)
        self.packs = _Packs.of([call for call in calls if call], engine, brief)
        """None unless there are lanes enough, and every block can run on several at once."""

    def run(self, scans: int = 1, ticks: int = 1, rows: Rows = _NO_ROWS, row: int = 0) -> int:
        """Run some scans, each `ticks` periods after the last, and record into `rows` from `row` on.

        With zero ticks the stages run without moving the clock. Returns the number of scans run.
        """
        if rows is not _NO_ROWS and (rows.shape[1] != self._width or not 0 <= row <= len(rows) - scans):
            raise ValueError(f"{scans} rows of {self._width} from row {row} do not fit {rows.shape}")
        arena = self._arena
        if self.packs is None or scans < loops.STRETCH:
            return self._loop(self._calls, self._operands, arena, self._period, ticks, scans, rows, row)
        # Alerts and records are of the first lane, so then that is among those left over from the packs.
        watched = self._has_alerts or rows is not _NO_ROWS
        single = (len(arena) - watched) % loops.PACKED + watched
        arena[:, TICK] = arena[0, TICK]
        if single:
            scans = self._loop(self._calls, self._operands, arena[:single], self._period, ticks, scans, rows, row)
        self.packs.run(arena[single:], ticks, scans)
        return scans


class _Packs:
    """Runs lanes several at a time, in vector instructions, for as long as they take the same branches."""

    def __init__(self, calls: list[Call], engine: Engine) -> None:
        operands, scalar, packed = [0], [], [(kernels.clock_code().address, 0, 1)]
        for call in calls:
            scalar.append((kernels.kernel_code(call.kernel).address, len(operands), call.every))
            packed.append((kernels.packed_code(call.kernel).address, 2 + len(operands), call.every))
            operands += call.operands
        self._tables = np.array(scalar, np.int64), np.array(packed, np.int64)
        self._operands = np.array([1, loops.PARTED, *operands], np.int64)
        self._loop, self._period = kernels.pack_loop(), engine.program.period
        # Vector instructions want each slot at a multiple of its own size.
        size = loops.PACKED * (engine.arena.shape[1] + 1)
        space = np.zeros(size + loops.PACKED)
        self._pack = space[-space.ctypes.data // space.itemsize % loops.PACKED :][np.newaxis, :size]
        self.scans = 0
        """How many, summed over the lanes, have been run in packs."""

    @classmethod
    def of(cls, calls: list[Call], engine: Engine, brief: bool) -> "_Packs | None":
        if not calls or len(engine.arena) < loops.PACKED:
            return None
        # The kernels with most arrays are the likeliest to refuse, which saves compiling the others.
        used = sorted(dict.fromkeys(c.kernel for c in calls), key=lambda kernel: -len(kernel.arrays if kernel else ()))
        possible = all((not brief or kernels.packing_is_cached(k)) and kernels.packed_code(k) for k in used)
        return cls(calls, engine) if possible else None

    def run(self, lanes: Rows, ticks: int, scans: int) -> None:
        self.scans += self._loop(*self._tables, self._operands, lanes, self._pack, self._period, ticks, scans, _NO_ROWS)
