"""What every protocol provides: a model of a device's settings, and a driver.

Drivers take all times from the running event loop, so lock-step can hand them a virtual clock.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

from drivers.tags import Image, Place, Point

HIGHEST_BEAT = 32767
"""A heartbeat counts from 1 to this, which an INT of any PLC holds."""


class DeviceError(Exception):
    """A request failed, and the connection is still fit for the next one."""


class LinkError(DeviceError):
    """The connection is of no more use, and must be closed."""


class Silence(LinkError):
    """The device does not answer, and a new connection would be no better than this one."""


class SettingError(ValueError):
    """A mistake in one key."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Keys(BaseModel):
    """The keys that a protocol adds to a table of the rig file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


Seconds = Annotated[float, BeforeValidator(lambda text, info: info.context["duration"](text)), "duration"]
"""A duration, parsed by the reader of the rig file."""


class Bus(NamedTuple):
    """A device's part in a serial line."""

    name: str
    settings: str
    baud: int | None
    seconds: float
    """How long one period's messages keep the line busy."""
    shared: bool
    """Whether other devices may be on it."""


class Driver(ABC):
    """One connection to one device. Its caller makes one call at a time."""

    @abstractmethod
    async def connect(self) -> str:
        """Connect, and return a text that is the same for every client of this device on this machine."""

    @abstractmethod
    async def read(self, requests: Sequence[Any], image: Image) -> None:
        """Put a number or a fault in the image for each point. Raises LinkError only."""

    @abstractmethod
    async def write(self, requests: Sequence[Any], image: Image) -> None:
        """Send what the image holds at that moment, once. Raises DeviceError unless all is confirmed."""

    async def vet(self, requests: Sequence[Any]) -> str | None:
        """Why the device cannot take these writes, where that shows without writing. Raises LinkError only."""
        return None

    async def as_stored(self, requests: Sequence[Any], raw: float) -> float:
        """What the one point of these writes would hold, where only the device knows its format."""
        return raw

    @abstractmethod
    def close(self) -> None:
        """Drop the connection and whatever has not been sent. It can be connected again."""


class Device(Keys, ABC):
    """A device's address and habits."""

    url: str
    """The protocol, and where the device is."""

    tag_keys: ClassVar[type[Keys]]
    """The keys that give a tag its place."""
    places_tags_itself: ClassVar[bool] = False
    """Whether its own keys have a part in that, so that no tag can be checked while they are wrong."""
    can_watch_commands: ClassVar[bool] = False
    """Whether it may have `heartbeat = "command"`."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two tables of a rig file that mean the same device."""

    def preload(self) -> None:
        """Import what its driver needs, so that safe values do not have to wait for that."""

    def emulated_at(self, url: str) -> Self:
        """The same device, played by a virtual PLC."""
        return self.model_copy(update={"url": url})

    @abstractmethod
    def place(self, tag: Any, writing: bool) -> Place:
        """Where a tag with these `tag_keys` lives. Raises SettingError."""

    def named_place(self, name: str, tag: Any, writing: bool) -> Place:
        """The same, for a protocol that can find a tag by its name."""
        return self.place(tag, writing)

    @abstractmethod
    def heartbeat_place(self, text: object) -> Place:
        """Where the heartbeat lives. Raises ValueError."""

    @abstractmethod
    def reads(self, points: Sequence[Point]) -> Sequence[Any]:
        """The fewest requests that read these points. `str` describes a request."""

    @abstractmethod
    def writes(self, points: Sequence[Point]) -> Sequence[Any]:
        """The fewest requests that write these points and nothing else."""

    def safe_writes(self, points: Sequence[Point]) -> Sequence[Any]:
        """The requests that make these points safe. The image holds their safe values."""
        return self.writes(points)

    @property
    def streams(self) -> bool:
        """Whether it sends its inputs unasked."""
        return False

    @property
    def has_stop(self) -> bool:
        """Whether its `safe_writes` stop it, instead of sending values."""
        return False

    def mistakes(self) -> Iterable[SettingError]:
        """What is wrong between its own keys."""
        return ()

    def mistakes_among(self, places: Mapping[str, Place], groups: Mapping[str, str]) -> Iterable[SettingError]:
        """What is wrong between its tags. `groups` has the group of each output."""
        return ()

    def bus(self, requests: Sequence[Any]) -> Bus | None:
        """Its part in a serial line, if these are the requests of one period."""
        return None

    @abstractmethod
    def driver(self, timeout: float) -> Driver:
        """A driver that is not connected yet."""
