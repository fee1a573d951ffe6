"""Internal model control, on a plant model that was learned from a log."""

import math
from typing import ClassVar

from controllers.execution.block import (
    FREE,
    LIMITED,
    OFF,
    Fields,
    Fixed,
    Input,
    Memory,
    Period,
    Span,
    State,
    clip,
)
from controllers.execution.durations import spell_duration
from controllers.execution.networks.running import (
    START,
    Networked,
    after,
    beyond,
    fill,
    network_memory,
    predict,
    samples_due,
)

LONGEST_HORIZON = 1000
SEARCHES = 4
"""Steps of the search for the input, in each scan. The next scan goes on from there."""
NUDGE = 0.01
"""Of the range between the limits: the search's first step."""


class Settings(Networked):
    """Runs a plant model beside the plant, takes their difference for a disturbance, and inverts the model for the
    input that reaches the setpoint in spite of it. So it leaves no offset. For plants that settle by themselves."""

    pv: Input
    """The measurement of what the model predicts."""
    sp: Input
    """The setpoint."""
    horizon: Period
    """How far it looks ahead: the dead time, and about a third of the time constant."""
    filter: Period
    """The time constant with which it answers a setpoint or a disturbance. Longer forgives a worse model."""
    moves: str | None = None
    """The model's input that the result drives. By default the first. The others are measured, and fed forward."""
    limits: Span | None = None
    """The result's limits. By default, the range that the model was trained on."""

    results: ClassVar = ("out", "prediction", "outside")
    upstream: ClassVar = "sp"

    def memory(self, period: float) -> Memory:
        number = self.plant_input(self.moves)
        self.check_period(period)
        moved, ahead = self.network.inputs[number], round(self.horizon / period)
        if not min(moved.lags) <= ahead <= LONGEST_HORIZON:
            least, most = (spell_duration(samples * period) for samples in (min(moved.lags), LONGEST_HORIZON))
            raise ValueError(f"horizon must be from {least}, when {moved.name} first shows in the model, to {most}.")
        low, high = self.limits or moved.range
        return network_memory(self.network, ahead) | {
            "sources": self.wired(self.network.inputs, **{moved.name: 0.0}),
            "moved": Fixed(number),
            "ahead": Fixed(ahead),
            "low": Fixed(low),
            "high": Fixed(high),
            "level": State(),
            "aim": State(),
            "adrift": State(),
        }


def step(b: Fields, dt: float) -> None:
    moved, output = int(b.moved), len(b.sources)
    if b.first:
        b.level = b.signals[moved, START]
    if b.control != FREE and not math.isnan(b.applied):
        b.level = b.applied
    if b.first:
        for signal in range(output):
            fill(b, signal, b.level if signal == moved else b.sources[signal])
        fill(b, output, b.pv)
    b.head = _held(b, b.level, samples_due(b, dt))
    b.prediction, b.outside = b.past[output, int(b.head)], beyond(b) > b.margin
    # The input that, held, takes the model to the aim: by secants, of which only those that come nearer count.
    trial, miss = clip(b.level, b.low, b.high), math.inf
    for search in range(1 if b.control == OFF else 1 + SEARCHES):
        reached = b.past[output, _held(b, trial, int(b.ahead))]
        if search == 0:
            _aim(b, reached, dt)
            following = trial + math.copysign(NUDGE * (b.high - b.low), (b.low + b.high) / 2 - trial)
        elif reached - b.aim == miss:
            break
        else:
            following = clip(b.level - miss * (trial - b.level) / (reached - b.aim - miss), b.low, b.high)
        if abs(reached - b.aim) < abs(miss) and b.control != OFF:
            b.level, miss = trial, reached - b.aim
        trial = (b.level + following) / 2 if following == trial else following
    b.out = clip(b.level, b.low, b.high)


def _held(b: Fields, level: float, samples: int) -> int:
    """Run the model on from the present, with its inputs held, and give the place in the ring at which it ends."""
    place = int(b.head)
    for _ in range(samples):
        place = after(b, place)
        for signal in range(len(b.sources)):
            b.past[signal, place] = b.sources[signal]
        b.past[int(b.moved), place] = level
        predict(b, place)
    return place


def _aim(b: Fields, reached: float, dt: float) -> None:
    """Out of control it aims where the present input leads, so that it takes over without a bump."""
    if b.first or b.adrift:
        b.aim, b.adrift = reached, False
    if b.control != OFF:
        b.aim -= (b.sp - (b.pv - b.prediction) - b.aim) * math.expm1(-dt / b.filter)


def track(b: Fields, dt: float) -> None:
    if b.control == FREE and not b.low < b.level < b.high:
        b.back_control = LIMITED
    b.back = b.sp if b.back_control == FREE else b.pv
    # One that runs only now and then may be back in control before its next turn.
    b.adrift = b.adrift != 0 or b.control == OFF
    if b.control == OFF and not math.isnan(b.applied):
        b.level, b.out = b.applied, clip(b.applied, b.low, b.high)
