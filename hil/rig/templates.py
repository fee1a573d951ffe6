"""Tables that inherit from templates with `like`, and tables that are stated once for every zone with `{zone}`."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.files import LARGEST_TEXT

Table = dict[str, Any]
Where = tuple[str, ...]
EACH = "{zone}"
MOST_TABLES, MOST_VALUES, DEEPEST = 100_000, 1_000_000, 40
_BLANK = re.compile(r"\{zone(?:\.([^{}]*))?\}")


def is_other_thing(one: Table, other: Table) -> bool:
    """A table that changes its kind or its plant inherits nothing."""
    return any(key in one and key in other and one[key] != other[key] for key in ("kind", "plant"))


class Templates:
    """Rewrites a rig file's tables in place, so that nothing else need know of templates or zones."""

    def __init__(
        self,
        tables: Table,
        origins: dict[Where, Path | None],
        origin: Callable[[Where], Path | None],
        layers: list[Path | None],
    ) -> None:
        """`layers` are the files in the order in which they were laid over each other."""
        self._tables, self._origins, self._origin, self._layers = tables, origins, origin, layers
        self._templates, self._zones = self._section("templates"), self._section("zones")
        self._ancestors: dict[Where, set[str]] = {}
        self._kinds = self._zones | self._templates
        self._stamped = self._values = self._characters = 0

    def expand(self) -> None:
        for name in self._templates:
            self._template(name, [])
        for name, zone in self._zones.items():
            self._inherit(zone, ("zones", name), [])
        for section, table in self._tables.items():
            if isinstance(table, dict) and section not in ("templates", "zones"):
                self._walk(table, (section,), self._inherit_here)
                self._walk(table, (section,), self._stamp_here)

    def _section(self, section: str) -> dict[str, Table]:
        tables = self._tables.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            self._refuse((section,), f"write each one as a table of its own, headed [{section}.NAME].")
        return tables

    def _walk(self, table: Table, where: Where, visit: Callable[[Table, Where], None]) -> None:
        self._check_depth(where)
        visit(table, where)
        for key, value in table.items():
            if isinstance(value, dict):
                self._walk(value, (*where, key), visit)

    def _inherit_here(self, table: Table, where: Where) -> None:
        if "like" in table and not isinstance(table["like"], dict):
            self._inherit(table, where, [])

    def _template(self, name: str, heirs: list[str]) -> Table:
        where = ("templates", name)
        if name in heirs:
            self._refuse((*where, "like"), f"it ends up inheriting from itself: {' -> '.join([*heirs, name])}.")
        if len(heirs) > 20:
            self._refuse((*where, "like"), "templates may inherit through 20 others at most.")
        if where not in self._ancestors:
            self._walk(self._templates[name], where, lambda inner, at: self._inherit(inner, at, [*heirs, name]))
        return self._templates[name]

    def _inherit(self, table: Table, where: Where, heirs: list[str]) -> None:
        ancestors: set[str] = set()
        for name in self._names(table.pop("like", []), (*where, "like"), self._templates, "template"):
            self._fill(table, where, self._template(name, heirs), ("templates", name), None)
            ancestors |= {name, *self._ancestors["templates", name]}
            self._spend(where, len(ancestors))
        self._ancestors[where] = ancestors

    def _stamp_here(self, table: Table, where: Where) -> None:
        for key in [key for key in table if EACH in key]:
            pattern, here = table.pop(key), (*where, key)
            if not self._zones:
                self._refuse(here, "there are no zones. Declare each with a table, such as [zones.top].")
            only = pattern.pop("only", None) if isinstance(pattern, dict) else None
            kinds = self._names(only or [], (*here, "only"), self._kinds, "zone or template")
            self._spend(here, 0 if only is None else len(self._zones) * (len(kinds) or 1))
            for zone in self._zones:
                if only is None or zone in kinds or not self._ancestors["zones", zone].isdisjoint(kinds):
                    self._fill(table, where, {key: pattern}, where, zone)

    def _fill(self, table: Table, where: Where, pattern: Table, source: Where, zone: str | None) -> None:
        """Give a table the keys of a pattern that it lacks. `false` keeps a table or a text out, as with `extends`."""
        self._stamped += 1
        if self._stamped > MOST_TABLES:
            self._refuse(source, f"templates and zones may make {MOST_TABLES:,} tables at most.")
        self._check_depth(where)
        self._spend(source, len(pattern))
        for written, value in pattern.items():
            there = (*source, written)
            key = str(self._filled(written, zone, there)) if zone and "{" in written else written
            here = (*where, key)
            if zone and key in table and self._gives_way(table[key], here, value, there):
                old = table.pop(key)
                if value is False and isinstance(old, dict | str):
                    continue
            if (
                zone
                and isinstance(old := table.get(key), dict)
                and isinstance(value, dict)
                and is_other_thing(old, value)
            ):
                continue
            if zone and value is False and EACH in written:
                continue
            if table.get(key) is False and isinstance(value, dict | str):
                del table[key]
            elif isinstance(value, dict) and isinstance(table.setdefault(key, {}), dict):
                self._origins[here] = self._origin(there)
                self._fill(table[key], here, value, there, zone)
            elif key not in table:
                table[key], self._origins[here] = self._filled(value, zone, there), self._origin(there)

    def _gives_way(self, own: Any, here: Where, stamped: Any, there: Where) -> bool:
        """What is said of one zone wins over what is said of all, unless that comes from a later file."""
        if isinstance(own, dict) and isinstance(stamped, dict):
            if not is_other_thing(own, stamped):
                return False
            here, there = (*here, "kind"), (*there, "kind")
        return self._layers.index(self._origin(there)) > self._layers.index(self._origin(here))

    def _filled(self, value: Any, zone: str | None, where: Where) -> Any:
        """A copy, with a zone's blanks filled in if there is one."""
        if isinstance(value, list | dict):
            self._spend(where, len(value))
        if isinstance(value, list):
            return [self._filled(item, zone, where) for item in value]
        if isinstance(value, dict):
            return {self._filled(k, zone, where): self._filled(item, zone, where) for k, item in value.items()}
        if not isinstance(value, str):
            return value
        self._spend(where, 0, len(value))
        if zone is None:
            return value
        if whole := _BLANK.fullmatch(value):
            return self._slot(zone, whole[1], where)
        return _BLANK.sub(lambda blank: str(self._slot(zone, blank[1], where)), value)

    def _slot(self, zone: str, key: str | None, where: Where) -> Any:
        if key is None:
            return self._filled(zone, None, where)
        if key not in (slots := self._zones[zone]):
            self._refuse(where, f"[zones.{zone}] has no {key!r}. {nearest(key, slots)}")
        if not isinstance(value := slots[key], str):
            return self._filled(value, None, where)
        self._spend(where, 0, len(value) + value.count(EACH) * len(zone))
        return value.replace(EACH, zone)

    def _check_depth(self, where: Where) -> None:
        if len(where) > DEEPEST:
            self._refuse(where[:2], f"templates and zones may nest tables {DEEPEST} deep at most.")

    def _spend(self, where: Where, values: int, characters: int = 0) -> None:
        """Before they are made, since a short file can ask for any number."""
        self._values, self._characters = self._values + values, self._characters + characters
        if self._values > MOST_VALUES or self._characters > LARGEST_TEXT:
            most = f"{MOST_VALUES:,} values and {LARGEST_TEXT // 1_000_000} MB of text"
            self._refuse(where, f"templates and zones may make {most} at most.")

    def _names(self, given: object, where: Where, known: Collection[str], what: str) -> list[str]:
        names = given if isinstance(given, list) else [given]
        for name in names:
            if not isinstance(name, str) or name not in known:
                self._refuse(where, f"there is no {what} {name!r}. {nearest(str(name), known)}")
        return list(map(str, names))

    def _refuse(self, where: Where, message: str) -> NoReturn:
        origin, section = self._origin(where), ".".join(where[:-1])
        raise Mistake(
            f"{origin.name if origin else '--set'}, {f'[{section}] ' if section else ''}{where[-1]}: {message}"
        )
