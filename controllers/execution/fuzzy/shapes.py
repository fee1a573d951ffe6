"""The shapes of fuzzy sets. `grade` is compiled into the engine, and serves the offline tools as it is."""

import math
from enum import IntEnum, auto

from controllers.execution.block import Fields


class Shape(IntEnum):
    TRIANGLE = 0
    TRAPEZOID = auto()
    RECTANGLE = auto()
    RAMP = auto()
    GAUSSIAN = auto()
    BELL = auto()
    SIGMOID = auto()
    S = auto()
    Z = auto()
    PI = auto()
    GAUSSIAN_PRODUCT = auto()
    SIGMOID_PRODUCT = auto()
    SIGMOID_DIFFERENCE = auto()
    COSINE = auto()
    SPIKE = auto()
    CONCAVE = auto()
    BELOW = auto()
    BETWEEN = auto()
    ABOVE = auto()
    POINTS = auto()
    SINGLETON = auto()
    LINEAR = auto()
    FORMULA = auto()
    BELIEF = auto()


DIVISION = (Shape.BELOW, Shape.BETWEEN, Shape.ABOVE)
"""The three sets into which two uncertain boundaries divide an input. They share their numbers."""

PARAMETERS = {
    Shape.TRIANGLE: ("start", "peak", "end"),
    Shape.TRAPEZOID: ("start", "top start", "top end", "end"),
    Shape.RECTANGLE: ("start", "end"),
    Shape.RAMP: ("foot", "top"),
    Shape.GAUSSIAN: ("centre", "sigma"),
    Shape.BELL: ("centre", "width", "slope"),
    Shape.SIGMOID: ("centre", "slope"),
    Shape.S: ("start", "end"),
    Shape.Z: ("start", "end"),
    Shape.PI: ("start", "top start", "top end", "end"),
    Shape.GAUSSIAN_PRODUCT: ("centre", "sigma", "centre", "sigma"),
    Shape.SIGMOID_PRODUCT: ("centre", "slope", "centre", "slope"),
    Shape.SIGMOID_DIFFERENCE: ("centre", "slope", "centre", "slope"),
    Shape.COSINE: ("centre", "width"),
    Shape.SPIKE: ("centre", "width"),
    Shape.CONCAVE: ("half way", "top"),
    **dict.fromkeys(DIVISION, ("lower boundary", "sigma", "upper boundary", "sigma")),
    Shape.SINGLETON: ("value",),
    Shape.BELIEF: ("centre", "width", "bias"),
}
"""The other shapes have any number: x and grade of each point, or a factor for each input and a constant."""


def corners(shape: int, p: Fields, at: int) -> tuple[float, float, float, float]:
    """A shape up to RAMP as a trapezoid. Its parameters start at `p[at]`."""
    a, b = p[at], p[at + 1]
    if shape == Shape.TRIANGLE:
        c, d = b, p[at + 2]
    elif shape == Shape.TRAPEZOID:
        c, d = p[at + 2], p[at + 3]
    elif shape == Shape.RECTANGLE:
        b, c, d = a, b, b
    elif a < b:
        c, d = math.inf, math.inf
    else:
        a, c, d = -math.inf, b, a
    return a, a if a == -math.inf else b, d if d == math.inf else c, d


def grade(shape: int, p: Fields, at: int, count: int, x: float) -> float:
    """How far `x` belongs to a set whose `count` parameters start at `p[at]`."""
    if shape > Shape.RAMP:
        return _curved(shape, p, at, count, x)
    a, b, c, d = corners(shape, p, at)
    if x < a or x > d:
        return 0.0
    if x < b:
        return (x - a) / (b - a)
    return 1.0 if x <= c else (d - x) / (d - c)


def _curved(shape: int, p: Fields, at: int, count: int, x: float) -> float:
    a = p[at]
    if shape == Shape.SINGLETON:
        return 1.0 if x == a else 0.0
    if shape == Shape.POINTS:
        return _between_points(p, at, at + count - 2, x)
    b = p[at + 1]
    if shape == Shape.GAUSSIAN:
        return _gaussian(x, a, b)
    if shape == Shape.BELL:
        return 1.0 / (1.0 + abs((x - a) / b) ** (2.0 * p[at + 2]))
    if shape == Shape.SIGMOID:
        return sigmoid(x, a, b)
    if shape == Shape.S:
        return _s(x, a, b)
    if shape == Shape.Z:
        return 1.0 - _s(x, a, b)
    if shape == Shape.COSINE:
        return 0.5 + 0.5 * math.cos(math.tau * (x - a) / b) if abs(x - a) < b / 2 else 0.0
    if shape == Shape.SPIKE:
        return math.exp(-abs(10.0 * (x - a) / b))
    if shape == Shape.CONCAVE:
        return (b - a) / (2.0 * b - a - x) if (b - x) * (b - a) > 0 else 1.0
    c, d = p[at + 2], p[at + 3]
    if shape == Shape.PI:
        return _s(x, a, b) * (1.0 - _s(x, c, d))
    if shape == Shape.GAUSSIAN_PRODUCT:
        return _gaussian(min(x, a), a, b) * _gaussian(max(x, c), c, d)
    if shape >= Shape.BELOW:
        return _divided(shape, cumulative((a - x) / b), cumulative((x - c) / d))
    first, second = sigmoid(x, a, b), sigmoid(x, c, d)
    return first * second if shape == Shape.SIGMOID_PRODUCT else abs(first - second)


def _gaussian(x: float, centre: float, sigma: float) -> float:
    distance = (x - centre) / sigma
    return math.exp(-0.5 * distance * distance)


def cumulative(z: float) -> float:
    """The normal distribution's."""
    return 0.5 * math.erfc(-z * math.sqrt(0.5))


def _divided(shape: int, below: float, above: float) -> float:
    """With unequal sigmas the outer grades can add up to more than 1. Then they share it."""
    if shape == Shape.BETWEEN:
        return max(1.0 - below - above, 0.0)
    return (below if shape == Shape.BELOW else above) / max(below + above, 1.0)


def sigmoid(x: float, centre: float, slope: float) -> float:
    # The cap keeps exp from overflowing, which in plain Python is an exception.
    return 1.0 / (1.0 + math.exp(min(slope * (centre - x), 700.0)))


def _s(x: float, start: float, end: float) -> float:
    if x <= start:
        return 0.0
    if x >= end:
        return 1.0
    along = (x - start) / (end - start)
    return 2.0 * along * along if along <= 0.5 else 1.0 - 2.0 * (1.0 - along) * (1.0 - along)


def _between_points(p: Fields, at: int, last: int, x: float) -> float:
    if x <= p[at]:
        return p[at + 1]
    if x >= p[last]:
        return p[last + 1]
    while p[at + 2] < x:
        at += 2
    along = (x - p[at]) / (p[at + 2] - p[at])
    return (1.0 - along) * p[at + 1] + along * p[at + 3]
