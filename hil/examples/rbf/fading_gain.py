"""y(k) = (-0.1 y(k-1) + u(k-1)) / (1 + y(k-1)²), from Liu Jinkun's book on RBF adaptive control (2014)."""

from hil import Fields, Input, Memory, Plant, State


class Settings(Plant):
    u: Input = 0.0

    results = ("y",)
    driven = ("u",)

    def memory(self, period: float) -> Memory:
        return {"level": State()}


def step(b: Fields, dt: float) -> None:
    if not b.first:
        b.level = (-0.1 * b.level + b.u) / (1 + b.level**2)
    b.y = b.level
