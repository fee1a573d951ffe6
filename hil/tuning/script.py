"""What a scenario's player does to one lane, noted down so that it can be done to many lanes at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.design.genetic.selection import Numbers


class Script:
    """It stands in for a lane's slots while the player runs. A lane in which everything that the player read is
    the same would have been treated the same."""

    def __init__(self, lane: Numbers, run: Callable[[int], int]) -> None:
        self._lane, self._run = lane, run
        self._read: dict[int, float] = {}
        self._written: dict[int, float] = {}
        self._turns: list[tuple[Any, ...]] = []

    def __getitem__(self, slot: int) -> float:
        if slot not in self._written:
            self._read[slot] = self._lane.item(slot)
        return self._lane.item(slot)

    def __setitem__(self, slot: int, value: float) -> None:
        self._lane[slot] = self._written[slot] = value

    def __array__(self, *_: Any, **__: Any) -> Numbers:
        return self._lane

    def run(self, scans: int) -> int:
        """Ends the player's turn. End the last one with no scans."""
        slots = [np.array(list(noted), np.intp) for noted in (self._read, self._written)]
        seen, given = (np.array(list(noted.values()), float) for noted in (self._read, self._written))
        self._read, self._written = {}, {}
        self._turns.append((slots[0], seen.view(np.int64), slots[1], given, count := self._run(scans)))
        return count

    def replay(self, arena: Numbers, run: Callable[[int], int]) -> NDArray[np.bool_]:
        """Returns which lanes it was not right for."""
        strayed, bits = np.zeros(len(arena), bool), arena.view(np.int64)
        for read, seen, written, given, scans in self._turns:
            if len(read):
                strayed |= (bits.take(read, axis=1) != seen).any(axis=1)
            arena[:, written] = given
            run(scans)
        return strayed
