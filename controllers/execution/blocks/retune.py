"""Indirect control: a plant model that was learned from a log gives a PI controller its gains."""

import math
from typing import ClassVar, Literal

import numpy as np

from controllers.execution.block import Fields, Fixed, Input, Memory, Period, Span, State, clip
from controllers.execution.networks.passes import backward
from controllers.execution.networks.running import (
    SPREAD,
    Networked,
    beyond,
    fill,
    network_memory,
    think,
)


class Settings(Networked):
    """Takes the slopes of a plant model where the plant now is, reduces them to a `gain`, a `time_constant` and a
    `dead_time`, and gives the SIMC rule's `kp` and `ti` for those. Write `kp = "NAME.kp"` and `ti = "NAME.ti"` in
    the PID. Outside the trained range, or where the model makes no sense, the last gains stay."""

    pv: Input
    """The measurement of what the model predicts."""
    kp_limits: Span
    """The least and the most `kp`. Until the model has given one, it is the least."""
    ti_limits: list[Period]
    """The shortest and the longest `ti`. Until the model has given one, it is the longest."""
    response: Period | None = None
    """The time constant that the loop should have. By default, and at least, the dead time."""
    action: Literal["heating", "cooling"] = "heating"
    """As the PID's."""
    moves: str | None = None
    """The model's input that the PID drives. By default the first."""
    filter: Period | None = None
    """The time constant with which the gains follow. By default, the plant's."""

    results: ClassVar = ("kp", "ti", "gain", "time_constant", "dead_time", "outside")

    def memory(self, period: float) -> Memory:
        if self.kp_limits[0] <= 0:
            raise ValueError("kp_limits must be above zero.")
        if len(self.ti_limits) != 2 or self.ti_limits[0] > self.ti_limits[1]:
            raise ValueError('ti_limits is the shortest and the longest, such as ["10 s", "5 min"].')
        network = self.network
        return network_memory(network) | {
            "moved": Fixed(self.plant_input(self.moves)),
            "sources": self.wired(network.inputs),
            "sign": Fixed(1 if self.action == "heating" else -1),
            "slopes": State(np.zeros((network.table[-1, 2], 1))),
            "plant": State(np.zeros(3)),
            "present_kp": State(self.kp_limits[0]),
            "present_ti": State(self.ti_limits[1]),
            "tuned": State(),
        }


def step(b: Fields, dt: float) -> None:
    output = len(b.sources)
    for signal in range(output):
        fill(b, signal, b.sources[signal])
    fill(b, output, b.pv)
    think(b, 0)
    b.slopes[len(b.slopes) - 1, 0] = 1.0
    backward(b.layers, b.weights, b.units, b.slopes)
    b.outside = beyond(b) > b.margin
    if not b.outside:
        _retune(b, int(b.moved), output, dt)
    b.kp, b.ti = b.present_kp, b.present_ti
    b.gain, b.time_constant, b.dead_time = b.plant[0], b.plant[1], b.plant[2]


def _retune(b: Fields, moved: int, output: int, dt: float) -> None:
    """A lag T after a dead time L has an impulse response with the mean L + T and the variance T²."""
    driven, mean, square = _moments(b, moved, 1.0)
    kept, kept_mean, kept_square = _moments(b, output, 0.0)
    if not (kept < 1 and b.sign * driven > 0):
        return
    direct, fed_back = mean / driven, kept_mean / (1 - kept)
    variance = square / driven - direct * direct + kept_square / (1 - kept) + fed_back * fed_back
    if direct + fed_back <= 0:
        return
    # A sampled loop has a sample of dead time, whatever the moments say.
    lag = b.sample_time * clip(math.sqrt(max(variance, 0.0)), 0.5, max(direct + fed_back - 1, 0.5))
    delay = max(b.sample_time * (direct + fed_back) - lag, b.sample_time)
    gain = driven / (1 - kept) * b.signals[output, SPREAD] / b.signals[moved, SPREAD]
    slack = delay + (delay if math.isnan(b.response) else max(b.response, delay))
    kp = clip(lag / (b.sign * gain * slack), b.kp_limits[0], b.kp_limits[1])
    ti = clip(min(lag, 4 * slack), b.ti_limits[0], b.ti_limits[1])
    share = -math.expm1(-dt / (lag if math.isnan(b.filter) else b.filter)) if b.tuned else 1.0
    b.present_kp += share * (kp - b.present_kp)
    b.present_ti += share * (ti - b.present_ti)
    b.plant[0], b.plant[1], b.plant[2], b.tuned = gain, lag, delay, 1.0


def _moments(b: Fields, signal: int, late: float) -> tuple[float, float, float]:
    """The sums of the slopes by a signal's lags, times 1, the lag and its square."""
    total = mean = square = 0.0
    for tap in range(len(b.taps)):
        if b.taps[tap, 0] == signal:
            slope, lag = b.slopes[tap, 0], b.taps[tap, 1] + late
            total, mean, square = total + slope, mean + slope * lag, square + slope * lag * lag
    return total, mean, square
