"""Checks tables against their models, and collects every mistake with its file, section and key."""

import copy
import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, reduce
from operator import getitem
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from controllers.execution.durations import parse_duration
from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.meanings import meaning
from hil.rig.source import OPTION, Source, Table, Where

Model = TypeVar("Model", bound=BaseModel)
MOST_SHOWN = 200
_WANTED = {
    "float_type": "a number",
    "int_type": "a whole number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list in square brackets",
    "dict_type": "a table",
    "model_type": "a table",
    "finite_number": "a finite number",
}


class Review:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tables = source.tables
        """The source's, until misspelt sections are put right and profiles are laid under them."""
        self.mistakes: dict[str, None] = {}
        self._guessed: set[Where] = set()
        """Tables that the file has under a misspelt heading, which is mistake enough."""

    def note(self, section: Where, key: str | None, message: str) -> None:
        if section[:2] in self._guessed:
            return
        if message.startswith("missing.") and (slip := self.misspelt(section)):
            message = f"missing. {slip}"
        origin = self.source.origin((*section, key.split(".")[0]) if key else section)
        place = " ".join(filter(None, [f"[{'.'.join(section)}]" if section else "", key]))
        self.mistakes[f"{origin.name if origin else OPTION}{', ' if place else ''}{place}: {message}"] = None
        if len(self.mistakes) > MOST_SHOWN:
            raise Mistake(*list(self.mistakes)[:-1], "There are more mistakes than these.")

    def conclude(self) -> None:
        if self.mistakes:
            raise Mistake(*self.mistakes)

    def entries(self, section: str) -> Iterator[tuple[str, Where, Table]]:
        """The name, place and table of each `[section.NAME]`."""
        tables = self.tables.get(section, {})
        if not isinstance(tables, dict):
            self.note((), section, f"write each one as a table of its own, headed [{section}.NAME].")
            return
        for name, table in tables.items():
            if isinstance(table, dict):
                yield name, (section, name), table
            elif section == "setpoints" and isinstance(table, int | float) and name not in ("value", "range"):
                self.note((section,), name, f"a setpoint is a table. Write {name}.value = {table}.")
            else:
                self.note((section,), name, f"this key needs a named table above it: [{section}.NAME].")

    def misspelt(self, section: Where) -> str:
        """A sentence, if an override has made this table and a file has one of nearly the same name."""
        if len(section) != 2 or not self.source.is_override(section):
            return ""
        kind, name = section
        filed = [other for other in self.source.tables.get(kind, ()) if not self.source.is_override((kind, other))]
        near = difflib.get_close_matches(name.casefold(), filed, n=1)
        return f"The rig file has no [{kind}.{name}]. Did you mean {near[0]!r}?" if near else ""

    def unknown_keys(self, section: Where, table: Table, known: Iterable[str], advice: Mapping[str, str] = {}) -> None:
        """`advice` is for keys that people bring from elsewhere, where the nearest spelling would mislead."""
        known = list(known)
        advice = {"extends": "Move it above the file's first table.", **advice} if section else advice
        for key in table:
            if key not in known:
                self.note(section, key, f"unknown key. {advice.get(key.lower()) or nearest(key, known)}")

    def known_sections(self, known: Collection[str]) -> None:
        """One that is plainly misspelt is read as what was meant, or all that refers to it would be blamed too."""
        self.unknown_keys((), self.tables, known)
        for written, tables in self.tables.items():
            if written not in known and isinstance(tables, dict):
                for meant in difflib.get_close_matches(written.casefold(), known, n=1, cutoff=0.8):
                    if isinstance(own := self.tables.get(meant, {}), dict):
                        self.tables = self.tables | {meant: tables | own}
                        self._guessed |= {(meant, name) for name in tables.keys() - own.keys()}

    def read(self, model: type[Model], section: Where, table: object, beside: Collection[str] = ()) -> Model | None:
        """A table as its model, or None. `beside` are the keys that another model reads from the same table."""
        if not isinstance(table, dict):
            self.note(section, None, "this must be a table.")
            return None
        keys = _keys_of(model)
        if not all(key in keys or key in beside for key in table):
            self.unknown_keys(section, table, [*keys, *beside], getattr(model, "misnomers", {}))
        return self.read_own(model, section, table)

    def read_own(self, model: type[Model], section: Where, table: Table) -> Model | None:
        """The model's own keys of a table as that model, or None. Other keys are left alone."""
        keys = _keys_of(model)
        own = {key: value for key, value in table.items() if key in keys}
        context: Table = {"locate": lambda key, name: self.source.locate((*section, key), name)}
        context |= {"source": self.source, "section": section, "duration": parse_duration}
        for may_mend in (True, False):
            try:
                return model.model_validate(own, context=context)
            except ValidationError as failure:
                errors, own = failure.errors(), copy.deepcopy(own)
            if not (may_mend and sum(_mend_case(own, error) for error in errors)):
                break
        reported = set()
        for error in errors:
            key = ".".join(map(str, _path_in(own, error)))
            if key not in reported:
                reported.add(key)
                self.note(section, key or None, _explained(error, model))
        return None


@cache
def _keys_of(model: type[BaseModel]) -> Collection[str]:
    return {field.alias or name: None for name, field in model.model_fields.items()}


def _choices(error: ErrorDetails) -> list[str]:
    return re.findall(r"'([^']*)'", str(error.get("ctx", {}).get("expected", "")))


def _mend_case(table: Any, error: ErrorDetails) -> bool:
    """Put right a choice that differs only in its letter case, such as "INT16"."""
    matches = [choice for choice in _choices(error) if choice.lower() == str(error["input"]).strip().lower()]
    if error["type"] != "literal_error" or len(matches) != 1:
        return False
    *parents, last = _path_in(table, error)
    reduce(getitem, parents, table)[last] = matches[0]
    return True


def _path_in(table: Any, error: ErrorDetails) -> list[str | int]:
    """An error's place among the user's keys, without the names of a union's members."""
    path = []
    for part in error["loc"]:
        keys = table if isinstance(table, dict) else range(len(table)) if isinstance(table, list) else ()
        if part in keys:
            table = table[part]
            path.append(part)
    return [*path, str(error["loc"][-1])] if error["type"] == "missing" else path


def _explained(error: ErrorDetails, model: type[BaseModel]) -> str:
    kind, given = error["type"], repr(error["input"])[:80]
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "missing":
        key, *inner = map(str, error["loc"])
        return f"missing. {meaning(model, key) if key in model.model_fields and not inner else ''}".strip()
    if kind == "extra_forbidden":
        return "unknown key."
    if kind == "literal_error" and _choices(error):
        return f"{given} is not one of {', '.join(_choices(error))}."
    if kind in _WANTED:
        return f"{given} is not {_WANTED[kind]}."
    return f"{given}: {error['msg'].replace('Input should', 'it must')}."
