"""What an operator can tell a rig. Each command is a class in `hil.commands`, and is at once a route of the API, a
call of the client, and a key of a scenario's step.
"""

from collections.abc import Iterable
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from controllers.execution.block import Section
from hil.api.tokens import Role
from hil.discovery import classes_of

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

Answer = dict[str, Any]


class Command(Section, use_attribute_docstrings=True):
    verb: ClassVar[str]
    role: ClassVar[Role] = "operator"
    """The least that may give it. A viewer's command is a question, and changes nothing."""

    def mistakes(self, rig: "Rig") -> Iterable[str]:
        """What is wrong with it whatever the rig's state. A scenario is checked for these as it loads."""
        return ()

    def obey(self, panel: "Panel") -> "Answer | Future[Answer]":
        """Between two scans. It raises Failure to refuse, and gives `panel.event` the values before and after."""
        raise NotImplementedError


@cache
def commands() -> dict[str, type[Command]]:
    return {kind.verb: kind for kind in classes_of("hil.commands", Command)}
