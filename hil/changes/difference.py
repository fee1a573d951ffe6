"""What differs between two versions of a rig, and what it takes to make that change."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hil.api.tokens import Role
from hil.rig.parts.programs import Programs
from hil.rig.rig import Rig
from hil.rig.source import Table, Where

LONGEST_SHOWN = 80
_ANY_ORDER = ("rig", "emulator", "setpoints", "programs")
_EMULATORS_KEYS = {("devices", "emulator"), ("inputs", "emulate"), ("outputs", "emulate")}


@dataclass(frozen=True)
class Difference:
    lines: list[str]
    """Each key, with its values before and after."""
    role: Role
    """The least that may apply it."""
    needs_disarm: list[str]
    """The parts that cannot change between two scans."""

    @classmethod
    def between(cls, old: Rig, new: Rig, emulated: bool) -> "Difference":
        changes = list(_changes((), old.source.tables, new.source.tables))
        before, after = old.source.named, new.source.named
        files = sorted({key[1] for key, contents in after.items() if before.get(key, contents) != contents})
        is_routine = not files and all(_is_routine(where) for where, _ in changes)
        is_routine = is_routine and _arms_itself_within(new) <= _arms_itself_within(old)
        first, second = _wire_side(old, emulated), _wire_side(new, emulated)
        fixed = [key for key in first | second if first.get(key) != second.get(key)]
        fixed += [
            f"[outputs.{name}] to a wider range"
            for name, tag in new.outputs.items()
            if (was := old.outputs.get(name)) and (tag.limits.low < was.limits.low or tag.limits.high > was.limits.high)
        ]
        shown = [(where, text) for where, text in changes if emulated or not _is_the_emulators(where)]
        lines = [f"{'.'.join(where)}: {text}" for where, text in shown] + [f"{name}: new contents" for name in files]
        if unused := len(changes) - len(shown):
            lines.append(f"{unused} key{'s' * (unused > 1)} of the emulator, which this run does not use")
        return cls(lines, "operator" if is_routine and not fixed else "engineer", fixed)


def _changes(where: Where, old: Table, new: Table) -> Iterator[tuple[Where, str]]:
    # Of two rules the first wins, and a block takes its inputs in order. An entry's own keys have no order.
    if len(where) not in (0, 2) and where[0] not in _ANY_ORDER:
        first, second = [key for key in old if key in new], [key for key in new if key in old]
        if first != second:
            yield where, f"in the order {_shown(first)} -> {_shown(second)}"
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
            yield from _changes((*where, key), before or {}, after or {})
        elif before != after:
            yield (*where, key), f"{_shown(before)} -> {_shown(after)}"


def _shown(value: Any) -> str:
    text = "(none)" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 10 * LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}... ({len(text)} characters)"


def _is_the_emulators(where: Where) -> bool:
    return where[0] == "emulator" or (where[0], *where[2:3]) in _EMULATORS_KEYS


def _is_routine(where: Where) -> bool:
    """A setpoint's range is a limit that an engineer has set."""
    return where[0] == "programs" or (where[0] == "setpoints" and where[2:] in (("value",), ("description",)))


def _arms_itself_within(rig: Rig) -> float:
    """The longest outage after which it may arm with nobody there. That is for an engineer to allow."""
    return max((recipe.power_fail.resume_within for recipe in rig.part(Programs).recipes.values()), default=0.0)


def _wire_side(rig: Rig, emulated: bool) -> dict[str, object]:
    """All that the links, the virtual PLCs and the safe values depend on, by what to call it."""
    found: dict[str, object] = {"the period": rig.period}
    for name, station in rig.equipment.stations.items():
        keys = station.keys.model_copy(update={"emulator": None})
        found[f"[devices.{name}]"] = station.device, keys, station.habits, station.is_clock
    for name, tag in rig.inputs.items():
        found[f"the place of [inputs.{name}]"] = tag.station.name, tag.place
    for name, output in rig.outputs.items():
        own = output.keys
        found[f"the place of [outputs.{name}]"] = output.station.name, output.place
        found[f"the safe value of [outputs.{name}]"] = own.safe, output.limits.safe_raw
        found[f"the scale of [outputs.{name}]"] = own.scale, own.offset
        found[f"the group of [outputs.{name}]"] = own.group
        found[f"how [outputs.{name}] is written and read back"] = own.persistent, own.write_every, not own.readback
    if emulated:
        tags = {name: tag.keys.emulate for tags in (rig.inputs, rig.outputs) for name, tag in tags.items()}
        found["the emulator"] = tags, {device: (p.keys, repr(p.plant)) for device, p in rig.plants.items()}
    return found
