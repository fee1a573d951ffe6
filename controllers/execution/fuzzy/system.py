"""A fuzzy system, whichever file it came from. Each part refuses what makes no sense, with ValueError."""

import math
import re
from dataclasses import dataclass, field
from enum import IntEnum, auto
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from controllers.execution.expressions.syntax import Expression
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.rules import Rule
from controllers.execution.fuzzy.shapes import DIVISION, PARAMETERS, Shape, grade

MOST_POINTS = 100_000
MOST_SAMPLES = 2_000_000
FINE = 1000
"""The resolution of an output that states none and has no exact centroid."""
STEEPNESS = 8.0
"""With a bias of -0.5, a belief then runs from 0.02 without support to 0.98 with one certain rule."""

Numbers: TypeAlias = NDArray[np.float64]


class Defuzzifier(IntEnum):
    CENTROID = 0
    BISECTOR = auto()
    MEAN_OF_MAXIMA = auto()
    SMALLEST_OF_MAXIMA = auto()
    LARGEST_OF_MAXIMA = auto()
    WEIGHTED_AVERAGE = auto()
    WEIGHTED_SUM = auto()
    BELIEF = auto()


CLASSIC = [method for method in Defuzzifier if method != Defuzzifier.BELIEF]
"""The defuzzifiers that other tools have too."""


class Convention(IntEnum):
    """Whose numbers to give, where tools differ: in sampling, in ties, and in the weakest rule that fires."""

    HIL = 0
    MATLAB = auto()
    FUZZYLITE = auto()


FUZZYLITE_EPSILON = 1e-6
"""fuzzylite takes numbers this close for equal, so a weaker rule does not fire."""

_RISING = (Shape.TRIANGLE, Shape.TRAPEZOID, Shape.RECTANGLE, Shape.S, Shape.Z)
_CENTRED = (*_RISING[:3], Shape.PI, Shape.GAUSSIAN, Shape.BELL, Shape.COSINE, Shape.SPIKE)


def identifier(name: str) -> str:
    """A name from another tool, as expressions and rules can spell it."""
    word = re.sub(" +", "_", "".join(letter if f"_{letter}".isidentifier() else " " for letter in name.strip()))
    return word if word.isidentifier() else f"_{word}"


@dataclass(frozen=True)
class FuzzySet:
    shape: Shape
    parameters: tuple[float, ...] = ()
    height: float = 1.0
    formula: Expression | None = None

    def __post_init__(self) -> None:
        shape, p, kind = self.shape, self.parameters, "division" if self.shape in DIVISION else self.shape.name.lower()
        names = PARAMETERS.get(shape, ())
        if names and len(p) != len(names):
            raise ValueError(f"a {kind} takes {len(names)} numbers ({', '.join(names)}), not {len(p)}.")
        if any(math.isnan(x) or (abs(x) > 1e100 and not (math.isinf(x) and shape < Shape.RAMP)) for x in p):
            raise ValueError(f"the numbers of a {kind} must be finite, and under 1e100.")
        if not 0 < self.height <= 1:
            raise ValueError(f"the height is {self.height:g}. Write one above 0, up to 1.")
        if shape == Shape.POINTS:
            if len(p) < 2 or len(p) % 2:
                raise ValueError("points come in pairs of a value and its grade.")
            if not all(0 <= y <= 1 for y in p[1::2]):
                raise ValueError("a grade lies outside 0 to 1.")
        runs = dict.fromkeys((Shape.POINTS, *DIVISION), (p[::2],)) | {Shape.PI: (p[:2], p[2:])}
        rising = runs.get(shape, [p] * (shape in _RISING))
        for before, after in (pair for run in rising for pair in pairwise(run)):
            if after < before:
                raise ValueError(f"its points are out of order: {after:g} follows {before:g}. Write the lowest first.")
        if shape in (Shape.RAMP, Shape.CONCAVE) and p[0] == p[1]:
            raise ValueError(f"the two points of a {kind} must differ.")
        for name, value in zip(names, p, strict=False):
            if (name == "sigma" and value == 0) or (value <= 0 and name == ("sigma" if shape in DIVISION else "width")):
                raise ValueError(f"its {name} is {value:g}. Write one above zero.")

    @property
    def crisp(self) -> bool:
        """Whether it is a Sugeno conclusion: a number, or a function of the inputs."""
        return self.shape >= Shape.SINGLETON

    @property
    def landmarks(self) -> list[float]:
        """The values at which its grade can reach or leave 0 or 1."""
        p = self.parameters
        if self.shape == Shape.POINTS:
            return list(p[::2])
        if self.shape == Shape.COSINE:
            return [p[0] - p[1] / 2, p[0], p[0] + p[1] / 2]
        names = PARAMETERS.get(self.shape, ())
        return [x for name, x in zip(names, p, strict=False) if name not in ("sigma", "width", "slope", "bias")]

    def grades(self, values: Numbers) -> Numbers:
        p = np.array(self.parameters)
        with np.errstate(all="ignore"):
            return self.height * np.array([grade(self.shape, p, 0, len(p), x) for x in values])


