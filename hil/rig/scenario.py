"""Scenario files: what happens to a rig, and what is expected of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from controllers.execution import expectation
from controllers.execution.block import Duration, Period, Section
from controllers.execution.circuit import Circuit
from controllers.execution.durations import scans_until, spell_duration
from controllers.execution.expressions.syntax import Expression, nearest
from controllers.execution.program import TICK, Placed
from hil.errors import Mistake
from hil.rig.ramps import stairs
from hil.rig.review import Review
from hil.rig.sections import Formula
from hil.rig.source import Source, Where
from hil.rig.step import Step, Venue, checked_step, read_step

JUDGE = "judge"


class ScenarioSection(Section):
    """The top of a scenario file"""

    rig: str | None = None
    """The rig file. `--rig` runs the same scenario on another."""
    duration: Period
    """How long it lasts."""
    description: str = ""
    """What it shows, for people."""
    override: dict[str, Any] = {}
    """Keys to lay over the rig file, such as `override.emulator.start = 600`."""
    step: list[dict[str, Any]] = []
    """`[[step]]` tables."""
    expect: list[dict[str, Any]] = []
    """`[[expect]]` tables."""
    tune: dict[str, Any] = {}
    """A `[tune]` table, which only `hil tune` reads."""
    campaign: dict[str, Any] = {}
    """A `[campaign]` table, which only `hil campaign` reads."""

    @field_validator("step", "expect", mode="before")
    @classmethod
    def _is_listed(cls, tables: object, info: ValidationInfo) -> object:
        if isinstance(tables, dict):
            raise ValueError(f"head each one with two brackets: [[{info.field_name}]].")
        return tables


class Expect(Section):
    """`[[expect]]`, with one of `always`, `eventually` and `trip`"""

    always: Formula | None = None
    """True on every scan in the window. A bad value fails it."""
    eventually: Formula | None = None
    """True on some scan in the window."""
    trip: str | None = None
    """The interlock, input, output or device that a trip in the window must name. Any other trip fails."""
    start: Duration = Field(0.0, alias="from")
    """The start of the window."""
    until: Duration | None = None
    """The end of the window. By default, the end of the scenario."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if sum(claim is not None for claim in (self.always, self.eventually, self.trip)) != 1:
            raise ValueError("write one of always, eventually and trip.")
        return self

    @property
    def condition(self) -> Expression | None:
        return self.always or self.eventually

    def __str__(self) -> str:
        claim = f"trip {self.trip}"
        if self.condition:
            claim = f"{'always' if self.always else 'eventually'} {self.condition.text}"
        start = f", from {spell_duration(self.start)}" if self.start else ""
        return claim + start + ("" if self.until is None else f", until {spell_duration(self.until)}")


@dataclass(frozen=True)
class Claim:
    """An expectation with its window in scans and, unless it is a trip, its place in the program."""

    keys: Expect
    first_scan: int
    last_scan: int
    placed: Placed | None


class Scenario:
    def __init__(self, source: Source) -> None:
        self.source, self._review = source, Review(source)
        self.name = source.path.stem
        if isinstance(source.tables.get("rig"), dict):
            raise Mistake(f'{source.path.name} is a rig file. A scenario names one, with rig = "{source.path.name}".')
        keys = self._review.read(ScenarioSection, (), source.tables)
        self._steps = [(where, read_step(self._review, where, table)) for where, table in self._listed("step")]
        self._expects = [(where, self._review.read(Expect, where, table)) for where, table in self._listed("expect")]
        if keys is None:
            self._review.conclude()
        assert keys is not None
        self.keys = keys
        self.last_scan, self.period = 0, 0.0
        self.steps: list[tuple[int, Step]] = []
        """Each with its scan, in order."""
        self.claims: list[Claim] = []

    def rig_source(self, path: Path | None, overrides: Sequence[str]) -> Source:
        if path is None and self.keys.rig is None:
            self._review.note((), "rig", 'missing. Write rig = "rig.toml", or give --rig.')
        elif path is None:
            try:
                path = self.source.locate(("rig",), str(self.keys.rig))
            except ValueError as error:
                self._review.note((), "rig", str(error))
        if path is None:
            self._review.conclude()
        assert path is not None
        return Source(path, overrides, layer=(str(self.source.path), self.keys.override))

    def bind(self, venue: Venue) -> None:
        """Check it against a rig, and append the stage that judges it."""
        rig, self.period = venue.rig, venue.rig.period
        self.last_scan = scans_until(self.keys.duration, rig.period)
        for where, step in self._steps:
            if step and step.at > self.keys.duration:
                self._review.note(where, "at", f"it is after the end, {spell_duration(self.keys.duration)}.")
        steps = [(where, checked_step(self._review, where, step, venue)) for where, step in self._steps if step]
        self.steps = stairs(self._review, steps, venue)
        circuit = Circuit(rig.program, JUDGE)
        for where, keys in self._expects:
            if keys and self._check_expect(where, keys, venue):
                self._claim(keys, circuit)
        circuit.finish()
        self._review.conclude()

    def _listed(self, key: str) -> list[tuple[Where, object]]:
        tables = self.source.tables.get(key, [])
        return [((f"{key} {n}",), table) for n, table in enumerate(tables, 1)] if isinstance(tables, list) else []

    def _check_expect(self, where: Where, keys: Expect, venue: Venue) -> bool:
        rig, before = venue.rig, len(self._review.mistakes)
        if not keys.start <= (self.keys.duration if keys.until is None else keys.until) <= self.keys.duration:
            self._review.note(where, None, f"its window is not within the {spell_duration(self.keys.duration)}.")
        key = "trip" if keys.trip else "always" if keys.always else "eventually"
        for message in rig.circuit.unknown(keys.condition) if keys.condition else ():
            is_truth = venue.emulation is None and "'plant." in message
            self._review.note(where, key, "the real rig has no plant.NAME. Expect its tags." if is_truth else message)
        causes = [*rig.interlocks, *rig.inputs, *rig.outputs, *rig.equipment.stations]
        if keys.trip is not None and keys.trip not in causes:
            self._review.note(where, key, f"nothing is called {keys.trip!r}. {nearest(keys.trip, causes)}")
        reads = keys.condition.reads if keys.condition else ("tripped",)
        if not venue.has_controller and not all(map(venue.is_outside_controller, reads)):
            self._review.note(where, key, "a virtual PLC sees only tags, setpoints and plant.NAME. Expect those.")
        return len(self._review.mistakes) == before

    def _claim(self, keys: Expect, circuit: Circuit) -> None:
        program = circuit.program
        first = scans_until(keys.start, program.period)
        last = self.last_scan if keys.until is None else max(first, int(keys.until / program.period + 1e-6))
        placed = None
        if keys.condition:
            condition = circuit.lowering().lower(keys.condition).slot
            settings = expectation.Settings(first_scan=first, last_scan=last)
            placed = program.add(JUDGE, settings, condition=condition, scan=TICK)
        self.claims.append(Claim(keys, first, last, placed))
