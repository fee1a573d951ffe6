"""Read and write requests, planned once, with the checks that a reply must pass."""

import struct
from collections.abc import Callable, Sequence
from typing import cast

from drivers.device import DeviceError, LinkError
from drivers.modbus.address import Register, Table
from drivers.tags import Image, Point

WRITE_COIL, WRITE_REGISTER, WRITE_COILS, WRITE_REGISTERS, MASK_WRITE = 5, 6, 15, 16, 22
MOST_BITS_READ, MOST_BITS_WRITTEN = 2000, 1968

_EXCEPTIONS = {
    1: "the device does not have this function",
    2: "the device has no such address. Check the table, and whether the manual counts from 0 or 1",
    3: "the device refuses the value or the count",
    4: "the device failed. Its own watchdog may have run out",
    5: "the device is still working on an earlier request",
    6: "the device is busy",
    10: "the gateway has no path to this unit. Check unit_id",
    11: "the unit behind the gateway does not answer. Check unit_id",
}


def register_of(point: Point) -> Register:
    return cast(Register, point.place)


class Request:
    """One function on a run of addresses."""

    def __init__(self, function: int, points: Sequence[Point]) -> None:
        self.function, self.points = function, points
        self.table, self.start = register_of(points[0]).table, register_of(points[0]).wire
        self.count = max(register_of(p).wire + register_of(p).count for p in points) - self.start
        self.head = struct.pack(">BHH", function, self.start, self.count)

    def __str__(self) -> str:
        verb = "read" if self.function < WRITE_COIL else "write"
        return f"FC{self.function} {verb} {self.count} at {self.table.spell(self.start)}"

    def failure(self, reply: bytes) -> DeviceError:
        """Why a reply is not the one expected."""
        if len(reply) == 2 and reply[0] == self.function | 0x80:
            meaning = _EXCEPTIONS.get(reply[1], "see the device's manual")
            return DeviceError(f"{self} got exception {reply[1]}: {meaning}{self.remedy(reply[1])}")
        return LinkError(f"the reply to {self} does not match it ({reply[:12].hex(' ')})")

    def remedy(self, code: int) -> str:
        return ""


