"""A network's numbers as one vector, and how far each may move while the rules keep their meaning."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from controllers.execution.fuzzy.layout import parameter_places, set_numbers
from controllers.execution.fuzzy.rules import Given, Hedged, Is, Premise, leaves
from controllers.execution.fuzzy.shapes import DIVISION, Shape
from controllers.execution.fuzzy.system import Numbers, System, Variable

Layer = Literal["sets", "certainties", "conclusions"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
SMOOTH = (Shape.GAUSSIAN, Shape.BELL, Shape.SIGMOID, *DIVISION)
"""The input sets that training moves."""
FAINT = 1e-9
"""The least weight. A rule at zero would not fire, and so could never come back."""
SUREST = 3.0
RATIO = 5.0
"""By how much one training may widen or narrow a set."""

_Variable = TypeVar("_Variable", bound=Variable)


class Knobs:
    """The vector is the block's `parameters` and then its `weights`."""

    def __init__(self, system: System, layers: Collection[Layer] = LAYERS) -> None:
        self.system, self._places = system, parameter_places(system)
        numbers = set_numbers(system)
        degrees = [x.degree for rule in system.rules for x in leaves(rule.premise) if isinstance(x, Given)]
        self.first_degree, self.first_weight = len(numbers), len(numbers) + len(degrees)
        self.start: Numbers = np.array([*numbers, *degrees, *(rule.weight for rule in system.rules)])
        self.low, self.high = self.start.copy(), self.start.copy()
        self.by_ratio = np.zeros(len(self.start), bool)
        self.solved: dict[str, list[range]] = {}
        """For each output whose conclusions least squares can find, where each one's numbers are."""
        if "sets" in layers:
            for variable in system.inputs.values():
                if variable.name != system.recogniser:
                    self._free_sets(variable)
        if "conclusions" in layers:
            for output in system.outputs.values():
                if output.believed:
                    self._free_sets(output)
                else:
                    self.solved[output.name] = [self._places[output.name, name] for name in output.sets]
        if "certainties" in layers:
            self._free_certainties()

    @property
    def free(self) -> NDArray[np.intp]:
        """The places of the numbers that a search moves."""
        return np.flatnonzero(self.low < self.high)

    def rounded(self, numbers: Numbers) -> Numbers:
        """The free numbers with few digits, so that the rules can be read and still are the network exactly."""
        low, high = self.low[self.free], self.high[self.free]
        sizes = np.where(self.by_ratio[self.free], numbers, high - low)
        digits = 3 - np.floor(np.log10(sizes)).astype(int)
        short = [round(x, n) + 0.0 for x, n in zip(numbers.tolist(), digits.tolist(), strict=True)]
        return np.clip(short, low, high)

    def turned(self, vector: Numbers) -> System:
        """The system with these numbers."""
        system, numbers = self.system, vector.tolist()
        degrees = iter(numbers[self.first_degree :])
        rules = tuple(
            replace(rule, premise=_with_degrees(rule.premise, degrees), weight=weight * (weight > FAINT))
            for rule, weight in zip(system.rules, numbers[self.first_weight :], strict=True)
        )
        inputs = {name: self._with_sets(variable, numbers) for name, variable in system.inputs.items()}
        outputs = {name: self._with_sets(output, numbers) for name, output in system.outputs.items()}
        return replace(system, inputs=inputs, outputs=outputs, rules=rules)

    def _with_sets(self, variable: _Variable, numbers: list[float]) -> _Variable:
        sets = {
            name: replace(s, parameters=tuple(numbers[i] for i in self._places[variable.name, name]))
            for name, s in variable.sets.items()
        }
        return replace(variable, sets=sets)

    def _free_sets(self, variable: Variable) -> None:
        centres = []
        for name, s in variable.sets.items():
            if s.shape not in (*SMOOTH, Shape.BELIEF) or s.shape in DIVISION[1:]:
                continue
            for i, at in enumerate(self._places[variable.name, name]):
                if i == 0 or (i == 2 and s.shape in DIVISION):
                    centres.append(at)
                elif i == 2 and s.shape == Shape.BELIEF:
                    self.low[at], self.high[at] = min(self.start[at], -1.0), max(self.start[at], 0.0)
                else:
                    self.low[at], self.high[at] = sorted((self.start[at] / RATIO, self.start[at] * RATIO))
                    self.by_ratio[at] = self.start[at] > 0
        # No centre passes half way to its neighbour, so "low" stays below "high".
        centres.sort(key=self.start.__getitem__)
        if len(at_first := self.start[centres]):
            low, high = variable.span
            low, high = min(low - (high - low) / 2, at_first[0]), max(high + (high - low) / 2, at_first[-1])
            edges = np.r_[low, (at_first[1:] + at_first[:-1]) / 2, high]
            self.low[centres], self.high[centres] = edges[:-1], edges[1:]

    def _free_certainties(self) -> None:
        degrees = slice(self.first_degree, self.first_weight)
        self.low[degrees], self.high[degrees] = 0.0, 1.0
        for at, rule in enumerate(self.system.rules, self.first_weight):
            outputs = [self.system.outputs[conclusion.output] for conclusion in rule.conclusions]
            if any(output.believed for output in outputs):
                most = SUREST if all(output.aggregation.name == "SUM" for output in outputs) else 1.0
                self.low[at], self.high[at] = FAINT, max(most, rule.weight)


def _with_degrees(premise: Premise, degrees: Iterator[float]) -> Premise:
    if isinstance(premise, Is):
        return premise
    if isinstance(premise, Given):
        return Given(next(degrees))
    if isinstance(premise, Hedged):
        return replace(premise, part=_with_degrees(premise.part, degrees))
    return replace(premise, parts=tuple(_with_degrees(part, degrees) for part in premise.parts))
