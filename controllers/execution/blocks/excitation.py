"""A test signal for gathering data: steps of random size, or a pseudo-random binary sequence."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.execution.block import OFF, Block, Fields, Fixed, Input, Memory, Period, Span, State, clip
from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import parse

MODULUS, MULTIPLIER = 2147483647.0, 48271.0
"""Park and Miller's generator. Its products are exact in a float, so its state fits a slot."""
FEEDBACK = (0x3, 0x6, 0xC, 0x14, 0x30, 0x60, 0xB8, 0x110, 0x240, 0x500, 0xE08, 0x1C80, 0x3802, 0x6000, 0xD008)
"""The taps that give a shift register of 2 to 16 bits its longest cycle."""


class Settings(Block):
    """Moves an output or a setpoint about within limits, so that a log shows how the plant answers. It first holds
    the value that it took over."""

    limits: Span
    """The least and the most that it asks for."""
    hold: list[Period]
    """The shortest and the longest time between moves: from about the dead time to about the settling time."""
    pattern: Literal["steps", "prbs"] = "steps"
    """Steps to levels all over the range suit a network. A PRBS, between the two limits, suits a linear model."""
    largest_step: float | None = Field(None, gt=0)
    """The furthest that one of the steps goes."""
    run: Input = parse("armed")
    """While this is false, the result is `rest` and the pattern waits."""
    rest: Input | None = None
    """The result while it does not run. By default it holds, and at the start it is midway between the limits."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed gives the same signal. Two of these blocks in one rig need different seeds."""

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if len(self.hold) != 2 or self.hold[0] > self.hold[1]:
            raise ValueError('hold is the shortest and the longest time, such as ["10 s", "2 min"].')
        if self.pattern == "prbs" and self.largest_step:
            raise ValueError("a PRBS goes from one limit to the other. Leave out largest_step, or narrow the limits.")
        if self.pattern == "prbs" and not 2 <= self._bits <= 16:
            raise ValueError("for a PRBS, the longest hold must be from 2 to 16 times the shortest.")
        return self

    @property
    def _bits(self) -> int:
        """A register of n bits stays at one level for n shifts at most."""
        return math.floor(self.hold[1] / self.hold[0] + 1e-9)

    def memory(self, period: float) -> Memory:
        if self.hold[0] < period * (1 - 1e-9):
            raise ValueError(f"the shortest hold is less than the block's period, {spell_duration(period)}.")
        random, binary = np.random.default_rng(self.seed), self.pattern == "prbs"
        return {
            "feedback": Fixed(FEEDBACK[self._bits - 2] if binary else 0),
            "register": State(random.integers(1, 2**self._bits if binary else int(MODULUS))),
            "level": State(sum(self.limits) / 2),
            "left": State(self.hold[0]),
        }


def step(b: Fields, dt: float) -> None:
    if b.control == OFF and not math.isnan(b.applied):
        b.level = b.applied
    elif b.run and not b.first:
        b.left -= dt
        if b.left <= 1e-6 * dt:
            _move(b, b.limits[0], b.limits[1])
    b.out = b.level if b.run or math.isnan(b.rest) else b.rest


def _move(b: Fields, low: float, high: float) -> None:
    if b.feedback:
        bits = int(b.register)
        b.register = (bits >> 1) ^ (int(b.feedback) * (bits & 1))
        b.level, b.left = high if bits & 1 else low, max(b.left + b.hold[0], 0.0)
        return
    if not math.isnan(b.largest_step):
        level = clip(b.level, low, high)
        low, high = max(low, level - b.largest_step), min(high, level + b.largest_step)
    b.level = low + (high - low) * _random(b)
    b.left = b.hold[0] + (b.hold[1] - b.hold[0]) * _random(b)


def _random(b: Fields) -> float:
    b.register = b.register * MULTIPLIER % MODULUS
    return b.register / MODULUS


def track(b: Fields, dt: float) -> None:
    if b.control == OFF and not math.isnan(b.applied):
        b.out = b.applied
