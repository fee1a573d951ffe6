"""`[picture]`: which signals the console draws as a furnace, or as a cart with poles. It adds nothing to the scan."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from controllers.execution.block import Section, Span
from controllers.execution.expressions.syntax import nearest
from hil.rig.part import Part
from hil.rig.review import Review

if TYPE_CHECKING:
    from hil.rig.rig import Rig

MOST_ZONES = 12


class Signal(str):
    """Marks the keys that name one, so that they can be checked."""


SignalName = Annotated[str, AfterValidator(Signal), "signal"]


class ZonePicture(Section):
    """One of a furnace's `zones`"""

    name: str = ""
    """What the operators call it. By default, its `value`."""
    value: SignalName
    """Its temperature."""
    setpoint: SignalName | None = None
    """What that should be."""
    output: SignalName | None = None
    """Its fuel valve, or its elements."""


class FurnacePicture(Section):
    """`[picture.furnace]`: a furnace, a kiln or an oven, from the side"""

    zones: list[ZonePicture] = Field(min_length=1, max_length=MOST_ZONES)
    """From left to right."""
    electric: bool = False
    """Draw elements in place of burners."""
    charge: SignalName | None = None
    """A reading of what goes in, on the left. With this or `discharge`, the stock is drawn passing through."""
    discharge: SignalName | None = None
    """A reading of what comes out, on the right."""
    pressure: SignalName | None = None
    """Shown below the flue."""
    damper: SignalName | None = None
    """The flue's damper, which is open at the top of its range."""


class PolePicture(Section):
    """One of a cart's `poles`"""

    angle: SignalName
    """From upright, and not from the pole below. In degrees if its unit is "°" or "deg", and else in radians."""
    length: float = Field(gt=0)
    """In the unit of the cart's `position`."""


class CartPicture(Section):
    """`[picture.cart]`: a cart on a track"""

    position: SignalName
    """It grows to the right."""
    track: Span
    """The positions of the track's ends."""
    poles: list[PolePicture] = Field([], max_length=4)
    """Each stands on the one before."""
    clockwise: bool = False
    """A positive angle leans to the right."""
    target: SignalName | None = None
    """Where the cart should be."""
    known: list[SignalName] = []
    """Signals that are true once the encoders are zeroed. Until then the cart is not drawn."""


class PictureSection(Section):
    """`[picture]`, for the console"""

    furnace: FurnacePicture | None = None
    """For anything with heated zones."""
    cart: CartPicture | None = None
    """For a pendulum."""
    readings: list[SignalName] = Field([], max_length=12)
    """Other signals to show under it."""
    units: dict[str, str] = {}
    """For blocks' results, which have none of their own: `{ speed = "m/s" }`."""

    @model_validator(mode="after")
    def _is_of_one_thing(self) -> Self:
        if bool(self.furnace) == bool(self.cart):
            raise ValueError("write either [picture.furnace] or [picture.cart].")
        return self


class Picture(Part):
    sections: ClassVar = {"picture": PictureSection}
    order: ClassVar = 1000

    def __init__(self, rig: "Rig", review: Review) -> None:
        super().__init__(rig, review)
        table = review.tables.get("picture")
        self.keys = None if table is None else review.read(PictureSection, ("picture",), table)

    def check(self) -> None:
        # A signal whose own table is wrong has no place yet, and that is not the picture's mistake.
        if self.review.mistakes:
            return
        columns = self.rig.program.columns
        with_units = [(".units", name) for name in (self.keys.units if self.keys else ())]
        for key, name in (*_signals("", self.keys), *with_units):
            if name not in columns:
                self.review.note(("picture",), key[1:], f"there is no signal {name!r}. {nearest(name, columns)}")


def _signals(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Signal):
        yield key, value
    elif isinstance(value, BaseModel | list):
        for part, inner in value if isinstance(value, BaseModel) else enumerate(value):
            yield from _signals(f"{key}.{part}", inner)
