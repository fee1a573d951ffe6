"""Reads fuzzy systems. A block needs that at load; writing them is in `controllers.design.fuzzy`."""

from pathlib import PurePath

from controllers.execution.fuzzy.formats.fcl import read_fcl
from controllers.execution.fuzzy.formats.fis import read_fis
from controllers.execution.fuzzy.formats.fll import read_fll
from controllers.execution.fuzzy.formats.native import read_toml
from controllers.execution.fuzzy.formats.trained import read_json
from controllers.execution.fuzzy.system import System

READERS = {".toml": read_toml, ".fis": read_fis, ".fll": read_fll, ".fcl": read_fcl, ".json": read_json}


def read_system(text: str, file: str) -> System:
    """The file's name gives the format. Raises ValueError, with a line for each fault."""
    if not (read := READERS.get(PurePath(file).suffix.lower())):
        raise ValueError(f"{file}: the name of a fuzzy system must end in one of {', '.join(READERS)}.")
    return read(text, file)
