"""A block that runs the fuzzy engine on a row of a table, and passes the error back through its layers."""

import math
from typing import ClassVar

import numpy as np
from pydantic import InstanceOf

from controllers.execution.block import Block, Fields, Fixed, Memory, State
from controllers.execution.fuzzy import columns as c
from controllers.execution.fuzzy.inference import activate, centre, fire, fuzzify, weighted_value
from controllers.execution.fuzzy.layout import layout
from controllers.execution.fuzzy.norms import And, Hedge, Or
from controllers.execution.fuzzy.shapes import Shape, cumulative, sigmoid
from controllers.execution.fuzzy.system import Defuzzifier, System

IN_A_GAP = 100.0
"""The squared error of a row that has no value, in variances of its target."""


class Settings(Block):
    system: InstanceOf[System]
    rows: int

    results: ClassVar = ()

    def memory(self, period: float) -> Memory:
        memory = layout(self.system, period)
        shapes = {name: np.shape(field.value) for name, field in memory.items() if isinstance(field, Fixed)}
        inputs, outputs, sets = len(self.system.inputs), len(self.system.outputs), shapes["beliefs"]
        tree = memory["tree"]
        assert isinstance(tree, Fixed)
        arrays = {
            "table": (self.rows, inputs + outputs),
            "inputs": inputs,
            "emphasis": outputs,
            "support": sets,
            "shares": sets,
            "support_slopes": sets,
            "degree_slopes": shapes["degrees"],
            "parameter_slopes": shapes["parameters"],
            "weight_slopes": shapes["weights"],
        }
        memory |= {name: Fixed(np.zeros(shape)) for name, shape in arrays.items()}
        memory["clauses"] = Fixed(_clauses(np.asarray(tree.value), len(self.system.rules)))
        return memory | {"row": State(), "error": State(), "backward": Fixed(0.0)}


def _clauses(tree: Fields, rules: int) -> Fields:
    """A row for each rule: how many clauses it has, and the place of each in `degrees`."""
    table, path = np.zeros((rules, 2 + int(tree[:, c.DEPTH].max()))), list[int]()
    for degree, depth, rule in tree[:, [c.DEGREE, c.DEPTH, c.RULE]].astype(int).tolist():
        path[depth:] = [degree]
        if rule >= 0:
            table[rule, : depth + 2] = len(path), *path
    return table


def step(b: Fields, dt: float) -> None:
    """Adds the next row's squared error to `error` and, if `backward`, its slopes to those of the numbers."""
    row, inputs = int(b.row), len(b.inputs)
    b.row += 1
    for i in range(inputs):
        b.inputs[i] = b.table[row, i]
    for s in range(len(b.support)):
        b.support[s] = b.shares[s] = b.support_slopes[s] = 0.0
    fuzzify(b)
    fired = fire(b)
    for o in range(len(b.outputs)):
        active = activate(b, o, fired, True)
        value = weighted_value(b, b.outputs[o], active)
        if not math.isfinite(value):
            b.error += IN_A_GAP
            continue
        miss = value - b.table[row, inputs + o]
        b.error += b.emphasis[o] * miss * miss
        if b.backward:
            for i in range(active):
                b.support[int(b.active[i, 0])] = b.active[i, 1]
            _through_output(b, b.outputs[o], value, 2.0 * b.emphasis[o] * miss)
    if b.backward:
        _through_rules(b, fired)
        _through_nodes(b)
        _through_sets(b)


def _through_output(b: Fields, output: Fields, value: float, slope: float) -> None:
    p, slopes, shares, steepness = b.parameters, b.parameter_slopes, b.shares, output[c.STEEPNESS]
    first, believed = int(output[c.FIRST_SET]), int(output[c.METHOD]) == Defuzzifier.BELIEF
    total = 0.0
    for s in range(first, first + int(output[c.SETS])):
        at = int(b.output_sets[s, c.FIRST])
        shares[s] = p[at + 1] * sigmoid(b.support[s], -p[at + 2], steepness) if believed else b.support[s]
        total += shares[s]
    for s in range(first, first + int(output[c.SETS])):
        at, count = int(b.output_sets[s, c.FIRST]), int(b.output_sets[s, c.COUNT])
        pull = slope * (centre(b, s) - value) / total
        if believed:
            belief = shares[s] / p[at + 1]
            b.support_slopes[s] = pull * p[at + 1] * steepness * belief * (1.0 - belief)
            slopes[at] += slope * shares[s] / total
            slopes[at + 1] += pull * belief
            slopes[at + 2] += b.support_slopes[s]
        else:
            b.support_slopes[s] = pull
            for i in range(count):
                slopes[at + i] += slope * shares[s] / total * (b.values[i] if i < count - 1 else 1.0)
        shares[s] /= total


