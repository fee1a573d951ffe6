"""`hil task` and `hil plan`"""

from concurrent.futures import Future
from typing import TYPE_CHECKING, ClassVar, Literal

from hil.command import Answer, Command
from hil.desks.tasks import Organization
from hil.errors import Mistake
from hil.rig.parts.tasks import NO_TASKS, Tasks

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


def values_for(rig: "Rig", name: str, parameters: dict[str, float | str]) -> dict[str, float]:
    """Raises Mistake."""
    if not (repertoire := rig.part(Tasks).repertoire) or not repertoire.tasks:
        raise Mistake(NO_TASKS)
    return repertoire.values(name, parameters)


def _mistakes(rig: "Rig", name: str, parameters: dict[str, float | str]) -> tuple[str, ...]:
    try:
        values_for(rig, name, parameters)
    except Mistake as mistake:
        return mistake.messages
    return ()


class Plan(Command):
    """Show the plan that a task would have if it were given now."""

    verb: ClassVar = "plan"
    role: ClassVar = "viewer"

    name: str
    """The task."""
    parameters: dict[str, float | str] = {}
    """Its parameters: numbers, or durations such as "90 min"."""
    explore: bool = False
    """As it would be if it might explore."""

    def mistakes(self, rig: "Rig") -> tuple[str, ...]:
        return _mistakes(rig, self.name, self.parameters)

    def obey(self, panel: "Panel") -> Future[Answer]:
        values = values_for(panel.rig, self.name, self.parameters)
        return panel.tiers[Organization].preview(self.name, values, self.explore)


class Task(Command):
    """Give a task in place of the present one, or cancel or resume that. It never arms the rig."""

    verb: ClassVar = "task"

    action: Literal["give", "cancel", "resume", "forget"] = "give"
    """`resume` is for a task that a trip, a disarm or a restart has held. `forget` drops all that has been learned."""
    name: str | None = None
    """The task to give."""
    parameters: dict[str, float | str] = {}
    """Its parameters: numbers, or durations such as "90 min"."""
    explore: bool = False
    """Let it try operations other than the one that seems best, to learn what they cost."""

    def mistakes(self, rig: "Rig") -> tuple[str, ...]:
        if not Organization.serves(rig):
            return (NO_TASKS,)
        if self.action != "give":
            has_more = self.name is not None or self.parameters or self.explore
            return (f"{self.action} takes no name, parameters or explore.",) if has_more else ()
        if self.name is None:
            return ("name the task to give, or write an action: cancel, resume or forget.",)
        return _mistakes(rig, self.name, self.parameters)

    def obey(self, panel: "Panel") -> Answer | Future[Answer]:
        desk = panel.tiers[Organization]
        if self.name is not None:
            return desk.give(self.name, values_for(panel.rig, self.name, self.parameters), self.explore)
        return {"cancel": desk.cancel, "resume": desk.resume, "forget": desk.forget}[self.action]()
