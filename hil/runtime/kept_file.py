"""What a live rig keeps for its next start, on disk. `hil.keeping` says what that is."""

import json
import time
from pathlib import Path
from typing import Any

from hil.files import write_text
from hil.formats import saved_in

FORMAT = 1
FILE = "kept.json"
_SECTIONS = ("setpoints", "learned", "desks", "stale")
"""A desk is `stale` if it was absent or had failed at the last save, so that nobody knows its outage."""
_ADVICE = (
    "It holds the last setpoints and what the rig has learned. "
    "Restore it, or move it away to start from the rig file's values."
)


class KeptFile:
    def __init__(self, folder: Path) -> None:
        """Raises Failure if the file is there and cannot be read, since a run would then write over it."""
        self._path = folder / FILE
        self.kept: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
        self.outage = 0.0
        """Seconds since it was saved. Infinite if the clock has been set back, since then nobody knows."""
        with saved_in(self._path, FORMAT, _ADVICE) as saved:
            if saved:
                self.kept = {section: dict(saved[section]) for section in _SECTIONS}
                self.outage = age if (age := time.time() - saved["wall"]) >= 0 else float("inf")

    def save(self, kept: dict[str, dict[str, Any]]) -> None:
        """What this rig file has no place for stays, for one that has."""
        desks = {name: own for name, own in kept["desks"].items() if own is not None}
        merged = {section: self.kept[section] | new for section, new in (kept | {"desks": desks}).items()}
        merged["stale"] = {name: True for name in merged["desks"] if name not in desks}
        if merged != self.kept:
            write_text(self._path, json.dumps({"format": FORMAT, "wall": time.time(), **merged}))
            self.kept = merged
