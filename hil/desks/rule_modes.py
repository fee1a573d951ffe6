"""Gives the mode commands that rules ask for, and takes them back when the rules let go."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from hil.commands.mode import Mode, mode_of
from hil.desk import Desk
from hil.errors import Stop
from hil.rig.parts.loops import Loops
from hil.rig.parts.rules import Rules
from hil.rig.rule_targets import Target, Wish

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class RuleModeDesk(Desk):
    name: ClassVar = "rule_modes"
    steers: ClassVar = True

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return any(key == "mode" for key, _ in rig.part(Rules).targets.all)

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._targets = [target for target in self.rig.part(Rules).targets.all.values() if target.key == "mode"]
        self._loops = self.rig.part(Loops).by_name
        self._obeyed: dict[str, tuple[Wish | None, bool]] = {}
        self._debts: dict[str, dict[str, Any]] = {}
        """For each loop that a rule has changed: how it was `before`, and how the rule `left` it."""
        self._refusals: dict[str, str] = {}

    def flags(self) -> Sequence[int]:
        return [*(target.hold["winner"] for target in self._targets), *self.rig.part(Rules).armed]

    def notice(self) -> None:
        for target in self._targets:
            wish, armed = self._wish(target), self._is_armed(target.name)
            last, was_armed = self._obeyed.get(target.name, (None, armed))
            self._obeyed[target.name] = wish, armed
            if not armed and target.name in self._debts:
                # The output now follows the plant, which is no operator's doing.
                self._debts[target.name]["left"]["output"] = None
            if wish is None:
                self._refusals.pop(target.name, None)
                self._give_back(target.name)
            elif wish is not last or (armed and not was_armed and not self._is_overruled(target.name)):
                self._give(target, wish, armed)
        self.panel.annunciator.show(self.name, {f"{name}.mode": text for name, text in self._refusals.items()})

    def status(self) -> dict[str, Any]:
        return {name: {"rule": debt["rule"], "before": debt["before"]["mode"]} for name, debt in self._debts.items()}

    def kept(self) -> dict[str, Any]:
        debts = {name: debt for name, debt in self._debts.items() if not self._is_overruled(name)}
        wished = (name for name, (wish, _) in self._obeyed.items() if wish and name not in self._refusals)
        return {name: {"overruled": True} for name in wished} | debts

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        # No output is kept over a restart.
        forget = {} if outage is None else {"output": None}
        for target in (target for target in self._targets if target.name in kept):
            name, entry = target.name, kept[target.name]
            if "overruled" not in entry:
                self._debts[name] = entry | {key: entry[key] | forget for key in ("before", "left")}
            elif outage is None:
                # A live change is no new firing, so the loop stays as the operator has put it.
                self._obeyed[name] = self._wish(target), self._is_armed(name)

    def _wish(self, target: Target) -> Wish | None:
        return target.wishes[winner - 1] if (winner := int(self.panel.get(target.hold["winner"]))) else None

    def _give(self, target: Target, wish: Wish, armed: bool) -> None:
        name, order = target.name, target.choices[int(self.panel.get(target.slot)) - 1]
        before = self._now(name) if self._is_overruled(name) else self._debts[name]["before"]
        if self._obey(order if armed else order.model_copy(update={"output": None}), wish.rule.name):
            left = {"mode": order.mode, "output": order.output if armed else None}
            self._debts[name] = {"rule": wish.rule.name, "keep": wish.keep, "before": before, "left": left}

    def _give_back(self, name: str) -> None:
        if not self._is_overruled(name) and not (debt := self._debts[name])["keep"]:
            before = debt["before"] | ({} if self._is_armed(name) else {"output": None})
            if not self._obey(Mode(loop=name, **before), debt["rule"]):
                return
        self._debts.pop(name, None)

    def _obey(self, order: Mode, rule: str) -> bool:
        try:
            self.panel.obey(order, f"rule {rule}")
        except Stop as refusal:
            self._refusals[order.loop] = f"rule {rule} cannot put {order.loop} in {order.mode}: {refusal.messages[0]}"
            return False
        self._refusals.pop(order.loop, None)
        return True

    def _is_overruled(self, name: str) -> bool:
        """Whether the loop is no longer as a rule left it."""
        if name not in self._debts:
            return True
        left, now = self._debts[name]["left"], self._now(name)
        moved = None not in (left["output"], now["output"]) and left["output"] != now["output"]
        return now["mode"] != left["mode"] or moved

    def _now(self, name: str) -> dict[str, Any]:
        loop = self._loops[name]
        mode = mode_of(self.panel, loop)
        return {"mode": mode, "output": self.panel.get(loop.hand.value) if mode == "manual" else None}

    def _is_armed(self, name: str) -> bool:
        groups = (self.rig.outputs[output].keys.group for output in self._loops[name].outputs())
        return any(self.panel.get(self.panel.groups[group].armed) for group in groups)
