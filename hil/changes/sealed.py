"""A rig's files as they come from outside: in a request, or in a record."""

import re
from collections.abc import Collection
from pathlib import Path

from hil.errors import Mistake
from hil.rig.source import Source, Table


def code_in(files: dict[str, str]) -> list[str]:
    return [text for path, text in files.items() if path.endswith(".py")]


class Sealed(Source):
    """It reads nothing from the disk, and has no code but what is trusted.

    It keeps only the files that it reads: code that came along unused would be trusted after the next start.
    """

    def __init__(self, packed: Table, trusted: Collection[str], advice: str) -> None:
        self._offered: dict[str, str] = packed["files"]
        self._trusted, self._advice = trusted, advice
        for path in (packed["path"], *self._offered):
            if re.search(r"[\0\ud800-\udfff]", path):
                raise Mistake(f"{path[:200]!r} cannot be a file's path.")
        super().__init__(Path(packed["path"]), packed["overrides"], None, packed.get("layer"), self._unseal)

    def _unseal(self, path: Path) -> str:
        if str(path) not in self._offered:
            raise Mistake(f"{path.name} is not among the files that came with it.")
        if str(path).endswith(".py") and self._offered[str(path)] not in self._trusted:
            raise Mistake(f"{path.name} {self._advice}")
        return self._offered[str(path)]
