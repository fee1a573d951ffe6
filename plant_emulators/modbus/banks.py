"""Many tags of a Modbus unit, copied to or from the arena in a few calls of numpy."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from drivers.modbus.requests import register_of
from drivers.tags import Point
from plant_emulators.server import Bank, Store

FEWEST = 8
"""Tags of one kind. Fewer are quicker one by one."""


class RegisterBank(Bank):
    def __init__(
        self, store: Store, points: Sequence[Point], slots: "memoryview[float]", tables: Mapping[int, bytearray]
    ) -> None:
        users = Counter(word for point in points for word in _words(point))
        kinds: defaultdict[object, list[Point]] = defaultdict(list)
        for point in points:
            register = register_of(point)
            # Where tags share a register, the order in which they are put decides what it holds.
            if register.bit is None and all(users[word] == 1 for word in _words(point)):
                kinds[register.table, register.word, register.order].append(point)
        many = [alike for alike in kinds.values() if len(alike) >= FEWEST]
        self._kinds = [_Alike(alike, slots, tables[register_of(alike[0]).table.value]) for alike in many]
        taken = {id(point) for alike in many for point in alike}
        super().__init__(store, [point for point in points if id(point) not in taken], slots)

    def put(self) -> None:
        for kind in self._kinds:
            kind.put()
        super().put()

    def get(self) -> None:
        for kind in self._kinds:
            kind.get()
        super().get()


class _Alike:
    """Tags of one table, type and order."""

    def __init__(self, points: Sequence[Point], slots: "memoryview[float]", table: bytearray) -> None:
        first = register_of(points[0])
        self._type, self._format = np.dtype(first.codec.format), first.word
        self._arena, self._table = np.asarray(slots), np.frombuffer(table, np.uint8)
        self._slots = np.array([point.slot for point in points])
        starts = np.array([2 * register_of(point).wire for point in points])
        self._bytes = starts[:, None] + (np.arange(first.word.size) ^ first.swaps)
        """For each tag, where the table has each byte of its number."""

    def put(self) -> None:
        raws, places = self._arena[self._slots], self._bytes
        if self._format.whole and (missing := np.isnan(raws)).any():
            raws, places = raws[~missing], places[~missing]
        self._table[places] = raws.astype(self._type).view(np.uint8).reshape(places.shape)

    def get(self) -> None:
        raws = self._table[self._bytes].view(self._type)[:, 0]
        with np.errstate(invalid="ignore"):  # A client may write a signalling NaN.
            self._arena[self._slots] = raws != 0 if self._format.name == "bool" else raws


def _words(point: Point) -> list[tuple[object, int]]:
    register = register_of(point)
    return [(register.table, register.wire + i) for i in range(register.count)]
