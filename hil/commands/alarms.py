"""`hil ack`, `hil shelve` and `hil unshelve`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field

from controllers.coordination.alarm import LONGEST_SHELF
from controllers.execution.durations import parse_duration, spell_duration
from controllers.execution.expressions.syntax import nearest
from hil.command import Answer, Command
from hil.errors import Failure, Mistake
from hil.rig.parts.alarms import Alarms

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


def _lasting(text: str) -> str:
    if not parse_duration(text):
        raise ValueError("must be longer than zero.")
    return text


def _check_name(panel: "Panel", name: str) -> None:
    """One of the rig file's, an input's, or any that is in the list."""
    annunciator, rig = panel.annunciator, panel.rig
    if name not in (known := [*annunciator.entries, *annunciator.shelves, *rig.part(Alarms).alarms, *rig.inputs]):
        raise Mistake(f"there is no alarm {name!r}. {nearest(name, known)}")


class Ack(Command):
    """Acknowledge alarms. One that has gone then leaves the list. It resets no trip."""

    verb: ClassVar = "ack"

    alarm: str | None = None
    """Its name in the list. By default, all."""

    def obey(self, panel: "Panel") -> Answer:
        if self.alarm is not None:
            _check_name(panel, self.alarm)
        names = list(panel.annunciator.entries) if self.alarm is None else [self.alarm]
        return {"acknowledged": panel.annunciator.acknowledge(names)}


class Shelve(Command):
    """Take an alarm off the list for a time. It comes back by itself, and interlocks do not heed it."""

    verb: ClassVar = "shelve"

    alarm: str
    """Its name."""
    duration: Annotated[str, AfterValidator(_lasting), "duration"]
    """How long for."""
    reason: str = Field("", max_length=200)
    """Why, for the next shift."""

    def mistakes(self, rig: "Rig") -> Iterator[str]:
        if declared := rig.part(Alarms).alarms.get(self.alarm):
            yield from self._too_long(declared[0].longest_shelf)

    def obey(self, panel: "Panel") -> Answer:
        annunciator = panel.annunciator
        _check_name(panel, self.alarm)
        if self.alarm not in panel.rig.part(Alarms).alarms:
            longest = annunciator.longest_shelf(self.alarm) if self.alarm in annunciator.entries else LONGEST_SHELF
            if reasons := list(self._too_long(longest)):
                raise Mistake(*reasons)
        annunciator.shelve(self.alarm, parse_duration(self.duration), self.reason)
        return {"alarm": self.alarm, "until": annunciator.shelves[self.alarm][0]}

    def _too_long(self, longest: float) -> Iterator[str]:
        if not longest:
            yield f"{self.alarm} cannot be shelved."
        elif parse_duration(self.duration) > longest:
            yield f"{self.alarm} can be shelved for {spell_duration(longest)} at most."


class Unshelve(Command):
    """Bring a shelved alarm back before its time."""

    verb: ClassVar = "unshelve"

    alarm: str
    """Its name."""

    def obey(self, panel: "Panel") -> Answer:
        _check_name(panel, self.alarm)
        if self.alarm not in panel.annunciator.shelves:
            raise Failure(f"{self.alarm} is not shelved.")
        panel.annunciator.unshelve(self.alarm)
        return {"alarm": self.alarm}
