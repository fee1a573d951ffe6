"""One program as an operator meets it: its commands, the words for what it does, and its ending."""

import hashlib
from typing import TYPE_CHECKING, Any

from controllers.coordination.programmer import ABORTED, HELD, PROGRESS, RUNNING
from controllers.execution.durations import spell_duration
from hil.annunciator import Alarm
from hil.errors import Failure
from hil.rig.parts.programs import PlacedProgram

if TYPE_CHECKING:
    from hil.panel import Panel

STATES = ("idle", "running", "held", "complete", "aborted")
WATCHED = ("state", "segment", "soaking", "overdue", "engaged")
OWNER = "programs"


class Firing:
    """Each event's text starts with the program's name and one word, which is what `hil runs` goes by."""

    def __init__(self, panel: "Panel", program: PlacedProgram) -> None:
        self._panel, self._placed = panel, program.placed
        self.name, self.recipe, self.groups = program.name, program.recipe, program.groups
        self._value, self._legs = program.value, program.recipe.legs()
        self._keys, setpoint = panel.rig.setpoints[self.recipe.setpoint]
        self._setpoint = setpoint["value"]
        self.reason = self.last_word = ""
        self.skipped: list[int] = []
        self.has_failed = False
        """Whether it has been aborted in this run, and not by anyone's command."""
        self._told = self._watched()

    def __getitem__(self, field: str) -> float:
        return self._panel.get(self._placed[field])

    @property
    def state(self) -> str:
        return STATES[int(self["state"])]

    @property
    def under_way(self) -> bool:
        return self["state"] in (RUNNING, HELD)

    @property
    def likeness(self) -> str:
        course = [(leg.to, leg.rate, leg.time, leg.soak) for leg in self._legs]
        return hashlib.sha256(repr((self.recipe.setpoint, course)).encode()).hexdigest()[:16]

    def flags(self) -> list[int]:
        return [self._placed[field] for field in WATCHED]

    def start(self, segment: int) -> None:
        if driver := self._panel.drivers.get(self.recipe.setpoint):
            raise Failure(f"{self.recipe.setpoint} is driven by {driver}. Abort that first.")
        self._check_not_tripped()
        first = {"state": RUNNING, "segment": segment - 1, "level": self._panel.get(self._setpoint), "adrift": 1.0}
        self.skipped, self.has_failed = list(range(1, segment)), False
        self._put(**dict.fromkeys(PROGRESS, 0.0) | first)
        self._say("started", self._leg())

    def hold(self) -> None:
        self._check_in("running")
        self._put(state=HELD)
        self._say("held", "on command")

    def resume(self) -> None:
        self._check_in("held")
        self._check_not_tripped()
        self._put(state=RUNNING, overdue=0.0, waited=0.0 if self["overdue"] else self["waited"])
        self._say("resumed", self._leg())

    def skip(self) -> None:
        self._check_in("running", "held")
        if (number := int(self["segment"] + self["skips"]) + 1) > len(self._legs):
            raise Failure(f"{self.name} has no segment left to skip.")
        self.skipped.append(number)
        self._put(skips=self["skips"] + 1)
        self._say("skips", f"the rest of segment {number}")

    def abort(self, reason: str = "", carry_out: bool = True) -> None:
        """With a `reason`, it is a failure. After an outage there is no ending to `carry_out`."""
        self._check_in("running", "held")
        self._put(state=ABORTED)
        self._aborted(reason, carry_out)

    def let_go(self) -> None:
        self._put(state=ABORTED)
        self._panel.drivers.pop(self.recipe.setpoint, None)
        self._say("aborted", "the tier for programs has failed")

    def notice(self) -> None:
        """Put words to what the last scan did, and carry out the ending."""
        before, self._told = self._told, self._watched()
        changed = {field for field in WATCHED if self._told[field] != before[field]}
        self._panel.tiers.urgent |= bool(changed)
        if "segment" in changed:
            self._say("begins", self._leg())
        elif "soaking" in changed and self["soaking"] and self.under_way:
            self._say("soaks", f"{spell_duration(self._legs[int(self['segment'])].soak)} at {self._level()}")
        if "state" not in changed:
            return
        if self.state == "held":
            trip = next((self._panel.trips[group].cause for group in self.groups if group in self._panel.trips), None)
            stopped = f"the rig has tripped ({trip})" if trip else "the rig was disarmed"
            self._say("held", self._overdue() if "overdue" in changed else stopped)
        elif self.state == "aborted":
            self._aborted(self._overdue(), carry_out=True)
        else:
            left_out = f"segment {', '.join(map(str, self.skipped))} skipped" if self.skipped else "all segments run"
            self._say("complete", left_out)
            self._end(carry_out=True)

    def alarms(self) -> dict[str, Alarm]:
        overdue = self.under_way and self["overdue"]
        return {f"{self.name} holdback": Alarm(f"{self.name}: {self._overdue()}")} if overdue else {}

    def status(self) -> dict[str, Any]:
        phase = "soak" if self["soaking"] else "ramp"
        return {
            "state": self.state,
            "reason": self.reason,
            "failed": self.has_failed,
            "waiting": self["state"] == RUNNING and not self["engaged"],
            "segment": int(self["segment"]) + 1 if self.state != "idle" else None,
            "phase": phase if self.under_way else None,
            "skipped": list(self.skipped),
            "setpoint": self.recipe.setpoint,
            "value": getattr(self._value, "name", None),
            "unit": self._keys.unit,
            "ending": self.recipe.ending,
            "description": self.recipe.description,
            "segments": [dict(vars(leg)) for leg in self._legs],
        }

    def kept(self) -> dict[str, Any]:
        fields = {field: self[field] for field in ("state", *PROGRESS)}
        words = {"reason": self.reason, "skipped": list(self.skipped), "under_way": self.under_way}
        return {"fields": fields, "likeness": self.likeness, "setpoint": self.recipe.setpoint} | words

    def take_on(self, kept: dict[str, Any], restarted: bool) -> None:
        self.reason, self.skipped = kept["reason"], list(kept["skipped"])
        fields = kept["fields"] | {"segment": min(kept["fields"]["segment"], len(self._legs) - 1)}
        if kept["likeness"] != self.likeness:
            fields |= {"speed": 0.0} | ({"adrift": 1.0} if kept["setpoint"] != self.recipe.setpoint else {})
        self._put(**fields | ({"engaged": 0.0, "adrift": 1.0} if restarted else {}))

    def tell_of_recovery(self, outage: float) -> None:
        self._say("resumed", f"after an outage of {spell_duration(outage)}, in {self._leg()}", alarm=True)

    def hold_after_outage(self, reason: str) -> None:
        self._put(state=HELD)
        self._say("held", reason, alarm=True)

    def _aborted(self, reason: str, carry_out: bool) -> None:
        self.has_failed = bool(reason)
        place = f"in segment {int(self['segment']) + 1} of {len(self._legs)}"
        self._say("aborted", f"{place}, {reason or 'on command'}", alarm=self.has_failed)
        self._end(carry_out)

    def _end(self, carry_out: bool) -> None:
        panel, name = self._panel, self.recipe.setpoint
        panel.drivers.pop(name, None)
        if self.recipe.ending == "hold" and carry_out:
            panel.commanded[name] = panel.get(self._setpoint)
            return
        # Left at the top of a firing, the setpoint would have the next arming heat to it at full power.
        panel.put(self._setpoint, panel.commanded.get(name, self._keys.value))
        for group in self.groups if carry_out else ():
            panel.request("disarm", group)

    def _put(self, **fields: float) -> None:
        for field, value in fields.items():
            self._panel.put(self._placed[field], value)
        if self.under_way:
            self._panel.drivers[self.recipe.setpoint] = f"the program {self.name}"
        self._told = self._watched()

    def _say(self, word: str, text: str, alarm: bool = False) -> None:
        if word in ("started", "held", "resumed", "complete", "aborted"):
            self.reason = text if self.state != "running" else ""
        self.last_word = f"{self.name} {word}: {text}"
        self._panel.event("program", self.last_word)
        self._panel.tiers.urgent = True
        if alarm:
            news = Alarm(self.last_word, "medium" if word == "resumed" else "high")
            self._panel.annunciator.announce(OWNER, f"{self.name} {word}", news)

    def _check_in(self, *states: str) -> None:
        if self.state not in states:
            raise Failure(f"{self.name} is {self.state}, and not {' or '.join(states)}.")

    def _check_not_tripped(self) -> None:
        for group in self.groups:
            if trip := self._panel.trips.get(group):
                raise Failure(f"the rig is tripped ({trip.cause}). Reset it first.")

    def _watched(self) -> dict[str, float]:
        return {field: self[field] for field in WATCHED}

    def _level(self) -> str:
        return f"{self._legs[int(self['segment'])].to:g} {self._keys.unit}".strip()

    def _leg(self) -> str:
        about = self._legs[index := int(self["segment"])].description
        return f"segment {index + 1} of {len(self._legs)}, to {self._level()}" + (f" ({about})" if about else "")

    def _overdue(self) -> str:
        limit = self._legs[int(self["segment"])].holdback_limit or 0.0
        value = getattr(self._value, "text", self._value)
        return f"it has waited {spell_duration(limit)} for {value} to follow, which is its holdback_limit"
