"""The records of a data folder. A look opens only those that have changed since the last."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from hil import folders
from hil.errors import Mistake
from hil.records.outline import SUFFIX, Outline


class Shelved(NamedTuple):
    path: Path
    stamp: object
    size: int
    rig: str
    mode: str
    period: float
    started: float
    first: float
    last: float


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder, self._known = folder / folders.RUNS, dict[str, Shelved]()

    def look(self, rig: str, mode: str) -> list[Shelved]:
        """Those of one rig and mode that can be read, oldest first."""
        stamps, known = {}, {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    stamps[entry.name] = (found := entry.stat()).st_mtime_ns, found.st_size
        for name in sorted(name for name in stamps if name.endswith(SUFFIX)):
            stamp = stamps[name], stamps.get(f"{name}-wal", (0, 0))
            if name in self._known and self._known[name].stamp == stamp:
                known[name] = self._known[name]
                continue
            with contextlib.suppress(Mistake), Outline(self._folder / name) as it:
                facts = it.rig, it.mode, it.period, it.started, it.first, it.last
                known[name] = Shelved(it.path, stamp, it.size(), *facts)
        self._known = known
        return [record for record in known.values() if (record.rig, record.mode) == (rig, mode)]
