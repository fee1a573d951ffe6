"""A fuzzy controller: Mamdani, Larsen or Sugeno."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from controllers.execution.block import (
    FREE,
    OFF,
    Block,
    Fields,
    File,
    Inputs,
    Memory,
    Outcomes,
    Results,
    clip,
)
from controllers.execution.expressions.syntax import Expression, nearest, parse
from controllers.execution.fuzzy import columns as c
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.formats.faults import Faults
from controllers.execution.fuzzy.formats.native import Place, described, line_of, system_of
from controllers.execution.fuzzy.formats.sections import InputSection, SystemSection
from controllers.execution.fuzzy.gaps import gap_notes, notes_beyond_ranges, notes_on_idle_sets
from controllers.execution.fuzzy.inference import conclude, fire, fuzzify
from controllers.execution.fuzzy.layout import layout
from controllers.execution.fuzzy.system import System

_BESIDE_A_FILE = ("source", "scale", "clip", "limits", "default", "hold", "incremental", "per", "resolution")


class Settings(SystemSection, Block):
    """A fuzzy rule base, written here or in a file. It has a result for each of its outputs."""

    file: File | None = None
    """A .toml, .fis, .fll or .fcl file with the sets and rules, or a .json file from `hil train`."""

    results: ClassVar = ()
    _system: System = PrivateAttr()

    @classmethod
    def of(cls, system: System, sources: dict[str, str]) -> "Settings":
        """The block for a system that is already read."""
        block = cls.model_construct(inputs={name: InputSection(source=parse(x)) for name, x in sources.items()})
        block._system = system
        return block

    @property
    def system(self) -> System:
        return self._system

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        # The rig's loader holds the text of each file, so that every process and record sees the same one.
        source, section = ((info.context or {}).get(key) for key in ("source", "section"))
        faults: Faults[Place] = Faults(partial(_in_rig, source, section) if source else described)
        if self.file:
            text = source.text(self.file) if source else self.file.read_text(encoding="utf-8-sig")
            self._system = self._laid_over(read_system(text, self.file.name), self.file.name, faults)
        else:
            self._system = system_of(self, "", faults)
        for name in self._system.inputs:
            with faults.at((("inputs", name), "")):
                self._source(name)
        faults.check()
        return self

    def _laid_over(self, system: System, file: str, faults: Faults[Place]) -> System:
        its_own = f"{file} decides this. Change it there."
        for key in sorted(self.model_fields_set - {"file", "every", "inputs", "outputs"}):
            faults.add(((key,), ""), its_own)
        for kind in ("inputs", "outputs"):
            variables: dict[str, Any] = getattr(system, kind)
            for name, section in getattr(self, kind).items():
                with faults.at(((kind, name), "")):
                    if name not in variables:
                        raise ValueError(f"{file} has no such {kind[:-1]}. {nearest(name, variables)}")
                    given = section.model_fields_set
                    for key in sorted(given.difference(_BESIDE_A_FILE)):
                        faults.add(((kind, name, key), ""), its_own)
                    changes = {key: getattr(section, key) for key in _BESIDE_A_FILE[1:] if key in given}
                    variables[name] = replace(variables[name], **changes)
        return system

    def _source(self, name: str) -> Expression | float:
        source = self.inputs[name].source if name in self.inputs else None
        return parse(name) if source is None else source

    def cautions(self) -> list[str]:
        return notes_on_idle_sets(self._system) + gap_notes(self._system) + notes_beyond_ranges(self._system)

    def memory(self, period: float) -> Memory:
        outputs = self._system.outputs
        return layout(self._system, period) | {
            "inputs": Inputs([self._source(name) for name in self._system.inputs]),
            "results": Results(list(outputs)),
            "outcomes": Outcomes([name if output.incremental else None for name, output in outputs.items()]),
        }


def _in_rig(source: Any, section: Any, place: Place) -> str:
    keys = (*section, *place[0])
    file = source.origin(keys)
    line = f"line {line_of(source.text(file), (keys, place[1]))} of {file.name}, " if file else ""
    return line + described(place)


def step(b: Fields, dt: float) -> None:
    fuzzify(b)
    fired = fire(b)
    for o in range(len(b.results)):
        value = conclude(b, o, fired) * b.output_scales[o]
        if b.outputs[o, c.PER]:
            value = _moved(b, o, value * dt / b.outputs[o, c.PER])
        b.results[o] = clip(value, b.outputs[o, c.LEAST], b.outputs[o, c.MOST])


def _moved(b: Fields, o: int, change: float) -> float:
    """An incremental result moves on from what was really applied, so it neither winds up nor bumps."""
    applied, control = b.outcomes[o, 0], b.outcomes[o, 1]
    if control != FREE and not math.isnan(applied):
        b.totals[o] = applied
    elif math.isfinite(b.results[o]):
        # Between two turns out of control, the result has followed what was applied.
        b.totals[o] = b.results[o]
    if not math.isfinite(b.totals[o] + change):
        return math.nan
    if control != OFF:
        b.totals[o] += change
    b.totals[o] = clip(b.totals[o], b.outputs[o, c.LEAST], b.outputs[o, c.MOST])
    return b.totals[o]
