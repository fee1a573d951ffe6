"""Names for the slots of a rig's arena that hold in another version of the rig, where the slots differ."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from controllers.execution.program import TICK, TIME, Field, Placed, Role
from hil.rig.assembly import Assembly
from hil.rig.rig import Rig

Key = tuple[object, ...]


@dataclass(frozen=True)
class Terminals:
    """The slots that meet the wire, by name."""

    read: dict[str, int]
    """The raw number of each input, and of each output as it was read back. A replay needs no others."""
    confirmed: dict[str, int]
    written: dict[str, int]

    @classmethod
    def of(cls, assembly: Assembly) -> "Terminals":
        rig, groups = assembly.rig, assembly.groups.values()
        return cls(
            {name: placed["raw"] for name, placed in (rig.readings | assembly.readbacks).items()},
            {f"{group.name} {device}": slot for group in groups for device, slot in group.confirmed.items()},
            {name: placed["raw"] for name, placed in rig.limiters.items()},
        )


def add_truths(rig: Rig, columns: Iterable[str]) -> None:
    """In lock-step the plant stays in the first version's arena, and a later one records copies of its values."""
    for name in columns:
        if name.startswith("plant."):
            rig.program.publish(name, rig.program.reserve())


def named_fields(assembly: Assembly) -> dict[Key, Field]:
    """A block's key starts with "block" and its name."""
    program = assembly.rig.program
    fields: dict[Key, Field] = {("clock", slot): Field(slot, (), Role.STATE) for slot in (TICK, TIME)}
    terminals = Terminals.of(assembly)
    for name, slot in (terminals.read | terminals.confirmed).items():
        fields["wire", name] = Field(slot, (), Role.SIGNAL)
    for name, slot in program.signals.items():
        if name.partition(".")[0] in ("armed", "tripped"):
            fields["state", name] = Field(slot, (), Role.STATE)
    seen: Counter[Key] = Counter()
    for owner, placed in _owned(assembly):
        seen[owner] += 1
        kind = type(placed.block).__module__
        fields |= {(*owner, seen[owner], kind, name): field for name, field in placed.fields.items()}
    for name, field in program.named:
        seen["named", name] += 1
        fields["named", name, seen["named", name]] = field
    return fields


def wiring_of(placed: Placed) -> list[tuple[str, str]]:
    return [(key, expression.text) for key, _, expression in placed.inputs]


def _owned(assembly: Assembly) -> Iterator[tuple[Key, Placed]]:
    rig = assembly.rig
    owners: list[tuple[Key, Placed]] = [
        *((("block", name), placed) for name, placed in rig.circuit.blocks.items()),
        *((("reading", name), placed) for name, placed in (rig.readings | assembly.readbacks).items()),
        *((("setpoint", name), placed) for name, (_, placed) in rig.setpoints.items()),
        *((("limiter", name), placed) for name, placed in rig.limiters.items()),
        *((("latch", name), group.latch) for name, group in assembly.groups.items()),
        *((("watch", g.name, w.kind, w.name), w.placed) for g in assembly.groups.values() for w in g.watches),
    ]
    yield from owners
    known = {id(placed) for _, placed in owners}
    for placed in rig.program.placed:
        # One that a part has placed with no name is the same only if all its settings are.
        if id(placed) not in known and placed["first"] < assembly.size:
            yield ("unnamed", repr(placed.block.model_dump(warnings=False, mode="json", fallback=_text))), placed


def _text(value: object) -> str:
    return str(getattr(value, "text", type(value).__name__))
