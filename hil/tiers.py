"""A rig's desks: wakes each when a slot that it watches has changed, and keeps its faults from the scan."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hil.desk import Desk
from hil.discovery import classes_of
from hil.errors import Failure, Mistake

if TYPE_CHECKING:
    from hil.panel import Panel

SomeDesk = TypeVar("SomeDesk", bound=Desk)


class Tiers:
    def __init__(self, panel: "Panel") -> None:
        self._panel, self._lane = panel, np.asarray(panel.image.values)
        self.desks: dict[str, Desk] = {}
        self.failures: dict[str, str] = {}
        """Why each desk that has thrown is out of service."""
        self.changed = True
        """Whether any desk may have news since `status` was last called."""
        self.urgent = False
        """A desk sets this to have what it keeps saved now, and not in a moment."""
        self._watched: dict[str, np.ndarray[Any, np.dtype[np.intp]]] = {}
        self._seen: dict[str, bytes] = {}
        self._statuses: dict[str, Any] = {}

    def open(self, steering_only: bool = False) -> None:
        for kind in classes_of("hil.desks", Desk):
            if (kind.steers or not steering_only) and kind.serves(self._panel.rig):
                self.desks[kind.name] = kind(self._panel)
        self._watched = {name: np.array(desk.flags(), np.intp) for name, desk in self.desks.items()}

    def __getitem__(self, kind: type[SomeDesk]) -> SomeDesk:
        """Raises Mistake if the rig has no use for the desk, and Failure if it is out of service."""
        if not isinstance(desk := self.desks.get(kind.name), kind):
            raise Mistake(f"this rig has no {kind.name}.")
        if kind.name in self.failures:
            raise Failure(self.failures[kind.name])
        self.touch(desk)
        return desk

    def touch(self, desk: Desk) -> None:
        """Say that a desk's status may have changed."""
        self._statuses.pop(desk.name, None)
        self.changed = True

    @property
    def flags(self) -> np.ndarray[Any, np.dtype[np.intp]]:
        return np.concatenate([np.empty(0, np.intp), *self._watched.values()])

    def seen(self) -> bytes:
        """The values of the flags for which `notice` would have nothing to do."""
        return b"".join(self._seen.values())

    def notice(self) -> None:
        """Call it after each scan, or at least after each that has changed a flag."""
        for name, slots in self._watched.items():
            if self._lane.take(slots).tobytes() != self._seen.get(name):
                desk = self.desks[name]
                self.guarded(desk, desk.notice)
                self.touch(desk)
                # What a desk does to its own flags must not hide the next scan's undoing of it.
                self._seen[name] = self._lane.take(slots).tobytes()

    def status(self) -> dict[str, Any]:
        self.changed = False
        for name, desk in self.desks.items():
            if name not in self._statuses:
                self._statuses[name] = self.guarded(desk, desk.status)
        return {name: self._statuses[name] for name in self.desks}

    def guarded(self, desk: Desk, work: Callable[[], Any]) -> Any:
        """A desk that throws is out of service for the rest of the run, and the loops hold their setpoints."""
        if desk.name not in self.failures:
            try:
                return work()
            except Exception as error:
                self.fail(desk.name, error)
        return None

    def fail(self, name: str, error: Exception) -> None:
        self.failures[name] = f"the tier for {name} has failed, and the loops go on without it: {error!r}"
        with contextlib.suppress(Exception):
            self.desks[name].withdraw()
        self._statuses.pop(name, None)
        self._panel.survey()
        self.changed = True
