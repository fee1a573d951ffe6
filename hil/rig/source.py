"""A rig file's tables, with `extends` and `--set` laid over each other, and where each key came from."""

import tomllib
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from controllers.execution.parsing import why_unparsed
from hil.errors import Mistake
from hil.files import read_text
from hil.rig.templates import Templates, is_other_thing

Table = dict[str, Any]
Where = tuple[str, ...]
OPTION = "--set"
MOST_LAYERS = 20


class Source:
    """Keeps the text of every file that it reads, so other processes and records see the same rig."""

    def __init__(
        self,
        path: Path,
        overrides: Sequence[str] = (),
        files: dict[str, str] | None = None,
        layer: tuple[str, Table] | None = None,
        read: Callable[[Path], str] = read_text,
    ) -> None:
        """`layer` is the path of a scenario and its `override` table. `read` gives what is not among `files`."""
        self.path, self.overrides, self.layer = path.absolute(), list(overrides), layer
        self.files, self._read = dict(files or {}), read
        self.named: dict[tuple[Where, str], object] = {}
        """The contents of each file that a key names, by the key and the name."""
        self.tables: Table = {}
        self._origins: dict[Where, Path | None] = {}
        self._layers: list[Path | None] = []
        self._lay_file(self.path, [])
        if layer:
            self._lay(self.tables, layer[1], (), Path(layer[0]))
        for override in overrides:
            self._override(override)
        if "duration" not in self.tables:
            Templates(self.tables, self._origins, self.origin, self._layers).expand()

    def packed(self) -> Table:
        return {"path": str(self.path), "overrides": self.overrides, "files": self.files, "layer": self.layer}

    @classmethod
    def unpacked(cls, packed: Table) -> "Source":
        return cls(Path(packed["path"]), packed["overrides"], packed["files"], packed["layer"])

    def text(self, path: Path) -> str:
        if str(path) not in self.files:
            self.files[str(path)] = self._read(path)
        return self.files[str(path)]

    def origin(self, where: Where) -> Path | None:
        """The file that gave a key or, failing that, its table. None for the command line."""
        while where and where not in self._origins:
            where = where[:-1]
        return self._origins.get(where, self.path)

    def is_override(self, where: Where) -> bool:
        """Whether a key or a table comes from the command line or a scenario, and from no rig file."""
        return self.origin(where) in (None, self.layer and Path(self.layer[0]))

    def locate(self, where: Where, name: str) -> Path:
        """A file that a key names, relative to the file that the key is in. Raises ValueError."""
        path = (self.origin(where) or self.path).parent / name.replace("\\", "/")
        try:
            self.named[where, name] = self.text(path)
        except Mistake as mistake:
            raise ValueError(str(mistake)) from None
        return path

    def _lay_file(self, path: Path, extending: list[Path]) -> None:
        if path.resolve() in extending:
            raise Mistake(f"{extending[-1].name}, extends: {path.name} ends up extending itself.")
        if len(extending) > MOST_LAYERS:
            raise Mistake(f"{self.path.name}, extends: a file may extend {MOST_LAYERS} others at most. Merge some.")
        tables = parse_toml(self.text(path), path.name)
        if (base := tables.pop("extends", None)) is not None:
            if not isinstance(base, str):
                raise Mistake(f'{path.name}, extends: write one file\'s name, such as "base.toml".')
            try:
                self.text(base_path := path.parent / base.replace("\\", "/"))
            except Mistake as mistake:
                raise Mistake(f"{path.name}, extends: {mistake}") from None
            self._lay_file(base_path, [*extending, path.resolve()])
        self._lay(self.tables, tables, (), path)

    def _lay(self, under: Table, over: Table, where: Where, origin: Path | None) -> None:
        self._layers += [] if where else [origin]
        for key, value in over.items():
            here = (*where, key)
            if not isinstance(value, dict):
                self._origins[here] = origin
                if value is False and isinstance(under.get(key), dict | str):
                    del under[key]
                else:
                    under[key] = value
                continue
            old = under.get(key)
            if not isinstance(old, dict) or (origin and is_other_thing(value, old)):
                under[key], self._origins[here] = {}, origin
            self._lay(under[key], value, here, origin)

    def _override(self, override: str) -> None:
        dotted, equals, text = (part.strip() for part in override.partition("="))
        keys = [key.strip('"') for key in dotted.split(".")]
        if not equals or not all(keys) or len(keys) > 20:
            raise Mistake(f"{OPTION} {override}: write a key and a value, such as blocks.loop.kp=3.")
        old: Any = self.tables
        for key in keys:
            old = old.get(key) if isinstance(old, dict) else None
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            value = text
        # The shell has taken the quotes from address="40001".
        if isinstance(old, str) and isinstance(value, int | float):
            value = text
        for key in reversed(keys):
            value = {key: value}
        self._lay(self.tables, value, (), None)


def parse_toml(text: str, name: str) -> Table:
    try:
        tables = tomllib.loads(text)
        _no_deeper_than(20, tables)
    except RecursionError:
        raise Mistake(f"{name}: its tables or lists are nested too deeply.") from None
    except ValueError as error:
        line = (cause := why_unparsed(error)).rpartition("(at line ")[2].partition(",")[0]
        written = text.split("\n")[int(line) - 1] if line.isdigit() else ""
        shown = f": {written.strip()[:100]}" if written else ""
        hint = 'Text and durations go in straight quotes ("100 ms"), and decimals take a point.'
        if any(letter.isalpha() and not letter.isascii() for letter in shown.partition("=")[0]):
            hint = 'A name with letters other than a to z goes in quotes, as in [inputs."Öl"].'
        elif unseen := [name for c in written if not c.isprintable() and (name := unicodedata.name(c, "").lower())]:
            hint = f"The line has a {unseen[0]}, which cannot be seen. Type the line again."
        raise Mistake(f"{name} is not valid TOML. {cause}{shown}", *[hint] * ("twice" not in str(error))) from None
    return tables


def _no_deeper_than(depth: int, tables: Table) -> None:
    level: list[Any] = [tables]
    for _ in range(depth):
        items = chain.from_iterable(value.values() if isinstance(value, dict) else value for value in level)
        level = [item for item in items if isinstance(item, (dict, list))]
    if level:
        raise RecursionError
