"""Takes the state of a running rig over into another version of it, without a bump."""

import math

import numpy as np
from numpy.typing import NDArray

from controllers.execution.blocks import expression
from controllers.execution.engine import Sequence
from controllers.execution.program import TICK, Field, Placed, Role
from hil.changes.layout import Key, named_fields, wiring_of
from hil.rig.assembly import Assembly

Lane = NDArray[np.float64]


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
        primed, outputs = self._between(changed)
        self.slots: dict[int, int] = {}
        """The new slot of each old one that means the same."""
        carried, settled, known = [], [], named_fields(old)
        for key, field in named_fields(new).items():
            block = key[1] if key[0] == "block" else None
            if not (match := known.get(key)) or match.shape != field.shape or block in fresh:
                continue
            pairs = list(zip(match.slots, field.slots, strict=True))
            self.slots.update(pairs)
            if self._is_carried(key, match, field):
                carried += pairs
                settled += pairs * (block not in primed)
        self._carried, self._settled = (np.array(pairs, np.intp).T for pairs in (carried, settled))
        limiters = [new.rig.limiters[name] for name in outputs]
        self._manual, self._engaged = ([placed[name] for placed in limiters] for name in ("manual", "engaged"))
        self._primes = bool(changed or outputs)
        self._cycle = math.lcm(*(placed.every for placed in blocks.values()))
        # What the dry scans do to anything else is undone.
        keep = [s for name in primed | fresh for field in blocks[name].fields.values() for s in field.slots]
        self._own = np.array(keep, np.intp)

    def over(self, old: Lane, new: Lane, scan: Sequence) -> None:
        """`new` is as its program starts, and `scan` runs on it. `old` is not changed."""
        new[self._carried[1]] = old[self._carried[0]]
        if not self._primes:
            return
        clean = new.copy()
        new[self._manual] = True
        for _ in range(2):
            # At this tick every slow block is due.
            new[TICK] = int(max(old[TICK], 0)) // self._cycle * self._cycle - 1
            scan.run()
        clean[self._own] = new[self._own]
        clean[self._settled[1]] = old[self._settled[0]]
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

    def _between(self, changed: set[str]) -> tuple[set[str], list[str]]:
        """The blocks that must track their output anew, and those outputs."""
        rig, circuit = self._new.rig, self._new.rig.circuit
        reached = set(changed)
        for name in circuit.order()[0]:
            if any(circuit.owner(read) in reached for _, _, x in circuit.blocks[name].inputs for read in x.needs):
                reached.add(name)
        outputs = []
        for name, tag in rig.outputs.items():
            before, source = self._old.rig.outputs.get(name), tag.keys.source
            is_rewired = before is None or before.keys.source.text != source.text
            if is_rewired or any(circuit.owner(read) in reached for read in source.reads):
                outputs.append(name)
                near = circuit.upstream(source.reads, past=lambda placed: isinstance(placed.block, expression.Settings))
                reached |= {owner for read in near if (owner := circuit.owner(read))}
        return {name for name in reached if circuit.blocks[name].tracks}, outputs


def _is_wired_alike(old: Placed | None, new: Placed) -> bool:
    if old is None or type(old.block).__module__ != type(new.block).__module__:
        return False
    shapes = [{n: f.shape for n, f in placed.fields.items() if f.role == Role.STATE} for placed in (old, new)]
    return wiring_of(old) == wiring_of(new) and shapes[0] == shapes[1]
