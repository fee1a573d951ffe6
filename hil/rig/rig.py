"""A whole rig file, checked. Nothing here touches a device or compiles anything."""

import keyword
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar, cast, get_args

from pydantic import BaseModel

from controllers.execution import kinds
from controllers.execution.block import Block
from controllers.execution.blocks import pid
from controllers.execution.circuit import Circuit
from controllers.execution.expressions.syntax import CONSTANTS, Expression, canonical, nearest, parse
from controllers.execution.program import Placed, Program, Role
from controllers.execution.safety import reading, setpoint
from hil.errors import Mistake
from hil.rig.equipment import Equipment
from hil.rig.part import Part, part_kinds
from hil.rig.review import Review
from hil.rig.sections import (
    MAIN_GROUP,
    NONE,
    EmulatorSection,
    InterlockSection,
    OutputSection,
    SetpointSection,
)
from hil.rig.size import MOST_SLOTS, check_size
from hil.rig.source import Source, Table, Where
from hil.rig.vouching import check_vouchers
from plant_emulators.plant import PLANTS, Plant

SCAN = "scan"
SIGNAL_SECTIONS = ("inputs", "setpoints", "blocks", "outputs")
SECTIONS = ("rig", "devices", *SIGNAL_SECTIONS, "interlocks", "emulator")
RESERVED = ("armed", "tripped", "time", "plant", *CONSTANTS)
SomePart = TypeVar("SomePart", bound=Part)


@dataclass(frozen=True)
class EmulatedPlant:
    where: Where
    keys: EmulatorSection
    plant: Plant


