"""A neuro-fuzzy network as a model file."""

from typing import Any, ClassVar

from controllers.execution.fuzzy.formats.faults import Faults
from controllers.execution.fuzzy.formats.native import described, read_keys
from controllers.execution.fuzzy.system import System
from controllers.execution.model_file import Model, read_model


class Trained(Model):
    kind: ClassVar = "neuro-fuzzy"

    system: dict[str, Any]
    """The keys of a fuzzy system's TOML."""
    origin: dict[str, Any] | None = None
    """The same for the network as it was melted, before any training. None if no rules went in."""
    trainings: list[dict[str, Any]]
    """What each training was given and what it reached, oldest first."""


def read_trained(text: str, file: str) -> tuple[System, System | None, list[dict[str, Any]]]:
    """The network, its origin and its trainings."""
    model = read_model(text, file, Trained)
    return _system(model.system, file), _system(model.origin, file) if model.origin else None, model.trainings


def read_json(text: str, file: str) -> System:
    return _system(read_model(text, file, Trained).system, file)


def _system(keys: dict[str, Any], file: str) -> System:
    return read_keys(keys, file, Faults(lambda place: f"{file}, {described(place)}"))
