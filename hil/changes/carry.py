"""Takes the state of a running rig over into another version of it, without a bump."""

import math
from collections.abc import Iterable

import numpy as np

from controllers.execution.blocks import expression
from controllers.execution.engine import Lane, Sequence
from controllers.execution.program import TICK, Field, Placed, Role
from hil.changes.holds import Holds
from hil.changes.layout import Key, named_fields, wiring_of
from hil.rig.assembly import Assembly
from hil.rig.parts.rules import Rules


class Carry:
    """A block keeps its state unless its kind or its wiring has changed, and a field unless its starting value has.

    What has changed, and what lies between that and an output, then tracks the output as it does before arming.
    """

    def __init__(self, old: Assembly, new: Assembly) -> None:
        self._old, self._new = old, new
        self._starts = old.start, new.start
        before, blocks = old.rig.circuit.blocks, new.rig.circuit.blocks
        fresh = {name for name, placed in blocks.items() if not _is_wired_alike(before.get(name), placed)}
        changed = fresh | {name for name in blocks.keys() - fresh if not self._is_same(before[name], blocks[name])}
        rescaled = {
            name
            for name, tag in new.rig.inputs.items()
            if (was := old.rig.inputs.get(name))
            and (was.keys.scale, was.keys.offset) != (tag.keys.scale, tag.keys.offset)
        }
        moved = self._downstream(changed | rescaled)
        primed, outputs = self._between(changed | rescaled | moved)
        self._restarted = [blocks[name]["first"] for name in self._measuring(moved) & primed]
        self._holds = Holds(old, new)
        self.slots: dict[int, int] = {}
        """The new slot of each old one that means the same."""
        carried, known = [], named_fields(old)
        for key, field in named_fields(new).items():
            block = key[1] if key[0] == "block" else None
            # Two `held` of the same text have the same state, so one that is added takes nothing from the other.
            twin = (*key[:2], 1) if key[0] == "named" else key
            if not (match := known.get(key) or known.get(twin)) or match.shape != field.shape or block in fresh:
                continue
            pairs = list(zip(match.slots, field.slots, strict=True))
            self.slots.update(pairs * (key in known))
            if self._is_carried(key, match, field):
                carried += pairs
        self._carried = np.array(carried, np.intp).T
        limiters = [new.rig.limiters[name] for name in outputs]
        self._manual, self._engaged = ([placed[name] for placed in limiters] for name in ("manual", "engaged"))
        self._primes = bool(changed or outputs)
        self._cycle = math.lcm(*(placed.every for placed in blocks.values()))
        # What the dry scans do to anything else is undone.
        keep = [s for name in primed | fresh for field in blocks[name].fields.values() for s in field.slots]
        ruled = {target.slot for target in new.rig.part(Rules).targets.all.values()}
        self._own = np.array(sorted(set(keep) - ruled), np.intp)

    def over(self, old: Lane, new: Lane, scan: Sequence, driven: Iterable[str] = ()) -> None:
        """`new` is as its program starts, and `scan` runs on it. `old` is not changed.

        A setpoint that is `driven` by a program or a task stays where it is, even if its `value` has been edited.
        """
        new[self._carried[1]] = old[self._carried[0]]
        for slot in (self._old.rig.setpoints[name][1]["value"] for name in driven):
            if slot in self.slots:
                new[self.slots[slot]] = old[slot]
        self._holds.over(old, new, scan)
        if not self._primes:
            return
        clean = new.copy()
        new[self._manual] = new[self._restarted] = True
        for _ in range(2):
            # At this tick every slow block is due.
            new[TICK] = int(max(old[TICK], 0)) // self._cycle * self._cycle - 1
            scan.run()
        clean[self._own] = new[self._own]
        clean[self._engaged] = False
        new[:] = clean

    def _is_carried(self, key: Key, old: Field, new: Field) -> bool:
        # An output goes on from where it is, whatever it would start from.
        return new.role != Role.SETTING and (key[0] == "limiter" or self._start_alike(old, new))

    def _start_alike(self, old: Field, new: Field) -> bool:
        first, second = self._starts
        return first[old.slot : old.slots.stop].tobytes() == second[new.slot : new.slots.stop].tobytes()

    def _is_same(self, old: Placed, new: Placed) -> bool:
        return (
            old.every == new.every
            and old.fields.keys() == new.fields.keys()
            and all(self._start_alike(old.fields[name], field) for name, field in new.fields.items())
        )

    def _origin(self, read: str) -> str:
        """The block that computes a signal, or else the signal."""
        return self._new.rig.circuit.owner(read) or self._new.rig.circuit.spelled(read)

    def _downstream(self, changed: set[str]) -> set[str]:
        """The blocks that depend on some blocks or inputs."""
        circuit, found = self._new.rig.circuit, set[str]()
        for name in circuit.order()[0]:
            origins = {self._origin(read) for _, _, x in circuit.blocks[name].inputs for read in x.needs}
            if origins & changed or origins & found:
                found.add(name)
        return found

    def _measuring(self, moved: set[str]) -> set[str]:
        """Those of the blocks that have a `pv`, or lead to one. A step there must not pass for the plant's doing."""
        circuit = self._new.rig.circuit
        wires = [(name, x) for name in moved for key, _, x in circuit.blocks[name].inputs if key == "pv"]
        behind = circuit.upstream(read for _, x in wires for read in x.reads)
        return moved & {*(name for name, _ in wires), *map(self._origin, behind)}

    def _between(self, reached: set[str]) -> tuple[set[str], list[str]]:
        """The blocks that must track their output anew, and those outputs."""
        rig, circuit, outputs = self._new.rig, self._new.rig.circuit, []
        for name, tag in rig.outputs.items():
            before, source = self._old.rig.outputs.get(name), tag.keys.source
            # A fade that is under way would be scaled by a new `transfer`.
            is_alike = before and (before.keys.source.text, before.limits.transfer) == (
                source.text,
                tag.limits.transfer,
            )
            if not is_alike or any(self._origin(read) in reached for read in source.reads):
                outputs.append(name)
                near = circuit.upstream(source.reads, past=lambda placed: isinstance(placed.block, expression.Settings))
                reached |= {owner for read in near if (owner := circuit.owner(read))}
        return {name for name in reached & circuit.blocks.keys() if circuit.blocks[name].tracks}, outputs


def _is_wired_alike(old: Placed | None, new: Placed) -> bool:
    if old is None or type(old.block).__module__ != type(new.block).__module__:
        return False
    shapes = [{n: f.shape for n, f in placed.fields.items() if f.role == Role.STATE} for placed in (old, new)]
    return wiring_of(old) == wiring_of(new) and shapes[0] == shapes[1]
