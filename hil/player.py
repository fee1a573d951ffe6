"""Plays a scenario's steps at their scans, whether on a simulation, a virtual PLC or a running rig."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from hil.command import Command
from hil.commands.setpoint import Set
from hil.errors import Stop
from hil.rig.scenario import Scenario
from hil.rig.step import Step
from hil.verdict import Verdict
from hil.world import World


class Player:
    def __init__(
        self,
        scenario: Scenario | None,
        world: World | None,
        obey: Callable[[Command], object],
        command: Callable[[str], None],
    ) -> None:
        """`obey` and `command` are the operator's hands."""
        self._due = deque(scenario.steps if scenario else ())
        self._world, self._obey, self._command = world, obey, command
        self.refusals: list[Verdict] = []
        """What the operator asked for in vain."""

    @property
    def next_scan(self) -> int | None:
        return self._due[0][0] if self._due else None

    def play(self, scan: int) -> None:
        """Take the steps that are due, with any whose own scan was missed."""
        while self._due and self._due[0][0] <= scan:
            step = self._due.popleft()[1]
            if self._world:
                self._world.take(step, scan)
            for order in _orders(step):
                try:
                    if isinstance(answer := self._obey(order), Future):
                        answer.add_done_callback(partial(self._answered, order.verb, step.at))
                except Stop as failure:
                    self.refuse(order.verb, failure, step.at)
            if step.command:
                self._command(step.command)

    def take(self, step: Step, scan: int) -> None:
        """All of a step but its command, which takes time. Raises Failure if something is refused."""
        if self._world:
            self._world.take(step, scan)
        for order in _orders(step):
            self._obey(order)

    def refuse(self, what: str, failure: Stop, time: float) -> None:
        self.refusals += [Verdict(what, False, message, time) for message in failure.messages]

    def _answered(self, verb: str, time: float, answer: Future[Any]) -> None:
        if isinstance(failure := answer.exception(), Stop):
            self.refuse(verb, failure, time)


def _orders(step: Step) -> list[Command]:
    """Setpoints come last, since a mode or a program may have to let go of them first."""
    return [*step.orders, *(Set.model_construct(name=name, value=value) for name, value in step.set.items())]
