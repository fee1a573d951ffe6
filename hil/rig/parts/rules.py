"""`[rules.NAME]` and `[conclusions.NAME]`: the expert system, which is chained after the blocks."""

import keyword
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, PlainValidator

from controllers.coordination.alarm import Priority
from controllers.coordination.rules import agenda, hold
from controllers.coordination.rules.base import Fact, Rule, RuleBase
from controllers.coordination.rules.chaining import Chaining, publish_facts
from controllers.coordination.rules.contradictions import contradictions
from controllers.execution.block import Section
from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import Expression, canonical, parse
from controllers.execution.program import Placed, feeds_of
from hil.commands.mode import Mode
from hil.rig.part import Part
from hil.rig.parts.loops import LoopMode, Loops
from hil.rig.parts.programs import Programs
from hil.rig.review import Review
from hil.rig.rule_targets import Target, Targets
from hil.rig.source import Table

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig

MOST_RULES = 50_000
Wired = Annotated[Expression, PlainValidator(parse), "expression"]


class FactSection(Section):
    """`[conclusions.NAME]`, for a fact that rules conclude"""

    threshold: float = Field(0.2, gt=0, le=1)
    """The certainty from which the fact counts as true."""
    description: str = ""
    """What it means, for people."""


class RuleSection(Section):
    """`[rules.NAME]`"""

    when: Wired
    """The rule holds while this is true."""
    conclude: str | list[str] | None = None
    """The facts that it supports. By default, one with the rule's own name."""
    deny: str | list[str] = []
    """The facts that it speaks against."""
    set: dict[str, Any] = {}
    """Setpoints, and keys of blocks such as `loop.kp`, each with a number or an expression."""
    use: dict[str, Wired] = {}
    """Outputs, each with the controller to take in place of its `source`."""
    mode: dict[str, LoopMode] = {}
    """Loops, each with the mode to put it in."""
    output: dict[str, float] = {}
    """Loops that it puts in manual, each with the output to give."""
    alarm: str | None = Field(None, min_length=1)
    """The text of an alarm that is active while it holds."""
    alarm_priority: Priority = "high"
    """Of that alarm."""
    keep: bool = False
    """Whether what it has changed stays so when it lets go."""
    priority: int = Field(0, ge=-1_000_000, le=1_000_000)
    """Where rules disagree, the highest wins, and then the most certain."""
    certainty: float = Field(1.0, gt=0, le=1)
    """How sure its conclusions are, given its condition."""
    description: str = ""
    """Why it is there, for people."""

    misnomers: ClassVar = {"if": "Write when.", "then": "Write conclude, deny, set, use, mode or alarm."}


