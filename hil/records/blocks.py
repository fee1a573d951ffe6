"""A table of numbers as bytes, in strips of columns, so that a few columns can be read without the rest."""

import itertools
import sqlite3
import struct
import zlib
from collections.abc import Sequence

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
    strips = [_squeezed(numbers[at : at + width]) for at in range(0, count, width)]
    offsets = itertools.accumulate(map(len, strips), initial=_HEAD.size + 4 * (len(strips) + 1))
    return b"".join([_HEAD.pack(count, length, width), np.fromiter(offsets, "<u4").tobytes(), *strips])


def unpacked(data: bytes | sqlite3.Blob, places: Sequence[int] | None = None) -> Rows:
    """Some columns, or all. One whose place is -1 is all NaN."""
    count, length, width = _HEAD.unpack(data[: _HEAD.size])

    def strip(number: int) -> Rows:
        at = _HEAD.size + 4 * number
        start, end = _ENDS.unpack(data[at : at + _ENDS.size])
        return _swollen(data[start:end]).reshape(-1, length)

    if places is None:
        return np.concatenate([strip(number) for number in range(-(-count // width))])
    strips = {number: strip(number) for number in {place // width for place in places if place >= 0}}
    found = np.empty((len(places), length))
    for row, place in enumerate(places):
        found[row] = strips[place // width][place % width] if place >= 0 else np.nan
    return found


def _squeezed(numbers: Rows) -> bytes:
    # Neighbours share their sign, exponent and first digits, so like bytes are put side by side.
    return zlib.compress(numbers.view(np.uint8).reshape(-1, 8).T.tobytes(), 1)


def _swollen(data: bytes) -> Rows:
    planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(8, -1)
    return np.stack(list(planes), axis=1).view("<f8")
