"""The one limiter that every value passes on its way to a device (safety rules 2, 4 and 10)."""

import math
from typing import ClassVar

from controllers.execution.block import FREE, LIMITED, OFF, SLOWED, Block, Fields, Fixed, Memory, State, clip
from controllers.execution.safety.scaling import raw_limits, to_raw, to_value


class Settings(Block):
    low: float
    high: float
    safe: float
    scale: float
    offset: float
    storage: float
    rate: float | None = None
    transfer: float = 0.0
    dwell: float = 0.0
    """The least time between two changes of the raw number."""

    results: ClassVar = ()
    sees_bad: ClassVar = True

    @property
    def raw_span(self) -> tuple[float, float]:
        return raw_limits((self.low, self.high), self.scale, self.offset, self.storage)

    @property
    def safe_raw(self) -> float:
        return float(to_raw(self.safe, self.scale, self.offset, self.storage, *self.raw_span))

    def memory(self, period: float) -> Memory:
        lowest, highest = self.raw_span
        return {
            **{name: Fixed(math.nan) for name in ("source", "present", "armed", "tripped")},
            **{name: State(self.safe) for name in ("value", "level", "applied", "by_hand")},
            **{name: State() for name in ("bump", "fading", "engaged", "offered", "manual")},
            "control": State(OFF),
            "raw": State(self.safe_raw),
            "kept": State(self.safe_raw),
            "rested": State(self.dwell),
            "safe_raw": Fixed(self.safe_raw),
            "lowest": Fixed(lowest),
            "highest": Fixed(highest),
        }


def step(b: Fields, dt: float) -> None:
    if not b.armed:
        b.level = b.safe if b.tripped or not math.isfinite(b.present) else clip(b.present, b.low, b.high)
        b.applied, b.control, b.engaged = b.level, OFF, False
    elif b.manual:
        if math.isfinite(b.by_hand):
            _move(b, clip(b.by_hand, b.low, b.high), dt)
        b.applied, b.control, b.engaged = b.level, OFF, False
    elif math.isfinite(b.source):
        _follow(b, dt)
    else:
        b.applied, b.control = b.level, SLOWED if b.engaged else OFF
    if not (b.armed and b.manual):
        b.by_hand = b.level
    raw = to_raw(b.level, b.scale, b.offset, b.storage, b.lowest, b.highest)
    b.rested = b.rested + dt if b.armed else b.dwell
    if not b.dwell or (raw != b.kept and b.rested >= b.dwell - 1e-6 * dt):
        b.kept, b.rested = raw, 0.0 if b.armed else b.dwell
    b.value = clip(to_value(b.kept, b.scale, b.offset), b.low, b.high)
    b.raw = b.kept if b.armed or b.offered else b.safe_raw


def _move(b: Fields, target: float, dt: float) -> None:
    b.level = target if math.isnan(b.rate) else clip(target, b.level - b.rate * dt, b.level + b.rate * dt)


def _follow(b: Fields, dt: float) -> None:
    wanted = clip(b.source, b.low, b.high)
    if b.engaged:
        b.fading = max(b.fading - dt, 0.0)
    else:
        # A controller with no state to track with starts from the present value too, by an offset that fades.
        b.bump, b.fading, b.engaged = b.level - wanted, b.transfer, True
    offset = b.bump * b.fading / b.transfer if b.fading > 1e-6 * dt else 0.0
    target = clip(wanted + offset, b.low, b.high)
    _move(b, target, dt)
    if b.level != target:
        b.applied, b.control = b.level - offset, SLOWED
    else:
        b.applied, b.control = wanted, FREE if wanted == b.source else LIMITED
