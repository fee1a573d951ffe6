"""`[retuning.NAME]`: shipped rules that watch a PID's loop, and retune it within bounds."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from controllers.coordination import retuning
from controllers.execution.block import Input, Period, Section, Span
from controllers.execution.blocks import pid
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import nearest
from controllers.execution.program import Placed
from hil.rig.part import Part
from hil.rig.parts import rules
from hil.rig.review import Review
from hil.rig.source import Where

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig


class RetuningSection(Section):
    """`[retuning.NAME]`"""

    loop: str
    """A PID whose `kp` and `ti` are numbers. `NAME.kp` and `NAME.ti` are the gains in use. `NAME` is 0 while the loop
    is steady, 1 oscillating, 2 sluggish, 3 saturated, and 4 disturbed by a cycle from outside."""
    kp: Span
    """The least and the most that `kp` may become."""
    ti: list[Period] = Field(min_length=2, max_length=2)
    """The shortest and the longest that `ti` may become."""
    band: float = Field(gt=0)
    """An error under this is no error. It widens by itself to clear the reading's noise."""
    settle: Period
    """The time in which nine tenths of an error should be gone."""
    enable: Input = 1.0
    """The rules watch only while this is true."""


class Retuning(Part):
    sections: ClassVar = {"retuning": RetuningSection}
    named: ClassVar = ("retuning",)

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        self.watched: dict[str, tuple[RetuningSection, Placed]] = {}
        self.by_loop: dict[str, str] = {}
        for name, where, table in review.entries("retuning"):
            if keys := review.read(RetuningSection, where, table):
                self._watch(name, where, keys)

    def check(self) -> None:
        for loop, name in self.by_loop.items():
            for target in self.rig.part(rules.Rules).targets.of_block(loop):
                if target.name in (f"{loop}.kp", f"{loop}.ti"):
                    rule = target.wishes[0].rule.name
                    self.review.note(("retuning", name), "loop", f"[rules.{rule}] sets {target.name} too. Keep one.")

    def before_blocks(self, assembly: "Assembly") -> None:
        """Not at the end of the scan before, since a live change gives the PID the file's gains again."""
        program, circuit = self.rig.program, self.rig.circuit
        for keys, placed in self.watched.values():
            for i, gain in enumerate(("kp", "ti")):
                program.operate(circuit.stage, Op.COPY, placed["gains"] + i, into=circuit.blocks[keys.loop][gain])

    def after_outputs(self, assembly: "Assembly") -> None:
        program, circuit = self.rig.program, self.rig.circuit
        for keys, placed in self.watched.values():
            program.operate(circuit.stage, Op.COPY, circuit.blocks[keys.loop]["back_control"], into=placed["control"])

    def _watch(self, name: str, where: Where, keys: RetuningSection) -> None:
        blocks, note = self.rig.circuit.blocks, self.review.note
        loop = blocks[keys.loop].block if keys.loop in blocks else None
        if not isinstance(loop, pid.Settings):
            loops = self.rig.circuit.of_kind(pid.Settings)
            return note(where, "loop", f"there is no PID {keys.loop!r}. {nearest(keys.loop, loops)}")
        if not (isinstance(loop.kp, float) and isinstance(loop.ti, float)):
            return note(where, "loop", f"give {keys.loop} a number for kp and a duration for ti, to start from.")
        if (other := self.by_loop.setdefault(keys.loop, name)) != name:
            return note(where, "loop", f"[retuning.{other}] retunes it already.")
        for key, value, (low, high) in (("kp", loop.kp, keys.kp), ("ti", loop.ti, keys.ti)):
            if not 0 < low <= value <= high:
                note(where, key, f"write two bounds above zero, the lower first, around the {value:g} of {keys.loop}.")
        ranges = {"start": (loop.kp, loop.ti), "kp_range": keys.kp, "ti_range": tuple(keys.ti)}
        settings = {"pv": loop.pv, "sp": loop.sp, "band": keys.band, "settle": keys.settle, "enable": keys.enable}
        if placed := self.rig.add_block(name, where, retuning.Settings.model_validate(settings | ranges)):
            self.watched[name] = keys, placed
        return None
