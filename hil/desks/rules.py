"""Records each firing of a rule with its reasons, and raises the rules' alarms."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from controllers.coordination.rules.base import Rule
from hil.annunciator import Alarm
from hil.desk import Desk
from hil.rig.parts.rules import Rules
from hil.rig.rule_targets import Target
from hil.why.terms import deciding

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

MOST_LISTED = 100
MOST_READINGS = 6


class RuleDesk(Desk):
    name: ClassVar = "rules"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.part(Rules).keys)

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._part = part = self.rig.part(Rules)
        self._rules, self._lane = list(part.keys), np.asarray(panel.image.values)
        self._targets = list(part.targets.all.values())
        self._winners, self._rivals, self._overrulings = (
            np.array([target.hold[key] for target in self._targets], np.intp)
            for key in ("winner", "rival", "overrulings")
        )
        self._disputed = list(part.chaining.disputes)
        self._disputes = np.array([term.slot for term in part.chaining.disputes.values()], np.intp)
        self._facts = np.array([self.rig.program.signals[fact.name] for fact in part.base.facts], np.intp)
        self._told, self._overruled = np.zeros(len(self._rules)), np.zeros(len(self._targets))
        self._has_alarm = np.array([bool(keys.alarm) for keys in part.keys.values()])
        self.firings: dict[Rule, tuple[float, str]] = {}
        """When each rule that holds fired, and on what readings."""
        self._recent: deque[dict[str, Any]] = deque(maxlen=MOST_LISTED)

    def flags(self) -> Sequence[int]:
        return [self._part.agenda["news"], *self._part.armed, *self._rivals, *self._overrulings, *self._disputes]

    def notice(self) -> None:
        holding, restless = self._field("holding"), self._field("restless") > 0
        for number in np.flatnonzero((holding != self._told) & ~restless):
            self._told[number] = holding[number]
            self._tell(self._rules[number], bool(holding[number]))
        overruled, before = self._lane.take(self._overrulings), self._overruled
        for number in np.flatnonzero(overruled > before):
            text = f"{self._targets[number].title} was changed while a rule held it, and stays so until one fires anew"
            self.panel.event("rule", text)
        self._overruled = overruled
        self._remember_setpoints()
        alarms: dict[str, Alarm | str] = {}
        for rule in self._among(self._has_alarm & ((holding > 0) | restless)):
            keys, readings = self._part.keys[rule], self.firings.get(rule, (0, ""))[1]
            alarms[rule.name] = Alarm(
                f"{rule.name}: {keys.alarm}{f' ({readings})' * bool(readings)}", keys.alarm_priority
            )
        if names := [rule.name for rule in self._among(restless)]:
            advice = "Its firings are not recorded until it calms down. Give it a margin, or held()"
            alarms |= {
                f"{n}.restless": Alarm(f"rule {n} does not settle. {advice}", "medium") for n in names[:MOST_LISTED]
            }
        self.panel.annunciator.show(self.name, alarms | self._contradictions())

    def status(self) -> dict[str, Any]:
        holding, truths = self._among(self._field("holding")), self._lane.take(self._facts)
        facts = [self._part.base.facts[number] for number in np.flatnonzero(truths)[:MOST_LISTED]]
        return {
            "count": len(self._rules),
            "holding_count": len(holding),
            "holding": [self._row(rule) for rule in holding[:MOST_LISTED]],
            "facts": [
                {"name": fact.name, "description": self._part.descriptions.get(fact.name, "")}
                | {"known": not np.isnan(self._lane[self.rig.program.signals[fact.name]])}
                | {"certainty": float(np.nan_to_num(self._lane[self.rig.program.signals[f"{fact.name}.certainty"]]))}
                for fact in facts
            ],
            "held": [
                {"name": t.name, "by": t.key, "rule": self._wisher(t, "winner").name}
                for t in self._held()[:MOST_LISTED]
            ],
            "blind": [rule.name for rule in self._among(self._field("blind"))[:MOST_LISTED]],
            "restless": [rule.name for rule in self._among(self._field("restless"))[:MOST_LISTED]],
            "recent": list(reversed(self._recent)),
        }

    def kept(self) -> dict[str, Any]:
        return {"firings": {rule.name: firing for rule, firing in self.firings.items()}}

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        if outage is not None:
            return
        self._overruled = self._lane.take(self._overrulings)
        for name, (since, readings) in kept["firings"].items():
            if rule := self._part.by_name.get(name):
                self.firings[rule], self._told[self._part.numbers[rule]] = (since, readings), 1

    def _remember_setpoints(self) -> None:
        """What a rule only holds must not be what a restart goes on from."""
        for target in self._held():
            if target.name in self.rig.setpoints:
                keep = target.wishes[int(self._lane[target.hold["winner"]]) - 1].keep
                self.panel.commanded[target.name] = self.panel.get(target.hold["given" if keep else "before"])

    def _held(self) -> list[Target]:
        return [self._targets[number] for number in np.flatnonzero(self._lane.take(self._winners))]

    def _row(self, rule: Rule) -> dict[str, Any]:
        since, readings = self.firings.get(rule, (None, ""))
        return {
            "name": rule.name,
            "description": self._part.keys[rule].description,
            "when": rule.when.text,
            "does": self._part.deeds[rule],
            "priority": rule.priority,
            "certainty": self.panel.get(self._part.chaining.strengths[rule].slot),
            "since": since,
            "readings": readings,
            "firings": int(self._field("firings")[self._part.numbers[rule]]),
        }

    def _tell(self, rule: Rule, fired: bool) -> None:
        names = deciding(rule.when, self._part.chaining.conditions[rule], self.panel.image.values)
        readings = ", ".join(map(self.panel.diagnosis.shown, names[:MOST_READINGS]))
        text = f"{rule.name} {'fires, since' if fired else 'lets go, since no longer'} {rule.when.text}"
        text += f" ({readings})" if readings else ""
        if fired:
            self.firings[rule] = self.panel.time, readings
            text += f": it {', and '.join(deeds)}" if (deeds := self._part.deeds[rule]) else ""
        else:
            del self.firings[rule]
        self.panel.event("rule", text)
        self._recent.append({"time": self.panel.time, "rule": rule.name, "fired": fired, "text": text})

    def _contradictions(self) -> dict[str, Alarm | str]:
        found: dict[str, Alarm | str] = {}
        for target in (self._targets[number] for number in np.flatnonzero(self._lane.take(self._rivals))):
            winner, rival = self._wisher(target, "winner").name, self._wisher(target, "rival").name
            text = f"rules {winner} and {rival} contradict each other about {target.title}"
            text += f". {winner} comes first, so it wins"
            found[f"{target.name}.{target.key}.contradiction"] = Alarm(text, "medium")
        holding = self._field("holding")
        for fact in (self._disputed[number] for number in np.flatnonzero(self._lane.take(self._disputes))):
            one, other = (
                max(rules, key=lambda rule: (holding[self._part.numbers[rule]], rule.priority, rule.certainty)).name
                for rules in (fact.supporters, fact.deniers)
            )
            text = f"rules {one} and {other} contradict each other about {fact.name}, which is taken as false"
            found[f"{fact.name}.contradiction"] = Alarm(text, "medium")
        return found

    def _wisher(self, target: Target, key: str) -> Rule:
        return target.wishes[int(self._lane[target.hold[key]]) - 1].rule

    def _field(self, name: str) -> Any:
        first = self._part.agenda[name]
        return self._lane[first : first + len(self._rules)]

    def _among(self, marks: Any) -> list[Rule]:
        return [self._rules[number] for number in np.flatnonzero(marks)]
