"""Reads the JSON files of a data folder, each of which states its `format`."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hil.errors import Failure


@contextlib.contextmanager
def saved_in(path: Path, newest: int, advice: str, name: object = None) -> Iterator[dict[str, Any] | None]:
    """The file's contents, or None if it is not there. Take them apart inside the block: a file that is damaged or
    from a newer hil raises Failure, which calls it by its `name` or its path."""
    try:
        yield _contents(path, newest)
    except (ValueError, LookupError, TypeError) as error:
        raise Failure(f"{name or path} cannot be read: {error}. {advice}") from None


def _contents(path: Path, newest: int) -> dict[str, Any] | None:
    try:
        saved = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    if saved["format"] > newest:
        raise ValueError(f"it has format {saved['format']}, and this hil reads up to {newest}")
    return saved
