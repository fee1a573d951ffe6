"""A system as tables: its results on a grid, for a PLC to look up, and its relation matrix."""

import math

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate, without_memory
from controllers.execution.fuzzy.gaps import strength
from controllers.execution.fuzzy.norms import Or, both, hedged
from controllers.execution.fuzzy.rules import Is
from controllers.execution.fuzzy.system import Numbers, System, Variable

MOST_CELLS = 5_000_000


def axis(variable: Variable, points: int) -> Numbers:
    """The levels of a discrete universe, or else even points over the range."""
    return variable.levels if variable.step else np.linspace(*variable.span, points)


def grid(axes: list[Numbers]) -> Numbers:
    """Every combination, a row each, with the last axis changing fastest."""
    _within_limit([len(values) for values in axes])
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def lookup_table(system: System, points: int) -> tuple[Numbers, Numbers]:
    """Rows of inputs and rows of results, both in the plant's units."""
    _within_limit([len(v.levels) or points for v in system.inputs.values()])
    inputs = grid([np.sort(axis(v, points) / v.scale) for v in system.inputs.values()])
    return inputs, evaluate(without_memory(system), inputs)


def relation(system: System, name: str) -> Numbers:
    """The relation matrix of an output: an axis for each input's levels, and a last for the output's."""
    output = system.outputs[name]
    variables = [*system.inputs.values(), output]
    if continuous := [variable.name for variable in variables if not variable.step]:
        raise ValueError(f"a relation matrix needs discrete universes. Give {continuous[0]} a step.")
    if output.weighted or output.aggregation != Or.MAX:
        raise ValueError(f'a relation matrix joins sets by max, and {name} does not. Write aggregation = "max".')
    shape = [len(variable.levels) for variable in variables]
    _within_limit(shape)
    grades = {
        Is(v.name, key): s.grades(v.levels).reshape(-1, *[1] * (len(variables) - 1 - i))
        for i, v in enumerate(variables)
        for key, s in v.sets.items()
    }
    matrix = np.zeros(shape)
    for rule in system.rules:
        for conclusion in (c for c in rule.conclusions if c.output == name):
            concluded = grades[Is(name, conclusion.set)]
            for hedge in reversed(conclusion.hedges):
                concluded = hedged(hedge, concluded)
            degree = rule.weight * strength(system, rule.premise, grades)
            matrix = np.maximum(matrix, both(output.implication, degree, concluded))
    return matrix


def _within_limit(shape: list[int]) -> None:
    if math.prod(shape) > MOST_CELLS:
        size = " x ".join(map(str, shape))
        raise ValueError(f"a table of {size} has more than {MOST_CELLS:,} cells. Take fewer points.")
