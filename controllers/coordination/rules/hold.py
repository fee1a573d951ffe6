"""Gives one setpoint, gain or choice to the strongest of the rules that want it, and gives it back afterwards."""

import math
from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory, State, clip


class Settings(Block):
    wishes: list[str]
    """In words, so that a live change does not take one target's block for another's."""
    priority: list[float]
    keep: list[bool]

    results: ClassVar = ()
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        zeros = [0.0] * len(self.priority)
        return {
            **{name: Fixed(zeros) for name in ("holding", "wanted", "certainty")},
            **{name: Fixed(0) for name in ("present", "commands", "free", "driven", "low", "high")},
            # `winner` and `rival` number the rules from 1.
            **{name: State() for name in ("given", "before", "winner", "rival", "commands_seen", "overrulings")},
            "overruled": State(zeros),
        }


def step(b: Fields, dt: float) -> None:
    if not b.free:
        # It follows an input for now, which is nobody's doing.
        b.winner = 0
    taken_back = b.winner > 0 and (b.present != b.given or b.commands != b.commands_seen or b.driven != 0)
    if taken_back:
        b.winner, b.overrulings = 0, b.overrulings + 1
    last = int(b.winner) - 1
    if last < 0 or (b.keep[last] and not b.holding[last]):
        b.before = b.present
    best, b.rival = -1, 0
    for i in range(len(b.holding)):
        b.overruled[i] = b.holding[i] > 0 and (b.overruled[i] > 0 or taken_back or b.driven != 0)
        if not (b.holding[i] and b.free) or b.overruled[i]:
            continue
        lead = 1.0 if best < 0 else (b.priority[i] - b.priority[best]) + (b.certainty[i] - b.certainty[best]) / 2
        if lead > 0:
            best, b.rival = i, 0
        elif lead == 0 and abs(b.wanted[i] - b.wanted[best]) > 0:
            b.rival = i + 1
    b.winner, b.commands_seen = best + 1, b.commands
    if best < 0:
        b.given = b.before
    else:
        b.given = clip(b.wanted[best], b.low, b.high) if math.isfinite(b.wanted[best]) else b.present