class Rig:
    """Every named part has its place in the program. `hil.rig.assembly` then appends the scan itself."""

    def __init__(self, source: Source) -> None:
        self.source = source
        if "duration" in source.tables and not isinstance(source.tables.get("rig"), dict):
            raise Mistake(f"{source.path.name} is a scenario, not a rig file. hil sim and hil test play it.")
        review = self._review = Review(source)
        review.known_sections((*SECTIONS, *(section for kind in part_kinds() for section in kind.sections), "extends"))
        check_size(review)
        self.equipment = Equipment(review)
        self.name, self.period = self.equipment.name, self.equipment.period
        self.inputs, self.outputs = self.equipment.inputs, self.equipment.outputs
        self.program = Program(self.period)
        self.circuit = Circuit(self.program, SCAN)
        self.groups = list(dict.fromkeys(tag.keys.group for tag in self.outputs.values())) or [MAIN_GROUP]
        self.readings: dict[str, Placed] = {}
        self.setpoints: dict[str, tuple[SetpointSection, Placed]] = {}
        self.limiters: dict[str, Placed] = {}
        self.interlocks: dict[str, InterlockSection] = {}
        self.plants: dict[str | None, EmulatedPlant] = {}
        """By device, and under None the one for all other devices."""
        self._expressions: list[tuple[Where, str, Expression]] = []
        self._declared = self._check_names()
        self._place_inputs()
        self._place_setpoints()
        self._place_blocks()
        self._place_outputs()
        self._read_interlocks()
        self._read_plants()
        self.parts: dict[type[Part], Part] = {}
        for kind in part_kinds():
            self.parts[kind] = kind(self, review)
        for part in self.parts.values():
            part.check()
        self._check_wiring()
        check_vouchers(self.inputs, self._declared, review)
        review.conclude()

    @classmethod
    def load(cls, path: Path, overrides: Sequence[str] = ()) -> "Rig":
        return cls(Source(path, overrides))

    def part(self, kind: type[SomePart]) -> SomePart:
        return cast(SomePart, self.parts[kind])

    def add_block(self, name: str, where: Where, block: Block) -> Placed | None:
        """Give a block its place in the scan and its signals. None, with a note, if it does not suit the period."""
        try:
            placed = self.circuit.add(name, block)
        except ValueError as error:
            if self.equipment.header:
                self._review.note(where, None, str(error))
            return None
        if len(self.program.values) > MOST_SLOTS:
            advice = "Shorten its delays and windows, or run them less often with `every`."
            self._review.note(where, None, f"with this block the rig holds over {MOST_SLOTS:,} numbers. {advice}")
            self._review.conclude()
        for key, _, expression in placed.inputs:
            self.uses(where, key, expression)
        return placed

    def uses(self, where: Where, key: str, expression: Expression) -> None:
        """Have an expression's names checked, once all signals are known."""
        self._expressions.append((where, key, expression))

    @property
    def units(self) -> dict[str, str]:
        tags = {name: tag.keys.unit for tags in (self.inputs, self.outputs) for name, tag in tags.items()}
        return tags | {name: keys.unit for name, (keys, _) in self.setpoints.items()}

    @property
    def warnings(self) -> list[str]:
        own = [f"{name}: {note}" for name, p in self.circuit.blocks.items() for note in p.block.cautions()]
        return [
            f'{name} has heartbeat = "none": if this computer or the link dies while armed, '
            "its outputs stay where they are, and nothing here can make them safe"
            for name, station in self.equipment.stations.items()
            if station.outputs and str(station.keys.heartbeat).lower() == NONE
        ] + [*self.equipment.cautions, *own, *(text for part in self.parts.values() for text in part.cautions())]

    def refusal(self, name: str, value: float) -> str | None:
        """Why a setpoint cannot take a value, if it cannot."""
        if name not in self.setpoints:
            return f"there is no setpoint {name!r}. {nearest(name, self.setpoints)}"
        low, high = self.setpoints[name][0].range or (-math.inf, math.inf)
        if not math.isfinite(value):
            return f"{name} cannot be {value}. Give a finite number."
        return None if low <= value <= high else f"{value:g} is outside the range of {name}, [{low:g}, {high:g}]."

    def _check_names(self) -> dict[str, str]:
        sections: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for section in (*SIGNAL_SECTIONS, *(section for kind in part_kinds() for section in kind.named)):
            for name, where, _ in self._review.entries(section):
                if not name.isidentifier():
                    self._review.note(where, None, "a name has only letters, digits and _, and no digit first.")
                elif name in RESERVED or keyword.iskeyword(name):
                    self._review.note(where, None, f"{name!r} has a meaning in expressions. Choose another name.")
                elif (other := spellings.setdefault(canonical(name), ".".join(where))) != ".".join(where):
                    self._review.note(where, None, f"the name is taken by [{other}]. All signals share one namespace.")
                sections.setdefault(name, section)
        return sections

    def _place_inputs(self) -> None:
        for name, tag in self.inputs.items():
            codes = [span for code in tag.keys.invalid for span in tag.place.format.numbers_for(*code)]
            settings = reading.Settings(
                scale=tag.keys.scale, offset=tag.keys.offset, span=tag.keys.range, invalid=codes
            )
            placed = self.readings[name] = self.program.place(settings)
            self.program.publish(name, placed["out"])
            self.circuit.sensors[name] = placed["out"]

    def _place_setpoints(self) -> None:
        for name, where, table in self._review.entries("setpoints"):
            if not (keys := self._review.read(SetpointSection, where, table)):
                continue
            if keys.range and not keys.range[0] <= keys.value <= keys.range[1]:
                low, high = keys.range
                self._review.note(where, "value", f"{keys.value:g} is outside the range [{low:g}, {high:g}].")
            self._check_input(where, "track", keys.track)
            placed = self.program.place(setpoint.Settings(start=keys.value, span=keys.range))
            self.setpoints[name] = keys, placed
            self.program.publish(name, placed["value"])

    def _place_blocks(self) -> None:
        fed: dict[str | None, list[tuple[float, float]]] = {}
        for tag in self.outputs.values():
            fed.setdefault(tag.keys.source.name, []).append((tag.limits.low, tag.limits.high))
        indirect = {n for tag in self.outputs.values() if not tag.keys.source.name for n in tag.keys.source.reads}
        for name, where, table in self._review.entries("blocks"):
            model, beside = self._kind(where, "kind", table, kinds.BLOCKS), ["kind"]
            if model is Plant:
                model, beside = self._kind(where, "plant", table, PLANTS), ["kind", "plant"]
            if not model:
                continue
            if not (block := self._review.read(model, where, table, beside=beside)):
                self._expressions += _readable_expressions(model, where, table)
                continue
            signal = canonical(name)
            if isinstance(block, pid.Settings) and not block.limits and signal in fed and signal not in indirect:
                lows, highs = zip(*fed[signal], strict=True)
                block = block.model_copy(update={"limits": (min(lows), max(highs))})
            self.add_block(name, where, block)

    def _place_outputs(self) -> None:
        for name, where, table in self._review.entries("outputs"):
            tag = self.outputs.get(name)
            self._expressions += _readable_expressions(OutputSection, where, vars(tag.keys) if tag else table)
            if tag:
                self._check_input(where, "controls", None if tag.keys.controls == NONE else tag.keys.controls)
                self.limiters[name] = self.program.place(tag.limits)
                self.program.publish(name, self.limiters[name]["value"])
        for state in ("armed", "tripped"):
            self.program.publish(state, self.program.reserve([0.0], Role.STATE))
            for group in self.groups if len(self.groups) > 1 else ():
                self.program.publish(f"{state}.{group}", self.program.reserve([0.0], Role.STATE))

    def _read_interlocks(self) -> None:
        groups = {str(table.get("group", MAIN_GROUP)) for _, _, table in self._review.entries("outputs")}
        for name, where, table in self._review.entries("interlocks"):
            self._expressions += _readable_expressions(InterlockSection, where, table)
            if keys := self._review.read(InterlockSection, where, table):
                self.interlocks[name] = keys
                if keys.group and keys.group not in (groups or self.groups):
                    self._review.note(where, "group", f"no output is in it. {nearest(keys.group, groups)}")

    def _read_plants(self) -> None:
        tables: dict[str | None, tuple[Where, Table | None]] = {
            name: (("devices", name, "emulator"), station.keys.emulator)
            for name, station in self.equipment.stations.items()
        }
        tables[None] = ("emulator",), self._review.tables.get("emulator")
        for device, (where, table) in tables.items():
            if table is None:
                continue
            if not isinstance(table, dict):
                self._review.note(where, None, 'this must be a table, with a key such as plant = "oven".')
            elif model := self._kind(where, "plant", table, PLANTS):
                keys = self._review.read_own(EmulatorSection, where, table)
                plant = self._review.read(model, where, table, beside=EmulatorSection.model_fields)
                if not issubclass(model, Plant):
                    self._review.note(where, "plant", "its Settings must derive from hil.Plant.")
                elif keys and isinstance(plant, Plant):
                    self.plants[device] = EmulatedPlant(where, keys, plant)

    def _kind(self, where: Where, key: str, table: Table, package: str) -> type[Block] | None:
        name = table.get(key)
        if isinstance(name, str) and name.endswith(".py"):
            try:
                path = self.source.locate((*where, key), name)
                return kinds.users_kind(path, self.source.text(path))
            except ValueError as error:
                self._review.note(where, key, str(error))
                return None
        known = kinds.shipped(package) + ["plant"] * (package == kinds.BLOCKS)
        if (spelled := str(name).strip().lower().replace("-", "_").replace(" ", "_")) in known:
            return Plant if spelled == "plant" else kinds.shipped_kind(package, spelled)
        found = "missing." if name is None else f"there is no {name!r}."
        self._review.note(where, key, f"{found} {nearest(str(name or ''), known)} Your own is a path that ends in .py.")
        return None

    def _check_input(self, where: Where, key: str, name: str | None) -> None:
        if name is not None and self._declared.get(name) != "inputs":
            self._review.note(where, key, f"there is no input {name!r}. {nearest(name, self.inputs)}")

    def _check_wiring(self) -> None:
        unread = {n for n in self._declared if n not in self.program.signals and n not in self.circuit.blocks}
        for where, key, expression in self._expressions:
            for message in self.circuit.unknown(expression, unread):
                self._review.note(where, key, message)
        read = {name for _, _, expression in self._expressions for name in expression.reads}
        for name in self.setpoints:
            if canonical(name) not in read and (slip := self._review.misspelt(("setpoints", name))):
                self._review.note(("setpoints", name), None, f"nothing reads it. {slip}")
        for cycle in self.circuit.order()[1]:
            self._review.note(
                ("blocks", cycle[0]),
                None,
                f"these blocks form a cycle: {' -> '.join(cycle)}. Break it with previous({cycle[0]}).",
            )


def _readable_expressions(
    model: type[BaseModel], where: Where, table: Table
) -> Iterator[tuple[Where, str, Expression]]:
    """A table's expressions, so that their names are checked even if the rest of it is wrong."""
    for key in _expression_keys(model):
        if (given := table.get(key)) is not None:
            try:
                yield where, key, given if isinstance(given, Expression) else parse(given)
            except ValueError:
                continue


@cache
def _expression_keys(model: type[BaseModel]) -> list[str]:
    return [
        key
        for key, field in model.model_fields.items()
        if "expression" in [*field.metadata, *(m for option in get_args(field.annotation) for m in get_args(option))]
    ]
