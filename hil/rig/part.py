"""What a section of the rig file for an upper tier is written against. Each is a file in `hil.rig.parts`."""

from functools import cache
from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel

from hil.discovery import classes_of
from hil.rig.review import Review

if TYPE_CHECKING:
    from hil.rig.assembly import Assembly
    from hil.rig.rig import Rig


class Part:
    """Every rig has one of each, whether or not its file has the section."""

    sections: ClassVar[dict[str, type[BaseModel]]] = {}
    """The top-level keys that it reads, each with the model of its tables, for the reference."""
    named: ClassVar[tuple[str, ...]] = ()
    """Those of its sections whose tables' names are signals."""
    order: ClassVar[int] = 0
    """Parts with a lower one come first at each stage."""

    def __init__(self, rig: "Rig", review: Review) -> None:
        """Read the section and place its blocks. The tags, setpoints and `[blocks]` have their places by now."""
        self.rig, self.review = rig, review

    def check(self) -> None:
        """Note mistakes that show only once every part has its place."""

    def before_blocks(self, assembly: "Assembly") -> None:
        """Append to the scan, after the inputs have been validated."""

    def after_blocks(self, assembly: "Assembly") -> None:
        """Append to the scan, before the interlocks and the outputs' sources are computed."""

    def after_outputs(self, assembly: "Assembly") -> None:
        """Append to the scan, after the interlocks, the limits and tracking."""

    def cautions(self) -> list[str]:
        return []


@cache
def part_kinds() -> list[type[Part]]:
    return sorted(classes_of("hil.rig.parts", Part), key=lambda kind: kind.order)
