"""A network's error on examples, and its gradient, from the compiled engine."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate
from controllers.design.neuro_fuzzy import slopes
from controllers.execution.block import LONGEST_ARRAY
from controllers.execution.engine import RECORD, Engine
from controllers.execution.fuzzy.system import Convention, Numbers, System
from controllers.execution.program import Program

STRIPES = 30
"""Held-back rows are whole stripes from all over a log: neighbouring rows are too alike to check each other."""
GOLDEN = (5**0.5 - 1) / 2
"""Spreads them with no period, or they could all fall on one phase of a cycle."""


@dataclass(frozen=True)
class Examples:
    """A row for each, in the plant's units. The target of an incremental output is its change."""

    inputs: Numbers
    targets: Numbers

    def __len__(self) -> int:
        return len(self.inputs)

    def split(self, share: float) -> tuple[Self, Self]:
        """Those to learn from, and those held back."""
        stripe = np.arange(len(self)) * STRIPES // len(self)
        held = (stripe + 1) * GOLDEN % 1 < share
        learn, check = (type(self)(self.inputs[rows], self.targets[rows]) for rows in (~held, held))
        return learn, check

    def sample(self, most: int) -> Self:
        """Drawn by lot, so that its error is an estimate of the whole's. It is the same each time."""
        if len(self) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))
        return type(self)(self.inputs[rows], self.targets[rows])

    def rmse(self, system: System) -> dict[str, float]:
        """Of each output, from the block that a rig runs."""
        errors = np.sqrt(np.mean((evaluate(system, self.inputs) - self.targets) ** 2, axis=0))
        return dict(zip(system.outputs, errors.tolist(), strict=True))


class Lesson:
    """The error is the mean square, in variances of each target and summed over the outputs."""

    def __init__(self, system: System, learn: Examples, held: Examples | None = None) -> None:
        parts = [learn, *[held] * bool(held)]
        table = np.vstack([np.hstack([part.inputs, part.targets]) for part in parts if part])
        if table.size > LONGEST_ARRAY:
            most = LONGEST_ARRAY // table.shape[1]
            raise ValueError(f"{len(table):,} rows are more than the {most:,} it can take. Give a longer --period.")
        table[:, len(system.inputs) :] /= [output.scale for output in system.outputs.values()]
        self.rows, self.held_rows = len(learn), len(table) - len(learn)
        self.targets = table[: self.rows, len(system.inputs) :]
        """In the units of the sets."""
        program = Program(1.0)
        placed = program.add(
            "scan", slopes.Settings(system=replace(system, convention=Convention.HIL), rows=len(table))
        )
        recorded = [*placed.fields["values"].slots[: len(system.inputs)], *placed.fields["shares"].slots]
        program.columns = {str(slot): slot for slot in recorded}
        engine = Engine(program)
        self._b = {name: engine.arena[0, f.slots.start : f.slots.stop] for name, f in placed.fields.items()}
        self._b["table"][:] = table.ravel()
        variances = self.targets.var(axis=0)
        self.emphasis = self._b["emphasis"][:] = 1 / np.where(variances > 0, variances, 1.0)
        self._plain, self._recording = engine.sequence("scan"), engine.sequence("scan", RECORD)

    def error(self, vector: Numbers) -> float:
        return self._run(vector, 0, self.rows, backward=False)

    def held_error(self, vector: Numbers) -> float:
        return self._run(vector, self.rows, self.held_rows, backward=False)

    def gradient(self, vector: Numbers) -> tuple[float, Numbers]:
        """The error, and its slope along each number."""
        error = self._run(vector, 0, self.rows, backward=True)
        return error, np.concatenate([self._b["parameter_slopes"], self._b["weight_slopes"]]) / self.rows

    def layers(self, vector: Numbers, first: int, rows: int) -> tuple[Numbers, Numbers]:
        """For some rows: the inputs as the sets see them, and each conclusion's share in its output."""
        self._prepare(vector, first, backward=True)
        inputs = len(self._b["inputs"])
        recorded = np.empty((rows, inputs + len(self._b["shares"])))
        self._recording.run(rows, rows=recorded)
        return recorded[:, :inputs], recorded[:, inputs:]

    def _run(self, vector: Numbers, first: int, rows: int, backward: bool) -> float:
        self._prepare(vector, first, backward)
        self._plain.run(rows)
        return float(self._b["error"][0]) / rows

    def _prepare(self, vector: Numbers, first: int, backward: bool) -> None:
        b, count = self._b, len(self._b["parameters"])
        b["parameters"][:], b["weights"][:] = vector[:count], vector[count:]
        b["row"][0], b["backward"][0] = first, backward
        b["error"][0] = b["parameter_slopes"][:] = b["weight_slopes"][:] = 0.0
