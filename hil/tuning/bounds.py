"""Makes a setting of a value in a file, with the bounds that were given or else those that suit its kind."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from controllers.execution.durations import parse_duration
from controllers.execution.fuzzy.sentences import find
from controllers.execution.fuzzy.shapes import PARAMETERS, Shape
from hil.tuning.documents import Keys, Words
from hil.tuning.plan import Bounds
from hil.tuning.space import Setting

USUAL_FACTOR = 10.0
SET_PLAY = 0.15
"""How far a set moves by default, as a share of its variable's range."""
_PARAMETERS = {shape.name.lower(): names for shape, names in PARAMETERS.items()} | {"division": PARAMETERS[Shape.BELOW]}


@dataclass(frozen=True)
class Spot:
    """A value in a tree, with the way to it."""

    name: Keys
    file: Path | None
    keys: Keys
    value: Any
    above: "Spot | None" = None
    model: Any = None
    """The value as its block has read it, which knows defaults and types."""

    def below(self, key: str | int, value: Any) -> "Spot":
        model = self.model.get(key) if isinstance(self.model, dict) else getattr(self.model, str(key), None)
        return Spot((*self.name, key), self.file, (*self.keys, key), value, self, model)


def number_of(value: Any) -> float | None:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return parse_duration(value)
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def setting_at(spot: Spot, bounds: Bounds) -> Setting:
    """Raises ValueError."""
    assert spot.above
    name = ".".join(map(str, spot.name[spot.name[0] == "blocks" :]))
    setting = Setting(name, [(spot.file, spot.keys)], math.nan, in_text=isinstance(spot.above.value, Words))
    if setting.in_text and spot.keys[-2] == "table":
        assert spot.above.above
        return _cell(setting, spot.value, list(spot.above.above.value["sets"]), bounds)
    value = float(spot.value) if setting.in_text else number_of(spot.value)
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
        setting.low, setting.high = _by_ratio(value, bounds.factor or USUAL_FACTOR)
    else:
        raise ValueError(f"{name} is zero or left out, so nothing says how large it may be. Give it a range.")
    if setting.whole:
        setting.low, setting.high = math.ceil(setting.low), math.floor(setting.high)
    elif not bounds.range:
        setting.low, setting.high = (float(f"{end:.8g}") for end in (setting.low, setting.high))
    if not 0 < setting.high - setting.low < 1e100:
        raise ValueError(f"{name} has no two values within its bounds, or they are too wide. Give it another range.")
    return setting


def _cell(setting: Setting, text: str, sets: list[str], bounds: Bounds) -> Setting:
    if bounds.range or bounds.factor or len(sets) < 2:
        raise ValueError("the cells of a rule table choose among its output's sets. Write true, or { within = 1 }.")
    setting.choices = [name.ljust(len(text) - 1) + " " * text.endswith(" ") for name in sets]
    setting.present, setting.whole = sets.index(find(text.strip(), sets, "there is no set")), True
    reach = math.ceil(bounds.within or len(sets))
    setting.low, setting.high = max(setting.present - reach, 0), min(setting.present + reach, len(sets) - 1)
    return setting


def _by_ratio(value: float, factor: float) -> tuple[float, float]:
    return min(value / factor, value * factor), max(value / factor, value * factor)


def _usual(spot: Spot, value: float) -> tuple[float, float] | None:
    """The bounds of a grade, a weight, a number of a set, or one of a list."""
    assert spot.above
    keys, siblings = spot.keys, spot.above.value
    if isinstance(siblings, Words) or keys[-1] in ("setpoint_weight", "height"):
        return (0.01 if keys[-1] == "height" else 0.0), max(value, 1.0)
    if {"sets", "division"} & set(keys[:-1]):
        variable, names = spot, _PARAMETERS.get(str(keys[-2]), ())
        while variable.above and {"sets", "division"} & set(variable.keys):
            variable = variable.above
        if (keys[-3] == "sets" and isinstance(keys[-1], int)) or (keys[-3], keys[-1]) == ("points", 1):
            return 0.0, 1.0
        role = names[keys[-1]] if names and isinstance(keys[-1], int) else ""
        if role in ("sigma", "width", "slope") and value:
            return _by_ratio(value, 3.0)
        if role != "bias" and keys[-2] != "linear" and (span := variable.value.get("range")):
            return value - SET_PLAY * (span[1] - span[0]), value + SET_PLAY * (span[1] - span[0])
    if isinstance(siblings, list) and not isinstance(spot.value, str):
        reach = max(abs(value), math.hypot(*filter(None, map(number_of, siblings))) / len(siblings)) or 1.0
        return value - reach, value + reach
    return None