class Rules(Part):
    sections: ClassVar = {"rules": RuleSection, "conclusions": FactSection}
    order: ClassVar = 50

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.keys: dict[Rule, RuleSection] = {}
        self.deeds: dict[Rule, list[str]] = {}
        """What each rule does, in words."""
        self.facts: dict[str, Fact] = {}
        self.descriptions: dict[str, str] = {}
        self.targets = Targets(rig)
        self.agenda: Placed
        self.chaining: Chaining
        entries = list(review.entries("rules"))
        if len(entries) > MOST_RULES:
            review.note((), "rules", f"there are {len(entries):,}, and a rig may have {MOST_RULES:,}.")
            review.conclude()
        self._taken = {canonical(name) for name in (*rig.program.signals, *rig.circuit.blocks)} if entries else set()
        for name, where, table in entries:
            if keys := review.read(RuleSection, where, table):
                self._read(name, keys)
            else:
                # So that those who read its facts are not blamed too.
                facts = table.get("conclude", name)
                for fact in facts if isinstance(facts, list) else [facts]:
                    rig.program.signals.setdefault(str(fact), rig.program.constant(0))
        self._all_read = len(self.keys) == len(entries)
        self.by_name = {rule.name: rule for rule in self.keys}
        self.numbers = {rule: number for number, rule in enumerate(self.keys)}
        self._read_facts()
        self.base = RuleBase(list(self.keys), [fact for fact in self.facts.values() if fact.supporters])
        publish_facts(self.base, rig.circuit)
        self.targets.rewire()

    def check(self) -> None:
        for rule, keys in self.keys.items():
            self._read_modes(rule, keys)
        for rule, message in self.base.unsettled():
            self._note(rule, "when", message)
        for fact in self.facts.values():
            if not fact.supporters and self._all_read:
                self._note(fact.deniers[0], "deny", f"no rule concludes {fact.name!r}.")
            sides = [(rule, fact in rule.denies) for rule in (*fact.supporters, *fact.deniers) if rule.certainty == 1]
            self._note_contradictions(fact.name, sides if fact.deniers else [])
        for target in self.targets.all.values():
            numbers = [(wish.rule, wish.value) for wish in target.wishes if isinstance(wish.value, float)]
            self._note_contradictions(target.title, numbers if len(numbers) > 1 else [])

    def after_blocks(self, assembly: "Assembly") -> None:
        if self.keys:
            self.chaining = Chaining(self.base, self.rig.circuit)

    def after_outputs(self, assembly: "Assembly") -> None:
        if self.keys:
            conditions = [self.chaining.conditions[rule].slot for rule in self.keys]
            settings = agenda.Settings(rules=list(self.by_name))
            self.agenda = self.rig.program.add(stage := self.rig.circuit.stage, settings, condition=conditions)
            # Copies, since a desk is woken by what a scan changes, and arming comes between two.
            self.armed = [self.rig.program.operate(stage, Op.COPY, group.armed) for group in assembly.groups.values()]
            # All are worked out before any is given, so the order of the rules does not matter.
            for target in self.targets.all.values():
                self._hold(target)
            for target in self.targets.all.values():
                self._give(target)

    def _read(self, name: str, keys: RuleSection) -> None:
        rule = Rule(name, keys.when, keys.priority, keys.certainty)
        self.keys[rule], deeds = keys, self.deeds.setdefault(rule, [])
        self.rig.uses(("rules", name), "when", keys.when)
        for fact in self._facts_in(rule, "conclude", name if keys.conclude is None else keys.conclude):
            rule.concludes.append(fact)
            fact.supporters.append(rule)
            deeds += [f"concludes {fact.name}"] * (fact.name != name)
        for fact in self._facts_in(rule, "deny", keys.deny):
            rule.denies.append(fact)
            fact.deniers.append(rule)
            deeds.append(f"denies {fact.name}")
            if fact in rule.concludes:
                self._note(rule, "deny", f"it contradicts itself, since it also concludes {fact.name}.")
        wishes: list[Any] = [("set", self.targets.set, *wish) for wish in _flattened(keys.set)]
        for key, take, target, given in [*wishes, *(("use", self.targets.use, *wish) for wish in keys.use.items())]:
            try:
                wish = take(rule, target, given, keys.keep)
            except ValueError as error:
                self._note(rule, key, str(error))
                continue
            deeds.append(wish.words)
            if isinstance(source := given if key == "use" else wish.value, Expression):
                self.rig.uses(("rules", name), key, source)
        deeds += ["raises an alarm"] * bool(keys.alarm)

    def _facts_in(self, rule: Rule, key: str, names: str | list[str]) -> Iterator[Fact]:
        for name in dict.fromkeys([names] if isinstance(names, str) else names):
            if not name.isidentifier() or keyword.iskeyword(name) or parse(name).name is None or name == "plant":
                self._note(rule, key, f"{name!r} cannot name a fact. Choose another, of letters, digits and _.")
            elif canonical(name) in self._taken:
                advice = "Rename the rule, or write conclude = []." if name == rule.name else "Choose another."
                self._note(rule, key, f"the name {name!r} is taken. All signals share one namespace. {advice}")
            else:
                yield self.facts.setdefault(canonical(name), Fact(name, FactSection.model_fields["threshold"].default))

    def _read_facts(self) -> None:
        for name, where, table in self.review.entries("conclusions"):
            keys = self.review.read(FactSection, where, table)
            if not (fact := self.facts.get(canonical(name))):
                if self._all_read:
                    self.review.note(where, None, f'no rule concludes it. Give one conclude = "{name}".')
            elif keys:
                fact.threshold, self.descriptions[fact.name] = keys.threshold, keys.description

    def _read_modes(self, rule: Rule, keys: RuleSection) -> None:
        for loop, mode in (dict.fromkeys(keys.output, "manual") | keys.mode).items():
            order = Mode.model_validate({"loop": loop, "mode": mode, "output": keys.output.get(loop)})
            if mistakes := list(order.mistakes(self.rig)):
                self._note(rule, "mode" if loop in keys.mode else "output", mistakes[0])
            else:
                order = order.model_copy(update={"loop": self.rig.part(Loops).by_name[loop].name})
                self.deeds[rule].append(self.targets.mode(rule, order, keys.keep).words)

    def _note_contradictions(self, subject: str, wishes: list[tuple[Rule, Any]]) -> None:
        for one, other in contradictions(wishes):
            self._note(
                other,
                None,
                f"it contradicts [rules.{one.name}] about {subject}: {other.when.text!r} and {one.when.text!r} can "
                "hold at once. Give one of them a higher priority.",
            )

    def _note(self, rule: Rule, key: str | None, message: str) -> None:
        self.review.note(("rules", rule.name), key, message)

    def _hold(self, target: Target) -> None:
        program, circuit, wishes = self.rig.program, self.rig.circuit, target.wishes
        settings = hold.Settings(
            wishes=[f"{wish.rule.name} {wish.words}" for wish in wishes],
            priority=[wish.rule.priority for wish in wishes],
            keep=[wish.keep for wish in wishes],
        )
        placed = target.hold = program.place(settings)
        # In its own new value, a target's name means what it would be without rules.
        before = program.operate(circuit.stage, Op.IF, placed["winner"], placed["before"], target.slot)
        lowering = circuit.lowering(**{canonical(target.name): before})
        feeds: Table = {"present": target.slot, "free": program.constant(1)}
        feeds |= {"low": program.constant(target.span[0]), "high": program.constant(target.span[1])}
        if target.key == "set" and (setpoint := self.rig.setpoints.get(target.name)):
            feeds["commands"] = setpoint[1]["commands"]
            programs = self.rig.part(Programs).placed.values()
            if drives := [Term(p.placed["drives"]) for p in programs if p.recipe.setpoint == target.name]:
                feeds["driven"] = lowering.fold(Op.OR, drives).slot
            if setpoint[0].track:
                feeds["free"] = setpoint[1]["armed"]
        values = [wish.value for wish in wishes]
        feeds["wanted"] = [program.constant(v) if isinstance(v, float) else lowering.lower(v).slot for v in values]
        feeds["holding"] = [self.agenda["holding"] + self.numbers[wish.rule] for wish in wishes]
        feeds["certainty"] = [self.chaining.strengths[wish.rule].slot for wish in wishes]
        program.call(circuit.stage, placed, feeds_of(placed, **feeds))

    def _give(self, target: Target) -> None:
        program, stage, given = self.rig.program, self.rig.circuit.stage, target.hold["given"]
        if target.key == "use":
            # The limiter then fades in a controller that has no state to track with.
            engaged, same = (
                self.rig.limiters[target.name]["engaged"],
                program.operate(stage, Op.EQUAL, given, target.slot),
            )
            program.operate(stage, Op.AND, engaged, same, into=engaged)
        program.operate(stage, Op.COPY, given, into=target.slot)


def _flattened(table: Table, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
