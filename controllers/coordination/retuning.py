"""Indirect expert control: rules that recognise how a PID's loop behaves, and move its gains within bounds.

The error is cut into swings, each from where it passes the band on one side to where it passes it on the other.

| the loop | is known by | and the rule is |
|---|---|---|
| oscillates | four swings of like length that hardly die away | lower kp, and lengthen ti if the cycle is slow |
| is disturbed | two such changes that have not helped | go back to the best gains, and leave that cycle alone |
| is sluggish | an error that stays on one side for `settle` | raise kp and shorten ti, short of what has oscillated |
| is saturated | the same, with the output at a limit | change nothing, since no gain would help |
"""

import math
from typing import ClassVar

from controllers.execution.block import (
    FREE,
    OFF,
    Block,
    Fields,
    Fixed,
    Input,
    Learned,
    Memory,
    State,
    clip,
)

STEADY, OSCILLATING, SLUGGISH, SATURATED, DISTURBED = 0.0, 1.0, 2.0, 3.0, 4.0
RESTORED = 5.0
"""A finding, and never a state: the disturbance has gone."""
SWINGS = 4
DYING = 0.6
"""A cycle that shrinks to less than this each time is damped well enough."""
HELPED = 0.85
CALMER, BRISKER = 0.7, 1.3
NOISE_BANDS = 4.0
"""Standard deviations."""


class Settings(Block):
    pv: Input
    sp: Input
    start: tuple[float, float]
    kp_range: tuple[float, float]
    ti_range: tuple[float, float]
    band: float
    settle: float
    enable: Input

    results: ClassVar = ("out", "kp", "ti")
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        watching = ("side", "age", "peak", "limited", "swings", "lingered", "worst", "held_back", "since_cycle")
        trials = ("trials", "failures", "last_size", "best_size", "best_kp", "best_ti", "first_kp", "first_ti")
        told = ("findings", "finding", "size", "cycle", "old_kp", "old_ti", "state")
        others = ("control", "last_pv", "last_move", "last_sp", "roughness", "samples")
        return {
            **{name: State() for name in (*watching, *trials, *told, *others, "outside_cycle", "outside_size")},
            **{name: State([0.0] * SWINGS) for name in ("lengths", "peaks")},
            "ceiling": State(math.inf),
            "gains": Learned(self.start),
            "bounds": Fixed([*self.kp_range, *self.ti_range]),
        }


def step(b: Fields, dt: float) -> None:
    _tune(b, b.gains[0], b.gains[1])
    error = b.sp - b.pv
    # Second differences of white noise have a mean size of 1.95 standard deviations, and ignore a smooth swing.
    bend = abs(b.pv - b.last_pv - b.last_move)
    if not math.isnan(bend):
        b.samples += 1
        if b.samples > 2:
            b.roughness += (bend - b.roughness) / min(b.samples - 2, 200.0)
    band = max(b.band, NOISE_BANDS * b.roughness / 1.95)
    stepped = not abs(b.sp - b.last_sp) <= band
    b.last_move, b.last_pv, b.last_sp = b.pv - b.last_pv, b.pv, b.sp
    if math.isnan(error) or stepped or b.control == OFF or not abs(b.enable) > 0:
        b.side = b.swings = b.lingered = b.worst = b.held_back = 0.0
        b.state = DISTURBED if b.outside_cycle else STEADY
    else:
        _follow_swings(b, error, band, dt)
        _follow_lingering(b, error, band, dt)
    b.out = b.state


def _follow_swings(b: Fields, error: float, band: float, dt: float) -> None:
    b.age, b.since_cycle = b.age + dt, b.since_cycle + dt
    if abs(error) > band and error * b.side <= 0:
        if b.side:
            for i in range(SWINGS - 1):
                b.lengths[i], b.peaks[i] = b.lengths[i + 1], b.peaks[i + 1]
            b.lengths[SWINGS - 1], b.peaks[SWINGS - 1], b.swings = b.age, b.peak, b.swings + 1
        b.side, b.age, b.peak, b.lingered, b.worst, b.held_back = math.copysign(1.0, error), 0.0, 0.0, 0.0, 0.0, 0.0
        if b.swings >= SWINGS:
            _judge_cycle(b)
    b.peak = max(b.peak, error * b.side)
    if b.control != FREE:
        b.limited = b.swings >= SWINGS // 2
    if b.state in (OSCILLATING, DISTURBED) and b.since_cycle > 6 * b.cycle:
        if b.outside_cycle and (b.kp != b.first_kp or b.ti != b.first_ti):
            _find(b, RESTORED, b.first_kp, b.first_ti)
        b.state, b.trials, b.outside_cycle = STEADY, 0.0, 0.0


