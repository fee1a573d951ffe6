"""Guesses at the least cost from a quadratic that is fitted to the latest children around the best."""

from functools import cache
from typing import Any

import numpy as np

from controllers.design.genetic.selection import Numbers

MOST_FOR_BOWL = 12
"""Genes. With more, the fit needs children from too long ago."""
MEMORY = 5
"""Children that are remembered, for each term of the quadratic."""
FITTED = 2
"""How many of them it is fitted to, for each term."""
CLIFF = 6.0


def terms(genes: int) -> int:
    return (genes + 1) * (genes + 2) // 2


def bottoms(points: Numbers, costs: Numbers, reach: float) -> Numbers:
    """A step from the best towards the bottom, and half of it, each drawn in to within `reach` of zero. Or none."""
    genes, best = points.shape[1], costs.argmin()
    distances = ((points - points[best]) ** 2).sum(axis=1)
    near = distances.argsort(kind="stable")[: FITTED * terms(genes)]
    if len(near) < terms(genes) + genes or costs[best] == np.inf:
        return points[:0]
    rise = costs[near] - costs[best]
    if not 0 < (usual := np.sort(rise)[len(rise) // 3]) < np.inf:
        return points[:0]
    around = np.ones((len(near), genes + 1))
    around[:, 1:] = points[near] - points[best]
    rows, columns = _pairs(genes)
    # Errors count relative to the rise, and a cliff counts as a slope, or it would bend the whole fit.
    weights = usual / (usual + np.minimum(rise, CLIFF * usual))
    basis = around[:, rows] * around[:, columns] * weights[:, np.newaxis]
    form = np.zeros((genes + 1, genes + 1))
    form[rows, columns] = np.linalg.lstsq(basis, 1 - weights)[0]
    form += form.T
    curvatures, axes = np.linalg.eigh(form[1:, 1:])
    if not curvatures[-1] > 0:
        return points[:0]
    step = axes @ (form[0, 1:] @ axes / -np.maximum(np.abs(curvatures), 1e-3 * curvatures[-1]))
    step *= np.sqrt(min(distances[near[: 2 * genes]].mean() / (step @ step + 1e-300), 1.0))
    guesses = points[best] + np.outer([1.0, 0.5], step)
    return guesses * (reach / np.maximum(np.sqrt((guesses**2).sum(axis=1, keepdims=True)), reach))


@cache
def _pairs(genes: int) -> Any:
    return np.triu_indices(genes + 1)
