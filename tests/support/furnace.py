"""The reheating furnace's cases, played and scored."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tests.support.command import EXAMPLES
from tests.support.rigs import play

FURNACE = EXAMPLES / "reheating-furnace"
ZONES = ("heat1", "heat2", "soak")
EVENT = 600


class Score(NamedTuple):
    worst: float
    """°C, of any zone's noise-free thermocouple."""
    iae: float
    """°C min, summed over the zones."""
    travel: float
    """%, summed over the fuel commands."""


@cache
def scores(rig, folder="suite", *overrides):
    """The score of each case in a folder."""
    cases = sorted((FURNACE / folder).glob("[!_]*.toml"))
    return {case.stem: _score(*play(case, *overrides, rig=FURNACE / rig)) for case in cases}


def total(rig, folder="suite", *overrides):
    worst, iae, travel = zip(*scores(rig, folder, *overrides).values(), strict=True)
    return Score(max(worst), sum(iae), sum(travel))


def _score(failed, signals):
    assert not failed
    errors = np.abs([signals[f"plant.{zone}_temp"] - signals[f"{zone}_target"] for zone in ZONES])[:, EVENT:]
    travel = np.abs(np.diff([signals[f"{zone}_fuel"][EVENT:] for zone in ZONES])).sum()
    return Score(errors.max(), errors.sum() / 60, travel)
