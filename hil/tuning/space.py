"""The settings under search, and the rig that a candidate stands for."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from controllers.design.genetic.selection import Numbers
from controllers.execution.durations import spell_duration
from hil.rig.editing import duration_text
from hil.rig.source import Source, Table, Where
from hil.tuning.documents import Keys, ModelFile, differences, plain, replaced

DIGITS = 4
Place = tuple[Path | None, Keys]
"""A model file, or None for the rig, and the keys in it."""


@dataclass
class Setting:
    name: str
    places: list[Place]
    present: float
    """NaN where the rig has no value."""
    low: float = 0.0
    high: float = 0.0
    timed: bool = False
    whole: bool = False
    in_text: bool = False
    choices: list[str] = field(default_factory=list)
    """For a cell of a rule table, the set that each whole number stands for."""
    guesses: tuple[float, ...] = ()
    """Where to start, beside the present value."""
    may_vanish: bool = False
    """Whether values at the low bound stand for zero, which a search by ratio never reaches."""

    @property
    def logarithmic(self) -> bool:
        return self.low > 0 and self.high >= 5 * self.low and not self.whole

    def written(self, value: float) -> Any:
        """As a file has it."""
        if self.choices:
            return self.choices[int(value)]
        if self.timed:
            return duration_text(value, 15)
        return f"{value:.15g}" if self.in_text else int(value) if self.whole else value

    def shown(self, value: float) -> str:
        if np.isnan(value):
            return "none"
        return (
            self.choices[int(value)].strip() if self.choices else spell_duration(value) if self.timed else f"{value:g}"
        )


@dataclass
class Space:
    settings: list[Setting]
    tables: Table
    """The rig's, as it was read."""
    tree: Table
    """The same, with the texts that are tuned in pieces."""
    files: dict[Path, ModelFile] = field(default_factory=dict)
    rising: list[list[int]] = field(default_factory=list)
    """Groups of settings that must stay in order, as the corners of a triangle."""
    _columns: dict[str, Any] = field(default_factory=dict)

    def column(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = np.array([getattr(setting, name) for setting in self.settings])
        return self._columns[name]

    def starts(self) -> Numbers:
        """The first candidates: the likeliest guess, the rig as it is, and the other guesses."""
        present = self.column("present")
        count = max(len(setting.guesses) for setting in self.settings)
        guesses = np.array([s.guesses or (s.present,) * count for s in self.settings]).T
        rows = np.vstack([guesses[:1], present, guesses[1:]])
        return np.where(np.isnan(rows), (self.column("low") + self.column("high")) / 2, rows)

    def tidied(self, rows: Numbers) -> Numbers:
        """Candidates as they would be written, so that what is scored is what the file gets."""
        low, high = self.column("low"), self.column("high")
        size = np.where(self.column("logarithmic"), rows, high - low)
        decimals = DIGITS - 1 - np.floor(np.log10(size))
        up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
        rounded = np.where(self.column("whole"), np.rint(rows), np.rint(rows * up / down) / up * down)
        rows = np.where(rows == self.column("present"), rows, np.clip(rounded, low, high) + 0.0)
        rows[self.column("may_vanish") & (rows < 1.5 * low)] = 0.0
        for group in self.rising:
            rows[:, group] = np.sort(rows[:, group], axis=1)
        return rows

    def filled(self, values: Numbers) -> tuple[dict[Where, Any], dict[Path, Table]]:
        """The keys of the rig that change, and the whole tables of each model file."""
        trees = {None: self.tree} | {path: file.tree for path, file in self.files.items()}
        for setting, value in zip(self.settings, values.tolist(), strict=True):
            for path, keys in setting.places:
                trees[path] = replaced(trees[path], keys, setting.written(value))
        changes = dict(differences(self.tables, plain(trees[None])))
        return changes, {path: plain(trees[path]) for path in self.files}

    def applied(self, source: Source, values: Numbers) -> Source:
        source, (changes, trees) = copy.copy(source), self.filled(values)
        source.files = dict(source.files)
        for path, tree in trees.items():
            source.files[str(path)] = self.files[path].draft(tree)
            changes |= dict.fromkeys(self.files[path].users, str(path))
        for where, value in changes.items():
            source.tables = replaced(source.tables, where, value)
        return source
