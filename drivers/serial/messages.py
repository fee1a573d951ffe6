"""A serial tag's place in a message, and the requests that are made of such places."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from drivers.serial.pattern import Pattern
from drivers.serial.text import COUNT
from drivers.tags import Format, Image, Place, Point

Answer = Pattern | Literal["auto", "none"]


@dataclass(frozen=True)
class Spot(Place):
    """One field of a message."""

    pattern: Pattern
    index: int
    word: Format

    @property
    def format(self) -> Format:
        return self.word

    @property
    def can_be_read_back(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"{{{self.pattern.names[self.index]}}} in {self.pattern}"


@dataclass(frozen=True)
class Reading(Spot):
    question: Pattern | None = None
    """None in a stream."""
    wrap: int = 0
    """How many counts there are before the counter starts again."""
    has_codes: bool = False

    def as_input(self, invalid: Sequence[tuple[float, float]]) -> "Reading":
        return replace(self, has_codes=bool(invalid))

    @property
    def format(self) -> Format:
        return COUNT if self.wrap else self.word

    @property
    def cells(self) -> Iterable[Hashable]:
        return ()

    def __str__(self) -> str:
        asked, wraps = f", the reply to {self.question}", f", wraps at {self.wrap}"
        return super().__str__() + asked * bool(self.question) + wraps * bool(self.wrap)

    def on_wire(self, raw: float) -> float:
        if not self.wrap:
            return raw
        lowest = self.word.lowest if self.wrap == self.word.highest - self.word.lowest + 1 else 0
        return (raw - lowest) % self.wrap + lowest


@dataclass(frozen=True)
class Order(Spot):
    answer: Answer = "none"
    digits: int = 0
    """Its raw number counts in units of the last decimal, so the limiter rounds as the text does."""
    receipt_at: int | None = None
    """The field of its message that holds the receipt."""

    @property
    def decimals(self) -> int:
        return self.digits

    @property
    def cells(self) -> Iterable[Hashable]:
        return [(self.pattern, self.index)]


class Read:
    """The inputs that one message carries."""

    def __init__(self, points: Sequence[Point]) -> None:
        places = [cast(Reading, point.place) for point in points]
        self.points, self.pattern, self.question = points, places[0].pattern, places[0].question
        self._targets = [(point.slot, place.index) for point, place in zip(points, places, strict=True)]
        self._wraps = {place.index: place.wrap for place in places if place.wrap}
        self._counts = dict.fromkeys(self._wraps, 0.0)

    def __str__(self) -> str:
        return f"ask {self.question}, expect {self.pattern}" if self.question else f"listen for {self.pattern}"

    def unwrapped(self, numbers: Sequence[float]) -> Sequence[float]:
        """Call this for every message. A counter is taken to have moved the shorter way round, from zero at first."""
        if not self._wraps:
            return numbers
        numbers = list(numbers)
        for index, wrap in self._wraps.items():
            if math.isfinite(numbers[index]):
                turns = (self._counts[index] - numbers[index] + (wrap - 1) / 2) // wrap
                numbers[index] = self._counts[index] = numbers[index] + turns * wrap
        return numbers

    def store(self, numbers: Sequence[float], image: Image) -> None:
        values = image.values
        for slot, index in self._targets:
            number = values[slot] = numbers[index]
            if number - number:
                image.faults[slot] = f"the device sent {number}"


class Write:
    """The outputs that one message carries, or a fixed message that stands in for them."""

    def __init__(self, points: Sequence[Point], safe: bool, instead: tuple[Pattern, Answer] | None = None) -> None:
        self.points, self.safe = points, safe
        places = sorted(((cast(Order, point.place), point.slot) for point in points), key=lambda pair: pair[0].index)
        self.pattern, self.answer = instead or (places[0][0].pattern, places[0][0].answer)
        self._sources = [] if instead else [(slot, 10.0**place.digits) for place, slot in places]
        self.receipt_at = None if instead else places[0][0].receipt_at

    def __str__(self) -> str:
        return f"send {self.pattern}" + (f", expect {self.answer}" if isinstance(self.answer, Pattern) else "")

    def numbers(self, image: Image, receipt: int = 0) -> list[float]:
        values, numbers = image.values, []
        for slot, per_unit in self._sources:
            numbers.append(values[slot] / per_unit)
        if self.receipt_at is not None:
            numbers.insert(self.receipt_at, receipt)
        return numbers
