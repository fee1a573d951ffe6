"""Who becomes a parent."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
TOURNAMENT = 3
PRESSURE = 2.0
"""Under roulette, the best has this many times the children of the average."""


def chances(selection: str, costs: Numbers) -> Numbers:
    """Each member's chance to be drawn. `costs` rise, and an infinite one is a failure."""
    size = len(costs)
    if selection == "truncation":
        shares = (np.arange(size) < max(size // 2, 2)).astype(float)
    elif selection == "tournament":
        # The winner is the member of rank i when all are drawn from i on, but not all from i + 1 on.
        shares = -np.diff(np.arange(size, -1.0, -1) ** TOURNAMENT)
    else:
        shares = _scaled_fitness(costs)
    return shares / shares.sum()


def _scaled_fitness(costs: Numbers) -> Numbers:
    """Linear scaling keeps the mean, and stretches as far towards PRESSURE as leaves no fitness negative."""
    sound = np.isfinite(costs)
    if not sound.any():
        return np.ones(len(costs))
    kept = costs[sound]
    fitness = kept[0] / kept if kept[0] > 0 else kept[-1] - kept
    mean, shares = fitness.mean(), sound.astype(float)
    if fitness[0] > mean > fitness[-1]:
        slope = min((PRESSURE - 1) / (fitness[0] - mean), 1 / (mean - fitness[-1]))
        shares[sound] = np.maximum(1 + slope * (fitness - mean), 0.0)
    return shares
