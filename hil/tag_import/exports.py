"""Reads the tags of a Kepware, CLICK or plain CSV export. A row that cannot be a tag keeps its reason."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hil.errors import Mistake
from hil.table_layout import folded
from hil.tables import Table, read_table
from hil.tag_import.places import USE_OPC_UA, click_address, place_keys

KEPWARE, CLICK, PLAIN = "Kepware", "CLICK", "plain CSV"
MOST_TAGS = 100_000
# The headers that each column goes by, the likeliest first.
COLUMNS = {
    "name": ("Nickname", "Tag Name", "Name", "Tag", "Symbol", "Variable"),
    "address": ("Modbus Address", "Logical Address", "Address", "Register"),
    "type": ("Data Type", "Type"),
    "functions": ("Function Code",),
    "memory": ("Address",),
    "bit": ("Bit",),
    "order": ("Order", "Byte Order", "Word Order"),
    "access": ("Client Access", "Access", "R/W"),
    "scaling": ("Scaling",),
    "raw_low": ("Raw Low",),
    "raw_high": ("Raw High",),
    "scaled_low": ("Scaled Low",),
    "scaled_high": ("Scaled High",),
    "clamp_low": ("Clamp Low",),
    "clamp_high": ("Clamp High",),
    "negate": ("Negate Value",),
    "scale": ("Scale", "Multiplier", "Scale Factor", "Factor"),
    "offset": ("Offset",),
    "min": ("Min", "Minimum"),
    "max": ("Max", "Maximum"),
    "unit": ("Eng Units", "Engineering Units", "Unit", "Units"),
    "description": ("Description", "Address Comment", "Comment"),
}
_SPANS = ("raw_low", "raw_high", "scaled_low", "scaled_high")
_NUMBERS = (*_SPANS, "scale", "offset", "min", "max")
_NO_CONCERN = ("Respect Data Type", "Scan Rate", "Scaled Data Type", "Initial Value", "Retentive")
_OTHER_SCALES = ("Gain", "Divisor", "Divider", "Decimals", "Resolution")
_OTHER_DEVICES = ("Device", "Slave", "Slave ID", "Slave Address", "Unit ID")
_YES, _NO = ("1", "1.0", "yes", "true"), ("", "0", "0.0", "no", "false")
_WRITABLE = ("rw", "readwrite", "w", "wo", "write", "writeonly")

Row = dict[str, Any]


@dataclass
class Entry:
    """One row of an export."""

    line: int
    name: str
    keys: dict[str, Any] = field(default_factory=dict)
    """The keys of its input."""
    writable: bool = False
    clamped: bool = False
    root: tuple[float, float] | None = None
    """With square-root scaling the input runs from 0 to 1, and these are the values at its two ends."""
    refusal: str | None = None
    """Why it is left out."""


@dataclass
class Export:
    file: str
    tool: str
    entries: list[Entry]
    unused: list[str]
    """The columns that mean nothing here."""


def read_export(path: Path, wire: str | None = None, decimal: str | None = None) -> Export:
    """`wire` is the table in which addresses that are bare numbers count from zero."""
    table = read_table(path, [header for headers in COLUMNS.values() for header in headers], decimal)
    tool = _tool(table)
    columns = _columns(table)
    _refuse_what_would_mislead(table)
    if len(table) > MOST_TAGS:
        raise Mistake(f"{table.name} has {len(table):,} rows. Split it into files of {MOST_TAGS:,} at most.")
    cells: dict[str, list[Any]] = {
        key: table.numbers(column).tolist() if key in _NUMBERS else table.texts(column)
        for key, column in columns.items()
    }
    blank = dict.fromkeys(COLUMNS, "") | dict.fromkeys(_NUMBERS, math.nan)
    # A spreadsheet turns coil 016385 into 16385, which is a discrete input. A shorter address gives that away.
    stripped = not wire and any(re.fullmatch(r"[1-9][0-9]{0,3}", address) for address in cells["address"])
    # These read as empty cells do, and an empty Scale is 1.
    errors = {
        line: f"{key.replace('_', ' ')} is {text}, a spreadsheet's error. Write a number, or nothing."
        for key in _NUMBERS
        if key in columns
        for line, text in zip(table.lines, table.texts(columns[key]), strict=True)
        if text.startswith("#")
    }
    entries = []
    for line, *values in zip(table.lines, *cells.values(), strict=True):
        row: Row = blank | dict(zip(cells, values, strict=True))
        entries.append(entry := Entry(line, row["name"] or row["memory"] or row["address"]))
        try:
            _fill(entry, row, tool, wire, stripped)
        except ValueError as error:
            entry.refusal = str(error)
        entry.refusal = errors.get(line, entry.refusal)
    known = {*columns.values(), *map(table.find, _NO_CONCERN)}
    unused = [header for i, header in enumerate(table.header or ()) if i not in known and any(table.texts(i))]
    return Export(table.name, tool, entries, [header or "one without a name" for header in unused])


def _tool(table: Table) -> str:
    def has(*headers: str) -> bool:
        return all(table.find(header) is not None for header in headers)

    if has("Logical Address"):
        raise Mistake(
            f"{table.name} is a TIA Portal tag table. Its addresses, such as %MD100, are places in the PLC's own "
            f"memory, not Modbus addresses. {USE_OPC_UA}"
        )
    if has("Nickname") and not has("Modbus Address", "Function Code"):
        raise Mistake(
            f"{table.name} is a CLICK export without the columns Modbus Address and Function Code. "
            "Have the Address Picker display Modbus addresses, and export again."
        )
    return CLICK if has("Nickname") else KEPWARE if has("Tag Name", "Client Access") else PLAIN


def _columns(table: Table) -> dict[str, int]:
    columns = {}
    for key, headers in COLUMNS.items():
        found = [column for header in headers if (column := table.find(header)) is not None]
        if found:
            columns[key] = found[0]
        elif key in ("name", "address"):
            there = f"It has {', '.join(table.header[:20])}." if table.header else "It has no header."
            raise Mistake(f"{table.name} needs a column {key!r}. {there} A plain list starts: name,address,type")
    return columns


def _refuse_what_would_mislead(table: Table) -> None:
    """Ignoring one of these columns would give tags that look right and read wrong."""
    for header in (*_OTHER_SCALES, *_OTHER_DEVICES):
        cells = set() if (column := table.find(header)) is None else set(table.texts(column)) - {""}
        if header in _OTHER_SCALES and cells:
            raise Mistake(
                f"{table.name} has a column {header}, which makers use in different ways. Replace it with a "
                "column Scale, so that value = raw * scale, or remove it."
            )
        if len(cells) > 1:
            raise Mistake(f"{table.name} has the tags of several devices, under {header}. Give each its own file.")


def _fill(entry: Entry, row: Row, tool: str, wire: str | None, stripped: bool) -> None:
    address, kind = row["address"], row["type"]
    # Some programs save 40001 as 40001.0. Only on a Boolean in a register does that name a bit.
    if tool == CLICK or address[:1] in ("0", "1") or folded(kind) not in ("", "default", "bool", "boolean", "bit"):
        address = address.removesuffix(".0")
    entry.writable = folded(row["access"]) in _WRITABLE or bool(re.search(r"\b(0?[56]|1[56])\b", row["functions"]))
    if tool == CLICK:
        address = click_address(address, row["functions"])
    elif wire and re.fullmatch(r"(?i)([0-9]+|0x[0-9a-f]+)(\.[0-9]+)?", address):
        address = f"{wire}:{address}"
    elif re.fullmatch(r"1[0-9]{4}", address) and (entry.writable or stripped):
        raise ValueError(
            f"{address} is a discrete input, or coil 0{address} after a spreadsheet dropped its zero. "
            f"Write 10{address[1:]} or 0{address}."
        )
    if tool == KEPWARE and folded(kind) in ("", "default"):
        kind = "Boolean" if address[:1] in ("0", "1") or "." in address else "Word"
    entry.keys = place_keys(address, kind, row["bit"].removesuffix(".0"), row["order"])
    scale, offset = _scaling(entry, row)
    if not (math.isfinite(scale) and math.isfinite(offset) and abs(scale) > 1e-100):
        raise ValueError(f"a scale of {scale:g} with an offset of {offset:g} gives no reading.")
    entry.keys |= {"scale": scale} if scale != 1 else {}
    entry.keys |= {"offset": offset} if offset else {}
    if not (math.isnan(row["min"]) and math.isnan(row["max"])):
        if not -math.inf < row["min"] < row["max"] < math.inf:
            raise ValueError("a range needs both Min and Max, with Max the higher.")
        entry.keys["range"] = [row["min"], row["max"]]
    entry.keys |= {key: row[key] for key in ("unit", "description") if row[key]}


def _scaling(entry: Entry, row: Row) -> tuple[float, float]:
    """The scale and the offset."""
    raw_low, raw_high, low, high = spans = [row[key] for key in _SPANS]
    scaling, given = folded(row["scaling"]), not all(map(math.isnan, spans))
    if scaling == "none" or not (scaling or given):
        return 1.0 if math.isnan(row["scale"]) else row["scale"], 0.0 if math.isnan(row["offset"]) else row["offset"]
    if scaling not in ("", "linear", "squareroot"):
        raise ValueError(f"Scaling is {row['scaling']!r}, not None, Linear or Square Root. A factor goes under Scale.")
    if not all(map(math.isfinite, spans)) or raw_low == raw_high or low == high:
        raise ValueError("its scaling needs Raw Low, Raw High, Scaled Low and Scaled High, with each pair apart.")
    if not (math.isnan(row["scale"]) and math.isnan(row["offset"])):
        raise ValueError("it is scaled twice. Keep either Scale and Offset, or the raw and scaled spans.")
    if row["negate"].lower() not in _YES + _NO:
        raise ValueError(f"Negate Value is {row['negate']!r}. Write 1 or 0.")
    if row["negate"].lower() in _YES:
        low, high = -low, -high
    entry.clamped = any(row[key].lower() not in _NO for key in ("clamp_low", "clamp_high"))
    if scaling == "squareroot":
        entry.root, low, high = (low, high), 0.0, 1.0
    return (high - low) / (raw_high - raw_low), (low * raw_high - high * raw_low) / (raw_high - raw_low)
