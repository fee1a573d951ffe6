"""y(k) = 0.8 sin y(k-1) + 15 u(k-1), from Liu Jinkun's book on RBF adaptive control (2014)."""

import math

from hil import Fields, Input, Memory, Plant, State


class Settings(Plant):
    u: Input = 0.0

    results = ("y",)
    driven = ("u",)

    def memory(self, period: float) -> Memory:
        return {"level": State()}


def step(b: Fields, dt: float) -> None:
    if not b.first:
        b.level = 0.8 * math.sin(b.level) + 15 * b.u
    b.y = b.level
