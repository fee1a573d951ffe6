"""Waking just before a fast stream's next frame and watching the port, since being woken by the frame takes longer."""

from collections.abc import Callable

from hil.runtime.timer import Timer


class Vigil:
    def __init__(self, lead: float, now: Callable[[], float], poll: Callable[[], None]) -> None:
        """It calls `poll` from `lead` before a frame is due, until the next is expected or `lead` after."""
        self._lead, self._now, self._poll = lead, now, poll
        self._timer, self._until = Timer(self._watch), 0.0

    def expect(self, due: float) -> None:
        # A real-time process that never slept would be stopped by the kernel for 50 ms in each second.
        if due - self._now() >= 2 * self._lead:
            self._until = due + self._lead
            self._timer.set(due - self._lead)
        else:
            self._until = 0.0

    def close(self) -> None:
        self._until = 0.0
        self._timer.close()

    def _watch(self, _: int) -> None:
        until = self._until
        while self._until == until and self._now() < until:
            self._poll()
