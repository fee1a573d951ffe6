"""What outlives a run: the setpoints that operators gave, what blocks have learned, and the desks' own state."""

import base64
import hashlib
import math
from functools import partial
from typing import Any

import numpy as np

from controllers.execution.program import Field, Placed, Role
from hil.changes.layout import wiring_of
from hil.panel import Panel
from hil.text import with_unit

Kept = dict[str, dict[str, Any]]


class Keeping:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._rig, self._lane = panel, panel.rig, np.asarray(panel.image.values)
        self._learners = {
            name: (self._likeness(name, placed, fields), np.array([s for f in fields.values() for s in f.slots]))
            for name, placed in self._rig.circuit.blocks.items()
            if (fields := {key: f for key, f in placed.fields.items() if f.role == Role.LEARNED and f.slots})
        }

    def taken(self) -> Kept:
        panel, tiers = self._panel, self._panel.tiers
        learned = {name: (likeness, self._lane.take(slots)) for name, (likeness, slots) in self._learners.items()}
        return {
            "setpoints": {
                name: {"declared": self._rig.setpoints[name][0].value, "value": value}
                for name, value in panel.commanded.items()
            },
            "learned": {
                name: {"likeness": likeness, "values": base64.b64encode(values.astype("<f8").tobytes()).decode()}
                for name, (likeness, values) in learned.items()
                if np.isfinite(values).all()
            },
            "desks": {
                name: kept
                for name, desk in tiers.desks.items()
                if (kept := tiers.guarded(desk, desk.kept)) is not None or name in tiers.failures
            },
        }

    def restore(self, kept: Kept, outage: float) -> None:
        """Before the first scan. What no longer fits the rig file starts as that says, with a note."""
        panel, rig, note = self._panel, self._rig, partial(self._panel.event, "note")
        for name, entry in kept["setpoints"].items():
            if name not in rig.setpoints:
                continue
            keys, placed = rig.setpoints[name]
            value = panel.commanded[name] = entry["value"]
            if keys.value != entry["declared"] or rig.refusal(name, value):
                panel.commanded[name] = keys.value
                note(f"{name} starts at {keys.value:g}, and not at its last {value:g}, since its table has changed")
            elif value != keys.value:
                note(f"{name} starts at its last commanded value, {with_unit(value, keys.unit)}")
            panel.put(placed["value"], panel.commanded[name])
        for name, (likeness, slots) in self._learners.items():
            if (entry := kept["learned"].get(name)) and entry["likeness"] == likeness:
                self._lane[slots] = np.frombuffer(base64.b64decode(entry["values"]), "<f8")
            elif entry:
                note(f"{name} learns anew, since its inputs or its structure have changed")
        self._restore_desks(kept, outage)

    def carry_on(self, kept: Kept) -> None:
        """After a live change, which has carried the arena over."""
        for name, entry in kept["setpoints"].items():
            if name in self._rig.setpoints:
                declared = self._rig.setpoints[name][0].value
                stands = declared == entry["declared"] and not self._rig.refusal(name, entry["value"])
                self._panel.commanded[name] = entry["value"] if stands else declared
        self._restore_desks(kept, None)

    def _restore_desks(self, kept: Kept, outage: float | None) -> None:
        for name, desk in self._panel.tiers.desks.items():
            if (own := kept["desks"].get(name)) is not None:
                since = math.inf if name in kept.get("stale", ()) else outage
                self._panel.tiers.guarded(desk, partial(desk.restore, own, since))

    def _likeness(self, name: str, placed: Placed, fields: dict[str, Field]) -> str:
        """Weights still hold after a change of a gain or a rate, but not of their inputs or their starting values."""
        table, values = self._rig.source.tables.get("blocks", {}).get(name, {}), self._rig.program.values
        start = {key: (field.shape, values[field.slots.start : field.slots.stop]) for key, field in fields.items()}
        return hashlib.sha256(repr((table.get("kind"), wiring_of(placed), start)).encode()).hexdigest()[:16]
