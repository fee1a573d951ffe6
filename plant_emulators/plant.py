"""What the author of a plant writes against. A plant is a block that a virtual PLC drives."""

from typing import ClassVar, NamedTuple

from controllers.execution.block import Block

PLANTS = "plant_emulators.plants"


class Instrument(NamedTuple):
    """How a sensor departs from the truth, in the signal's own unit."""

    noise: float = 0.0
    """One standard deviation."""
    resolution: float = 0.0


class Plant(Block):
    """The settings of a plant.

    Its `step` sets the starting state while `b.first` is true, and otherwise moves the state on by `dt`.
    """

    driven: ClassVar[tuple[str, ...]] = ()
    """The settings that are signals: an output or a scenario moves them, and the rig file gives their start."""
    presets: ClassVar[tuple[str, ...]] = ()
    """The driven signals that the first step sets. Unless the rig file gives their start, the device holds that."""
    instruments: ClassVar[dict[str, Instrument]] = {}
    """The sensors that are not perfect, unless the rig file says otherwise."""
    rough: ClassVar[tuple[str, ...]] = ()
    """The settings, such as stiction, that no linear model can have. `hil linearise` takes them as zero."""

    def operating_point(self) -> dict[str, float]:
        """The fields that `hil linearise` takes as states, with their values. By default, all state as it starts."""
        return {}
