"""Writes values back into a rig file, with its comments and layout kept, or into a new file that extends it."""

import contextlib
import itertools
import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, String

from hil.errors import Failure
from hil.files import read_text, write_text
from hil.rig.source import Table, Where, parse_toml

Values = Mapping[Where, Any]
"""By their keys, such as ("blocks", "loop", "kp"). Each is as TOML has it: a number, a text or a whole list."""


def rounded(number: float, digits: int = 4) -> float:
    return float(f"{number:.{digits}g}")


def duration_text(seconds: float, digits: int = 4) -> str:
    return f"{rounded(seconds, digits):.15g} s"


def edit(path: Path, values: Values) -> Path:
    """Change a file in place, and return its backup. A key that it only inherits is added, so its base stays."""
    read_text(path)
    return rewrite(path, with_values(path.read_bytes().decode("utf-8-sig"), values, path.name))


def rewrite(path: Path, text: str) -> Path:
    """Give a file a new text, and return its backup: NAME.1.bak, or the next number that is free."""
    backup = next(p for n in itertools.count(1) if not (p := path.with_name(f"{path.name}.{n}.bak")).exists())
    for target, content in ((backup, path.read_bytes().decode()), (path, text)):
        write_text(target, content, path.stat().st_mode & 0o777)
    shutil.copymode(backup, path)
    return backup


def extend(base: Path, new: Path, values: Values, comment: str = "") -> None:
    """Write a rig file that is `base` but for some values."""
    head = "".join(f"# {line}\n" for line in comment.splitlines())
    relative = os.path.relpath(base.parent.resolve() / base.name, new.parent.resolve())
    write_text(new, with_values(f"{head}extends = {tomlkit.item(relative).as_string()}\n", values, new.name))


def with_values(text: str, values: Values, name: str) -> str:
    """The text of the TOML file `name`, with some values changed or added."""
    if (edited := _edited(text.replace("\r\n", "\n"), values, name)) is None:
        lines = [f"{'.'.join(keys)} = {tomlkit.item(x).as_string()}" for keys, x in values.items()]
        raise Failure(f"{name} is laid out in a way that cannot be edited safely. Write these by hand:", *lines)
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _edited(text: str, values: Values, name: str) -> str | None:
    """All at once if that works, since tomlkit takes seconds to read a large file, and else half at a time."""
    wanted, items = parse_toml(text, name), list(values.items())
    for where, value in items:
        put(wanted, where, value)
    found = next((new for new in _attempts(text, values) if _holds(new, wanted)), None)
    if found is not None or len(items) < 2:
        return found
    half = _edited(text, dict(items[: len(items) // 2]), name)
    return half and _edited(half, dict(items[len(items) // 2 :]), name)


def _attempts(text: str, values: Values) -> Iterator[str]:
    with contextlib.suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        for where, value in values.items():
            _write(document, where, value)
        yield document.as_string()
    if len(values) == 1:
        yield from _among_dotted(text, *next(iter(values.items())))


def _among_dotted(text: str, where: Where, value: Any) -> Iterator[str]:
    """tomlkit misplaces a new table among dotted keys, so it goes beside those, as one more."""
    for start in range(len(where)):
        line = f"{tomlkit.key(where[start:]).as_string()} = {tomlkit.item(_item(value)).as_string()}\n"
        for sibling in re.finditer(rf"(?m)^[ \t]*{re.escape(where[start])}[ \t]*\.", text):
            yield text[: sibling.start()] + line + text[sibling.start() :]
        for heading in re.finditer(rf"(?m)^[ \t]*\[{re.escape('.'.join(where[:start]))}\].*\n", text):
            yield text[: heading.end()] + line + text[heading.end() :]


def _holds(text: str, tables: Table) -> bool:
    with contextlib.suppress(ValueError):
        return tomllib.loads(text) == tables
    return False


def put(tables: Table, where: Where, value: Any) -> None:
    for key in where[:-1]:
        tables = tables.setdefault(key, {})
    tables[where[-1]] = value


def _write(table: Any, where: Where, value: Any) -> None:
    while len(where) > 1 and where[0] in table:
        table, where = table[where[0]], where[1:]
    if where[0] in table:
        _replace(table, where[0], value)
        return
    for key in reversed(where[1:]):
        value, inner = tomlkit.inline_table() if isinstance(table, InlineTable) else {}, value
        value[key] = _item(inner)
    table[where[0]] = _item(value)


def _replace(holder: Any, key: str | int, value: Any) -> None:
    """A list of the same length keeps its own layout, and an equal value its spelling."""
    old = holder[key]
    if isinstance(old, list) and isinstance(value, list) and len(old) == len(value):
        for index, item in enumerate(value):
            _replace(old, index, item)
    elif old != value:
        holder[key] = _item(value)


def _item(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, String) and "\n" in value:
        # TOML drops a newline after the opening quotes, so a table's first row can line up with the others.
        return tomlkit.value('"""\n' + tomlkit.string(value, multiline=True).as_string()[3:].removeprefix("\n"))
    return value
