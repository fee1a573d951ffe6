"""Trains a self-organising map by Kohonen's batch rule, and gives its units their states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.design.networks.samples import Rows, Samples, held_back
from controllers.execution.compiler.kernels import offline_code
from controllers.execution.networks.kohonen import Map, Unit, check_states, match
from controllers.execution.networks.model import Numbers

EPOCHS = 30
MOST_UNITS = 2500
ORDERING_ROWS = 20_000
"""The epochs take a sample of this many rows. The units' states and reaches come from all rows."""
ALLOWANCE = 1.5
"""A unit's reach, in distances to the furthest of its own readings."""
STRAYS = 0.002
"""The share of a unit's readings that may be glitches, and so do not widen its reach."""


@dataclass(frozen=True)
class Mapped:
    map: Map
    shares: list[float]
    """Of the rows in each state."""
    typical: Numbers
    """For each state, the mean of each input."""
    unseen: float | None
    """The share of the held-back rows that a map without them takes for unseen."""
    agreement: float | None
    """The share of the labelled held-back rows to which that map gives their label."""


def train_map(
    samples: Samples,
    inputs: Sequence[str],
    shape: tuple[int, int],
    labels: Mapping[str, NDArray[np.bool_]] | int,
    seed: int,
) -> Mapped:
    """`labels` has the rows that are in each state, or is the number of states to find. Raises ValueError."""
    signals, rows = [samples.signal(name, [0]) for name in inputs], samples.rows(0)
    if not 2 <= shape[0] * shape[1] <= min(MOST_UNITS, len(rows) // 3):
        raise ValueError(
            f"a map of {shape[0]} by {shape[1]} does not suit {len(rows):,} rows. It may have from 2 to {MOST_UNITS} "
            "units, and needs three rows for each."
        )
    names = [f"state{n + 1}" for n in range(labels)] if isinstance(labels, int) else list(labels)
    check_states(names)
    known = None if isinstance(labels, int) else _numbered(labels, rows)
    readings, random = samples.features(signals, rows).T.copy(), np.random.default_rng(seed)
    held = held_back(len(rows), 1 / 3, random)
    trial = _Grid(readings[~held], shape, random)
    winners, strangeness = _matches(trial.weights, trial.reaches, readings[held])
    agreement = None
    if known is not None and (known[held] >= 0).any() and (known[~held] >= 0).any():
        agreement = float((trial.labelled(known[~held])[winners] == known[held])[known[held] >= 0].mean())
    # The map that is kept learns from all rows, since a state that was held back would be unseen for ever.
    grid = _Grid(readings, shape, random)
    states = grid.grouped(len(names)) if known is None else grid.labelled(known)
    if lost := [name for number, name in enumerate(names) if number not in states]:
        raise ValueError(f"no unit stands for {lost[0]}. Add an input that sets it apart, or give the map more units.")
    units = [
        Unit(place=divmod(int(place), shape[1]), state=names[state], reach=float(reach), weights=weights.tolist())
        for place, state, reach, weights in zip(grid.places, states, grid.reaches, grid.weights, strict=True)
    ]
    members = [rows[states[grid.winners] == number] for number in range(len(names))]
    return Mapped(
        Map(inputs=signals, states=names, units=units),
        [len(own) / len(rows) for own in members],
        np.array([[samples.columns[name][own].mean() for name in inputs] for own in members]),
        float((strangeness > 1).mean()) if held.any() else None,
        agreement,
    )


def _numbered(labels: Mapping[str, NDArray[np.bool_]], rows: Rows) -> Rows:
    """The number of each row's state, or -1. Where two labels hold, the first counts."""
    numbers = np.full(len(rows), -1)
    for number, (name, holds) in enumerate(labels.items()):
        if not (own := holds[rows] & (numbers < 0)).any():
            raise ValueError(f"no row is in the state {name}, unless it is in an earlier one too.")
        numbers[own] = number
    return numbers


def organised(readings: Numbers, shape: tuple[int, int]) -> Numbers:
    """Each unit moves to the mean of the readings that it and its neighbours won, as the neighbourhood shrinks."""
    places = np.indices(shape).reshape(2, -1).T
    apart = np.square(places[:, np.newaxis] - places).sum(axis=2)
    # Spread over the plane in which the readings vary most, the map starts in order.
    _, sizes, axes = np.linalg.svd(readings - readings.mean(axis=0), full_matrices=False)
    plane = (2 * places / np.maximum(np.array(shape) - 1, 1) - 1)[:, np.argsort(shape)[::-1]][:, : len(sizes)]
    weights = readings.mean(axis=0) + plane @ (sizes[:2, np.newaxis] * axes[:2]) / np.sqrt(len(readings))
    for radius in np.geomspace(max(shape) / 3, 0.2, EPOCHS):
        winners, _ = _matches(weights, np.ones(len(weights)), readings)
        sums = np.column_stack([np.bincount(winners, column, len(weights)) for column in readings.T])
        pull = np.exp(-apart / (2 * radius**2))
        counts = (pull @ np.bincount(winners, minlength=len(weights)))[:, np.newaxis]
        np.divide(pull @ sums, counts, out=weights, where=counts > 1e-200)
    return weights


class _Grid:
    """The units of a map that won readings."""

    def __init__(self, readings: Numbers, shape: tuple[int, int], random: np.random.Generator) -> None:
        weights = organised(readings[random.permutation(len(readings))[:ORDERING_ROWS]], shape)
        self.places, self.winners, self.counts = np.unique(
            _matches(weights, np.ones(len(weights)), readings)[0], return_inverse=True, return_counts=True
        )
        self.weights = weights[self.places]
        distances = np.linalg.norm(readings - self.weights[self.winners], axis=1)
        by_unit = np.split(distances[np.argsort(self.winners)], np.cumsum(self.counts)[:-1])
        furthest = np.array([np.quantile(own, 1 - STRAYS) for own in by_unit])
        self.reaches = ALLOWANCE * np.maximum(furthest, max(np.median(furthest), 0.01))

    def labelled(self, known: Rows) -> Rows:
        """The commonest label of each unit's readings; for a unit with none, that of the nearest that has one."""
        votes = np.zeros((len(self.weights), known.max() + 1))
        np.add.at(votes, (self.winners[known >= 0], known[known >= 0]), 1)
        voted = np.flatnonzero(votes.any(axis=1))
        return votes.argmax(axis=1)[voted[_matches(self.weights[voted], self.reaches[voted], self.weights)[0]]]

    def grouped(self, count: int) -> Rows:
        """Ward's clustering of the units, numbered along the first input."""
        from scipy.cluster.hierarchy import fcluster, ward

        if len(self.weights) < max(count, 2):
            raise ValueError(f"the readings fall on {len(self.weights)} units only. Ask for fewer states.")
        groups = fcluster(ward(self.weights), count, "maxclust") - 1
        means = np.bincount(groups, self.weights[:, 0] * self.counts) / np.bincount(groups, self.counts)
        return means.argsort().argsort()[groups]


def _matches(weights: Numbers, reaches: Numbers, readings: Numbers) -> tuple[Rows, Numbers]:
    winners, strangeness = np.empty(len(readings), np.int64), np.empty(len(readings))
    _kernel()(np.ascontiguousarray(weights), reaches, readings, winners, strangeness)
    return winners, strangeness


@cache
def _kernel() -> Any:
    return offline_code(_match_readings, "void(f8[:, ::1], f8[::1], f8[:, ::1], i8[::1], f8[::1])")


def _match_readings(weights: Any, reaches: Any, readings: Any, winners: Any, strangeness: Any) -> None:
    for row in range(len(readings)):
        winners[row], strangeness[row] = match(weights, reaches, readings[row])
