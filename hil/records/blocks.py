"""A table of numbers as bytes, in strips of columns, so that a few columns can be read without the rest."""

import itertools
import sqlite3
import struct
import zlib
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
_STRIP_BYTES = 1 << 15
_HEAD = struct.Struct("<III")
_ENDS = struct.Struct("<II")


def packed(columns: Rows) -> bytes:
    """`columns` has a row for each column of the table."""
    count, length = columns.shape
    width, numbers = max(_STRIP_BYTES // (8 * length), 1), np.ascontiguousarray(columns, "<f8")
    strips = [zlib.compress(numbers[at : at + width].data, 1) for at in range(0, count, width)]
    offsets = itertools.accumulate(map(len, strips), initial=_HEAD.size + 4 * (len(strips) + 1))
    return b"".join([_HEAD.pack(count, length, width), np.fromiter(offsets, "<u4").tobytes(), *strips])


def unpacked(data: bytes | sqlite3.Blob, places: Sequence[int] | None = None) -> Rows:
    """Some columns, or all. One whose place is -1 is all NaN."""
    data = cast(bytes, data)
    count, length, width = _HEAD.unpack(data[: _HEAD.size])

    def strip(number: int) -> Rows:
        at = _HEAD.size + 4 * number
        start, end = _ENDS.unpack(data[at : at + _ENDS.size])
        return np.frombuffer(zlib.decompress(data[start:end]), "<f8").reshape(-1, length)

    if places is None:
        return np.concatenate([strip(number) for number in range(-(-count // width))])
    strips = {number: strip(number) for number in {place // width for place in places if place >= 0}}
    found = np.empty((len(places), length))
    for row, place in enumerate(places):
        found[row] = strips[place // width][place % width] if place >= 0 else np.nan
    return found
