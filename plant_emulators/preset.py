"""What a device holds before anything writes to it, where the plant works that out on its first step."""

from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory
from controllers.execution.safety.scaling import to_raw


class Settings(Block):
    scale: float
    offset: float
    storage: float
    lowest: float
    highest: float

    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        return {"value": Fixed(0), "held": Fixed(0)}


def step(b: Fields, dt: float) -> None:
    b.out = to_raw(b.value, b.scale, b.offset, b.storage, b.lowest, b.highest) if b.first else b.held
