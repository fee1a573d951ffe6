"""The backward pass: tells each block what became of its result on the way to the plant.

An output knows the value that it applied and whether it was in control. That pair is carried back
through sums, products, selectors and blocks, as ordinary operations. It gives anti-windup, cascades,
overrides and bumpless transfer.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from controllers.execution.block import FREE, LIMITED, OFF, OVERRIDDEN
from controllers.execution.circuit import Circuit, Switch
from controllers.execution.expressions.lowering import Term
from controllers.execution.expressions.operations import Op
from controllers.execution.program import Placed, feeds_of

_INVERTIBLE = {
    Op.ADD,
    Op.SUBTRACT,
    Op.MULTIPLY,
    Op.DIVIDE,
    Op.NEGATE,
    Op.SQRT,
    Op.MIN,
    Op.MAX,
    Op.MEDIAN,
    Op.IF,
}


class Outcome(NamedTuple):
    applied: Term
    control: Term


class Tracking:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._apply = circuit.lowering().apply
        self._outcomes: defaultdict[int, list[Outcome]] = defaultdict(list)
        self._following: dict[Term, bool] = {}
        self._followers: set[str] = set()
        self._apart = {p.results[result] for p in circuit.blocks.values() for result in p.outcomes}
        measured = [n for p in circuit.blocks.values() for key, _, x in p.inputs if key == "pv" for n in x.reads]
        self._measured = set(circuit.upstream(measured))
        for name, wires in circuit.wires.items():
            placed = circuit.blocks[name]
            is_led = any(self._follows(term) for _, term in wires)
            if (placed.tracks and (is_led or not self._is_reading(name))) or (_is_wiring(placed) and is_led):
                self._followers.add(name)

    def tell(self, term: Term, outcome: Outcome) -> None:
        """Carry an outcome back through an expression, to the blocks in it."""
        if not self._follows(term):
            return
        if term.signal:
            self._outcomes[term.slot].append(outcome)
        elif term.op == Op.IF:
            test, yes, no = term.operands
            for branch, controls in ((yes, (outcome.control, OFF)), (no, (OFF, outcome.control))):
                control = self._apply(Op.IF, self._apply(Op.BAD, test), OFF, self._apply(Op.IF, test, *controls))
                self.tell(branch, Outcome(outcome.applied, control))
        elif term.op in (Op.MIN, Op.MAX, Op.MEDIAN):
            self._select(term, outcome)
        else:
            self._invert(term, outcome)

    def follow(self, armed: Callable[[str], Term]) -> None:
        """Append each block's `track`, last block first. `armed` says whether a named block is in use."""
        for name, wires in reversed(self._circuit.wires.items()):
            placed = self._circuit.blocks[name]
            for result, (field, row) in placed.outcomes.items():
                outcome = self._outcome(Term(placed.results[result]), name, armed)
                for slot, part in enumerate(outcome, placed[field] + 2 * row):
                    self._circuit.program.operate(self._circuit.stage, Op.COPY, part.slot, into=slot)
                if placed.every > 1:
                    self._follow_between_turns(placed.results[result], outcome)
            if name not in self._followers:
                continue
            first = next(iter(placed.results.values()))
            outcome = self._outcome(Term(first), name, armed)
            if switch := self._circuit.switches.get(first):
                outcome = self._past(switch, outcome)
            if placed.tracks:
                applied, control = outcome.applied.slot, outcome.control.slot
                feeds = feeds_of(placed, applied=applied, control=control, back=applied, back_control=control)
                self._circuit.program.call(self._circuit.stage, placed, feeds, "track")
                outcome = Outcome(Term(placed["back"]), Term(placed["back_control"]))
            for key, term in wires:
                if key == placed.block.upstream:
                    self.tell(term, outcome)
                elif key == placed.block.standby:
                    self.tell(term, Outcome(Term(placed["spare"]), Term(placed["spare_control"])))

    def _is_reading(self, name: str) -> bool:
        """Whether a block only conditions a measurement, which must say what is so, whatever becomes of it."""
        circuit = self._circuit
        if not circuit.blocks[name].block.conditions:
            return False
        origins = [origin for origin in circuit.upstream([name]) if origin not in circuit.owners]
        sensed = [origin in circuit.sensors for origin in origins]
        return any(sensed) and (all(sensed) or name in self._measured)

    def _outcome(self, result: Term, block: str, armed: Callable[[str], Term]) -> Outcome:
        # With no path back to it, a block holds its result until it is in use.
        outcome, *others = self._outcomes[result.slot] or [Outcome(result, self._apply(Op.IF, armed(block), FREE, OFF))]
        for other in others:
            outcome = self._stronger(result, outcome, other)
        return outcome

    def _follow_between_turns(self, result: int, outcome: Outcome) -> None:
        """A block that runs only now and then may be in control before its next turn."""
        apply, circuit = self._apply, self._circuit
        known = apply(Op.AND, self._good(outcome.applied), self._good(Term(result)))
        follows = apply(Op.AND, apply(Op.EQUAL, outcome.control, OFF), known)
        circuit.program.operate(circuit.stage, Op.IF, follows.slot, outcome.applied.slot, result, into=result)

    def _past(self, switch: Switch, outcome: Outcome) -> Outcome:
        """A value set by hand follows what was applied whenever it is not in control, and its block follows it."""
        apply, (on, value) = self._apply, map(Term, switch)
        rules = apply(Op.AND, on, apply(Op.LESS, outcome.control, OFF))
        stays = apply(Op.OR, rules, apply(Op.BAD, outcome.applied))
        circuit = self._circuit
        circuit.program.operate(circuit.stage, Op.IF, stays.slot, value.slot, outcome.applied.slot, into=value.slot)
        return Outcome(apply(Op.IF, on, value, outcome.applied), apply(Op.IF, on, OFF, outcome.control))

    def _follows(self, term: Term) -> bool:
        """Whether an outcome carried into this term would reach a block that wants it."""
        if term not in self._following:
            if term.signal and term.slot in self._apart:
                follows = True
            elif term.signal:
                owner = self._circuit.owner(term.signal)
                follows = owner in self._followers and term.slot == next(
                    iter(self._circuit.blocks[owner].results.values())
                )
            else:
                operands = term.operands[1:] if term.op == Op.IF else term.operands
                follows = term.op in _INVERTIBLE and any(self._follows(operand) for operand in operands)
            self._following[term] = follows
        return self._following[term]

    def _select(self, term: Term, outcome: Outcome) -> None:
        rivals = sum(self._follows(operand) for operand in term.operands)
        for operand in filter(self._follows, term.operands):
            lost = self._apply(Op.MAX, outcome.control, OVERRIDDEN if rivals > 1 else LIMITED)
            chosen = self._apply(Op.AND, self._good(term), self._apply(Op.EQUAL, operand, term))
            self.tell(operand, Outcome(outcome.applied, self._apply(Op.IF, chosen, outcome.control, lost)))

    def _invert(self, term: Term, outcome: Outcome) -> None:
        applied, control = outcome
        led = False
        for index, operand in enumerate(term.operands):
            if not self._follows(operand):
                continue
            other = term.operands[-1 - index]
            match term.op, index:
                case Op.ADD, _:
                    wanted = self._apply(Op.SUBTRACT, applied, other)
                case Op.MULTIPLY, _:
                    wanted = self._apply(Op.DIVIDE, applied, other)
                case Op.SUBTRACT, 0:
                    wanted = self._apply(Op.ADD, applied, other)
                case Op.DIVIDE, 0:
                    wanted = self._apply(Op.MULTIPLY, applied, other)
                case (((Op.SUBTRACT | Op.DIVIDE) as op), _):
                    wanted = self._apply(op, other, applied)
                case Op.SQRT, _:
                    wanted = self._apply(Op.MULTIPLY, applied, applied)
                case _:
                    wanted = self._apply(Op.NEGATE, applied)
            if led:
                # Out of control, only one of two controllers may move to make up the present value.
                wanted = self._apply(Op.IF, self._apply(Op.EQUAL, control, OFF), operand, wanted)
            self.tell(operand, Outcome(wanted, control))
            led = True

    def _stronger(self, result: Term, a: Outcome, b: Outcome) -> Outcome:
        """Of two uses of one result, such as the halves of a split range, the one with more control."""
        apply = self._apply
        # Between equals: out of control, the use that is active; else the one that gave way least.
        off = apply(Op.EQUAL, a.control, OFF)
        cost_a, cost_b = (
            apply(Op.IF, off, apply(Op.NEGATE, apply(Op.ABS, x)), apply(Op.ABS, apply(Op.SUBTRACT, x, result)))
            for x in (a.applied, b.applied)
        )
        cheaper = apply(Op.LESS, cost_b, cost_a)
        cheaper = apply(Op.IF, apply(Op.BAD, cheaper), apply(Op.BAD, a.applied), cheaper)
        take = apply(Op.IF, apply(Op.EQUAL, a.control, b.control), cheaper, apply(Op.LESS, b.control, a.control))
        return Outcome(apply(Op.IF, take, b.applied, a.applied), apply(Op.MIN, a.control, b.control))

    def _good(self, term: Term) -> Term:
        return self._apply(Op.NOT, self._apply(Op.BAD, term))


def _is_wiring(placed: Placed) -> bool:
    """A block with an `upstream` input and no `track` passes an outcome on unchanged."""
    return placed.block.upstream is not None and not placed.tracks
