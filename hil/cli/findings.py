"""What `hil probe` finds in a device, as JSON and as lines. Nothing here writes."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator
from typing import Any, NamedTuple, cast

from drivers.device import DeviceError, Driver
from drivers.modbus.address import Table, parse_address
from drivers.modbus.probe import Reading, readings
from drivers.modbus.unit import Unit
from drivers.opcua.node import parse_node
from hil.cli.options import aligned
from hil.errors import Failure, Mistake
from hil.rig.target import Target
from hil.text import printable

MOST_ELEMENTS, LONGEST_VALUE = 8, 60
_ORDERS = ("ABCD", "CDAB", "BADC", "DCBA")


class Findings(NamedTuple):
    result: dict[str, Any]
    lines: list[str]
    failed: bool = False


def _named(target: Target) -> str:
    return target.device.url + (f", unit_id {target.device.unit_id}" if isinstance(target.device, Unit) else "")


@contextlib.asynccontextmanager
async def _connected(target: Target) -> AsyncIterator[Driver]:
    driver = target.device.driver(target.timeout)
    try:
        await driver.connect()
        yield driver
    except DeviceError as error:
        raise Failure(printable(f"{_named(target)}: {error}.")) from None
    finally:
        driver.close()
        await asyncio.sleep(0)


async def registers(target: Target, address: str, count: int, shown: float | None) -> Findings:
    """`shown` is a value on the device's panel. Its neighbours are searched too, since manuals count from 0 or 1."""
    try:
        table, first = parse_address(address)
    except ValueError as error:
        raise Mistake(str(error)) from None
    asked = range(first, min(first + count, 0x10000))
    around = () if shown is None else [wire for wire in (asked.start - 1, asked.stop) if 0 <= wire <= 0xFFFF]
    unit, found = cast(Unit, target.device), {}
    async with _connected(target) as driver:
        for wire in (*asked, *around):
            found[wire] = await readings(unit, driver, table, wire)
    result: dict[str, Any] = {"registers": [_register(table, wire, found[wire]) for wire in asked]}
    lines = [line for wire in asked for line in _register_lines(table, wire, found[wire])]
    if shown is not None:
        result["matches"] = matches = [
            {"address": f"{table.name.lower()}:{wire}", "type": r.register.word.name, "order": r.register.order}
            | {"scale": scale, "value": r.raw * scale}
            for wire, views in found.items()
            for r in views
            if (scale := r.scale_for(shown))
        ]
        # Half of a float beside an empty register is a round number, and so may be nearer than the float itself.
        # So all that the panel would show alike are equally near, and the sort keeps the asked address first.
        unseen = 0.5 * 10.0 ** -len(f"{shown:.9f}".rstrip("0").partition(".")[2])
        matches.sort(key=lambda match: max(abs(cast(float, match["value"]) - shown), unseen))
        lines += [f"These read as {shown:g}:" if matches else f"Nothing here or next to it reads as {shown:g}."]
        spelled = 'address = "{address}"\ttype = "{type}"\torder = "{order}"\tscale = {scale}\t# {value:.7g}'
        lines += aligned((spelled.format(**match).split("\t") for match in matches), "  ")
        lines += ["Several fit. Probe again at another value, and take the one that fits best."] * (len(matches) > 1)
    unreadable = all(r.fault for wire in asked for r in found[wire])
    return Findings(result, lines, unreadable or result.get("matches") == [])


def _register(table: Table, wire: int, views: list[Reading]) -> dict[str, Any]:
    values: dict[str, dict[str, float | None]] = {}
    for view in views:
        number = (int(view.raw) if view.register.word.whole else view.raw) if math.isfinite(view.raw) else None
        values.setdefault(view.register.word.name, {})[view.register.order] = number
    faults = {view.register.word.name: view.fault for view in views if view.fault}
    return {"address": table.spell(wire), "values": values, "faults": faults}


def _register_lines(table: Table, wire: int, views: list[Reading]) -> list[str]:
    first, good = views[0], [view for view in views if not view.fault]
    head = f"{table.spell(wire)}  "
    if table.of_bits or not good:
        return [head + (first.fault or f"{first.raw:g}")]
    cells: dict[tuple[str, str], str] = {
        (view.register.word.name, view.register.order): f"{view.raw:{'.0f' if view.register.word.whole else '.7g'}}"
        for view in good
    }
    names = dict.fromkeys(name for name, _ in cells)
    rows = [("", *_ORDERS), *((name, *(cells.get((name, order), "") for order in _ORDERS)) for name in names)]
    faults = {f"  {8 * view.register.word.size} bits: {view.fault}": None for view in views if view.fault}
    word = "" if first.fault else f"0x{int(first.raw):04X}  bits {int(first.raw):019_b}"
    return [head + word, *aligned(rows, "  "), *faults, ""]


async def nodes(target: Target, start: str | None, most: int) -> Findings:
    from drivers.opcua import browse
    from drivers.opcua.driver import UaDriver

    try:
        root = browse.OBJECTS if start is None else parse_node(start)
    except ValueError as error:
        raise Mistake(str(error)) from None
    async with _connected(target) as driver:
        session = cast(UaDriver, driver).session
        found, complete = await browse.variables(session, root, most)
    found.sort(key=lambda variable: variable.path)
    listed = [vars(variable) | {"node": str(variable.node), "value": _plain(variable.value)} for variable in found]
    rows = [
        (v.path, v.type, "read, write" if v.writable else "read", _brief(v.value, v.quality), f"node = {_toml(v.node)}")
        for v in found
    ]
    lines = [f"ns={index} is {printable(str(uri))}" for index, uri in enumerate(session.namespaces) if index] + [""]
    lines += aligned([list(map(printable, row)) for row in rows]) or [f"There is no variable at or below {root}."]
    lines += [] if complete else ["", "There are more. Name a node to start from, or raise --count."]
    return Findings({"namespaces": session.namespaces, "nodes": listed, "complete": complete}, lines)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def _brief(value: Any, quality: str) -> str:
    if quality != "good":
        return quality.partition(":")[0]
    if isinstance(value, list):
        text = f"[{', '.join(_brief(element, quality) for element in value[:MOST_ELEMENTS])}"
        text += ", ...]" if len(value) > MOST_ELEMENTS else "]"
    else:
        text = f"{value:.7g}" if isinstance(value, float) else str(value)
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."


def _toml(node: object) -> str:
    """Siemens puts double quotes in its node ids, which a literal string takes as they are."""
    text = str(node)
    if "'" not in text and ('"' in text or "\\" in text):
        return f"'{text}'"
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
