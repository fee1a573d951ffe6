"""A rig's files as they come from outside: in a request, or in a record."""

from collections.abc import Collection
from pathlib import Path

from hil.errors import Mistake
from hil.rig.source import Source, Table


def code_in(files: dict[str, str]) -> list[str]:
    return [text for path, text in files.items() if path.endswith(".py")]


class Sealed(Source):
    """It reads nothing from the disk, and has no code but what is trusted."""

    def __init__(self, packed: Table, trusted: Collection[str], advice: str) -> None:
        self._trusted, self._advice = trusted, advice
        super().__init__(Path(packed["path"]), packed["overrides"], packed["files"], packed.get("layer"))

    def text(self, path: Path) -> str:
        if str(path) not in self.files:
            raise Mistake(f"{path.name} is not among the files that came with it.")
        if str(path).endswith(".py") and self.files[str(path)] not in self._trusted:
            raise Mistake(f"{path.name} {self._advice}")
        return self.files[str(path)]
