"""Finds the few of many things that are amiss, in a time that a fast rig can spare."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from drivers.tags import Image

Thing = TypeVar("Thing")


class Flags(Generic[Thing]):
    def __init__(self, image: Image, things: Sequence[tuple[Thing, int]]) -> None:
        """Each thing comes with a slot that is zero while it is well."""
        self._lane, self._things = np.asarray(image.values), [thing for thing, _ in things]
        self.slots = np.array([slot for _, slot in things], np.intp)

    def raised(self) -> list[Thing]:
        return [self._things[index] for index in np.flatnonzero(self._lane.take(self.slots)).tolist()]
