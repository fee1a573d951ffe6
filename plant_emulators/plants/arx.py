"""A difference equation with several inputs, as `hil identify --model arx` fits it."""

from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from controllers.execution.block import LONGEST_ARRAY, Fields, Fixed, Memory, Period, State
from plant_emulators.sampled import Sampled, sample_is_due


class Settings(Sampled):
    """a[0] y(k) + a[1] y(k-1) + ... = b[0][0] u(k-delay) + b[0][1] u(k-delay-1) + ... + b[1][0] u2(k-delay) + ...,
    in departures from `y_rest` and `u_rest`. It starts at rest."""

    sample_time: Period
    """The time from k to k+1. A whole number of the rig's periods."""
    a: list[float] = Field(min_length=1)
    """The output's coefficients, newest first."""
    b: list[list[float]] = Field(min_length=1)
    """For each input, its coefficients, newest first."""
    delays: list[int]
    """For each input, the age in samples of its newest term: 1 or more."""
    u_rest: list[float]
    """For each input, its value while the plant rests at `y_rest`."""

    @field_validator("b")
    @classmethod
    def _padded(cls, rows: list[list[float]]) -> list[list[float]]:
        return [row + [0.0] * (max(map(len, rows)) - len(row)) for row in rows]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.a[0]:
            raise ValueError("a must start with a coefficient that is not zero.")
        if not len(self.b) == len(self.delays) == len(self.u_rest) or not all(self.b):
            raise ValueError("b, delays and u_rest each need one entry for each input.")
        if not 1 <= min(self.delays) <= max(self.delays) <= LONGEST_ARRAY // 10:
            raise ValueError(f"each of the delays must be from 1 to {LONGEST_ARRAY // 10:,}.")
        return self

    def memory(self, period: float) -> Memory:
        longest = max(len(self.a), max(self.delays) + len(self.b[0]))
        return self.sampling(len(self.b), self.sample_time, period) | {
            "inputs": State(np.zeros((len(self.b), longest))),
            "outputs": State(np.zeros(longest)),
            "head": State(),
            "longest": Fixed(longest),
        }


def step(b: Fields, dt: float) -> None:
    if not b.first and sample_is_due(b):
        b.head = b.head + 1 if b.head + 1 < b.longest else 0
        now, total = int(b.head), 0.0
        for i in range(len(b.delays)):
            b.inputs[i, now - 1] = b.means[i] - b.u_rest[i]
            for j in range(b.b.shape[1]):
                total += b.b[i, j] * b.inputs[i, now - int(b.delays[i]) - j]
        for j in range(1, len(b.a)):
            total -= b.a[j] * b.outputs[now - j]
        b.outputs[now] = total / b.a[0]
    b.y = b.y_rest + b.outputs[int(b.head)]
