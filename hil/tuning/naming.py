"""Finds the settings that names such as `loop.kp` or `follow.inputs.*.sets` stand for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.tuning.bounds import Spot, number_of, setting_at
from hil.tuning.documents import Keys, ModelFile, Words, is_model_file, plain, replaced, rule_weights, table_cells
from hil.tuning.plan import Bounds, is_duration
from hil.tuning.space import Setting, Space

MOST_SETTINGS = 5000
_FRAME = ("range", "step", "resolution", "every", "per", "limits", "sample_time", "format", "origin", "trainings")
"""These are tuned only when they are named outright."""
_NOT_CONTROL = ("rig", "devices", "inputs", "outputs", "interlocks", "emulator")
_RISING = ("triangle", "trapezoid", "rectangle", "s", "z", "pi")


def space_of(rig: Rig, named: Mapping[str, Bounds]) -> Space:
    space, mistakes = Space([], rig.source.tables, plain(rig.source.tables)), []
    found: dict[tuple[Path | None, Keys], Setting] = {}
    for name, bounds in named.items():
        try:
            settings = [setting_at(spot, bounds) for spot in _Finder(rig, space).spots(name)]
        except ValueError as error:
            mistakes.append(f"setting {name}: {error}")
            continue
        if bounds.together:
            settings = [replace(settings[0], name=name, places=[s.places[0] for s in settings])]
        # A later name narrows what an earlier pattern has said.
        found |= {place: setting for setting in settings for place in setting.places}
    if len(found) > MOST_SETTINGS:
        mistakes.append(f"these are {len(found):,} settings, and a tuning can have {MOST_SETTINGS:,}. Name fewer.")
    if mistakes:
        raise Mistake(*mistakes)
    space.settings = list({id(setting): setting for setting in found.values()}.values())
    space.files = {path: file for path, file in space.files.items() if any(path == place[0] for place in found)}
    corners = defaultdict(list)
    for index, setting in enumerate(space.settings):
        setting.places = [place for place in setting.places if found[place] is setting]
        file, keys = setting.places[0]
        if ("sets" in keys and keys[-2] in _RISING) or keys[-2:] in (("division", 0), ("division", 2)):
            corners[file, keys[:-1]].append((keys[-1], index))
    space.rising = [[index for _, index in sorted(group)] for group in corners.values()]
    return space


class _Finder:
    def __init__(self, rig: Rig, space: Space) -> None:
        self._rig, self._space = rig, space

    def spots(self, name: str) -> list[Spot]:
        parts, tree = re.sub(r"\[(\d+|\*)\]", r".\1", name.strip()).split("."), self._space.tree
        if parts[0] in tree.get("blocks", {}) or parts[0] not in tree:
            parts.insert(0, "blocks")
        if parts[0] in _NOT_CONTROL:
            raise ValueError(f"[{parts[0]}] describes the equipment, and is never tuned. Name a setting of a block.")
        blocks = {name: placed.block for name, placed in self._rig.circuit.blocks.items()}
        spots = [Spot((), None, (), tree, model={"blocks": blocks})]
        for part in parts:
            options = [inner for spot in spots for inner in self._inside(spot, "*" not in part)]
            options = [spot for spot in options if "*" not in part or spot.name[-1] not in _FRAME]
            if not (spots := [spot for spot in options if fnmatchcase(str(spot.name[-1]), part)]):
                known = nearest(part, [str(spot.name[-1]) for spot in options]) if options else ""
                raise ValueError(f"there is no {part!r}. {known}".strip())
        if not (leaves := [leaf for spot in spots for leaf in self._numbers(spot, spot)]):
            raise ValueError("it holds no number or duration. Sets that are only a list of names must be written out.")
        return leaves

    def _inside(self, spot: Spot, with_defaults: bool) -> list[Spot]:
        value = spot.value
        if spot.file is None and len(spot.keys) == 3 and is_model_file(value):
            file = ModelFile.read(self._rig.source, tuple(map(str, spot.keys)), value)
            spot = Spot(spot.name, file.path, (), value := self._space.files.setdefault(file.path, file).tree)
        elif isinstance(value, str) and hasattr(spot.model, "source"):
            value = self._put(spot, {"source": value})
        if isinstance(value, list) and not isinstance(value, Words):
            return [spot.below(index, item) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return []
        return [spot.below(key, item) for key, item in (dict(_defaults(spot) if with_defaults else ()) | value).items()]

    def _numbers(self, spot: Spot, named: Spot) -> Iterator[Spot]:
        """Those in and below a spot. A rule table or the weights of rules count only where they are `named`."""
        value = spot.value
        is_rules = named.keys[:1] != ("rules",) or named.file is not None
        if isinstance(value, str | Words) and is_rules and {"table", "rules", "rule_blocks"} & set(named.keys[-3:]):
            if isinstance(value, str):
                value = self._put(spot, table_cells(value) if spot.keys[-1] == "table" else rule_weights(value))
            words = replace(spot, value=value)
            assert isinstance(value, Words)
            for number, name in enumerate(value.names or map(str, range(len(value) // 2))):
                yield replace(words.below(2 * number + 1, value[2 * number + 1]), name=(*spot.name, name))
        elif number_of(value) is not None or (spot is named and value is None):
            yield spot
        elif spot is named or not is_model_file(value):
            for inner in self._inside(spot, False):
                if inner.keys[-1] not in _FRAME:
                    yield from self._numbers(inner, named)

    def _put(self, spot: Spot, value: Any) -> Any:
        holder = self._space.files[spot.file] if spot.file else self._space
        holder.tree = replaced(holder.tree, spot.keys, value)
        return value


def _defaults(spot: Spot) -> list[tuple[str, Any]]:
    """The keys that a table leaves out, with the values that its block then has."""
    model, block = spot.model, spot
    while block.above and len(block.keys) > 2:
        block = block.above
    if system := spot.file is None and getattr(block.model, "system", None):
        # Beside a fuzzy file, a scale that the rig leaves out is the file's.
        match spot.keys[2:]:
            case ():
                return [("inputs", {}), ("outputs", {})]
            case ("inputs" | "outputs" as kind,):
                return [(name, {}) for name in getattr(system, kind)]
            case ("inputs" | "outputs" as kind, name):
                return [("scale", getattr(system, kind)[name].scale)]
    fields = getattr(type(model), "model_fields", {})
    values = {name: getattr(model, name) for name in fields if isinstance(getattr(model, name), int | float | None)}
    timed = {name for name in values if is_duration(fields[name])}
    return [(name, f"{value!r} s" if name in timed and value is not None else value) for name, value in values.items()]
