"""Finds the settings that names such as `loop.kp` or `follow.inputs.*.sets` stand for, and bounds them."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from controllers.execution.durations import parse_duration
from controllers.execution.expressions.syntax import nearest
from controllers.execution.fuzzy.sentences import find
from controllers.execution.fuzzy.shapes import PARAMETERS
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.tuning.documents import Keys, ModelFile, Words, is_model_file, plain, replaced, rule_weights, table_cells
from hil.tuning.plan import Bounds, is_duration
from hil.tuning.space import Setting, Space

MOST_SETTINGS = 5000
USUAL_FACTOR = 10.0
SET_PLAY = 0.15
"""How far a set's numbers move by default, as a share of its variable's range."""
_FRAME = ("range", "step", "resolution", "every", "per", "limits", "format", "seed", "sample_time")
"""These are tuned only when they are named outright."""
_NOT_CONTROL = ("rig", "devices", "inputs", "outputs", "interlocks", "emulator")
_RISING = ("triangle", "trapezoid", "rectangle", "s", "z", "pi")
_PARAMETERS = {shape.name.lower(): names for shape, names in PARAMETERS.items()}


@dataclass(frozen=True)
class _Spot:
    """A value in a tree, with the way to it."""

    name: Keys
    file: Path | None
    keys: Keys
    value: Any
    above: "_Spot | None" = None
    model: Any = None
    """The value as its block has read it, which knows defaults and types."""

    def below(self, key: str | int, value: Any) -> "_Spot":
        model = self.model.get(key) if isinstance(self.model, dict) else getattr(self.model, str(key), None)
        return _Spot((*self.name, key), self.file, (*self.keys, key), value, self, model)


def space_of(rig: Rig, named: Mapping[str, Bounds]) -> Space:
    space, mistakes = Space([], rig.source.tables, plain(rig.source.tables)), []
    found: dict[tuple[Path | None, Keys], Setting] = {}
    for name, bounds in named.items():
        try:
            settings = [_setting(spot, bounds) for spot in _Finder(rig, space).spots(name)]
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
    corners = defaultdict(list)
    for index, setting in enumerate(space.settings):
        setting.places = [place for place in setting.places if found[place] is setting]
        file, keys = setting.places[0]
        if "sets" in keys and keys[-2] in _RISING:
            corners[file, keys[:-1]].append((keys[-1], index))
    space.rising = [[index for _, index in sorted(group)] for group in corners.values()]
    return space


class _Finder:
    def __init__(self, rig: Rig, space: Space) -> None:
        self._rig, self._space = rig, space

    def spots(self, name: str) -> list[_Spot]:
        parts, tree = re.sub(r"\[(\d+|\*)\]", r".\1", name.strip()).split("."), self._space.tree
        if parts[0] in tree.get("blocks", {}) or parts[0] not in tree:
            parts.insert(0, "blocks")
        if parts[0] in _NOT_CONTROL:
            raise ValueError(f"[{parts[0]}] describes the equipment, and is never tuned. Name a setting of a block.")
        blocks = {name: placed.block for name, placed in self._rig.circuit.blocks.items()}
        spots = [_Spot((), None, (), tree, model={"blocks": blocks})]
        for part in parts:
            options = [inner for spot in spots for inner in self._inside(spot, "*" not in part)]
            if not (spots := [spot for spot in options if fnmatchcase(str(spot.name[-1]), part)]):
                known = nearest(part, [str(spot.name[-1]) for spot in options]) if options else ""
                raise ValueError(f"there is no {part!r}. {known}".strip())
        if not (leaves := [leaf for spot in spots for leaf in self._numbers(spot, outright=True)]):
            raise ValueError("it holds no number or duration. Sets that are only a list of names must be written out.")
        return leaves

    def _inside(self, spot: _Spot, with_defaults: bool) -> list[_Spot]:
        value = spot.value
        if spot.file is None and len(spot.keys) == 3 and is_model_file(value):
            file = ModelFile.read(self._rig.source, tuple(map(str, spot.keys)), value)
            spot = _Spot(spot.name, file.path, (), value := self._space.files.setdefault(file.path, file).tree)
        elif isinstance(value, str) and hasattr(spot.model, "source"):
            value = self._put(spot, {"source": value})
        if isinstance(value, list) and not isinstance(value, Words):
            return [spot.below(index, item) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return []
        return [
            spot.below(key, item)
            for key, item in (_defaults(spot) * with_defaults + list(value.items()))
            if key not in value or item is value[key]
        ]

    def _numbers(self, spot: _Spot, outright: bool = False) -> Iterator[_Spot]:
        value, key = spot.value, next((key for key in reversed(spot.keys) if isinstance(key, str)), "")
        if key in ("table", "rules") and isinstance(value, str | Words):
            if outright and isinstance(value, str):
                value = self._put(spot, table_cells(value) if key == "table" else rule_weights(value))
            words = replace(spot, value=value)
            yield from (
                replace(words.below(i, value[i]), name=(*spot.name, i // 2)) for i in range(1, len(value) * outright, 2)
            )
        elif _number(value) is not None or (outright and value is None):
            yield spot
        elif outright or not is_model_file(value):
            for inner in self._inside(spot, False):
                if inner.keys[-1] not in _FRAME:
                    yield from self._numbers(inner, outright and key == "rules" and isinstance(inner.value, str))

    def _put(self, spot: _Spot, value: Any) -> Any:
        holder = self._space.files[spot.file] if spot.file else self._space
        holder.tree = replaced(holder.tree, spot.keys, value)
        return value


def _defaults(spot: _Spot) -> list[tuple[str, Any]]:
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


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return parse_duration(value)
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def _setting(spot: _Spot, bounds: Bounds) -> Setting:
    assert spot.above
    name = ".".join(map(str, spot.name[spot.name[0] == "blocks" :]))
    setting = Setting(name, [(spot.file, spot.keys)], math.nan, in_text=isinstance(spot.above.value, Words))
    if setting.in_text and spot.keys[-2] == "table":
        assert spot.above.above
        sets = list(spot.above.above.value["sets"])
        setting.choices = [name.ljust(len(spot.value) - 1) + " " * spot.value.endswith(" ") for name in sets]
        setting.present, setting.whole = sets.index(find(spot.value.strip(), sets, "there is no set")), True
        reach = math.ceil(bounds.within or len(sets))
        setting.low, setting.high = max(setting.present - reach, 0), min(setting.present + reach, len(sets) - 1)
        return setting
    value = float(spot.value) if setting.in_text else _number(spot.value)
    setting.present, setting.whole = math.nan if value is None else value, type(spot.model) is int
    setting.timed = bounds.timed if value is None else isinstance(spot.value, str) and not setting.in_text
    if bounds.range and bounds.timed != setting.timed:
        raise ValueError('it is a duration, so its bounds need units: "10 s".' if setting.timed else "it has no unit.")
    if bounds.range:
        setting.low, setting.high = bounds.range
    elif value is not None and bounds.within:
        setting.low, setting.high = max(value - bounds.within, 0 if setting.timed else -math.inf), value + bounds.within
    elif value is not None and not bounds.factor and (span := _usual(spot, value)):
        setting.low, setting.high = span
    elif value:
        factor = bounds.factor or USUAL_FACTOR
        setting.low, setting.high = sorted((value / factor, value * factor))
    else:
        raise ValueError(f"{name} is zero or left out, so nothing says how large it may be. Give it a range.")
    if setting.whole:
        setting.low, setting.high = math.ceil(setting.low), math.floor(setting.high)
    if not setting.low < setting.high:
        raise ValueError(f"{name} has no two values within its bounds. Widen them.")
    return setting


def _usual(spot: _Spot, value: float) -> tuple[float, float] | None:
    """The bounds of what is not searched by ratio: a grade, a weight, a set's place, or one number of a list."""
    assert spot.above
    keys, siblings = spot.keys, spot.above.value
    if isinstance(siblings, Words) or keys[-1] in ("setpoint_weight", "height"):
        return (0.01 if keys[-1] == "height" else 0.0), max(value, 1.0)
    if "sets" in keys[:-1]:
        variable, inner = spot, keys[keys.index("sets") + 2 :]
        while variable.above and "sets" in variable.keys:
            variable = variable.above
        if inner and (isinstance(inner[0], int) or (inner[0] == "points" and inner[-1] == 1)):
            return 0.0, 1.0
        if len(inner) == 2 and _PARAMETERS.get(str(inner[0]), [""] * 99)[int(inner[1])] in ("sigma", "width", "slope"):
            return min(value / 3, value * 3), max(value / 3, value * 3)
        if span := variable.value.get("range"):
            return value - SET_PLAY * (span[1] - span[0]), value + SET_PLAY * (span[1] - span[0])
    if isinstance(siblings, list) and not isinstance(spot.value, str):
        reach = max(abs(value), math.hypot(*filter(None, map(_number, siblings))) / len(siblings)) or 1.0
        return value - reach, value + reach
    return None
