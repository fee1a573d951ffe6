"""What rules can act on: a setpoint, a block's gain, the source of an output, and the mode of a loop."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from controllers.coordination.rules.base import Rule
from controllers.execution.block import Block
from controllers.execution.blocks import pid
from controllers.execution.expressions.syntax import Expression, nearest, parse
from controllers.execution.program import Placed, Role
from hil.commands.mode import Mode

if TYPE_CHECKING:
    from hil.rig.rig import Rig

MOST_CONTROLLERS = 50


@dataclass(frozen=True)
class Wish:
    rule: Rule
    value: Expression | float
    words: str
    keep: bool


@dataclass
class Target:
    name: str
    key: Literal["set", "use", "mode"]
    slot: int
    span: tuple[float, float] = (-math.inf, math.inf)
    wishes: list[Wish] = field(default_factory=list)
    choices: list[Any] = field(default_factory=list)
    """The sources or the commands that its slot numbers from 1."""
    hold: Placed = field(init=False)

    @property
    def title(self) -> str:
        return {"set": "", "use": "the source of ", "mode": "the mode of "}[self.key] + self.name

    def number_of(self, choice: object) -> float:
        if choice not in self.choices:
            self.choices.append(choice)
        return self.choices.index(choice) + 1.0


class Targets:
    """Each method takes one rule's wish, and raises ValueError if it cannot be met."""

    def __init__(self, rig: "Rig") -> None:
        self._rig = rig
        self.all: dict[tuple[str, str], Target] = {}

    def set(self, rule: Rule, name: str, given: object, keep: bool) -> Wish:
        rig = self._rig
        if name in rig.setpoints:
            keys, placed = rig.setpoints[name]
            source = parse(given)
            wanted = source if source.number is None else source.number
            if isinstance(wanted, float) and (reason := rig.refusal(name, wanted)):
                raise ValueError(reason)
            slot, span = placed["value"], keys.range
        else:
            slot, span, wanted = self._gain(name, given)
        target = self.all.setdefault(("set", name), Target(name, "set", slot, span or (-math.inf, math.inf)))
        return _wished(target, Wish(rule, wanted, f"sets {name} to {given}", keep))

    def use(self, rule: Rule, name: str, source: Expression, keep: bool) -> Wish:
        if name not in self._rig.outputs:
            raise ValueError(f"there is no output {name!r}. {nearest(name, self._rig.outputs)}")
        target = self._chooser("use", name)
        if (number := target.number_of(source.text)) > MOST_CONTROLLERS:
            raise ValueError(f"rules may choose among {MOST_CONTROLLERS} sources for {name} at most.")
        return _wished(target, Wish(rule, number, f"takes {name} from {source.text}", keep))

    def mode(self, rule: Rule, order: Mode, keep: bool) -> Wish:
        target, output = self._chooser("mode", order.loop), f" at {order.output:g}" if order.output is not None else ""
        return _wished(target, Wish(rule, target.number_of(order), f"puts {order.loop} in {order.mode}{output}", keep))

    def of_block(self, name: str) -> list[Target]:
        """Its gains and its mode."""
        return [t for t in self.all.values() if (t.key, name) in (("set", t.name.rpartition(".")[0]), ("mode", t.name))]

    def rewire(self) -> None:
        """Make each output's source a choice, so that tracking keeps the idle controllers ready."""
        for target in (target for target in self.all.values() if target.key == "use"):
            tag, signal = self._rig.outputs[target.name], f"{target.name}.choice"
            self._rig.program.publish(signal, target.slot)
            others = "".join(f"({text}) if {signal} == {n} else " for n, text in enumerate(target.choices, 1))
            keys = tag.keys.model_copy(update={"source": parse(f"{others}({tag.keys.source.text})")})
            self._rig.outputs[target.name] = replace(tag, keys=keys)
        for station in self._rig.equipment.stations.values():
            station.outputs[:] = [self._rig.outputs[tag.name] for tag in station.outputs]

    def _chooser(self, key: Literal["use", "mode"], name: str) -> Target:
        if (key, name) not in self.all:
            self.all[key, name] = Target(name, key, self._rig.program.reserve([0.0], Role.STATE))
        return self.all[key, name]

    def _gain(self, name: str, given: object) -> tuple[int, tuple[float, float] | None, Expression | float]:
        rig, (owner, _, key) = self._rig, name.rpartition(".")
        placed, declared = rig.circuit.blocks.get(owner), owner in rig.source.tables.get("blocks", {})
        if declared and not placed:
            raise ValueError(f"{name} cannot be checked until [blocks.{owner}] is put right.")
        if not (placed and declared):
            hint = nearest(name, [*rig.setpoints, *(f"{block}.kp" for block in rig.circuit.blocks if key == "kp")])
            raise ValueError(f"{name!r} is no setpoint, and no key of a block such as loop.kp. {hint}")
        block = placed.block
        free = [n for n in _inputs_of(type(block)) if isinstance(getattr(block, n), float)]
        if key not in free:
            raise ValueError(
                f"a rule can set only a key of {owner} that takes an expression and is now a number. "
                + nearest(key, free)
            )
        trial = block.model_copy()
        try:
            trial.__pydantic_validator__.validate_assignment(trial, key, given)
        except ValidationError as error:
            raise ValueError(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
        least = {"kp": 0.0, "td": 0.0, "ti": rig.period}.get(key) if isinstance(block, pid.Settings) else None
        return placed[key], None if least is None else (least, math.inf), getattr(trial, key)


@cache
def _inputs_of(kind: type[Block]) -> list[str]:
    """The keys that take expressions. A step reads those anew each time, and may have used any other only at load."""
    return [name for name, key in kind.model_fields.items() if "expression" in repr([key.metadata, key.annotation])]


def _wished(target: Target, wish: Wish) -> Wish:
    target.wishes.append(wish)
    return wish
