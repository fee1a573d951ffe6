"""A network with its history, as its model file holds them."""

import math
import tomllib
from dataclasses import dataclass, replace
from typing import Any, Self

from controllers.design.fuzzy.native import write_toml
from controllers.execution.fuzzy.formats.trained import Trained, read_trained
from controllers.execution.fuzzy.system import System

FAR = "1e99"
"""Stands for the infinite end of a shoulder, which JSON cannot hold."""


@dataclass(frozen=True)
class Network:
    system: System
    origin: System | None
    """The rules that went in, as they were melted."""
    trainings: tuple[dict[str, Any], ...] = ()

    @classmethod
    def read(cls, text: str, file: str) -> Self:
        system, origin, trainings = read_trained(text, file)
        return cls(system, origin, tuple(trainings))

    def trained(self, system: System, training: dict[str, Any]) -> Self:
        return replace(self, system=system, trainings=(*self.trainings, training))

    def text(self) -> str:
        origin = _keys(self.origin) if self.origin else None
        return Trained(system=_keys(self.system), origin=origin, trainings=list(self.trainings)).text()


def _keys(system: System) -> dict[str, Any]:
    def finite(word: str) -> float:
        return float(word if math.isfinite(float(word)) else word.replace("inf", FAR))

    keys = tomllib.loads(write_toml(system, [], as_table=False), parse_float=finite)
    for table, names in ((keys, ["rules"]), (keys.get("rule_blocks", {}), keys.get("rule_blocks", ()))):
        table |= {name: table[name].splitlines() for name in names if name in table}
    return keys
