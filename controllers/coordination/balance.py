"""Interaction balance: zones that share a limit are charged a price, which is raised until their demands fit.

At a price, each zone minimises weight * (demand - share)² / 2 + price * draw * share within its range. The price at
which the draws just fit is the constraint's Lagrange multiplier, so the shares solve the central problem.
"""

import math
from typing import ClassVar

from controllers.coordination.zone import Range, is_held, zones_memory
from controllers.execution.block import FREE, LIMITED, OVERRIDDEN, Block, Fields, Fixed, Input, Memory, State, clip

MOST_ROUNDS = 200
CLOSE = 1e-9
"""The part of the limit that may stay unused."""


class Settings(Block):
    limit: Input
    demand: list[Input]
    ranges: list[Range]
    draw: list[float]
    weight: list[Input]
    slow: list[bool]
    """Whether each zone's output may lag behind its share."""
    reserve: float
    """What rounding to the outputs' raw numbers can add to the total."""
    transfer: list[float]
    """Each zone's demand fades in over this time, in its output's stead: a fade after the limit could break it."""

    results: ClassVar = ("price", "asked", "total", "excess")
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        count = len(self.demand)
        return zones_memory(self.ranges) | {
            # What each zone's output has been given in manual, and whether it already follows its share.
            "by_hand": Fixed([math.nan] * count),
            "engaged": Fixed([1.0] * count),
            **{name: State([0.0] * count) for name in ("bump", "fading", "wanted")},
            **{name: State() for name in ("last_price", "is_over")},
            "last_limit": State(math.nan),
        }


def step(b: Fields, dt: float) -> None:
    _weigh_last_scan(b)
    room, dearest, known = b.limit - b.reserve, 0.0, not math.isnan(b.limit)
    asked = 0.0
    for i in range(len(b.demand)):
        _fade(b, i, dt)
        if _bids(b, i):
            known = known and b.weight[i] > 0
            dearest = max(dearest, (b.wanted[i] - b.low[i]) * b.weight[i] / b.draw[i])
            asked += b.draw[i] * clip(b.wanted[i], b.low[i], b.high[i])
        else:
            b.granted[i] = b.low[i] if math.isnan(b.taken[i]) else b.taken[i]
            if b.by_hand[i] > b.granted[i]:
                b.granted[i] = b.by_hand[i]
            room -= b.draw[i] * b.granted[i]
            asked += b.draw[i] * b.granted[i]
    if not known:
        b.price = b.asked = b.total = math.nan
        for i in range(len(b.demand)):
            b.granted[i] = math.nan
        return
    b.price = b.last_price = _balanced(b, room, dearest * (1 + CLOSE))
    _wait_for_slow_zones(b, room - _answers(b, b.price)[0])
    total = 0.0
    for i in range(len(b.demand)):
        total += b.draw[i] * b.granted[i]
        own = clip(b.wanted[i], b.low[i], b.high[i])
        b.verdict[i] = OVERRIDDEN if b.granted[i] < own else FREE if own == b.wanted[i] else LIMITED
    b.asked, b.total = asked, total


def _weigh_last_scan(b: Fields) -> None:
    drawn = 0.0
    for i in range(len(b.taken)):
        drawn += b.draw[i] * b.taken[i]
    b.is_over = drawn - b.last_limit > CLOSE * abs(drawn)
    b.excess, b.last_limit = drawn - b.last_limit if b.is_over else 0.0, b.limit


def _fade(b: Fields, i: int, dt: float) -> None:
    """A controller with no state to track with starts from the present value too."""
    bump = b.taken[i] - clip(b.demand[i], b.low[i], b.high[i])
    if math.isnan(bump) or (_bids(b, i) and b.engaged[i]):
        b.fading[i] = max(b.fading[i] - dt, 0.0)
    else:
        b.bump[i], b.fading[i] = bump, b.transfer[i]
    b.wanted[i], b.shift[i] = b.demand[i], 0.0
    if b.fading[i] > 1e-6 * dt and _bids(b, i):
        b.shift[i] = b.bump[i] * b.fading[i] / b.transfer[i]
        b.wanted[i] = clip(b.demand[i], b.low[i], b.high[i]) + b.shift[i]


def _bids(b: Fields, zone: int) -> bool:
    return math.isnan(b.by_hand[zone]) and not (is_held(b, zone) or math.isnan(b.demand[zone]))


def _answers(b: Fields, price: float) -> tuple[float, float]:
    """Has each zone choose its share. Gives their draw, and how fast that falls as the price rises."""
    drawn, slope = 0.0, 0.0
    for i in range(len(b.demand)):
        if _bids(b, i):
            wish = b.wanted[i] - price * b.draw[i] / b.weight[i]
            b.granted[i] = clip(wish, b.low[i], b.high[i])
            drawn += b.draw[i] * b.granted[i]
            if b.granted[i] == wish:
                slope += b.draw[i] ** 2 / b.weight[i]
    return drawn, slope


def _balanced(b: Fields, room: float, dear: float) -> float:
    """Newton's method from the last price, within a bracket. It only ever gives a price at which the demands fit."""
    if _answers(b, 0.0)[0] <= room:
        return 0.0
    if _answers(b, dear)[0] >= room:
        return dear
    cheap, price, slack = 0.0, min(b.last_price, dear), CLOSE * max(abs(room), abs(b.limit))
    for _ in range(MOST_ROUNDS):
        drawn, slope = _answers(b, price)
        if drawn > room:
            cheap = price
        else:
            dear = price
            if drawn >= room - slack:
                break
        price += (drawn - room + slack / 2) / slope
        if not cheap < price < dear:
            price = (cheap + dear) / 2
    return dear


def _wait_for_slow_zones(b: Fields, spare: float) -> None:
    """No zone rises into room that a slow one has yet to give up."""
    owed, rises = -spare, 0.0
    for i in range(len(b.demand)):
        if _bids(b, i):
            change = b.draw[i] * (b.granted[i] - max(b.low[i], b.taken[i]))
            if change > 0:
                rises += change
            elif change < 0 and b.slow[i]:
                owed -= change
    if owed > 0 and rises > 0:
        for i in range(len(b.demand)):
            if _bids(b, i) and b.granted[i] > b.taken[i]:
                b.granted[i] -= (b.granted[i] - max(b.low[i], b.taken[i])) * min(owed / rises, 1.0)
