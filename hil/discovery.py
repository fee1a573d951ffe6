"""Finds the modules of a package, so that a new command, part or desk is one file and no other line."""

import importlib
import inspect
from functools import cache
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import TypeVar

Base = TypeVar("Base")


@cache
def modules_of(package: str) -> list[ModuleType]:
    found = iter_modules(importlib.import_module(package).__path__)
    return [importlib.import_module(f"{package}.{module.name}") for module in found]


def modules_defining(package: str, function: str) -> list[ModuleType]:
    """The package's other modules are not imported, so they may be slow to."""
    (folder,) = importlib.import_module(package).__path__
    paths = [path for path in sorted(Path(folder).glob("*.py")) if f"\ndef {function}(".encode() in path.read_bytes()]
    return [importlib.import_module(f"{package}.{path.stem}") for path in paths]


def classes_of(package: str, base: type[Base]) -> list[type[Base]]:
    """The public subclasses that the package's modules define."""
    return [
        member
        for module in modules_of(package)
        for name, member in vars(module).items()
        if inspect.isclass(member) and issubclass(member, base) and member.__module__ == module.__name__
        if not name.startswith("_")
    ]
