"""What a live rig owes its plant, on disk, for the next start (safety rule 7)."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from hil import folders
from hil.errors import Failure, Mistake
from hil.files import write_text
from hil.rig.equipment import Equipment
from hil.rig.review import Review
from hil.rig.source import Source, Table

FORMAT = 1
FILE = "state.json"
ENDED_ARMED = "the last run ended while armed"


@dataclass(frozen=True)
class Owed:
    causes: dict[str, str] | None
    """The groups that start tripped, each with why. None where the file cannot be read, which means all."""
    rig: Table | None
    """The rig files as they were."""

    def equipment(self) -> Equipment | None:
        """The devices and outputs as they were. No user's code is run for this."""
        try:
            return Equipment(Review(Source.unpacked(self.rig))) if self.rig else None
        except Mistake:
            return None

    def cause(self, group: str) -> str:
        if self.causes is None:
            return "the state that the last run saved cannot be read"
        return self.causes.get(group) or next(iter(self.causes.values()))


def save(folder: Path, owed: dict[str, str | None], rig: Table) -> None:
    write_text(folder / FILE, json.dumps({"format": FORMAT, "owed": owed, "rig": rig}))


def load(folder: Path) -> Owed | None:
    try:
        saved = json.loads((folder / FILE).read_bytes())
        if saved["format"] != FORMAT:
            return Owed(None, None)
        causes = {group: cause or ENDED_ARMED for group, cause in saved["owed"].items()}
        return Owed(causes, saved["rig"]) if causes else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return Owed(None, None)


def folder_of(rig_file: Path) -> Path | None:
    """The default data folder that owes something for a rig file, which may be too broken to give its name."""
    for folder in folders.all_defaults():
        if (owed := load(folder)) and owed.rig and Path(owed.rig["path"]).resolve() == rig_file.resolve():
            return folder
    return None


def follow(equipment: Equipment, folder: Path) -> None:
    """A rig that is renamed gets another default folder, and still owes its devices what it owed before."""

    def written(equipment: Equipment | None) -> set[object]:
        return {tag.station.device.key for tag in equipment.outputs.values()} if equipment else set()

    for before in folders.all_defaults():
        if load(folder) is None and (owed := load(before)) and written(owed.equipment()) & written(equipment):
            # One that is still running is another rig, which keeps its own state.
            with contextlib.suppress(Failure), folders.only_live_run(before):
                (before / FILE).replace(folder / FILE)
