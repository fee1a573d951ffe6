"""The tables that hold settings: the rig's own, and those of the fuzzy and model files that its blocks name."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from controllers.execution.fuzzy.formats import READERS, read_system
from controllers.execution.fuzzy.sentences import NUMBER
from controllers.execution.model_file import Model, read_model
from hil.rig.editing import with_values
from hil.rig.source import Source, Table, Where

Keys = tuple[str | int, ...]


class Words(list[str]):
    """A text in pieces, of which those at odd places can be tuned."""

    names: tuple[str, ...] = ()
    """Of those pieces, where they have any."""


def table_cells(text: str) -> Words:
    """A rule table, with each conclusion and the spaces after it as a piece."""
    pieces, labels, columns = Words([""]), None, list[str]()
    for line in text.splitlines(keepends=True):
        words, at = list(re.finditer(r"([^\s|*]+ *)(\*\S+)?", line.partition("#")[0])), 0
        if labels is None and words:
            labels = len(re.split(r"[\\/]", line)[0].replace("|", " ").split())
            columns = re.findall(r"[^\s|]+", re.split(r"[\\/]", line.partition("#")[0])[-1])[1:]
        else:
            for word, column in zip(words[labels:], columns, strict=False):
                if not word[1].strip("-+:= "):
                    continue
                pieces.names += (".".join([*(label[1].strip() for label in words[:labels]), column]),)
                pieces[-1] += line[at : word.start()]
                pieces += [word[1], ""]
                at = word.end(1)
        pieces[-1] += line[at:]
    return pieces


def rule_weights(text: str) -> Words:
    """Rules as sentences, with each weight as a piece. A rule on one line that has none gets `with 1`."""
    whole_rule = r"(?im)^([ \t]*if\b[^#\n]*\bthen\b(?:(?!\bwith\b)[^#\n])*?)(?=[ \t]*(#.*)?$(\s|#.*)*(if\b|\Z))"
    text = re.sub(whole_rule, r"\1 with 1", text)
    pieces, at = Words(), 0
    for found in re.finditer(rf"(?i)#.*|\bwith\s+({NUMBER})", text):
        if found[1]:
            pieces += [text[at : found.start(1)], found[1]]
            at = found.end(1)
    return Words([*pieces, text[at:]])


def plain(tree: Any) -> Any:
    """A copy, with its texts in one piece again."""
    if isinstance(tree, Words):
        return "".join(tree)
    if isinstance(tree, dict):
        return {key: plain(value) for key, value in tree.items()}
    return [plain(item) for item in tree] if isinstance(tree, list) else tree


def replaced(tree: Any, keys: Keys, value: Any) -> Any:
    """The tree with another value at some keys. What is not on the way there is shared."""
    if not keys:
        return value
    copy = type(tree)(tree)
    copy[keys[0]] = replaced(tree.get(keys[0], {}) if isinstance(tree, dict) else tree[keys[0]], keys[1:], value)
    return copy


def differences(old: Any, new: Any, where: Where = ()) -> Iterator[tuple[Where, Any]]:
    if isinstance(new, dict) and isinstance(old, dict | None):
        for key, value in new.items():
            yield from differences((old or {}).get(key), value, (*where, key))
    elif old != new:
        yield where, new


@dataclass
class ModelFile:
    """A file that blocks name. A fuzzy system in another program's format is tuned as our TOML."""

    path: Path
    text: str
    tree: Table
    users: list[Where]
    """The keys of the rig file that name it."""

    @classmethod
    def read(cls, source: Source, where: Where, name: str) -> "ModelFile":
        """Raises ValueError."""
        text = source.text(path := source.locate(where, name))
        users: list[Where] = [
            ("blocks", block, key)
            for block, table in source.tables["blocks"].items()
            for key, value in table.items()
            if is_model_file(value) and source.locate(("blocks", block, key), value).resolve() == path.resolve()
        ]
        if path.suffix.lower() == ".json":
            return cls(path, text, {k: v for k, v in json.loads(text).items() if k != "checksum"}, users)
        if path.suffix.lower() != ".toml":
            from controllers.design.fuzzy.native import write_toml

            text, path = write_toml(read_system(text, path.name), []), path.with_suffix(".toml")
        return cls(path, text, tomllib.loads(text), users)

    def draft(self, tree: Table) -> str:
        return json.dumps(tree) if self.path.suffix.lower() == ".json" else tomlkit.dumps(tree)

    def fair_copy(self, tree: Table) -> str:
        """With its comments, or with its checksum."""
        if self.path.suffix.lower() != ".json":
            return with_values(self.text, dict(differences(tomllib.loads(self.text), tree)), self.path.name)
        kinds = Model.__subclasses__()
        for kind in kinds:
            kinds += kind.__subclasses__()
        kind = next(kind for kind in kinds if getattr(kind, "kind", None) == tree["kind"])
        return read_model(self.draft(tree), self.path.name, kind).text()


def is_model_file(value: object) -> bool:
    return isinstance(value, str) and value.lower().endswith(tuple(READERS)) and "\n" not in value
