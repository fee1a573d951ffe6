"""`hil why`"""

from concurrent.futures import Future
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from hil.command import Answer, Command
from hil.why.chain import why

if TYPE_CHECKING:
    from hil.panel import Panel


class Why(Command):
    """Chain backward from a state to the readings behind it."""

    verb: ClassVar = "why"
    role: ClassVar = "viewer"

    name: str | None = Field(None, max_length=200)
    """A signal, a rule, an interlock or an alarm. By default, the trip, or what stands in the way of arming."""

    def obey(self, panel: "Panel") -> Answer | Future[Answer]:
        return panel.ponder(why(panel, self.name))
