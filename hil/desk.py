"""The Python side of an upper tier. Each is a file in `hil.desks`.

What a tier checks periodically is compiled into the scan. Its desk runs between two scans, only when a slot that it
watches has changed, so it must be brief. It has no clock and no I/O, and is the same live, in simulation and in tuning.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig


class Desk:
    name: ClassVar[str]
    """Its key in the status, and in what is kept over a restart."""
    steers: ClassVar[bool] = False
    """Whether `notice` can change the scan. Tuning leaves out a desk that only puts words to things."""
    tabular: ClassVar[bool] = False
    """Whether its status is a long table, whose rows it replaces and never alters. Only changed rows are passed on."""

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        raise NotImplementedError

    def __init__(self, panel: "Panel") -> None:
        self.panel, self.rig = panel, panel.rig

    def flags(self) -> Sequence[int]:
        """The slots that it watches."""
        return ()

    def notice(self) -> None:
        """After the first scan, and after each in which a flag has changed."""

    def withdraw(self) -> None:
        """Once, as it is put out of service: stop whatever it has set going, so that the loops hold."""

    def status(self) -> Any:
        """JSON for people, asked for after a notice or a command. What changes with every scan belongs in a signal."""
        return None

    def kept(self) -> Any:
        """JSON for the next start, and for the rig that a live change puts in this one's place.

        It is asked every 2 s. The very object that it gave last time stands for no change, and is not passed on.
        """
        return None

    def objections(self, other: "Rig") -> Iterable[str]:
        """Why another version of the rig could not go on with what is under way now."""
        return ()

    def restore(self, kept: Any, outage: float | None) -> None:
        """Before the first scan. The rig file may have changed. `outage` is seconds, or None for a live change."""
