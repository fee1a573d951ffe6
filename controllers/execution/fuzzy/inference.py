"""The compiled inference: from the inputs to the rules that fire, and from those to each output."""

import math

from controllers.execution.block import Fields, clip
from controllers.execution.expressions.operations import evaluate
from controllers.execution.fuzzy import columns as c
from controllers.execution.fuzzy.norms import Or, both, either, hedged
from controllers.execution.fuzzy.outline import exact_centroid
from controllers.execution.fuzzy.sampling import sampled_value
from controllers.execution.fuzzy.shapes import Shape, grade, sigmoid
from controllers.execution.fuzzy.system import Defuzzifier


def fuzzify(b: Fields) -> None:
    """Fill `degrees`."""
    axes, sets, degrees, parameters = b.axes, b.input_sets, b.degrees, b.parameters
    for i in range(len(axes)):
        low, high, levels = axes[i, c.LOW], axes[i, c.HIGH], axes[i, c.POINTS]
        x = clip(b.inputs[i] * b.input_scales[i], low, high)
        if levels and low <= x:
            # Halves go away from zero, so that a symmetric rule base stays symmetric.
            place = (x - low) * (levels - 1) / (high - low)
            level = math.floor(place + 0.5) if x >= 0 else math.ceil(place - 0.5)
            x = b.points[int(axes[i, c.FIRST_POINT]) + level]
        b.values[i] = x
        first = int(axes[i, c.FIRST_SET])
        for s in range(first, first + int(axes[i, c.SETS])):
            shape, at, count = int(sets[s, c.SHAPE]), int(sets[s, c.FIRST]), int(sets[s, c.COUNT])
            degrees[s] = sets[s, c.HEIGHT] * grade(shape, parameters, at, count, x)
    nodes = b.nodes
    for n in range(len(nodes)):
        kind, left, right = int(nodes[n, c.KIND]), int(nodes[n, c.LEFT]), int(nodes[n, c.RIGHT])
        if kind == c.BOTH:
            degree = both(int(b.conjunction), degrees[left], degrees[right])
        elif kind == c.EITHER:
            degree = either(int(b.disjunction), degrees[left], degrees[right])
        elif kind == c.GIVEN:
            degree = parameters[left]
        else:
            degree = hedged(kind, degrees[left])
        degrees[len(sets) + 1 + n] = degree


def fire(b: Fields) -> int:
    """List each rule that fires, with its strength, in `fired`. Returns how many."""
    tree, degrees, partial, fired, weights = b.tree, b.degrees, b.partial, b.fired, b.weights
    method, weakest = int(b.conjunction), b.weakest
    count = row = 0
    while row < len(tree):
        degree = degrees[int(tree[row, c.DEGREE])]
        if degree == 0.0:
            row = int(tree[row, c.SKIP])
            continue
        depth, rule = int(tree[row, c.DEPTH]), int(tree[row, c.RULE])
        if depth > 0:
            degree = both(method, partial[depth - 1], degree)
        partial[depth] = degree
        if rule >= 0 and degree * weights[rule] > weakest:
            fired[count, 0], fired[count, 1] = rule, degree * weights[rule]
            count += 1
        row += 1
    return count


def conclude(b: Fields, o: int, fired: int) -> float:
    """The value of an output, in the units of its sets. NaN in a gap for which nothing stands in."""
    output = b.outputs[o]
    method = int(output[c.METHOD])
    weighted = method >= Defuzzifier.WEIGHTED_AVERAGE
    active = activate(b, o, fired, weighted)
    if weighted:
        value = weighted_value(b, output, active)
    elif method == c.EXACT:
        value = exact_centroid(b, output, active)
    else:
        value = sampled_value(b, output, active)
    # A formula that fails is a fault, not a gap in the rules.
    if math.isnan(value) and not (weighted and active):
        value = b.last[o] if output[c.HOLD] and not math.isnan(b.last[o]) else output[c.DEFAULT]
    value = clip(value, output[c.LOW], output[c.HIGH])
    if math.isfinite(value):
        b.last[o] = value
    b.values[len(b.axes) + o] = value
    return value


def activate(b: Fields, o: int, fired: int, weighted: bool) -> int:
    """List the sets that the rules conclude, with their strengths, in `active`. Returns how many."""
    first, sets = int(b.outputs[o, c.FIRST_SET]), b.outputs[o, c.SETS]
    aggregation = int(b.outputs[o, c.AGGREGATION])
    rules, conclusions, beliefs, active = b.fired, b.conclusions, b.beliefs, b.active
    # Under max, only the strongest rule of a set counts, so each set is drawn once.
    merge = weighted or aggregation == Or.MAX
    count = 0
    for i in range(fired):
        number, strength = conclusions[int(rules[i, 0]), o] + 0.5, rules[i, 1]
        if 0 <= number < sets:
            s = first + int(number)
            if not (merge and beliefs[s]):
                active[count, 0], active[count, 1] = s, strength
                count += 1
            beliefs[s] = either(aggregation, beliefs[s], strength)
    for i in range(count):
        s = int(active[i, 0])
        if merge:
            active[i, 1] = beliefs[s]
        beliefs[s] = 0.0
    return count


def weighted_value(b: Fields, output: Fields, active: int) -> float:
    method = int(output[c.METHOD])
    if method == Defuzzifier.BELIEF:
        return _believed(b, output, active)
    total = weights = 0.0
    for i in range(active):
        total += b.active[i, 1] * centre(b, int(b.active[i, 0]))
        weights += b.active[i, 1]
    return total if method == Defuzzifier.WEIGHTED_SUM and active else total / weights


def _believed(b: Fields, output: Fields, active: int) -> float:
    """Belief propagation: sum(h d a) / sum(d a), for centres h, widths d and beliefs a."""
    supports, p, first = b.beliefs, b.parameters, int(output[c.FIRST_SET])
    for i in range(active):
        supports[int(b.active[i, 0])] = b.active[i, 1]
    moment = area = 0.0
    for s in range(first, first + int(output[c.SETS])):
        at = int(b.output_sets[s, c.FIRST])
        part = p[at + 1] * sigmoid(supports[s], -p[at + 2], output[c.STEEPNESS])
        moment, area, supports[s] = moment + p[at] * part, area + part, 0.0
    return moment / area


def centre(b: Fields, s: int) -> float:
    sets, p, values = b.output_sets, b.parameters, b.values
    shape, at, count = int(sets[s, c.SHAPE]), int(sets[s, c.FIRST]), int(sets[s, c.COUNT])
    if shape == Shape.LINEAR:
        value = p[at + count - 1]
        for i in range(count - 1):
            value += p[at + i] * values[i]
        return value
    if shape == Shape.FORMULA:
        value = math.nan
        for i in range(at, at + count):
            op = b.operations[i]
            value = evaluate(int(op[0]), values, int(op[2]), int(op[3]), int(op[4]), 0.0)
            values[int(op[1])] = value = value if math.isfinite(value) else math.nan
        return value
    if shape <= Shape.RECTANGLE or shape == Shape.PI:
        return (p[at + (count - 1) // 2] + p[at + count // 2]) / 2
    return p[at]
