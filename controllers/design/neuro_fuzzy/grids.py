"""Networks for which there are only examples: even sets over each column's range, and a rule for each combination."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from controllers.design.neuro_fuzzy.lesson import Examples
from controllers.design.neuro_fuzzy.melting import combinations, melt
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.rules import Conclusion, Rule
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import Defuzzifier, FuzzySet, Numbers, Output, System, Variable

MARGIN = 0.1
"""Of its range. Further than this beyond the examples, an input is clipped."""

_NAMES = {
    2: ("low", "high"),
    3: ("low", "normal", "high"),
    4: ("lowest", "low", "high", "highest"),
    5: ("lowest", "low", "normal", "high", "highest"),
}


def anfis_grid(examples: Examples, inputs: Sequence[str], outputs: Sequence[str], sets: int) -> System:
    """Each rule starts by concluding the one linear model that fits best."""
    system = _inputs(examples, inputs, sets)
    premises = combinations(system)
    middle = examples.inputs.mean(axis=0)
    spread = examples.inputs.std(axis=0)
    factors = np.linalg.lstsq((examples.inputs - middle) / spread, examples.targets, rcond=1e-8)[0].T / spread
    lines = np.column_stack([factors, examples.targets.mean(axis=0) - factors @ middle]).tolist()
    names = [f"f{n + 1}" for n in range(len(premises))]
    for name, line in zip(outputs, lines, strict=True):
        system.outputs[name] = _output(name, dict.fromkeys(names, FuzzySet(Shape.LINEAR, tuple(line))))
    rules = tuple(
        Rule(premise, tuple(Conclusion(output, name) for output in outputs))
        for premise, name in zip(premises, names, strict=True)
    )
    return _widened(melt(replace(system, rules=rules), "anfis"))


def candidate_grid(
    examples: Examples, inputs: Sequence[str], outputs: Sequence[str], sets: int, conclusions: int
) -> System:
    system = _inputs(examples, inputs, sets)
    for name, column in zip(outputs, examples.targets.T, strict=True):
        system.outputs[name] = _output(
            name, {key: FuzzySet(Shape.SINGLETON, (x,)) for key, x in _even(column, conclusions)}
        )
    return _widened(melt(system, "weighted"))


def _inputs(examples: Examples, names: Sequence[str], sets: int) -> System:
    inputs = {}
    for name, column in zip(names, examples.inputs.T, strict=True):
        step = float(np.ptp(column)) / (sets - 1)
        triangles = {key: FuzzySet(Shape.TRIANGLE, (x - step, x, x + step)) for key, x in _even(column, sets)}
        inputs[name] = Variable(name=name, range=(float(column.min()), float(column.max())), sets=triangles, clip=True)
    return System("", inputs, {}, (), And.PRODUCT, Or.PROBABILISTIC)


def _output(name: str, sets: dict[str, FuzzySet]) -> Output:
    return Output(name=name, range=None, sets=sets, defuzzifier=Defuzzifier.WEIGHTED_AVERAGE, aggregation=Or.SUM)


def _even(column: Numbers, count: int) -> list[tuple[str, float]]:
    names = _NAMES.get(count) or [f"level{n + 1}" for n in range(count)]
    return list(zip(names, np.linspace(column.min(), column.max(), count).tolist(), strict=True))


def _widened(system: System) -> System:
    for name, variable in system.inputs.items():
        low, high = variable.span
        margin = MARGIN * (high - low)
        digits = 1 - math.floor(math.log10(margin))
        system.inputs[name] = replace(variable, range=(round(low - margin, digits), round(high + margin, digits)))
    return system