class Read(Request):
    def __init__(self, points: Sequence[Point]) -> None:
        super().__init__(register_of(points[0]).table.read_function, points)
        self._of_bits = self.table.of_bits
        size = (self.count + 7) // 8 if self._of_bits else 2 * self.count
        self._reply_head, self.reply_size = bytes([self.function, size]), 2 + size
        self._slots: list[int] = []
        self._others: list[tuple[int, Register, int]] = []
        # Plain numbers that follow each other, which is nearly all of them, are decoded in one call.
        layout, end = ">2x", 0
        for point in points:
            register = register_of(point)
            at = register.wire - self.start
            if register.order != "ABCD" or register.format.name == "bool" or at < end:
                self._others.append((point.slot, register, at))
            else:
                self._slots.append(point.slot)
                layout, end = f"{layout}{2 * (at - end)}x{register.word.code}", at + register.count
        self._unpack = struct.Struct(layout).unpack_from
        self._floats = [point.slot for point in points if not point.place.format.whole]

    def check(self, reply: bytes) -> bytes:
        if len(reply) != self.reply_size or not reply.startswith(self._reply_head):
            raise self.failure(reply)
        return reply

    def store(self, reply: bytes, image: Image) -> None:
        values = image.values
        for slot, number in zip(self._slots, self._unpack(self.check(reply)), strict=False):
            values[slot] = number
        for slot in self._floats if image.faults else ():
            image.faults.pop(slot, None)  # or it would be given as the reason for a NaN that the device sends
        for slot, register, at in self._others:
            if self._of_bits:
                values[slot] = reply[2 + at // 8] >> at % 8 & 1
            else:
                values[slot] = register.decode(reply[2 + 2 * at : 2 + 2 * (at + register.count)])

    def remedy(self, code: int) -> str:
        merged = len({register_of(point).wire for point in self.points}) > 1
        return ". If it takes fewer at a time, set max_read; max_gap sets what is bridged" * (merged and code <= 3)


class Write(Request):
    """A run of whole registers or coils."""

    def __init__(self, points: Sequence[Point], single: bool) -> None:
        of_bits = register_of(points[0]).table.of_bits
        functions = (WRITE_COIL, WRITE_COILS) if of_bits else (WRITE_REGISTER, WRITE_REGISTERS)
        super().__init__(functions[not single], points)
        self._encoders = [(register_of(point).encode, point.slot) for point in points]
        # Plain whole numbers, which is nearly all of them, are encoded in one call.
        registers = [register_of(point) for point in points]
        plain = all(r.order == "ABCD" and r.bit is None and r.word.whole for r in registers)
        self._pack = struct.Struct(">" + "".join(r.word.code for r in registers)).pack if plain else None
        self._slots = [point.slot for point in points]

    def pdus(self, image: Image) -> list[bytes]:
        """What to send now: one PDU, unless a wide value must go a register at a time."""
        values = image.values
        if self.function == WRITE_COIL:
            return [self.head[:3] + (b"\xff\x00" if values[self.points[0].slot] else b"\x00\x00")]
        if self.function == WRITE_COILS:
            bits = sum(1 << i for i, point in enumerate(self.points) if values[point.slot])
            return self.carrying(bits.to_bytes((self.count + 7) // 8, "little"))
        if self._pack:
            return self.carrying(self._pack(*map(int, map(values.__getitem__, self._slots))))
        return self.carrying(b"".join([encode(values[slot]) for encode, slot in self._encoders]))

    def carrying(self, data: bytes) -> list[bytes]:
        if self.function == WRITE_REGISTER:
            return [struct.pack(">BH2s", WRITE_REGISTER, self.start + i, data[2 * i :]) for i in range(self.count)]
        return [b"%b%c%b" % (self.head, len(data), data)]

    def confirm(self, pdu: bytes, reply: bytes) -> None:
        if reply != pdu[: 7 if self.function == MASK_WRITE else 5]:
            raise self.failure(reply)

    def remedy(self, code: int) -> str:
        if code == 1:
            other = "multiple" if self.function in (WRITE_COIL, WRITE_REGISTER) else "single"
            return f'. Try write_function = "{other}"'
        return ". If it takes fewer at a time, set max_write" * (len(self.points) > 1 and code <= 3)


class WriteBits(Write):
    """Some bits of one register, with the others left as they are."""

    def __init__(self, points: Sequence[Point], single: bool, masked: bool) -> None:
        super().__init__(points, single)
        self.read = None if masked else Read(points)
        """Without FC22, the read that finds the other bits."""
        self.function = MASK_WRITE if masked else self.function
        self._kept = 0xFFFF ^ sum(int.from_bytes(encode(1)) for encode, _ in self._encoders)

    def pdus(self, image: Image, present: int = 0) -> list[bytes]:
        ours = sum(int.from_bytes(encode(image.values[slot])) for encode, slot in self._encoders)
        if self.function == MASK_WRITE:
            return [struct.pack(">BHHH", MASK_WRITE, self.start, self._kept, ours)]
        return self.carrying((present & self._kept | ours).to_bytes(2))

    def remedy(self, code: int) -> str:
        return ". Try mask_write = false" if self.function == MASK_WRITE and code == 1 else super().remedy(code)


def runs(points: Sequence[Point], gap: int, most: Callable[[Table], int]) -> list[list[Point]]:
    """The points in address order, in runs with no gap over `gap` and no span over `most` for its table."""
    found: list[list[Point]] = []
    table, start, end = None, 0, 0
    for point in sorted(points, key=lambda p: (register_of(p).table.value, register_of(p).wire)):
        register = register_of(point)
        stop = register.wire + register.count
        if register.table is not table or register.wire > end + gap or stop - start > most(register.table):
            table, start, end = register.table, register.wire, stop
            found.append([])
        found[-1].append(point)
        end = max(end, stop)
    return found
