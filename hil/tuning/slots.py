"""Finds the slots of the arena that hold each setting, so that a candidate needs no rig of its own."""

import numpy as np
from numpy.typing import NDArray

from controllers.design.genetic.selection import Numbers
from hil.errors import Mistake
from hil.rig.assembly import Assembly
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.tuning.space import Space

Slots = tuple[NDArray[np.intp], NDArray[np.intp]]
"""Some slots, and the setting that fills each."""


def samples(space: Space) -> Numbers:
    """Both ends of the bounds, and enough candidates between for no two settings to have the same values."""
    low, high, random = space.column("low"), space.column("high"), np.random.default_rng(0)
    rows = np.array([random.uniform(low, high), low, high])
    while len({column.tobytes() for column in space.tidied(rows).T}) < len(low) and len(rows) < 50:
        rows = np.vstack([rows, random.uniform(low, high)])
    return space.tidied(rows)


def find_slots(space: Space, source: Source) -> Slots | None:
    """By building the rig for a few candidates. None if a setting does more than fill slots with its own value."""
    rows, assembly = samples(space), Assembly(Rig(source))
    program = assembly.rig.program
    try:
        others = [Assembly(Rig(space.applied(source, row))).rig.program for row in rows]
    except Mistake:
        return None
    for other in others:
        if len(other.values) != len(program.values) or other.stages != program.stages:
            return None
    values = np.array([program.values, *(other.values for other in others)])
    differs = ((values != values[0]) & ~np.isnan(values).all(axis=0)).any(axis=0)
    # The time after which a reading counts as frozen follows a PID's ti. The result is checked with its own.
    for watch in (watch for group in assembly.groups.values() for watch in group.watches if watch.kind == "frozen"):
        differs[watch.placed["after"]] = False
    columns = {column.tobytes(): index for index, column in enumerate(rows.T)}
    slots = np.flatnonzero(differs)
    fillers = [columns.get(values[1:, slot].tobytes()) for slot in slots]
    return (slots, np.array(fillers, np.intp)) if set(fillers) == set(range(rows.shape[1])) else None
