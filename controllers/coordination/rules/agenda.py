"""The agenda: which rules hold, and which of them keep changing their minds."""

import math
from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory, State

CHANGES = 10
CALM_SCANS = 20
"""A rule is restless once it has changed CHANGES times more than once in each CALM_SCANS scans."""
OF_A_RULE = ("holding", "blind", "unrest", "restless", "firings")
"""The arrays of state, with an item for each rule."""


class Settings(Block):
    rules: list[str]

    results: ClassVar = ()
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        zeros = [0.0] * len(self.rules)
        return {"condition": Fixed(zeros), "news": State(), **{name: State(zeros) for name in OF_A_RULE}}


def step(b: Fields, dt: float) -> None:
    for i in range(len(b.condition)):
        blind = math.isnan(b.condition[i])
        # While its condition is bad, a rule neither fires nor lets go.
        changed = not blind and b.condition[i] != b.holding[i]
        if changed:
            b.holding[i] = b.condition[i]
            b.firings[i] += b.holding[i]
            b.unrest[i] = min(b.unrest[i] + CALM_SCANS, CHANGES * CALM_SCANS)
        elif b.unrest[i]:
            b.unrest[i] -= 1
        restless = b.unrest[i] > 0 if b.restless[i] else b.unrest[i] >= CHANGES * CALM_SCANS
        if restless != b.restless[i] or ((changed or blind != b.blind[i]) and not restless):
            b.news += 1
        b.restless[i], b.blind[i] = restless, blind
