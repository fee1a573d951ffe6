"""The versions of a rig: which runs, which came before, and which will run after a restart.

A restart runs the last version that was applied, unless the rig's files have been edited since. Then it runs those.
"""

import contextlib
import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hil.errors import Failure, Mistake
from hil.files import read_text, write_text
from hil.formats import saved_in
from hil.rig.source import Source, Table

FORMAT = 1
FILE = "versions.json"
MOST_KEPT = 30
"""To roll back to. The records hold every version that ever ran."""


@dataclass(frozen=True)
class Version:
    number: int
    source: Table
    who: str
    wall: float
    before: int | None


class Versions:
    def __init__(self, folder: Path | None, filed: Source) -> None:
        """`filed` is what the command line names. With no folder, nothing outlives the run."""
        self._path, self.filed = folder and folder / FILE, filed.packed()
        self._start = _digest(self.filed["path"], self.filed["overrides"])
        self._known: dict[int, Version] = {}
        self._choices: dict[str, Table] = {}
        """For each command line: the version that last ran, and the files as they were when it was chosen."""
        if self._path:
            self._load(self._path)
        choice = self._choices.get(self._start)
        last = choice and self._known.get(choice["number"])
        if last and choice and (choice["digest"] == _on_disk(choice["files"]) or last.source == self.filed):
            self.running: Version = last
        else:
            self.running = self._new(self.filed, "", last.number if last else None)
        self._known[self.running.number] = self.running

    def begin(self) -> None:
        # A disk that is full must not keep a rig from starting and making its plant safe.
        with contextlib.suppress(OSError):
            self.choose(self.running)

    def draft(self, source: Source, who: str) -> Version:
        return self._new(source.packed(), who, self.running.number)

    def before(self) -> Version:
        if self.running.before not in self._known:
            raise Failure(f"there is no version before {self.running.number} to return to.")
        return self._known[self.running.before]

    def choose(self, version: Version) -> None:
        """It runs from now on. Raises OSError if a restart cannot be told so."""
        self.running, self._known[version.number] = version, version
        own = version.source["files"] if self._is_the_file(version.source) else ()
        files = list(dict.fromkeys([*self.filed["files"], *own]))
        choices = self._choices | {self._start: {"number": version.number, "files": files, "digest": _on_disk(files)}}
        kept = sorted(self._known)[-MOST_KEPT:] + [choice["number"] for choice in choices.values()]
        self._known = {number: known for number, known in self._known.items() if number in kept}
        if self._path and choices != self._choices:
            versions = [asdict(known) for known in self._known.values()]
            write_text(self._path, json.dumps({"format": FORMAT, "choices": choices, "versions": versions}))
            self._choices = choices

    def facts(self) -> dict[str, Any]:
        """It reads the rig's files."""
        running, choice, source = self.running, self._choices.get(self._start), self.running.source
        is_filed = self._is_the_file(source) and source["overrides"] == self.filed["overrides"]
        is_filed = is_filed and _on_disk(list(source["files"])) == _digest(*source["files"].values())
        stands = choice and choice["digest"] == _on_disk(choice["files"])
        return {
            "running": running.number,
            "from": source["path"],
            "applied_by": running.who,
            "applied_at": running.wall,
            "before": running.before if running.before in self._known else None,
            "file": self.filed["path"],
            "overrides": self.filed["overrides"],
            "file_is_applied": is_filed,
            "after_restart": choice["number"] if choice and stands else running.number if is_filed else None,
        }

    def _is_the_file(self, source: Table) -> bool:
        """By any path to it. A link in another folder takes the files that it names from there."""
        one, other = Path(source["path"]), Path(self.filed["path"])
        pairs = [(one, other), *[(one.parent, other.parent)] * (len(source["files"]) > 1)]
        return all(os.path.realpath(a) == os.path.realpath(b) for a, b in pairs)

    def _new(self, source: Table, who: str, before: int | None) -> Version:
        return Version(max(self._known, default=0) + 1, source, who, time.time(), before)

    def _load(self, path: Path) -> None:
        advice = "It says which version was last applied. Restore it, or move it away to run the rig file as it is."
        with saved_in(path, FORMAT, advice) as saved:
            if saved:
                self._known = {entry["number"]: Version(**entry) for entry in saved["versions"]}
                self._choices = saved["choices"]


def version_line(version: dict[str, Any]) -> str:
    name, running, after = version["file"].rpartition("/")[2], version["running"], version["after_restart"]
    if version["file_is_applied"]:
        return f"version {running} runs, which is {name}"
    if after == running and version["from"] != version["file"]:
        return f"version {running} runs, which is {version['from']}; a restart will run it too, in place of {name}"
    then = f"{name} as it is" if after is None else f"version {after}"
    return f"version {running} runs; {name} differs, and is not applied; a restart will run {then}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _on_disk(paths: list[str]) -> str:
    try:
        # These names came in a request, and reading a pipe would never end.
        if odd := [path for path in paths if not Path(path).is_file()]:
            return f"{odd[0]} is no file"
        return _digest(*(read_text(Path(path)) for path in paths))
    except (Mistake, OSError) as error:
        return str(error)