@dataclass(frozen=True, kw_only=True)
class Variable:
    name: str
    range: tuple[float, float] | None
    sets: dict[str, FuzzySet] = field(default_factory=dict)
    step: float | None = None
    """The distance between the levels of a discrete universe."""
    scale: float = 1.0
    clip: bool = False

    def __post_init__(self) -> None:
        if self.range and not -1e100 < self.range[0] < self.range[1] < 1e100:
            low, high = self.range
            raise ValueError(f"the range of {self.name}, {low:g} to {high:g}, must be finite and rise.")
        if not self.range and (self.step or self.clip):
            raise ValueError(f"{self.name} needs a range.")
        if self.range and self.step:
            steps = (self.range[1] - self.range[0]) / self.step
            if not 0.5 < steps < MOST_POINTS or abs(steps - round(steps)) > 1e-6:
                raise ValueError(f"the step must divide the range evenly, in {MOST_POINTS:,} levels at most.")
        if self.scale == 0:
            raise ValueError(f"the scale of {self.name} is zero.")
        corners = len(self.levels) or sum(len(s.parameters) for s in self.sets.values())
        if not isinstance(self, Output) and len(self.sets) * corners > MOST_SAMPLES // 10:
            raise ValueError(f"{self.name} has too many sets and points. Take fewer of either.")

    @property
    def span(self) -> tuple[float, float]:
        """Its range or, where it has none, the stretch that its sets mark out."""
        marks = [x for s in self.sets.values() for x in s.landmarks if math.isfinite(x)] or [0.0]
        low, high = self.range or (min(marks), max(marks))
        return (low, high) if low < high else (low - 1, high + 1)

    @property
    def division(self) -> tuple[float, ...]:
        """The numbers that its sets share, if they are a three-way division."""
        return next((s.parameters for s in self.sets.values() if s.shape in DIVISION), ())

    @property
    def levels(self) -> Numbers:
        """The values of a discrete universe, as they would be typed: 0.3, not 3 * 0.1."""
        if not self.step:
            return np.empty(0)
        low, high = self.span
        levels = np.linspace(low, high, round((high - low) / self.step) + 1)
        return np.round(levels, 9 - math.floor(math.log10(self.step))) + 0.0


@dataclass(frozen=True, kw_only=True)
class Output(Variable):
    defuzzifier: Defuzzifier = Defuzzifier.CENTROID
    implication: And = And.MIN
    aggregation: Or = Or.MAX
    steepness: float = STEEPNESS
    resolution: int | None = None
    default: float | None = None
    hold: bool = False
    incremental: bool = False
    per: float | None = None
    limits: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resolution is not None and not 2 <= self.resolution <= MOST_POINTS:
            raise ValueError(f"the resolution is {self.resolution}. Write one from 2 to {MOST_POINTS:,}.")
        if self.per and not self.incremental:
            raise ValueError("per is the time for an increment. Add incremental = true, or leave it out.")
        if self.hold and self.incremental:
            raise ValueError("hold would repeat the last increment for ever. Write default = 0 to stay put.")
        method = self.defuzzifier.name.lower()
        if self.believed and (self.hold or self.default is not None):
            raise ValueError("beliefs give a value even where no rule fires. Leave out default and hold.")
        if self.steepness != STEEPNESS and not self.believed:
            raise ValueError(f"steepness is that of beliefs, and {self.name} has none. Leave it out.")
        for name, s in self.sets.items():
            if self.believed != (s.shape == Shape.BELIEF):
                raise ValueError(
                    f"{name} does not suit the defuzzifier {method}. "
                    "Either each set is a { belief = [centre, width, bias] }, or none is."
                )
            if self.weighted:
                if not (s.crisp or (s.shape in _CENTRED and all(map(math.isfinite, s.parameters)))):
                    raise ValueError(f"{method} needs the centre of each set, and {name} has none.")
            elif s.shape > Shape.SINGLETON:
                raise ValueError(f"{name} is a function of the inputs, which needs a weighted defuzzifier.")
            elif s.crisp and not (s.parameters[0] in self.levels if self.step else self.singletons):
                raise ValueError(f"{method} would miss the singleton {name}, which has no area.")
        if not (self.weighted or self.singletons or self.range):
            raise ValueError(f"{self.name} needs a range, for its {method}.")
        if not self.weighted and len(self.sets) * len(self.points(Convention.HIL)) > MOST_SAMPLES:
            raise ValueError(f"sets times resolution is over {MOST_SAMPLES:,}. Lower the resolution.")

    @property
    def weighted(self) -> bool:
        return self.defuzzifier >= Defuzzifier.WEIGHTED_AVERAGE

    @property
    def believed(self) -> bool:
        return self.defuzzifier == Defuzzifier.BELIEF

    @property
    def singletons(self) -> bool:
        return bool(self.sets) and all(s.shape == Shape.SINGLETON for s in self.sets.values())

    def points(self, convention: Convention) -> Numbers:
        """Where its sets are sampled: MATLAB includes both ends; the others take the middle of each slice."""
        if self.step:
            return self.levels
        if self.singletons:
            return np.unique([s.parameters[0] for s in self.sets.values()])
        low, high = self.span
        if convention == Convention.MATLAB:
            return np.linspace(low, high, self.resolution or 101)
        slices = self.resolution or FINE
        return low + (np.arange(slices) + 0.5) * ((high - low) / slices)


@dataclass(frozen=True)
class System:
    name: str
    inputs: dict[str, Variable]
    outputs: dict[str, Output]
    rules: tuple[Rule, ...] = ()
    and_method: And = And.MIN
    or_method: Or = Or.MAX
    convention: Convention = Convention.HIL
    recogniser: str | None = None
    """The input that picks a block of rules. A rule of a block has that block's set as its first clause."""

    @property
    def weakest(self) -> float:
        """A rule fires when it is stronger than this."""
        return FUZZYLITE_EPSILON if self.convention == Convention.FUZZYLITE else 0.0
