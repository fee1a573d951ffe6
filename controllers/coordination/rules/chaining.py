"""Forward chaining, lowered to operations. Each scan derives every fact anew, so none outlives its support."""

import ast
import copy
import math
from collections.abc import Collection

from controllers.coordination.rules.base import Fact, Rule, RuleBase, Stratum
from controllers.execution.circuit import Circuit
from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op

ROUNDING = 1e-12


def publish_facts(base: RuleBase, circuit: Circuit) -> None:
    program = circuit.program
    for fact in base.facts:
        program.publish(fact.name, program.remember(f"fact {fact.name}", 0.0))
        program.signals[f"{fact.name}.certainty"] = program.signals[fact.name]
        if fact.is_graded:
            program.publish(f"{fact.name}.certainty", program.remember(f"certainty {fact.name}", 0.0))
        reads = [name for rule in (*fact.supporters, *fact.deniers) for name in rule.when.reads]
        circuit.derived[fact.name] = circuit.derived[f"{fact.name}.certainty"] = reads


class Chaining:
    def __init__(self, base: RuleBase, circuit: Circuit) -> None:
        self._base, self._circuit, self._signals = base, circuit, circuit.program.signals
        self._lowering = circuit.lowering()
        self._apply, self._fold = self._lowering.apply, self._lowering.fold
        self.conditions: dict[Rule, Term] = {}
        self.strengths: dict[Rule, Term] = {}
        """The certainty of each rule's conclusions, were it to fire."""
        self.disputes: dict[Fact, Term] = {}
        """Whether rules of one priority are certain both of a fact and of its opposite."""
        self._remembered: dict[Fact, int] = {}
        inputs = (source for placed in circuit.blocks.values() for _, _, source in placed.inputs)
        self._wired = {base.fact(name) for source in inputs for name in source.reads}
        for stratum in base.strata:
            self._chain(stratum)
        for fact, slot in self._remembered.items():
            self._remember(Term(self._signals[fact.name]), slot)

    def _chain(self, stratum: Stratum) -> None:
        # A circle starts from nothing in each scan, so its facts cannot keep each other up.
        for fact in stratum.facts if stratum.is_circle else ():
            self._store(fact, self._number(0), self._number(0))
        for _ in range(len(stratum.facts) + 1 if stratum.is_circle else 1):
            for rule in stratum.rules:
                self._judge(rule)
            for fact in stratum.facts:
                self._derive(fact, set(stratum.rules))
        for fact in stratum.facts:
            if fact in self._wired:
                self._keep_from_going_round(fact)

    def _judge(self, rule: Rule) -> None:
        tree = self._with_memory(rule.when.tree) if "previous" in rule.when.text else rule.when.tree
        self.conditions[rule] = condition = self._lowering.term(tree)
        premise, own = self._certainty(tree), self._number(rule.certainty)
        self.strengths[rule] = self._apply(Op.MULTIPLY, premise, own) if premise else own
        if not isinstance(tree, ast.Compare | ast.BoolOp):
            self.conditions[rule] = self._apply(Op.UNEQUAL, condition, 0.0)

    def _certainty(self, node: ast.expr) -> Term | None:
        """The least of an `and`, and the most among the true parts of an `or`. None is certain."""
        match node:
            case ast.Name(id=name) if (fact := self._base.fact(name)) and fact.is_graded:
                return Term(self._signals[f"{fact.name}.certainty"])
            case ast.Call(func=ast.Name(id="held"), args=[condition, _]):
                return self._certainty(condition)
            case ast.BoolOp(op=op, values=values) if any(parts := [self._certainty(value) for value in values]):
                if isinstance(op, ast.And):
                    return self._fold(Op.MIN, [part for part in parts if part])
                truths = [self._lowering.term(value) for value in values]
                return self._fold(
                    Op.MAX, [self._if(t, part or 1.0, 0.0) for t, part in zip(truths, parts, strict=True)]
                )
        return None

    def _derive(self, fact: Fact, circle: Collection[Rule]) -> None:
        apply, supports = self._apply, [self.conditions[rule] for rule in fact.supporters]
        if not fact.is_graded:
            self._store(fact, self._fold(Op.OR, supports), None)
            return
        belief = self._belief(fact.supporters, circle)
        if fact.deniers:
            doubt = self._belief(fact.deniers, ())
            for_it, against_it = self._rank(fact.supporters), self._rank(fact.deniers)
            tied = apply(Op.EQUAL, for_it, against_it)
            self.disputes[fact] = apply(Op.AND, tied, apply(Op.EQUAL, apply(Op.MIN, belief, doubt), 1.0))
            balance = apply(Op.MAX, apply(Op.SUBTRACT, belief, doubt), 0.0)
            belief = apply(Op.IF, tied, balance, apply(Op.IF, apply(Op.LESS, against_it, for_it), belief, 0.0))
        truth = apply(Op.AT_MOST, fact.threshold - ROUNDING, belief)
        # Times zero, a condition is false unless it is bad.
        if denials := [self.conditions[rule] for rule in fact.deniers]:
            truth = apply(Op.AND, truth, apply(Op.NOT, apply(Op.MULTIPLY, self._fold(Op.ADD, denials), 0.0)))
        self._store(fact, apply(Op.OR, truth, apply(Op.MULTIPLY, self._fold(Op.ADD, supports), 0.0)), belief)

    def _belief(self, rules: list[Rule], circle: Collection[Rule]) -> Term:
        """Evidence adds up as a + b - a b. What comes round a circle is no new evidence, so only the most counts."""
        given = {rule: self._if(self.conditions[rule], self.strengths[rule], 0.0) for rule in rules}
        doubts = [self._apply(Op.SUBTRACT, 1.0, given[rule]) for rule in rules if rule not in circle]
        fresh = [self._apply(Op.SUBTRACT, 1.0, self._fold(Op.MULTIPLY, doubts))] if doubts else []
        return self._fold(Op.MAX, fresh + [given[rule] for rule in rules if rule in circle])

    def _rank(self, rules: list[Rule]) -> Term:
        return self._fold(Op.MAX, [self._if(self.conditions[rule], rule.priority, -1e300) for rule in rules])

    def _store(self, fact: Fact, truth: Term, certainty: Term | None) -> None:
        program, stage = self._circuit.program, self._circuit.stage
        program.operate(stage, Op.COPY, truth.slot, into=self._signals[fact.name])
        if certainty and fact.is_graded:
            program.operate(stage, Op.COPY, certainty.slot, into=self._signals[f"{fact.name}.certainty"])

    def _with_memory(self, tree: ast.expr) -> ast.expr:
        """In previous(), a fact is what it was last known to be, or a rule that latches could never recover."""
        tree = copy.deepcopy(tree)
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == "previous":
                for node in ast.walk(call.args[0]):
                    if isinstance(node, ast.Name) and "." not in node.id and (fact := self._base.fact(node.id)):
                        if fact not in self._remembered:
                            self._remembered[fact] = self._circuit.program.remember(f"known {fact.name}", 0.0)
                        node.id += ".known"
                        self._signals[node.id] = self._remembered[fact]
        return tree

    def _keep_from_going_round(self, fact: Fact) -> None:
        """A fact that rests on a block that reads it is bad only while a sensor behind it is."""
        circuit, truth = self._circuit, Term(self._signals[fact.name])
        behind = circuit.upstream(circuit.derived[fact.name])
        if fact in map(self._base.fact, behind):
            self._remember(truth, known := circuit.program.remember(f"good {fact.name}", 0.0))
            failed = [self._apply(Op.BAD, Term(circuit.sensors[name])) for name in behind if name in circuit.sensors]
            blind = self._apply(Op.AND, self._apply(Op.BAD, truth), self._fold(Op.OR, failed or [self._number(0)]))
            self._store(fact, self._apply(Op.IF, blind, math.nan, Term(known)), None)

    def _remember(self, truth: Term, slot: int) -> None:
        bad = self._apply(Op.BAD, truth)
        self._circuit.program.operate(self._circuit.stage, Op.IF, bad.slot, slot, truth.slot, into=slot)

    def _if(self, condition: Term, yes: Term | float, otherwise: float) -> Term:
        """`otherwise` is for a bad condition too."""
        return self._apply(
            Op.IF, self._apply(Op.BAD, condition), otherwise, self._apply(Op.IF, condition, yes, otherwise)
        )

    def _number(self, value: float) -> Term:
        return Term(self._circuit.program.constant(value))
