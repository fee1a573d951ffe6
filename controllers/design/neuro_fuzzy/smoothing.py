"""The smooth sets, and the beliefs, that stand for sets of any shape."""

import math
from dataclasses import dataclass

import numpy as np

from controllers.design.neuro_fuzzy.knobs import SMOOTH
from controllers.execution.fuzzy.shapes import DIVISION, Shape
from controllers.execution.fuzzy.system import FuzzySet, Numbers, Output, Variable

SAMPLES = 2401
HALF_WIDTH = math.sqrt(2 * math.log(2))
"""Of a Gaussian at half its height, in sigmas."""
QUARTILES = 1.349
"""How many sigmas those of the normal distribution lie apart."""
BIAS = -0.5


@dataclass(frozen=True)
class _Flank:
    middle: float
    """Where the set is at half its height."""
    width: float
    """From a quarter of its height to three quarters."""


def smooth_sets(variable: Variable, shoulders: bool, divide: bool) -> dict[str, FuzzySet]:
    """Gaussians that cross half height where the sets do. Outer ones may be sigmoids, and three a division."""
    if all(s.shape in SMOOTH for s in variable.sets.values()):
        return variable.sets
    flanks = {name: _flanks(variable, name) for name in variable.sets}
    order = sorted(flanks, key=lambda name: bool(flanks[name][0]) - bool(flanks[name][1]))
    match [flanks[name] for name in order]:
        case [(None, _Flank() as low), (_Flank(), _Flank()), (_Flank() as high, None)] if (
            divide and low.middle <= high.middle
        ):
            numbers = _tidy(low.middle, low.width / QUARTILES, high.middle, high.width / QUARTILES)
            return {name: FuzzySet(shape, numbers) for name, shape in zip(order, DIVISION, strict=True)}
    return {
        name: s if s.shape in SMOOTH else _smooth(s, *flanks[name], variable.span, shoulders)
        for name, s in variable.sets.items()
    }


def belief_of(output: Output, name: str) -> FuzzySet:
    """A shape's centroid and area are the centre and width, so that the beliefs weigh as the shapes did."""
    s = output.sets[name]
    if s.shape in (Shape.LINEAR, Shape.FORMULA):
        raise ValueError(f"{name} of {output.name} is a function of the inputs, and a belief has one centre.")
    if s.crisp:
        return s if s.shape == Shape.BELIEF else FuzzySet(Shape.BELIEF, (s.parameters[0], 1.0, BIAS))
    x, grades = _sampled(output, name)
    area = float(np.trapezoid(grades, x))
    centre = round(np.trapezoid(grades * x, x) / area / (x[1] - x[0]), 6) * (x[1] - x[0])
    return FuzzySet(Shape.BELIEF, (*_tidy(centre, area), BIAS))


def _smooth(
    s: FuzzySet, rise: _Flank | None, fall: _Flank | None, span: tuple[float, float], shoulders: bool
) -> FuzzySet:
    if rise and fall:
        centre, reach = (rise.middle + fall.middle) / 2, max(fall.middle - rise.middle, rise.width) / 2
    elif not (flank := rise or fall):
        return s
    elif shoulders:
        return FuzzySet(Shape.SIGMOID, _tidy(flank.middle, (1 if rise else -1) * math.log(9) / flank.width), s.height)
    else:
        centre = span[1] if rise else span[0]
        reach = max(abs(flank.middle - centre), flank.width)
    return FuzzySet(Shape.GAUSSIAN, _tidy(centre, reach / HALF_WIDTH), s.height)


def _flanks(variable: Variable, name: str) -> tuple[_Flank | None, _Flank | None]:
    """Its rise and its fall. A side that stays above half height to the end of the range has none."""
    x, grades = _sampled(variable, name)
    grades = grades / grades.max()

    def flank(x: Numbers, grades: Numbers) -> _Flank | None:
        if grades[0] > 0.5:
            return None
        climb = np.maximum.accumulate(grades)
        # The slight tilt makes level stretches rise, as interpolation needs.
        quarter, half, most = np.interp([0.25, 0.5, 0.75], climb + np.linspace(0, 1e-12, len(x)), x).tolist()
        step = abs(x[1] - x[0])
        return _Flank(round(half / step, 6) * step, max(abs(most - quarter), step * SAMPLES / 100))

    return flank(x, grades), flank(x[::-1], grades[::-1])


def _sampled(variable: Variable, name: str) -> tuple[Numbers, Numbers]:
    x = np.linspace(*variable.span, SAMPLES)
    grades = variable.sets[name].grades(x)
    if np.count_nonzero(grades) < 2:
        raise ValueError(f"{name} of {variable.name} has no width within the range, so no smooth set is like it.")
    return x, grades


def _tidy(*numbers: float) -> tuple[float, ...]:
    return tuple(float(f"{x:.6g}") + 0.0 for x in numbers)