def _judge_cycle(b: Fields) -> None:
    older, newer = b.lengths[0] + b.lengths[1], b.lengths[2] + b.lengths[3]
    was, size = (b.peaks[0] + b.peaks[1]) / 2, (b.peaks[2] + b.peaks[3]) / 2
    is_regular = abs(newer - older) < 0.2 * newer and 0.25 < b.lengths[2] / newer < 0.75
    if not is_regular or size < DYING * was:
        return
    # The swing that is under way began with the old gains, so it does not count.
    limited, b.limited, b.swings, b.since_cycle, b.size, b.cycle = b.limited, 0.0, -1.0, 0.0, size, newer
    if abs(newer - b.outside_cycle) < 0.25 * newer and size < 2 * b.outside_size:
        b.state = DISTURBED
        return
    if not b.trials:
        b.first_kp, b.first_ti, b.best_size, b.last_size, b.failures = b.kp, b.ti, math.inf, math.inf, 0.0
    # A loop that is far from stable swings between its limits, and shows no gain until it leaves them.
    is_loops_own = limited > 0 or size > was / HELPED or size < HELPED * b.last_size
    if size < HELPED * b.best_size:
        b.best_size, b.best_kp, b.best_ti = size, b.kp, b.ti
    b.failures = 0.0 if is_loops_own else b.failures + 1
    b.trials, b.last_size, b.outside_cycle = b.trials + 1, size, 0.0
    # A cycle much longer than ti is the integral's.
    kp, ti = b.kp * CALMER, b.ti / CALMER if newer > b.ti else b.ti
    can_move = b.kp > b.bounds[0] or (ti > b.ti and b.ti < b.bounds[3])
    if b.failures < 2 and can_move:
        b.state, b.ceiling = OSCILLATING, b.kp
        _find(b, OSCILLATING, kp, ti)
    else:
        b.state, b.ceiling, b.trials, b.outside_cycle = DISTURBED, math.inf, 0.0, newer
        b.outside_size = b.best_size
        _find(b, DISTURBED, b.best_kp, b.best_ti)


def _follow_lingering(b: Fields, error: float, band: float, dt: float) -> None:
    b.worst = max(b.worst, abs(error))
    if abs(error) < max(band, b.worst / 10) or b.state in (OSCILLATING, DISTURBED):
        b.lingered = b.held_back = 0.0
        b.worst = b.worst if abs(error) >= band else 0.0
        b.state = STEADY if b.state in (SLUGGISH, SATURATED) else b.state
        return
    if b.control != FREE:
        b.lingered, b.held_back = 0.0, b.held_back + dt
        if b.held_back > b.settle and b.state != SATURATED:
            b.state, b.size = SATURATED, abs(error)
            _find(b, SATURATED, b.kp, b.ti)
        return
    b.lingered += dt
    if b.lingered > b.settle:
        kp = max(b.kp, min(b.kp * BRISKER, CALMER * b.ceiling))
        ti = b.ti / math.sqrt(BRISKER)
        if b.state != SLUGGISH or b.kp < min(kp, b.bounds[1]) or b.ti > b.bounds[2]:
            b.size = abs(error)
            _find(b, SLUGGISH, kp, ti)
        # The plant may have changed back since it oscillated.
        b.state, b.lingered, b.ceiling = SLUGGISH, 0.0, b.ceiling * 1.1


def _find(b: Fields, finding: float, kp: float, ti: float) -> None:
    b.findings, b.finding, b.old_kp, b.old_ti = b.findings + 1, finding, b.kp, b.ti
    _tune(b, kp, ti)


def _tune(b: Fields, kp: float, ti: float) -> None:
    b.kp = b.gains[0] = clip(kp, b.bounds[0], b.bounds[1])
    b.ti = b.gains[1] = clip(ti, b.bounds[2], b.bounds[3])
