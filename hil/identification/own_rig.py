"""The user's own rig with an identified plant as its emulator, so that what is tuned on it can be applied."""

import os
from pathlib import Path
from typing import Any

import tomlkit

from controllers.execution.blocks import pid
from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.rig.rig import Rig


class OwnRig:
    def __init__(self, path: Path, folder: Path, moved: str, measured: str) -> None:
        """`moved` and `measured` are the log's columns, and `folder` is where the new files go."""
        rig = self._rig = Rig.load(path)
        self.files = [Path(name).resolve() for name in rig.source.files]
        self._base = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
        self._output = _tag(path, "output", moved, list(rig.outputs))
        self._input = _tag(path, "input", measured, list(rig.inputs))
        asked = [
            block.sp.reads
            for placed in rig.circuit.blocks.values()
            if isinstance(block := placed.block, pid.Settings) and not isinstance(block.sp, float)
            if not isinstance(block.pv, float) and self._input in rig.circuit.upstream(block.pv.reads)
        ]
        behind = {name for reads in asked for name in rig.circuit.upstream(reads)}
        setpoints = [name for name in rig.setpoints if name in behind] or list(rig.setpoints)
        if len(setpoints) != 1:
            raise Mistake(
                f"--rig {path.name}: no one setpoint is that of {self._input}. Leave --rig out, and copy [emulator] "
                'into your rig, with emulate = "u" on the output and emulate = "y" on the input.'
            )
        self.setpoint = setpoints[0]

    def text(self, log: str, emulator: dict[str, Any]) -> str:
        tags = {"inputs": {self._input: {"emulate": "y"}}, "outputs": {self._output: {"emulate": "u"}}}
        head = f"# Your rig, with the plant that `hil identify` found in {tomlkit.item(log).as_string()}.\n"
        return head + tomlkit.dumps({"extends": self._base, **tags, "emulator": emulator})

    def check(self, *values: float) -> None:
        """The scenario's setpoints."""
        for value in values:
            if reason := self._rig.refusal(self.setpoint, value):
                raise Mistake(f"--rig: the scenario works where the log did, but {reason} Are the units the same?")


def _tag(path: Path, kind: str, column: str, tags: list[str]) -> str:
    if column not in tags and len(tags) != 1:
        raise Mistake(
            f"--rig: {path.name} has no {kind} {column!r}. Name the column as its tag. {nearest(column, tags)}"
        )
    return column if column in tags else tags[0]
