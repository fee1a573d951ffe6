"""Takes what the expert rules hold over into another version of a rig. All of it goes by name."""

import numpy as np

from controllers.coordination.rules.agenda import OF_A_RULE
from controllers.execution.block import clip
from controllers.execution.engine import Lane, Sequence
from hil.rig.assembly import Assembly
from hil.rig.parts.rules import Rules
from hil.rig.rule_targets import Target


class Holds:
    """A rule holds on, or stays overruled, whatever else of it or of the other rules has been edited."""

    def __init__(self, old: Assembly, new: Assembly) -> None:
        self._old, self._new = old, new
        before, after = old.rig.part(Rules), new.rig.part(Rules)
        pairs = [
            (before.agenda[field] + before.numbers[before.by_name[name]], after.agenda[field] + after.numbers[rule])
            for name, rule in after.by_name.items()
            if name in before.by_name
            for field in OF_A_RULE
        ]
        self._targets = [(was, now) for key, was in before.targets.all.items() if (now := after.targets.all.get(key))]
        for was, now in self._targets:
            pairs += [(was.hold[field], now.hold[field]) for field in ("commands_seen", "overrulings")]
            pairs += [(was.hold["overruled"] + i, now.hold["overruled"] + j) for i, j in _places(was, now).items()]
        self._carried = np.array(pairs, np.intp).reshape(-1, 2).T
        self._dropped = [
            was
            for (key, name), was in before.targets.all.items()
            if (key, name) not in after.targets.all and key == "set" and name in new.rig.setpoints
        ]

    def over(self, old: Lane, new: Lane, scan: Sequence) -> None:
        """`new` has had all else carried over, and `scan` runs on it."""
        new[self._carried[1]] = old[self._carried[0]]
        for was in (was for was in self._dropped if old[was.hold["winner"]]):
            keys, placed = self._new.rig.setpoints[was.name]
            now = Target(was.name, "set", placed["value"], keys.range or (-np.inf, np.inf))
            new[now.slot] = self._plain(was, now, old[_when_let_go(was, old)])
        if orphans := [now for was, now in self._targets if self._hand_on(was, now, old, new)]:
            # Another rule may hold it now, such as the same one under a new name.
            slots = [s for now in orphans for field in now.hold.fields.values() for s in field.slots]
            slots += [now.slot for now in orphans]
            clean = new.copy()
            scan.run()
            clean[slots] = new[slots]
            new[:] = clean
        for was, now in self._targets:
            if now.key == "use" and new[now.slot] != self._plain(was, now, old[was.slot]):
                new[self._new.rig.limiters[now.name]["engaged"]] = False

    def _hand_on(self, was: Target, now: Target, old: Lane, new: Lane) -> bool:
        """Returns whether it has lost the rule that held it."""
        if (winner := int(old[was.hold["winner"]]) - 1) < 0:
            # A rule with `keep` may have changed it. A setpoint has been carried already.
            if now.name not in self._new.rig.setpoints:
                new[now.slot] = self._plain(was, now, old[was.slot])
            return False
        if (place := _places(was, now).get(winner)) is None:
            new[now.hold["winner"]], new[now.slot] = 0, self._plain(was, now, old[_when_let_go(was, old)])
            return True
        # A choice is numbered anew. A value that was edited takes effect in the next scan, as a rule's always does.
        wanted = now.wishes[place].value
        given = wanted if now.key != "set" and isinstance(wanted, float) else clip(old[was.slot], *now.span)
        new[[now.slot, now.hold["given"], now.hold["winner"]]] = given, given, place + 1
        new[now.hold["before"]] = self._plain(was, now, old[was.hold["before"]])
        return False

    def _plain(self, was: Target, now: Target, value: float) -> float:
        """What a value that no rule holds becomes. One that was edited in the file starts from there."""
        if now.key != "set":
            choice = was.choices[int(value) - 1] if value else None
            return now.number_of(choice) if choice in now.choices else 0.0
        start = self._new.start[now.slot]
        return value if start == self._old.start[was.slot] and now.span[0] <= value <= now.span[1] else start


def _places(was: Target, now: Target) -> dict[int, int]:
    """The new place of each wish whose rule still has one."""
    places = {wish.rule.name: j for j, wish in enumerate(now.wishes)}
    return {i: places[wish.rule.name] for i, wish in enumerate(was.wishes) if wish.rule.name in places}


def _when_let_go(target: Target, lane: Lane) -> int:
    """The slot of what a target that is held would go back to."""
    return target.slot if target.wishes[int(lane[target.hold["winner"]]) - 1].keep else target.hold["before"]
