"""A Modbus unit's four tables, and its answer to each request."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from drivers.modbus.address import Register, Table
from drivers.modbus.requests import (
    MASK_WRITE,
    MOST_BITS_READ,
    MOST_BITS_WRITTEN,
    WRITE_COIL,
    WRITE_COILS,
    WRITE_REGISTER,
    WRITE_REGISTERS,
)
from drivers.tags import Place, Point
from plant_emulators.modbus.banks import RegisterBank
from plant_emulators.server import Store

NO_FUNCTION, NO_ADDRESS, BAD_VALUE, FAILED, NO_UNIT = 1, 2, 3, 4, 11
_READS = {table.read_function: (table.value, table.of_bits) for table in Table}
_WRITES = (WRITE_COIL, WRITE_REGISTER, WRITE_COILS, WRITE_REGISTERS, MASK_WRITE)
_SIZE = 0x10000


def refusal(pdu: bytes, code: int) -> bytes:
    return bytes([pdu[0] | 0x80, code])


def exception_code(code: int | str | None) -> int:
    if isinstance(code, str) or not (code is None or 1 <= code <= 255):
        raise ValueError(f"{code!r} is not a Modbus exception code. Write a number from 1 to 255, such as 6 for busy.")
    return code or FAILED


class Tables(Store):
    """Every address exists, and holds two bytes. The tables are apart, so a wrong table reads wrong."""

    def __init__(self) -> None:
        self._tables: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(2 * _SIZE))

    def get(self, place: Place) -> float:
        register = cast(Register, place)
        at = 2 * register.wire
        return register.decode(bytes(self._tables[register.table.value][at : at + 2 * register.count]))

    def put(self, place: Place, raw: float) -> None:
        register = cast(Register, place)
        table, data, at = self._tables[register.table.value], register.encode(raw), 2 * register.wire
        if register.bit is not None:
            others = int.from_bytes(table[at : at + len(data)]) & ~int.from_bytes(register.encode(1))
            data = (others | int.from_bytes(data)).to_bytes(len(data))
        table[at : at + len(data)] = data

    def bank(self, points: Sequence[Point], slots: "memoryview[float]") -> RegisterBank:
        return RegisterBank(self, points, slots, self._tables)

    def answer(self, pdu: bytes) -> bytes:
        function = pdu[0]
        if self.refusals and (code := self.refusal()):
            return refusal(pdu, code)
        if function not in _READS and function not in _WRITES:
            return refusal(pdu, NO_FUNCTION)
        if len(pdu) < 5:
            return refusal(pdu, BAD_VALUE)
        start, count = struct.unpack_from(">HH", pdu, 1)
        if function in _READS:
            return self._read(pdu, start, count)
        data = self._written(pdu, start, count)
        if data is None:
            return refusal(pdu, BAD_VALUE)
        if 2 * start + len(data) > 2 * _SIZE:
            return refusal(pdu, NO_ADDRESS)
        table = Table.COIL if function in (WRITE_COIL, WRITE_COILS) else Table.HOLDING
        self._tables[table.value][2 * start : 2 * start + len(data)] = data
        self.on_write()
        return pdu if function == MASK_WRITE else pdu[:5]

    def _read(self, pdu: bytes, start: int, count: int) -> bytes:
        table, of_bits = _READS[pdu[0]]
        if len(pdu) != 5 or not 1 <= count <= (MOST_BITS_READ if of_bits else 125):
            return refusal(pdu, BAD_VALUE)
        if start + count > _SIZE:
            return refusal(pdu, NO_ADDRESS)
        data = bytes(self._tables[table][2 * start : 2 * (start + count)])
        if of_bits:
            data = sum(bit << i for i, bit in enumerate(data[1::2])).to_bytes((count + 7) // 8, "little")
        return bytes([pdu[0], len(data)]) + data

    def _written(self, pdu: bytes, start: int, count: int) -> bytes | None:
        """What a write puts in its table, or None if it is malformed."""
        function, data = pdu[0], pdu[6:]
        if function == WRITE_COIL:
            return bytes([0, count == 0xFF00]) if len(pdu) == 5 and count in (0, 0xFF00) else None
        if function == WRITE_REGISTER:
            return pdu[3:] if len(pdu) == 5 else None
        if function == MASK_WRITE:
            present = int.from_bytes(self._tables[Table.HOLDING.value][2 * start : 2 * start + 2])
            return (present & count | int.from_bytes(pdu[5:]) & ~count).to_bytes(2) if len(pdu) == 7 else None
        if not data or pdu[5] != len(data):
            return None
        if function == WRITE_REGISTERS:
            return data if len(data) == 2 * count and count <= 123 else None
        if len(data) != (count + 7) // 8 or count > MOST_BITS_WRITTEN:
            return None
        return b"".join(bytes([0, data[i // 8] >> i % 8 & 1]) for i in range(count))
