"""Writes a system in another format, and measures how far that changes its results."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate, in_its_universes, without_memory
from controllers.design.fuzzy.foreign import write_fis, write_fll
from controllers.design.fuzzy.native import write_toml
from controllers.design.fuzzy.tabulation import axis
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.system import System

WRITERS = {".toml": write_toml, ".fis": write_fis, ".fll": write_fll}
TRIALS = 4000


@dataclass(frozen=True)
class Conversion:
    text: str
    losses: list[str]
    """What the format cannot hold."""
    differences: dict[str, float]
    """The largest seen for each output, in the units of its sets, where both systems give a value."""


def convert(system: System, file: str) -> Conversion:
    """The file's name gives the format. Raises ValueError if that cannot express the rules or the sets."""
    suffix, losses = PurePath(file).suffix.lower(), list[str]()
    if suffix not in WRITERS:
        raise ValueError(f"{file}: the name must end in one of {', '.join(WRITERS)}.")
    try:
        text = WRITERS[suffix](system, losses)
        written = read_system(text, file)
    except ValueError as error:
        raise ValueError(f"a {suffix} file cannot hold this system: {str(error).removesuffix('.')}.") from None
    return Conversion(text, losses, differences(system, written))


def differences(system: System, other: System) -> dict[str, float]:
    random = np.random.default_rng(0)
    inputs = np.column_stack([random.choice(axis(v, 1001), TRIALS) for v in system.inputs.values()])
    before, after = (evaluate(without_memory(in_its_universes(s)), inputs) for s in (system, other))
    largest = np.nan_to_num(abs(after - before)).max(axis=0)
    return dict(zip(system.outputs, largest.tolist(), strict=True))
