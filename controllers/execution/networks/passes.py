"""The forward and the backward pass, for the scan and for training alike.

`units` has a row for each input and neuron, and a column for each sample; the scan has one. Each row of `layers` is
(source, first, stop): the neurons from `first` up to `stop` read all the units from `source` up to `first`.
`weights` holds, neuron after neuron, a bias and then a weight for each unit that it reads.
"""

from typing import Any

from controllers.execution.block import clip


def tanh(x: float) -> float:
    """Within 1e-15 of the C library's, but in plain arithmetic: it vectorises, and is the same on every machine."""
    x = clip(x, -20.0, 20.0) / 8
    square = x * x
    # Lambert's continued fraction for tanh(x / 8), and three times tanh(2 a) = 2 t / (1 + t²).
    above = x * (135135.0 + square * (17325.0 + square * (378.0 + square)))
    below = 135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0))
    for _ in range(3):
        above, below = 2 * above * below, above * above + below * below
    return above / below


def forward(layers: Any, weights: Any, units: Any) -> None:
    """From the inputs' rows, fill in all the others. The last layer is linear."""
    at, samples = 0, range(units.shape[1])
    for layer in range(len(layers)):
        source, first, stop = int(layers[layer, 0]), int(layers[layer, 1]), int(layers[layer, 2])
        for neuron in range(first, stop):
            bias = weights[at]
            for s in samples:
                units[neuron, s] = bias
            _add_weighted(units, neuron, source, first, weights, at + 1, 1)
            at += 1 + first - source
            if layer + 1 < len(layers):
                for s in samples:
                    units[neuron, s] = tanh(units[neuron, s])


def backward(layers: Any, weights: Any, units: Any, slopes: Any) -> None:
    """From the outputs' rows of `slopes`, fill in the slope by each neuron's sum, and by each input."""
    end, samples = len(weights), range(units.shape[1])
    for unit in range(int(layers[len(layers) - 1, 1])):
        for s in samples:
            slopes[unit, s] = 0.0
    for layer in range(len(layers) - 1, -1, -1):
        source, first, stop = int(layers[layer, 0]), int(layers[layer, 1]), int(layers[layer, 2])
        if layer + 1 < len(layers):
            for neuron in range(first, stop):
                for s in samples:
                    slopes[neuron, s] *= 1 - units[neuron, s] * units[neuron, s]
        width = 1 + first - source
        end -= width * (stop - first)
        for unit in range(source, first):
            _add_weighted(slopes, unit, first, stop, weights, end + 1 + unit - source, width)


def _add_weighted(rows: Any, into: int, row: int, stop: int, weights: Any, at: int, stride: int) -> None:
    """Four rows at a time, which saves three of four trips to memory."""
    while row + 4 <= stop:
        w0, w1, w2, w3 = weights[at], weights[at + stride], weights[at + 2 * stride], weights[at + 3 * stride]
        for s in range(rows.shape[1]):
            rows[into, s] += (w0 * rows[row, s] + w1 * rows[row + 1, s]) + (
                w2 * rows[row + 2, s] + w3 * rows[row + 3, s]
            )
        row, at = row + 4, at + 4 * stride
    while row < stop:
        w0 = weights[at]
        for s in range(rows.shape[1]):
            rows[into, s] += w0 * rows[row, s]
        row, at = row + 1, at + stride
