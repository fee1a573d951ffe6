"""The keys of a `serial://` device and of its tags, and the patterns that they spell."""

from typing import Literal

from pydantic import Field

from drivers.device import Keys, Seconds, SettingError
from drivers.serial.binary import BinaryPattern, ByteOrder, FrameSplitter, Sealing
from drivers.serial.checksums import Choice, checksum
from drivers.serial.line import LineKeys
from drivers.serial.pattern import Pattern, Splitter
from drivers.serial.text import LineSplitter, TextPattern


class Tag(Keys):
    """A tag's place in a serial device. A tag that is named in `stream` or `command` needs no key."""

    ask: str | None = None
    """The message that asks for an input: "T1"."""
    send: str | None = None
    """The message that sets an output: "Q1 {value}"."""
    reply: str | None = None
    """What the device answers. For an input it holds {value} or the tag's name, and is by default a bare
    number. For an output it may be fixed text, hold {value}, or be "none"; by default any line will do, or none."""
    type: Literal["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"] | None = None
    """What the device keeps the number in. In text, a whole type means whole numbers."""
    wrap: bool | int = False
    """For a counter that starts again: true for the whole range of its type, or the number of its counts."""


class Dialect(LineKeys):
    """How a device's messages are spelled."""

    baud: int = Field(115200, ge=50, le=100_000_000)
    """The line's speed, in bits a second."""
    data_bits: int = Field(8, ge=7, le=8)
    """7 or 8."""
    frames: Literal["text", "binary"] = "text"
    """Lines of text, or binary frames, whose patterns are hex bytes and typed fields: "AA 01 {angle:int16}"."""
    newline: Literal["\n", "\r\n", "\r"] = "\n"
    """What ends the lines that we send. The device may use any of the three."""
    byte_order: ByteOrder = "little"
    """Which byte of a binary field comes first."""
    checksum: Choice | None = None
    """What ends each binary frame: a name, or a table such as { width = 8, poly = 0x07 }."""
    checksum_from: int = Field(0, ge=0)
    """How many bytes at a frame's start the checksum leaves out."""
    checksum_order: ByteOrder | None = None
    """Which byte of the checksum comes first. By default `byte_order`, and for crc16-modbus the low one."""
    stream: str | None = None
    """The message that the device sends unasked, with the names of inputs in it: "S {x} {angle}"."""
    command: str | None = None
    """The message that sets the outputs that are named in it: "U {accel:.3f}"."""
    receipt: str | None = Field(None, min_length=1)
    """A field of both `command` and `stream`, in which the device sends back the last number that it got from us.
    With it, a stream that is late, or a device that does not hear us, trips."""
    stop: str | None = None
    """A message that is sent in place of the safe values."""
    hello: str | None = None
    """A question to a polled device whose answer is like no other: "VER". It needs `greeting`."""
    greeting: str | None = None
    """Text that the answer to `hello` contains."""
    boot_time: Seconds | None = None
    """How long to send nothing after the port is opened, which restarts an Arduino. By default 2 s for a
    polled device, and none for one that streams or is on a pty."""

    def pattern(self, key: str, text: str, ours: bool, usual: str | None = None) -> Pattern:
        """`ours` if we send it. `usual` is the type of a binary field that names none. Raises SettingError."""
        try:
            if self.frames == "text":
                return TextPattern(text, self.newline, ours)
            order = self.checksum_order or ("little" if self.checksum == "crc16-modbus" else self.byte_order)
            sealing = Sealing(checksum(self.checksum or "none"), self.checksum_from, order)
            return BinaryPattern(text, self.byte_order, sealing, usual)
        except ValueError as error:
            raise SettingError(key, str(error)) from None

    def fixed(self, key: str, text: str) -> Pattern:
        """A message of ours with no number in it."""
        if (pattern := self.pattern(key, text, ours=True)).fields:
            raise SettingError(key, f"it is sent as it stands, so it cannot hold {{{pattern.names[0]}}}.")
        return pattern

    def splitter(self) -> Splitter:
        return LineSplitter() if self.frames == "text" else FrameSplitter()
