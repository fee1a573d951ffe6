"""Interaction prediction: each zone is told what its neighbours are about to do, and offsets it before it arrives.

An offset is itself a move that others feel, so the moves are predicted again until they agree.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from controllers.coordination.zone import Range, is_held, zones_memory
from controllers.execution.block import FREE, LIMITED, Block, Fields, Fixed, Input, Memory, State, clip

MOST_ROUNDS = 200
AGREED = 1e-10


class Link(NamedTuple):
    """The move in `zone` that equals one in `neighbour` is gain * (lead s + 1) / (lag s + 1), after a delay."""

    zone: int
    neighbour: int
    gain: float
    lead: float
    lag: float
    delay: float


def loop_gain(links: list[Link], zones: int) -> float:
    """The most that a move can come back as, round any ring of zones at any frequency. Under 1, they settle."""
    largest = np.zeros((zones, zones))
    for link in links:
        largest[link.zone, link.neighbour] = abs(link.gain) * max(link.lead / link.lag, 1.0)
    return float(np.abs(np.linalg.eigvals(largest)).max())


class Settings(Block):
    demand: list[Input]
    ranges: list[Range]
    links: list[Link]
    """In the order of their zones."""

    results: ClassVar = ("rounds",)
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        zone, neighbour, gain, lead, lag, delay = np.array(self.links).T
        count, samples = len(self.demand), np.round(delay / period)
        return zones_memory(self.ranges) | {
            "period": Fixed(period),
            "first_link": Fixed(np.searchsorted(zone, range(count + 1))),
            "neighbour": Fixed(neighbour),
            "at_once": Fixed(gain * lead / lag),
            "later": Fixed(gain * (1 - lead / lag)),
            "lag": Fixed(lag),
            "samples": Fixed(samples),
            "rest": State([math.nan] * count),
            "moves": State(np.zeros((int(samples.max()) + 1, count))),
            "now": State(),
            "lagged": State(np.zeros(len(zone))),
        }


def step(b: Fields, dt: float) -> None:
    for _ in range(min(int(dt / b.period + 0.5), len(b.moves))):
        last, b.now = int(b.now), (b.now + 1) % len(b.moves)
        for i in range(len(b.demand)):
            b.moves[int(b.now), i] = b.moves[last, i]
    for i in range(len(b.demand)):
        if math.isnan(b.rest[i]):
            b.rest[i] = b.taken[i]
    b.rounds = 1
    while _predict(b) > AGREED and b.rounds < MOST_ROUNDS:
        b.rounds += 1
    for k in range(len(b.lagged)):
        b.lagged[k] += (_move(b, k) - b.lagged[k]) * (1 - math.exp(-dt / b.lag[k]))


def _move(b: Fields, link: int) -> float:
    return b.moves[int(b.now - b.samples[link] + len(b.moves)) % len(b.moves), int(b.neighbour[link])]


def _predict(b: Fields) -> float:
    """One round. Gives the most that any zone's move has changed by."""
    change = 0.0
    for i in range(len(b.demand)):
        shift = 0.0
        for k in range(int(b.first_link[i]), int(b.first_link[i + 1])):
            shift -= b.at_once[k] * _move(b, k) + b.later[k] * b.lagged[k]
        b.shift[i] = shift
        b.granted[i] = clip(b.demand[i] + shift, b.low[i], b.high[i])
        b.verdict[i] = FREE if b.granted[i] == b.demand[i] + shift or is_held(b, i) else LIMITED
        move = (b.taken[i] if is_held(b, i) else b.granted[i]) - b.rest[i]
        if not math.isnan(move):
            change = max(change, abs(move - b.moves[int(b.now), i]) / (1 + abs(move)))
            b.moves[int(b.now), i] = move
    return change
