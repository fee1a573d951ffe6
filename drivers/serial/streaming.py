"""A device that sends its inputs unasked, and takes commands without answering."""

import asyncio
import math
from collections.abc import Callable, Sequence

from drivers.device import DeviceError, Silence
from drivers.serial.driver import SerialDriver
from drivers.serial.keys import Dialect
from drivers.serial.line import Line
from drivers.serial.messages import Read, Write
from drivers.serial.pattern import Pattern
from drivers.serial.receipt import Receipt
from drivers.serial.text import TextPattern
from drivers.tags import Image


class StreamDriver(SerialDriver):
    def __init__(self, keys: Dialect, line: Line, timeout: float) -> None:
        super().__init__(keys, line, timeout)
        self._pattern = keys.pattern("stream", keys.stream or "", ours=False)
        self._splitter.expect(self._pattern)
        self.on_frames: Callable[[int], None] | None = None
        """Set while frames start scans. It gets how many came at once, and its owner calls `overdue`."""
        self._newest: Sequence[float] | None = None
        self._heard_at = -math.inf
        self._safe_since: dict[Pattern, float] = {}
        """By message, when it first went with safe values since it was last a command. Each group has its own."""
        self._receipt = Receipt(self._pattern.names.index(keys.receipt), timeout) if keys.receipt else None
        self._lateness = (
            f"its frames do not show {{{keys.receipt}}} within {timeout * 1e3:.0f} ms of our command, so they are old, "
            "or it does not hear us. Check the cable, and what buffers the line"
        )
        self._other, self._silence = b"", ""
        self._request: Read | None = None
        self._image: Image | None = None

    def data_received(self, data: bytes) -> None:
        count, request, unpack = 0, self._request, self._pattern.unpack
        for message in self._splitter.feed(data):
            if (numbers := unpack(message)) is None:
                self._other = message
            else:
                count += 1
                self._newest = request.unwrapped(numbers) if request else numbers
        if not count or (newest := self._newest) is None:
            return
        self._heard_at, self._booting_until = self._loop.time(), 0.0
        self._other = self._splitter.junk = b""
        self._silence = ""
        if self._receipt:
            self._receipt.heard(newest, self._heard_at)
        if self._arrival:
            self._rouse()
        if self.on_frames:
            if request and self._image:
                self._store(request, newest, self._image)
            self.on_frames(count)

    @property
    def has_frame(self) -> bool:
        """Whether the image holds a frame that is not overdue."""
        return self._newest is not None and self._request is not None

    def poll(self) -> None:
        if self._port:
            self._port.poll()

    def overdue(self) -> None:
        """The newest frame is too old to scan with."""
        self._newest = None
        if self._request and self._image and self._booting_until <= self._loop.time():
            self._image.fail(self._request.points, self._cause())

    async def read(self, requests: Sequence[Read], image: Image) -> None:
        if not requests:
            return
        if self.on_frames and self._request and self._newest is not None:
            return
        if self._request is not requests[0]:
            self._request, self._image = requests[0], image
            self._newest = self._newest and requests[0].unwrapped(self._newest)
        if not self.on_frames:
            # As with a device that has to be asked, a command that came with this tick is obeyed before its scan.
            await asyncio.sleep(0)
        await self._hear(self._booting_until)
        self._store(requests[0], self._newest or (), image)

    async def write(self, requests: Sequence[Write], image: Image) -> None:
        if not (requests and requests[0].safe):
            return self.command(requests, image)
        # Nothing answers a command. The most that can be known is that the device has been heard since the safe
        # values first went, and that they have gone again since then.
        self._catch_up()
        was_heard = all(self._heard_at > self._safe_since.get(request.pattern, math.inf) for request in requests)
        for request in requests:
            self.port.send_first(request.pattern.pack(request.numbers(image)), self._separator)
            self._safe_since.setdefault(request.pattern, self._loop.time())
            if self._receipt and (self._keys.stop or request.receipt_at is not None):
                self._receipt.rest()
        await self._hear(self._booting_until if self._request else self._loop.time() + self._timeout)
        if not was_heard:
            raise DeviceError("no frame has come since they were sent")
        return None

    def command(self, requests: Sequence[Write], image: Image) -> None:
        """Write live values, which needs no waiting. Raises DeviceError."""
        receipt, is_late = self._receipt, False
        for request in requests:
            if self._safe_since:
                self._undo_safe(request.pattern)
            self.port.send(request.pattern.pack(request.numbers(image, receipt.number if receipt else 0)))
            if receipt and request.receipt_at is not None:
                receipt.sent(self._loop.time())
                is_late = receipt.is_late
        if is_late:
            raise DeviceError(self._lateness)

    def connection_lost(self, error: Exception | None) -> None:
        self._newest = None
        super().connection_lost(error)

    def _afresh(self) -> None:
        self._splitter.restart(adrift=not (isinstance(self._pattern, TextPattern) and self._pattern.anchored))
        self._newest, self._other, self._silence, self._safe_since = None, b"", "", {}

    def _undo_safe(self, command: Pattern) -> None:
        if self._keys.stop:
            # Any command may start a stopped device again.
            self._safe_since.clear()
        self._safe_since.pop(command, None)

    def _store(self, request: Read, frame: Sequence[float], image: Image) -> None:
        if self._receipt and self._receipt.is_late:
            image.fail(request.points, self._lateness)
        else:
            request.store(frame, image)

    def _catch_up(self) -> None:
        """Take the frames that are waiting, unless they start scans, which cannot begin inside a task."""
        if not self.on_frames:
            self.port.poll()

    async def _hear(self, deadline: float) -> None:
        """Return once there is a frame that is fresh. Raises Silence if there is none by the deadline."""
        self._catch_up()
        if not self.on_frames and self._loop.time() - self._heard_at > self._timeout + 1e-9:
            self._newest = None
        while self._newest is None:
            if not await self._wait(deadline):
                raise Silence(self._cause())

    def _cause(self) -> str:
        # The words stay the same while the silence lasts, or every scan would raise a new alarm.
        self._silence = self._silence or (
            f"no frame like {self._pattern} in {self._timeout * 1e3:.0f} ms. {self._why_nothing(self._other)}"
        )
        return self._silence
