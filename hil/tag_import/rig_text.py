"""Writes an export's tags as TOML. Every one is an input, so the result can never write to a device."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from hil.tag_import.exports import Entry
from hil.text import printable

WRITABLE = "# writable"
_OUTPUTS = (
    f"# A tag marked `{WRITABLE}` can be moved to [outputs]. It then needs `range`, `safe` and `source`, and its",
    "# device a `heartbeat`. No export knows those, so they are yours to decide.",
)


def table(section: str, name: str | None, keys: dict[str, Any], remark: str = "") -> Iterator[str]:
    title = section if name is None else f"{section}.{name if name.isascii() and name.isidentifier() else _value(name)}"
    yield f"\n[{title}]  {remark}".rstrip()
    yield from (f"{key} = {_value(value)}" for key, value in keys.items())


def opening(notes: Sequence[str], entries: Sequence[Entry]) -> Iterator[str]:
    yield from (f"# {printable(note)}" for note in notes)
    if any(entry.writable for entry in entries):
        yield from _OUTPUTS


def tag(entry: Entry, name: str, fraction: str | None, shared: dict[str, Any]) -> Iterator[str]:
    """`fraction` names the input behind a square root. `shared` are keys that stand before its own."""
    keys = shared | entry.keys
    remarks = [WRITABLE] * (entry.writable and not entry.root)
    remarks += [f"# {printable(entry.name)} in the export"] * (name != entry.name)
    remarks += ["# not clamped here"] * entry.clamped
    if not (entry.root and fraction):
        yield from table("inputs", name, keys, "  ".join(remarks))
        return
    (low, high), unit = entry.root, keys.pop("unit", "")
    keys.pop("range", None)
    yield from table("inputs", fraction, keys)
    value = f"{high - low:.15g} * sqrt(max({fraction}, 0))" + (f" + {low:.15g}" if low else "")
    remarks += [f"# in {printable(unit)}"] * bool(unit)
    yield from table("blocks", name, {"kind": "expression", "value": value}, "  ".join(remarks))


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        # TOML's strings are JSON's, except that DEL must be escaped too.
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"{value:.15g}"
