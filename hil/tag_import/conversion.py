"""From an export to a rig file's text, with an account of all that did not carry over."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.tag_import import rig_text
from hil.tag_import.exports import CLICK, KEPWARE, Entry, Export
from hil.tag_import.names import signal_names
from hil.tag_import.places import needs_order
from hil.text import printable

STAND_IN_URL = "modbus-tcp://127.0.0.1:5020"
MOST_SHOWN = 20


@dataclass(frozen=True)
class Imported:
    text: str
    names: list[tuple[str, str]]
    """Each tag's name in the export, and here."""
    left_out: list[Entry]
    notes: list[str]
    """What the person who imports must know."""


def convert(
    export: Export,
    only: Sequence[str] = (),
    order: str | None = None,
    url: str | None = None,
    device: str | None = None,
) -> Imported:
    """A whole rig or, given a `device` and no `url`, only the tags."""
    # Names are given before any row is set aside, so that a tag has the same one whatever is chosen.
    roots = [entry for entry in export.entries if entry.root]
    names = signal_names([entry.name for entry in export.entries] + [f"{entry.name}.fraction" for entry in roots])
    fractions = dict(zip((entry.line for entry in roots), names[len(export.entries) :], strict=True))
    chosen = _chosen(export, list(zip(export.entries, names, strict=False)), only)
    kept = [(entry, name) for entry, name in chosen if not entry.refusal]
    entries, left_out = [entry for entry, _ in kept], [entry for entry, _ in chosen if entry.refusal]
    refusals = [printable(f"{export.file}, line {e.line}: {e.name} is left out: {e.refusal}") for e in left_out]
    if not kept:
        raise Mistake(*refusals[:MOST_SHOWN], f"{export.file} has no tag that can be imported.")
    order, whole = _order(export, entries, order), bool(url or not device)
    notes = _notes(export, kept)
    lines = [*rig_text.opening([*notes, *refusals], entries)]
    lines += _head(export, device or "plc", url, order) if whole else []
    for entry, name in kept:
        if order and not whole and (needs_order(entry.keys) or order in ("BADC", "DCBA")):
            entry.keys.setdefault("order", order)
        lines += rig_text.tag(entry, name, fractions.get(entry.line), {"device": device} if device else {})
    more = [f"{len(refusals) - MOST_SHOWN} more are left out. The top of the TOML names them all."]
    notes += refusals[:MOST_SHOWN] + more * (len(refusals) > MOST_SHOWN)
    return Imported("\n".join(lines) + "\n", [(entry.name, name) for entry, name in kept], left_out, notes)


def _chosen(export: Export, named: list[tuple[Entry, str]], only: Sequence[str]) -> list[tuple[Entry, str]]:
    lines = set()
    for pattern in only:
        fits = {e.line for e, name in named for n in (e.name, name) if fnmatch.fnmatchcase(n.lower(), pattern.lower())}
        if not fits:
            raise Mistake(f"--only: no name in {export.file} fits {pattern!r}. A * stands for any text.")
        lines |= fits
    return [(entry, name) for entry, name in named if not only or entry.line in lines]


def _order(export: Export, entries: list[Entry], order: str | None) -> str | None:
    wide = next((entry for entry in entries if needs_order(entry.keys)), None)
    if order or not wide:
        return order
    if export.tool == CLICK:
        return "CDAB"
    hint = " In Kepware, First Word Low in the device's settings means CDAB." * (export.tool == KEPWARE)
    raise Mistake(
        printable(
            f"{export.file}, line {wide.line}: {wide.name} is a {wide.keys['type']}, and the export does not say "
            f"which of its words comes first. Give --order ABCD for the high word, or --order CDAB for the low.{hint} "
            "`hil probe` shows a register in every order."
        )
    )


def _head(export: Export, device: str, url: str | None, order: str | None) -> list[str]:
    """The rig and its device, checked as `hil check` would."""
    name = signal_names([Path(export.file).stem])[0][:64]
    keys: dict[str, Any] = {"url": url or STAND_IN_URL} | ({"order": order} if order else {})
    lines = [*rig_text.table("rig", None, {"name": name, "period": "1 s"})]
    lines += rig_text.table("devices", device, keys, "" if url else "# change the url to your device's")
    if url and not url.lower().startswith("modbus"):
        raise Mistake(f"--url: these are Modbus tags, so write a Modbus URL, such as {STAND_IN_URL}.")
    option = Path("--url").absolute()
    Rig(Source(option, files={str(option): "\n".join(lines)}))
    return lines


def _notes(export: Export, kept: list[tuple[Entry, str]]) -> list[str]:
    notes = [f"{export.file} ({export.tool}): imported {len(kept)} of its {len(export.entries)} tags, all as inputs."]
    if renamed := [f"{entry.name} is {name}" for entry, name in kept if entry.name != name]:
        notes.append(f"Renamed {len(renamed)}: {', '.join(renamed[:3])}{', ...' if len(renamed) > 3 else '.'}")
    if clamped := sum(entry.clamped for entry, _ in kept):
        notes.append(f"Clamps dropped from {clamped}: a clamp hides a failed sensor. A `range` makes its reading bad.")
    if export.unused:
        notes.append(f"Columns that were not used: {', '.join(export.unused)}.")
    return [printable(note) for note in notes]
