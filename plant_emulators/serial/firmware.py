"""What a small device's program does: it keeps numbers, answers messages, and stops when it is told or left alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from drivers.serial.messages import Order, Reading
from drivers.serial.pattern import Pattern
from drivers.serial.settings import Settings
from drivers.serial.text import TextPattern
from drivers.tags import Place
from plant_emulators.server import Served, Store


class Firmware(Store):
    def __init__(self, served: Served) -> None:
        self._served, keys = served, cast(Settings, served.device)
        self._numbers: dict[int, float] = {id(point.place): 0.0 for point in served.sensors}
        """By the identity of their places, which is quicker to look up than their value."""
        self._commanded, self._commanded_at = False, math.inf
        self._bare = TextPattern("{value}", keys.newline, ours=False)
        self.handlers: dict[Pattern, Callable[[Sequence[float]], bytes]] = {}
        """For each message that it understands, what acts on its numbers and returns the reply."""
        readings, orders = defaultdict(list), defaultdict(list)
        for point in served.sensors:
            readings[cast(Reading, point.place).question].append(cast(Reading, point.place))
        flags = served.handover
        for place in (
            *(point.place for point in served.actuators),
            *served.orders,
            *([flags.request] if flags else ()),
        ):
            orders[cast(Order, place).pattern].append(cast(Order, place))
        if flags:
            self.put(flags.granted, 0.0)
            readings[cast(Reading, flags.granted).question].append(cast(Reading, flags.granted))
        self.stream = keys.pattern("stream", keys.stream, ours=False) if keys.stream else None
        self._streamed = readings.pop(None, [])
        self._receipt = 0.0
        self._receipt_at = self.stream.names.index(keys.receipt) if self.stream and keys.receipt else None
        if keys.stop:
            reply = f"Stop{keys.newline}".encode() * (keys.usual_answer == "auto")
            self.handlers[keys.fixed("stop", keys.stop)] = partial(self._told_to_stop, reply)
        if keys.hello:
            self.handlers[keys.fixed("hello", keys.hello)] = lambda _: f"{keys.greeting}{keys.newline}".encode()
        for question, asked in readings.items():
            self.handlers[cast(Pattern, question)] = partial(self._report, asked[0].pattern, asked)
        for pattern, ordered in orders.items():
            self.handlers[pattern] = partial(self._obey, ordered)

    def get(self, place: Place) -> float:
        return self._numbers.get(id(place), 0.0)

    def put(self, place: Place, raw: float) -> None:
        self._numbers[id(place)] = raw

    def frame(self) -> bytes:
        return self._report(self.stream, self._streamed) if self.stream else b""

    def answer(self, message: bytes) -> bytes:
        for pattern, handler in self.handlers.items():
            if (numbers := pattern.unpack(message)) is not None:
                return handler(numbers)
        return b""

    def watch_commands(self, now: float) -> bool:
        if self._commanded:
            self._commanded, self._commanded_at = False, now
        if now - self._commanded_at < self._served.watchdog - 1e-9:
            return False
        self._stop()
        return True

    def _report(self, pattern: Pattern, places: Sequence[Reading], _: Sequence[float] = ()) -> bytes:
        numbers = [0.0] * len(pattern.fields)
        for place in places:
            numbers[place.index] = place.on_wire(self._numbers[id(place)])
        if self._receipt_at is not None:
            numbers[self._receipt_at] = self._receipt
        return pattern.pack(numbers)

    def _obey(self, places: Sequence[Order], numbers: Sequence[float]) -> bytes:
        if not all(abs(number) < 1e200 for number in numbers):
            return b""
        for place in places:
            raw = numbers[place.index] * 10.0**place.digits
            self._numbers[id(place)] = float(round(raw)) if place.word.whole else raw
        if places[0].receipt_at is not None:
            self._receipt = numbers[places[0].receipt_at]
        self.stopped, self._commanded = False, True
        self.on_write()
        answer = places[0].answer
        if isinstance(answer, Pattern):
            return answer.pack(numbers[: len(answer.fields)])
        return self._bare.pack(numbers[:1]) if answer == "auto" else b""

    def _told_to_stop(self, reply: bytes, _: Sequence[float]) -> bytes:
        self._stop()
        return reply

    def _stop(self) -> None:
        self.stopped, self._commanded, self._commanded_at = True, False, math.inf
        for point, raw in zip(self._served.actuators, self._served.safe, strict=True):
            self.put(point.place, raw)
