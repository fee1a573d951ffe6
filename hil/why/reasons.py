"""One step back from any named thing: what it is now, in words, and the things that have made it so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from controllers.coordination import balance, zone
from controllers.coordination.rules.base import Fact, Rule
from controllers.execution.block import LIMITED, OFF, OVERRIDDEN, SLOWED
from controllers.execution.expressions.syntax import Expression
from controllers.execution.program import TICK, Placed
from hil.rig.parts.loops import Loops
from hil.rig.parts.retuning import Retuning
from hil.rig.parts.rules import Rules
from hil.rig.rule_targets import Target
from hil.why.terms import deciding

if TYPE_CHECKING:
    from hil.panel import Panel

Subject = tuple[str, str]
"""A kind, and a name. The kind of any signal is SIGNAL."""
SIGNAL, RULE, INTERLOCK, ALARM = "signal", "rule", "interlock", "alarm"
MOST_KEYS = 6
_FATES = {
    SLOWED: "Its result is held back for now",
    LIMITED: "Its result is cut off at a limit",
    OVERRIDDEN: "Its result is overridden",
    OFF: "It is not in control, and follows what is applied",
}


@dataclass
class Reason:
    kind: str
    text: str
    rests_on: list[Subject] = field(default_factory=list)
    value: float | None = None


def signals(names: Sequence[str]) -> list[Subject]:
    return [(SIGNAL, name) for name in names]


class Reasons:
    def __init__(self, panel: "Panel", lane: "memoryview[float]") -> None:
        """`lane` is the arena now, or as it was at a trip."""
        self._panel, self._rig, self._lane = panel, panel.rig, lane
        self._circuit, self._rules = panel.rig.circuit, panel.rig.part(Rules)

    def of(self, kind: str, name: str) -> Reason:
        if kind == RULE:
            return self._rule(self._rules.by_name[name])
        if kind == INTERLOCK:
            when = self._rig.interlocks[name].when
            value = self._lane[term.slot] if (term := self._circuit.term_of(when)) else math.nan
            return Reason(
                INTERLOCK, f"interlock {name} {_truth(value, 'holds', 'is clear')}: {when.text}", self._in(when)
            )
        if kind == ALARM:
            if not (entry := self._panel.annunciator.entries.get(name)):
                return Reason(ALARM, f"the alarm {name} has just gone")
            return Reason(ALARM, f"{'alarm' if entry.active else 'past alarm'}: {entry.alarm.text}")
        name = self._circuit.spelled(name)
        reason, slot = self._signal(name), self._rig.program.signals.get(name)
        if slot is not None and not math.isnan(self._lane[slot]):
            reason.value = self._lane[slot]
        return reason

    def _signal(self, name: str) -> Reason:
        rig, shown = self._rig, self._shown(name)
        if name in rig.inputs:
            is_bad = math.isnan(self._lane[rig.program.signals[name]])
            fault = f": {self._panel.diagnosis.fault(name) or 'it has been good again since'}" if is_bad else ""
            return Reason("input", f"{shown}{fault}, read from {rig.inputs[name].station.name}")
        if name in rig.setpoints:
            return self._setpoint(name, shown)
        if name in rig.outputs:
            return self._output(name, shown)
        if fact := self._rules.base.fact(name):
            return self._fact(fact)
        if owner := self._circuit.owners.get(name, name if name in self._circuit.blocks else None):
            return self._block(owner, self._circuit.blocks[owner], shown)
        if name.endswith(".choice") and (target := self._rules.targets.all.get(("use", name.removesuffix(".choice")))):
            holder = self._holder(target)
            return Reason(
                "choice", f"{target.name} has {'the source that a rule chose' if holder else 'its own source'}", holder
            )
        return Reason(SIGNAL, shown)

    def _setpoint(self, name: str, shown: str) -> Reason:
        keys, panel = self._rig.setpoints[name][0], self._panel
        target = self._rules.targets.all.get(("set", name))
        if target and (holder := self._holder(target)):
            wish, before = target.wishes[int(self._lane[target.hold["winner"]]) - 1], self._lane[target.hold["before"]]
            after = "" if wish.keep else f". It goes back to {before:g} when that lets go"
            parts = self._in(wish.value) if isinstance(wish.value, Expression) else []
            return Reason("setpoint", f"{shown}, held by a rule{after}", holder + [p for p in parts if p[1] != name])
        value, groups = self._lane[self._rig.program.signals[name]], panel.assembly.users.get(name) or panel.groups
        if name in panel.drivers:
            return Reason("setpoint", f"{shown}, driven by {panel.drivers[name]}")
        if keys.track and not any(self._lane[group.armed] for group in groups.values()):
            return Reason("setpoint", f"{shown}, following {keys.track} until the rig is armed", signals([keys.track]))
        last = "it was last commanded" if panel.commanded.get(name) == value else "it was last left"
        return Reason("setpoint", f"{shown}, as {'the rig file says' if value == keys.value else last}")

    def _output(self, name: str, shown: str) -> Reason:
        keys, limiter, lane = self._rig.outputs[name].keys, self._rig.limiters[name], self._lane
        group, asked = self._panel.groups[keys.group], lane[limiter["source"]]
        if lane[group.tripped]:
            return Reason("output", f"{shown}, its safe value, since it is tripped", [("trip", group.name)])
        if not lane[group.armed]:
            return Reason("output", f"{shown}, its present value: it is not armed, so nothing is written")
        if lane[limiter["manual"]]:
            target = self._rules.targets.all.get(("mode", self._rig.part(Loops).by_name[name].name))
            return Reason("output", f"{shown}, in manual", self._holder(target) if target else [])
        if math.isnan(asked):
            fate = "held, since its source is bad"
        else:
            fate = {
                LIMITED: f"at the end of its range, though its source asks for {asked:g}",
                SLOWED: f"moving at its rate limit to {asked:g}",
            }.get(lane[limiter["control"]], "as its source asks")
        return Reason("output", f"{shown}, {fate}", self._in(keys.source))

    def _block(self, name: str, placed: Placed, shown: str) -> Reason:
        lane, block, wires = self._lane, placed.block, self._circuit.wires[name]
        causes = [deciding(x, term, lane) for (_, _, x), (_, term) in zip(placed.inputs, wires, strict=True)]
        if isinstance(block, zone.Settings):
            return self._zone(name, placed, shown)
        bad = [names for (_, slot, _), names in zip(placed.inputs, causes, strict=True) if math.isnan(lane[slot])]
        is_skipped = bool(bad) and not block.sees_bad
        rests_on = signals([cause for names in (bad if is_skipped else causes) for cause in names])
        kind = type(block).__module__.rpartition(".")[2].replace("_", " ")
        text = f"{shown}, from the {'block' if kind.startswith('hil user') else kind} {name}"
        if keys := [f"{key} = {source.text}" for key, _, source in placed.inputs[:MOST_KEYS]]:
            text += f" ({', '.join(keys)}{', ...' * (len(placed.inputs) > MOST_KEYS)})"
        if is_skipped:
            return Reason("block", f"{text}, since an input is bad", rests_on)
        if (switch := self._circuit.switches.get(next(iter(placed.results.values()), -1))) and lane[switch.on]:
            text, rests_on = f"{shown}, in manual", []
        elif placed.tracks and (fate := _FATES.get(lane[placed["back_control" if block.upstream else "control"]])):
            text += f". {fate}"
        for target in self._rules.targets.of_block(name):
            if holder := self._holder(target):
                text += f". A rule holds {target.title}" + f" at {lane[target.slot]:g}" * (target.key == "set")
                rests_on += holder
        if retuner := self._rig.part(Retuning).by_loop.get(name):
            text += f". {retuner} has kp at {lane[placed['kp']]:g}, and ti at {lane[placed['ti']]:g} s"
        return Reason("block", text, rests_on)

    def _zone(self, name: str, placed: Placed, shown: str) -> Reason:
        lane, coordinator = self._lane, name.rpartition(".")[0]
        own = [cause for key, _, source in placed.inputs if key == "demand" for cause in self._in(source)]
        text = f"{shown}, of the {lane[placed['demand']]:g} that it asks for"
        if not isinstance(block := self._circuit.blocks[coordinator].block, balance.Settings):
            return Reason("zone", f"{text}, with {lane[placed['shift']]:+g} for what its neighbours do", own)
        if lane[placed["verdict"]] != OVERRIDDEN and not math.isnan(lane[placed["granted"]]):
            return Reason("zone", f"{text}: {coordinator} has room", own)
        shared = self._circuit.blocks[coordinator]
        limit = self._in(block.limit) if isinstance(block.limit, Expression) else []
        cut = (
            f"the zones of {coordinator} ask for {lane[shared['asked']]:g}, and its limit is {lane[shared['limit']]:g}"
        )
        return Reason("zone", f"{text}: {cut}", limit + own)

    def _fact(self, fact: Fact) -> Reason:
        lane, slots, conditions = self._lane, self._rig.program.signals, self._rules.chaining.conditions
        truth = lane[slots[fact.name]]
        text = f"{fact.name} {_truth(truth, 'is true', 'is false')}"
        if fact.is_graded:
            text += f", with certainty {lane[slots[f'{fact.name}.certainty']]:.3g} where {fact.threshold:g} is needed"
        if description := self._rules.descriptions.get(fact.name):
            text += f": {description}"
        active = [rule for rule in (*fact.supporters, *fact.deniers) if lane[conditions[rule].slot] != 0]
        rules = active if truth else list(dict.fromkeys(active + fact.supporters))
        if not fact.is_graded and [rule.name for rule in fact.supporters] == [fact.name] and not description:
            return self._rule(fact.supporters[0])
        return Reason("fact", text, [(RULE, rule.name) for rule in rules])

    def _rule(self, rule: Rule) -> Reason:
        part, lane = self._rules, self._lane
        term = part.chaining.conditions[rule]
        text = f"rule {rule.name} {_truth(lane[term.slot], 'holds', 'does not hold')}: {rule.when.text}"
        if lane[term.slot] == 1:
            text += f", so it {', and '.join(deeds)}" if (deeds := part.deeds[rule]) else ""
            text += f" (certainty {sure:.3g})" if (sure := lane[part.chaining.strengths[rule].slot]) < 1 else ""
        if description := part.keys[rule].description:
            text += f". {description}"
        return Reason(RULE, text, signals(deciding(rule.when, term, lane)) if lane[TICK] >= 0 else [])

    def _holder(self, target: Target) -> list[Subject]:
        winner = int(self._lane[target.hold["winner"]])
        return [(RULE, target.wishes[winner - 1].rule.name)] if winner else []

    def _in(self, expression: Expression) -> list[Subject]:
        return signals(deciding(expression, self._circuit.term_of(expression), self._lane))

    def _shown(self, name: str) -> str:
        return self._panel.diagnosis.shown(name, self._lane) if name in self._rig.program.signals else name


def _truth(value: float, yes: str, no: str) -> str:
    return "cannot be judged" if math.isnan(value) else yes if value else no
