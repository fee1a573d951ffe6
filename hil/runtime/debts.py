"""What a start does about the outputs that the last run left armed or tripped (safety rule 7)."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from hil import folders
from hil.errors import Stop
from hil.rig.equipment import Equipment
from hil.rig.rig import Rig
from hil.runtime import saved_state
from hil.runtime.saved_state import Owed
from hil.runtime.securing import rescue


def settle(rig_file: Path, data: Path | None) -> list[str]:
    """With a broken rig file, make safe from the last good one what its run left armed or tripped."""
    folder = data or saved_state.folder_of(rig_file)
    if not folder or not (owed := saved_state.load(folder)) or not (equipment := owed.equipment()):
        return []
    with contextlib.suppress(Stop), folders.only_live_run(folder):
        unconfirmed = asyncio.run(rescue(equipment, owed.causes, (), {}))
        outcome = f"are not confirmed: {'; '.join(unconfirmed)}" if unconfirmed else "have been written"
        return [f"The rig is tripped ({owed.cause('')}). The safe values of the last good rig file {outcome}."]
    return []


def inherit(owed: Owed | None, rig: Rig, alarm: Callable[[str], None]) -> dict[str, str]:
    """The groups that start tripped. Outputs that the rig file no longer has are made safe first."""
    if owed is None:
        return {}
    before, groups = owed.equipment(), list(owed.causes or rig.groups)
    if before and not _written(before, groups) <= _written(rig.equipment, groups):
        for text in asyncio.run(rescue(before, groups, (), {})):
            alarm(f"the last rig file's safe values are not confirmed: {text}")
        groups = rig.groups
    return {group: owed.cause(group) for group in (groups if set(groups) <= set(rig.groups) else rig.groups)}


def _written(equipment: Equipment, groups: list[str]) -> set[object]:
    return {(t.station.device.key, t.place, t.keys.group) for t in equipment.outputs.values() if t.keys.group in groups}
