"""A rig's programs, and what becomes of them after an outage."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from controllers.execution.durations import spell_duration
from hil.annunciator import Alarm
from hil.desk import Desk
from hil.errors import Failure, Mistake
from hil.firing import OWNER, Firing
from hil.rig.parts.programs import Programs

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

RESUMES_EVERY = 3600.0
"""Seconds. A rig that keeps dying must not keep arming itself (safety rule 7)."""


class ProgramDesk(Desk):
    name: ClassVar = OWNER
    steers: ClassVar = True

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.part(Programs).placed)

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self.firings = {name: Firing(panel, program) for name, program in self.rig.part(Programs).placed.items()}
        self.recovering: list[Firing] = []
        """Those that their policy would resume. The runtime then resets and arms for them, or gives up."""
        self._outage, self._resumed_at = 0.0, -math.inf
        contents = self.rig.source.tables, sorted(self.rig.source.named.items())
        self._likeness = hashlib.sha256(json.dumps(contents, sort_keys=True, default=str).encode()).hexdigest()[:16]

    def chosen(self, name: str | None) -> Firing:
        if name is not None or len(self.firings) == 1:
            return self.firings[name or next(iter(self.firings))]
        if not (found := [firing for firing in self.firings.values() if firing.under_way]):
            raise Failure("no program is under way.")
        if len(found) > 1:
            raise Mistake(f"say which program: {', '.join(firing.name for firing in found)}.")
        return found[0]

    def flags(self) -> Sequence[int]:
        return [slot for firing in self.firings.values() for slot in firing.flags()]

    def notice(self) -> None:
        for firing in self.firings.values():
            firing.notice()
        self.show_alarms()

    def show_alarms(self) -> None:
        self.panel.annunciator.show(
            OWNER, {n: a for firing in self.firings.values() for n, a in firing.alarms().items()}
        )

    def withdraw(self) -> None:
        """With no desk to end them, they stop where they are, and an operator has the setpoints again."""
        for firing in self.firings.values():
            if firing.under_way:
                firing.let_go()

    def status(self) -> dict[str, Any]:
        return {name: firing.status() for name, firing in self.firings.items()}

    def kept(self) -> dict[str, Any]:
        ago = self.panel.time - self._resumed_at
        under_way = any(firing.under_way for firing in self.firings.values())
        return {
            "firings": {name: firing.kept() for name, firing in self.firings.items() if firing.state != "idle"},
            "rig": self._likeness,
            "resumed_ago": ago if ago < RESUMES_EVERY else None,
            # An outage is timed from the last save, and only what has changed is saved.
            "time": self.panel.time if under_way else None,
        }

    def objections(self, other: "Rig") -> Iterator[str]:
        """Cut off, a firing would leave the rig armed at its last setpoint, and never carry out its ending."""
        for name, firing in self.firings.items():
            recipe, number = other.part(Programs).recipes.get(name), int(firing["segment"]) + 1
            if not firing.under_way:
                continue
            if firing in self.recovering:
                yield f"{name} is being resumed after an outage. Wait for that, or disarm."
            elif not recipe or recipe.setpoint != firing.recipe.setpoint:
                yield f"{name} is under way, and would no longer drive {firing.recipe.setpoint}. Abort it first."
            elif len(recipe.segments) < number:
                yield f"{name} is in segment {number}, which the new version lacks. Skip that, or abort it first."

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        self._outage = outage or 0.0
        if kept["resumed_ago"] is not None:
            self._resumed_at = self.panel.time - kept["resumed_ago"] - (self._outage if self._outage < math.inf else 0)
        for name, entry in kept["firings"].items():
            if not (firing := self.firings.get(name)):
                if entry["under_way"]:
                    self.panel.event("program", text := f"{name} aborted: it is no longer in the rig file")
                    self.panel.annunciator.announce(OWNER, f"{name} aborted", Alarm(text))
                continue
            firing.take_on(entry, restarted=outage is not None)
            if outage is not None and firing.under_way:
                self._apply_policy(firing, entry, kept.get("rig") == self._likeness)

    def patience(self, firing: Firing) -> float:
        """How much longer its recovery may take before the outage is too long."""
        return firing.recipe.power_fail.resume_within - self._outage - self.panel.time

    def begin_recovery(self) -> None:
        self._resumed_at = self.panel.time

    def recovered(self, firing: Firing) -> None:
        firing.tell_of_recovery(self._outage + self.panel.time)
        self.panel.tiers.touch(self)

    def give_up(self, firing: Firing, reason: str) -> None:
        """Hold or abort a program that cannot go on by itself."""
        policy, outage = firing.recipe.power_fail, self._outage + self.panel.time
        length = f"of {spell_duration(outage)}" if outage < math.inf else "of unknown length"
        if outage < max(policy.resume_within, policy.hold_within):
            firing.hold_after_outage(f"after an outage {length}, {reason}")
        else:
            firing.abort(f"after an outage {length}, which its power_fail does not allow", carry_out=False)
        self.panel.tiers.touch(self)

    def _apply_policy(self, firing: Firing, entry: dict[str, Any], is_same_rig: bool) -> None:
        if entry["likeness"] != firing.likeness:
            firing.abort("since its segments were changed while the rig was down", carry_out=False)
        elif firing.state == "held":
            self.give_up(firing, "as it was before")
        elif self.patience(firing) <= 0:
            self.give_up(firing, "which is too long to resume by itself")
        elif not is_same_rig:
            self.give_up(firing, "since the rig file has changes that were not applied")
        elif self.panel.time - self._resumed_at < RESUMES_EVERY:
            self.give_up(firing, "since the rig has resumed by itself once within the hour")
        elif not entry["fields"]["engaged"]:
            self.give_up(firing, "since it was still waiting to be armed")
        else:
            self.recovering.append(firing)
