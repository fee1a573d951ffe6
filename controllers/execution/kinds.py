"""Finds the file that defines a kind: one of ours by name, or a user's by path."""

import ast
import hashlib
import importlib
import pkgutil
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from controllers.execution.block import Block

BLOCKS = "controllers.execution.blocks"
_USERS = "hil_user_"


@cache
def shipped(package: str) -> list[str]:
    """The names of the kinds in a package."""
    return [module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)]


def shipped_kind(package: str, name: str) -> type[Block]:
    return importlib.import_module(f"{package}.{name}").Settings


def users_kind(path: Path, text: str) -> type[Block]:
    """Run a user's file, and return its settings class."""
    name = _USERS + hashlib.sha256(f"{path}\n{text}".encode()).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(text, path, "exec", dont_inherit=True), module.__dict__)
        except Exception as error:
            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            place = "".join([f", line {frame.lineno}" for frame in frames if frame.filename == str(path)][-1:])
            raise ValueError(f"{path.name}{place}: {type(error).__name__}: {error}") from error
    settings = getattr(sys.modules[name], "Settings", None)
    if not (isinstance(settings, type) and issubclass(settings, Block) and settings.__module__ == name):
        raise ValueError(f"{path.name} needs a `class Settings(hil.Block)`.")
    if not callable(getattr(sys.modules[name], "step", None)):
        raise ValueError(f"{path.name} needs a function `step(b, dt)`.")
    for function in ast.parse(text).body:
        if getattr(function, "name", None) in ("step", "track") and (lines := _returns(function)):
            raise ValueError(f"{path.name}, line {lines[0]}: a returned value is lost. Assign it, as in b.out = ...")
    return settings


def _returns(node: ast.AST) -> list[int]:
    """The lines on which a function itself returns a value."""
    if isinstance(node, ast.Return):
        return [node.lineno] if node.value and ast.unparse(node.value) != "None" else []
    inner = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.FunctionDef | ast.expr)]
    return [line for child in inner for line in _returns(child)]


def module_of(block: Block) -> ModuleType:
    return sys.modules[type(block).__module__]


def is_users(module_name: str) -> bool:
    return module_name.startswith(_USERS)
