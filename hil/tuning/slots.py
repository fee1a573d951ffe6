"""Finds the slots of the arena that hold each setting, so that a candidate needs no rig of its own."""

import numpy as np
from numpy.typing import NDArray

from controllers.design.genetic.selection import Numbers
from hil.errors import Mistake
from hil.rig.assembly import Assembly
from hil.rig.rig import SECTIONS, Rig
from hil.simulation import Setup
from hil.tuning.loops import pids_of
from hil.tuning.space import Space

Slots = tuple[NDArray[np.intp], NDArray[np.intp]]
"""Some slots, and the setting that fills each."""
FEW = 3


def samples(space: Space) -> Numbers:
    """Both ends of the bounds, and candidates between if there are many settings, or until no two are alike."""
    low, high, random = space.column("low"), space.column("high"), np.random.default_rng(0)
    rows = np.array([low, high, random.uniform(low, high)][: 2 + (len(low) > FEW)])
    while len({column.tobytes() for column in space.tidied(rows).T}) < len(low) and len(rows) < 50:
        rows = np.vstack([rows, random.uniform(low, high)])
    return space.tidied(rows)


def find_slots(space: Space, setup: Setup) -> Slots | None:
    """By building the rig for a few candidates. None if a setting does more than fill slots with its own value."""
    if gains := _of_plain_gains(space, setup.rig):
        return gains
    rows, assembly, program = samples(space), setup.assembly, setup.rig.program
    try:
        others = [Assembly(Rig(space.applied(setup.rig.source, row))).rig.program for row in rows]
    except Mistake:
        return None
    # The plants' slots and stages come after the rig's own.
    size = len(others[0].values)
    for other in others:
        if len(other.values) != size or any(calls != program.stages[name] for name, calls in other.stages.items()):
            return None
    values = np.array([program.values[:size], *(other.values for other in others)])
    differs = ((values != values[0]) & ~np.isnan(values).all(axis=0)).any(axis=0)
    # The time after which a reading counts as frozen follows a PID's ti. The result is checked with its own.
    for watch in (watch for group in assembly.groups.values() for watch in group.watches if watch.kind == "frozen"):
        differs[watch.placed["after"]] = False
    columns = {column.tobytes(): index for index, column in enumerate(rows.T)}
    slots = np.flatnonzero(differs)
    fillers = [columns.get(values[1:, slot].tobytes()) for slot in slots]
    return (slots, np.array(fillers, np.intp)) if set(fillers) == set(range(rows.shape[1])) else None


def _of_plain_gains(space: Space, rig: Rig) -> Slots | None:
    """The commonest case needs no trial: a PID's gains are fields, and only an upper tier could build on them."""
    pids, slots = pids_of(rig), []
    for index, setting in enumerate(space.settings):
        for file, (section, *keys) in setting.places:
            is_gain = not file and section == "blocks" and keys[0] in pids and keys[1] in ("kp", "ti", "td")
            if not (is_gain and setting.low > 0 and setting.present >= 0 and rig.source.tables.keys() <= {*SECTIONS}):
                return None
            slots.append((rig.circuit.blocks[str(keys[0])][str(keys[1])], index))
    return np.array([slot for slot, _ in slots]), np.array([index for _, index in slots])