def _through_rules(b: Fields, fired: int) -> None:
    degrees, slopes = b.degrees, b.degree_slopes
    for d in range(len(slopes)):
        slopes[d] = 0.0
    for i in range(fired):
        rule, given = int(b.fired[i, 0]), b.fired[i, 1]
        slope = 0.0
        for o in range(len(b.outputs)):
            if b.conclusions[rule, o] >= 0:
                s = int(b.outputs[o, c.FIRST_SET] + b.conclusions[rule, o])
                slope += b.support_slopes[s] * _of_either(int(b.outputs[o, c.AGGREGATION]), given, b.support[s])
        b.weight_slopes[rule] += slope * given / b.weights[rule]
        least = int(b.clauses[rule, 1])
        for k in range(1, 1 + int(b.clauses[rule, 0])):
            d = int(b.clauses[rule, k])
            if int(b.conjunction) == And.PRODUCT:
                slopes[d] += slope * (given / degrees[d])
            elif degrees[d] < degrees[least]:
                least = d
        if int(b.conjunction) == And.MIN:
            slopes[least] += slope * b.weights[rule]


def _of_either(method: int, part: float, whole: float) -> float:
    """How an `or` of any number of parts follows one of them."""
    if method == Or.MAX:
        return 1.0 if part == whole else 0.0
    if method == Or.PROBABILISTIC:
        return (1.0 - whole) / (1.0 - part) if part < 1.0 else 0.0
    return 1.0


def _through_nodes(b: Fields) -> None:
    nodes, degrees, slopes = b.nodes, b.degrees, b.degree_slopes
    for n in range(len(nodes) - 1, -1, -1):
        kind, left, right = int(nodes[n, c.KIND]), int(nodes[n, c.LEFT]), int(nodes[n, c.RIGHT])
        slope = slopes[len(b.input_sets) + 1 + n]
        if kind == c.GIVEN:
            b.parameter_slopes[left] += slope
            continue
        x, y = degrees[left], degrees[right]
        if kind > 0:
            slopes[left] += slope * _of_hedge(kind, x)
        elif kind == c.BOTH and int(b.conjunction) == And.PRODUCT:
            slopes[left] += slope * y
            slopes[right] += slope * x
        elif kind == c.BOTH or int(b.disjunction) == Or.MAX:
            slopes[left if (x < y) == (kind == c.BOTH) else right] += slope
        else:
            overlap = 1.0 if int(b.disjunction) == Or.PROBABILISTIC else 0.0
            slopes[left] += slope * (1.0 - overlap * y)
            slopes[right] += slope * (1.0 - overlap * x)


def _of_hedge(hedge: int, x: float) -> float:
    if hedge == Hedge.NOT:
        return -1.0 if x <= 1.0 else 0.0
    if hedge == Hedge.VERY:
        return 2.0 * x
    near = x if hedge == Hedge.SOMEWHAT else min(x, 1.0 - x)
    if near <= 0.0:
        return 0.0
    if hedge == Hedge.EXTREMELY:
        return 4.0 * near
    return 0.5 / math.sqrt(near if hedge == Hedge.SOMEWHAT else 2.0 * near)


def _through_sets(b: Fields) -> None:
    sets, p, slopes = b.input_sets, b.parameters, b.parameter_slopes
    for i in range(len(b.axes)):
        x, first = b.values[i], int(b.axes[i, c.FIRST_SET])
        for s in range(first, first + int(b.axes[i, c.SETS])):
            shape, at = int(sets[s, c.SHAPE]), int(sets[s, c.FIRST])
            g, slope = b.degrees[s] / sets[s, c.HEIGHT], b.degree_slopes[s] * sets[s, c.HEIGHT]
            if shape == Shape.GAUSSIAN:
                z = (x - p[at]) / p[at + 1]
                slopes[at] += slope * g * z / p[at + 1]
                slopes[at + 1] += slope * g * z * z / p[at + 1]
            elif shape == Shape.SIGMOID:
                slopes[at] -= slope * g * (1.0 - g) * p[at + 1]
                slopes[at + 1] += slope * g * (1.0 - g) * (x - p[at])
            elif shape == Shape.BELL and x != p[at]:
                flank = 2.0 * slope * g * (1.0 - g)
                slopes[at] += flank * p[at + 2] / (x - p[at])
                slopes[at + 1] += flank * p[at + 2] / p[at + 1]
                slopes[at + 2] -= flank * math.log(abs((x - p[at]) / p[at + 1]))
            elif shape == Shape.BELOW:
                _through_division(b, s, at, x)


def _through_division(b: Fields, s: int, at: int, x: float) -> None:
    p, slopes = b.parameters, b.parameter_slopes
    low, normal, high = b.degree_slopes[s], b.degree_slopes[s + 1], b.degree_slopes[s + 2]
    z1, z2 = (p[at] - x) / p[at + 1], (x - p[at + 2]) / p[at + 3]
    below, above = cumulative(z1), cumulative(z2)
    if below + above > 1.0:
        apart = (low - high) / (below + above) ** 2
        first, second = apart * above, -apart * below
    else:
        first, second = low - normal, high - normal
    first *= math.exp(-0.5 * z1 * z1) / (math.sqrt(math.tau) * p[at + 1])
    second *= math.exp(-0.5 * z2 * z2) / (math.sqrt(math.tau) * p[at + 3])
    slopes[at] += first
    slopes[at + 1] -= first * z1
    slopes[at + 2] -= second
    slopes[at + 3] -= second * z2
