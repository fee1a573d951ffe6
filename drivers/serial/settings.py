"""A device with a protocol of its own on a serial port: where its tags are, and the requests that reach them."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

from drivers.device import Bus, Device, Driver, SettingError
from drivers.serial.binary import TYPES
from drivers.serial.keys import Dialect, Tag
from drivers.serial.line import Line, port_path
from drivers.serial.messages import Answer, Order, Read, Reading, Write
from drivers.serial.pattern import VALUE, Pattern
from drivers.serial.polled import PolledDriver
from drivers.serial.streaming import StreamDriver
from drivers.serial.text import COUNT
from drivers.tags import FORMATS, Format, Place, Point

_BINARY_KEYS = ("byte_order", "checksum", "checksum_from", "checksum_order")
_TEXT_KEYS = ("newline", "hello", "greeting", "data_bits")


class Settings(Dialect, Device):
    """Text or binary frames on a serial port: `serial:///dev/ttyACM0`."""

    tag_keys: ClassVar = Tag
    places_tags_itself: ClassVar = True
    can_watch_commands: ClassVar = True

    @property
    def line(self) -> Line:
        return Line(port_path(self.url), self.baud, self.parity, self.stop_bits, self.data_bits)

    @property
    def key(self) -> Hashable:
        return self.line.real_path

    @property
    def streams(self) -> bool:
        return self.stream is not None

    @property
    def has_stop(self) -> bool:
        return self.stop is not None

    @property
    def usual_answer(self) -> Answer:
        return "auto" if self.frames == "text" and not self.streams else "none"

    def emulated_at(self, url: str) -> Self:
        return self.model_copy(update={"url": url, "boot_time": None})

    def mistakes(self) -> Iterator[SettingError]:
        other, its_keys = ("binary", _BINARY_KEYS) if self.frames == "text" else ("text", _TEXT_KEYS)
        for key in its_keys:
            if key in self.model_fields_set:
                yield SettingError(key, f'it applies only with frames = "{other}".')
        if self.frames == "binary" and self.checksum is None:
            yield SettingError("checksum", 'missing. Write what ends each frame, such as "crc8", or "none".')
        if (self.hello is None) != (not self.greeting) or (self.hello and self.streams):
            yield SettingError("hello", 'it is for a polled device, with greeting: hello = "VER", greeting = "TCLab".')
        for key in ("stream", "command", "stop", "hello"):
            try:
                if (text := getattr(self, key)) is not None:
                    self.fixed(key, text) if key in ("stop", "hello") else self.pattern(key, text, key != "stream")
            except SettingError as error:
                yield error
        if self.receipt and not all(self._has_receipt(key) for key in ("stream", "command")):
            yield SettingError(
                "receipt", f"both stream and command need the field {{{self.receipt}}}, of a type that can count."
            )

    def place(self, tag: Tag, writing: bool) -> Place:
        return self.named_place(VALUE, tag, writing)

    def named_place(self, name: str, tag: Tag, writing: bool) -> Place:
        for key in ("ask", "wrap") if writing else ("send",):
            if key in tag.model_fields_set:
                raise SettingError(key, f"only an {'input' if writing else 'output'} can have it.")
        if tag.reply is not None and self.streams:
            raise SettingError("reply", "a device that streams is not asked, and its replies are not awaited.")
        return self._order(name, tag) if writing else self._reading(name, tag)

    def heartbeat_place(self, text: object) -> Place:
        raise ValueError(
            'a serial device has no counter. Write "command" if it stops by itself when commands cease, or "none".'
        )

    def mistakes_among(self, places: Mapping[str, Place], groups: Mapping[str, str]) -> Iterator[SettingError]:
        for key, together in (("stop", list(groups)), ("command", self._commanded())):
            if getattr(self, key) and len({groups[name] for name in together if name in groups}) > 1:
                yield SettingError(key, "it acts on outputs of several groups at once. Put them in one group.")
        if self.receipt in places:
            yield SettingError("receipt", f"{self.receipt} is a tag. Give the field a name of its own.")
        for name in self._commanded():
            if name not in groups or cast(Order, places[name]).pattern.text != self.command:
                yield SettingError("command", f"{{{name}}} must be an output of this device, with no send of its own.")
        for name, place in places.items():
            if isinstance(place, Reading) and place.wrap and place.has_codes:
                yield SettingError(
                    "", f"{name} wraps, so every number is a count and none can be invalid. Drop one key."
                )
        readings = {name: place for name, place in places.items() if isinstance(place, Reading) and place.question}
        first: dict[Pattern | None, str] = {}
        for name, place in readings.items():
            if readings[other := first.setdefault(place.question, name)].pattern != place.pattern:
                yield SettingError(
                    "",
                    f"the inputs {other} and {name} both ask {place.question}, so they need the same reply, "
                    f'with both names in it, such as "{{{other}}} {{{name}}}".',
                )

    def reads(self, points: Sequence[Point]) -> list[Read]:
        together = defaultdict(list)
        for point in points:
            together[cast(Reading, point.place).question].append(point)
        return [Read(group) for group in together.values()]

    def writes(self, points: Sequence[Point], safe: bool = False) -> list[Write]:
        together = defaultdict(list)
        for point in points:
            together[cast(Order, point.place).pattern].append(point)
        return [Write(group, safe) for group in together.values()]

    def safe_writes(self, points: Sequence[Point]) -> list[Write]:
        if self.stop and points:
            return [Write(points, True, (self.fixed("stop", self.stop), self.usual_answer))]
        return self.writes(points, safe=True)

    def bus(self, requests: Sequence[Any]) -> Bus:
        sizes = [0, 0]
        for request in requests:
            other = request.question if isinstance(request, Read) else request.answer
            sizes[0] += request.pattern.size if isinstance(request, Read) else 0
            sizes[1] += request.pattern.size if isinstance(request, Write) else 0
            sizes[1] += other.size if isinstance(other, Pattern) else 0
        # A stream and its commands pass each other, where questions and answers take turns.
        size = max(sizes) if self.streams else sum(sizes)
        return Bus(self.line.real_path, self.line.settings, self.baud, size * self.line.character, shared=False)

    def driver(self, timeout: float) -> Driver:
        return (StreamDriver if self.streams else PolledDriver)(self, self.line, timeout)

    def _commanded(self) -> list[str]:
        names = self.pattern("command", self.command, ours=True).names if self.command else []
        return [name for name in names if name != self.receipt]

    def _has_receipt(self, key: str) -> bool:
        try:
            fields = self.pattern(key, text, key != "stream").fields if (text := getattr(self, key)) else []
        except SettingError:
            return True  # That mistake has its own message.
        return any(field.name == self.receipt and field.format != TYPES["bool"] for field in fields)

    def _reading(self, name: str, tag: Tag) -> Reading:
        if self.stream:
            if tag.ask is not None:
                raise SettingError("ask", "a device that streams is not asked. Name the input in its stream.")
            key, question, pattern = "stream", None, self.pattern("stream", self.stream, ours=False)
        elif tag.ask is None:
            raise SettingError("ask", 'missing. Write what asks for it, such as "T1", or give the device a stream.')
        elif tag.reply is None and self.frames == "binary":
            raise SettingError("reply", 'missing. Write the frame that answers, such as "AA 81 {value:int16}".')
        else:
            key, question = "reply", self.fixed("ask", tag.ask)
            pattern = self.pattern(key, "{value}" if tag.reply is None else tag.reply, False, tag.type)
        index = _index(key, name, pattern)
        reading = Reading(pattern, index, _word(pattern, index, tag) or FORMATS["float64"], question)
        return dataclasses.replace(reading, wrap=_wrap(tag, reading.word))

    def _order(self, name: str, tag: Tag) -> Order:
        if tag.send is not None:
            key, pattern = "send", self.pattern("send", tag.send, True, tag.type)
            if len(pattern.fields) > 1:
                raise SettingError(key, "it has several fields. For that, give the device a command instead.")
        elif self.command:
            key, pattern = "command", self.pattern("command", self.command, ours=True)
        else:
            raise SettingError(
                "send", 'missing. Write what sets it, such as "Q1 {value}", or give the device a command.'
            )
        index, answer = _index(key, name, pattern), self.usual_answer
        if tag.reply is not None:
            answer = "none" if tag.reply.lower() == "none" else self.pattern("reply", tag.reply, False, tag.type)
            if isinstance(answer, Pattern) and answer.fields and len(answer.fields) != len(pattern.fields):
                raise SettingError("reply", "its fields must be those that were sent. Write {_} for any other.")
        word = _word(pattern, index, tag)
        receipt_at = pattern.names.index(self.receipt) if key == "command" and self.receipt in pattern.names else None
        return Order(pattern, index, word or COUNT, answer, 0 if word else pattern.fields[index].digits, receipt_at)


def _index(key: str, name: str, pattern: Pattern) -> int:
    own = key in ("send", "reply")
    for spelling in (name, VALUE) if own else (name,):
        if spelling in pattern.names:
            return pattern.names.index(spelling)
    if own:
        raise SettingError(key, f"{pattern} has no place for the number. Put {{value}} in it.")
    raise SettingError("device", f"its {key}, {pattern}, has no {{{name}}}. Add that, or check the spelling.")


def _word(pattern: Pattern, index: int, tag: Tag) -> Format | None:
    """None for text that may have decimals."""
    written, typed = pattern.fields[index].format, TYPES.get(tag.type or "")
    if written in (None, COUNT):
        return typed if typed and typed.whole else written
    if written and typed and typed != written:
        raise SettingError("type", f"{pattern} has it as {written.name}. Leave type out.")
    return written


def _wrap(tag: Tag, word: Format) -> int:
    if tag.wrap is True:
        if not word.whole or word is COUNT:
            raise SettingError(
                "wrap", 'true needs a whole type, such as type = "int16". Or write the number of counts.'
            )
        return int(word.highest - word.lowest + 1)
    if tag.wrap is not False and not 2 < tag.wrap <= min(word.highest - word.lowest + 1, 2**48):
        raise SettingError(
            "wrap", f"its type, {word.name}, cannot wrap at {tag.wrap}. Write the number of its counts, or true."
        )
    return int(tag.wrap)
