"""Tags as drivers see them: raw numbers with a place in a device. Scaling is not a driver's job."""

import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, cast

_SINGLE = struct.unpack(">f", b"\x7f\x7f\xff\xff")[0]


@dataclass(frozen=True)
class Format:
    """How a device stores a number."""

    name: str
    code: str
    """Its letter for `struct`."""
    lowest: float
    highest: float

    @property
    def size(self) -> int:
        return struct.calcsize(f">{self.code}")

    @cached_property
    def whole(self) -> bool:
        return self.code not in "fd"

    def numbers_for(self, first: float, last: float) -> list[tuple[float, float]]:
        """The raw numbers that a range of codes stands for, whether written signed or as the bare word."""
        spans = [(max(first, self.lowest), min(last, self.highest))]
        words = 1 << 8 * self.size
        if self.whole and self.name != "bool":
            # The words with the top bit set are the ones that have two spellings.
            shift, low = (-words, self.lowest) if self.lowest < 0 else (words, words // 2)
            spans.append((max(first + shift, low), min(last + shift, low + words // 2 - 1)))
        elif self.code == "f":
            spans = [(_single(low), _single(high)) for low, high in spans if low <= high]
            if isinstance(first, int) and first == last and 1 << 24 < first < words:
                pattern = struct.unpack(">f", first.to_bytes(4))[0]
                return [*spans, (pattern, pattern)]
        return [(float(low), float(high)) for low, high in spans if low <= high]


def _single(number: float) -> float:
    return struct.unpack("f", struct.pack("f", number))[0]


FORMATS = {
    form.name: form
    for form in (
        Format("bool", "H", 0, 1),
        Format("int16", "h", -(2**15), 2**15 - 1),
        Format("uint16", "H", 0, 2**16 - 1),
        Format("int32", "i", -(2**31), 2**31 - 1),
        Format("uint32", "I", 0, 2**32 - 1),
        Format("float32", "f", -_SINGLE, _SINGLE),
        Format("float64", "d", -sys.float_info.max, sys.float_info.max),
    )
}


class Place(ABC):
    """Where a tag lives in its device. `str` gives it as people read it."""

    @property
    @abstractmethod
    def format(self) -> Format:
        """What it holds."""

    @property
    @abstractmethod
    def cells(self) -> Iterable[Hashable]:
        """What a write to it changes. No two outputs of a device may share a cell."""

    @property
    def can_be_read_back(self) -> bool:
        return True

    @property
    def decimals(self) -> int:
        """For an output in text: its raw number is the text without its point, which stands this far in."""
        return 0

    def as_input(self, invalid: Sequence[tuple[float, float]]) -> "Place":
        """For a place whose format only the device knows: its input's raw codes that mean a fault."""
        return self

    def as_output(self, limits: Callable[[Format], tuple[float, float, float]]) -> "Place":
        """For such a place: what gives its output's lowest, highest and safe raw number in a format."""
        return self


@dataclass(frozen=True)
class Point:
    """A tag's place in its device, and the slot of its raw number in the image."""

    name: str
    place: Place
    slot: int


@dataclass
class Image:
    """The raw numbers that a scan and its drivers share. NaN is no value, and `faults` says why."""

    values: "memoryview[float]"
    faults: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, raws: Mapping[int, float]) -> Self:
        """A few slots to write from. Drivers only index an image's values, so it needs no arena."""
        return cls(cast("memoryview[float]", raws))

    def fail(self, points: Iterable[Point], reason: str) -> None:
        for point in points:
            self.values[point.slot] = float("nan")
            self.faults[point.slot] = reason
