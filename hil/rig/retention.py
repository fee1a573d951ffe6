"""`[rig] keep`: how much of a rig's records stays on the disk."""

import math
import re
from typing import NamedTuple

from controllers.execution.durations import parse_duration

_BYTES = {"mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_FORM = 'Write an age of at least "1 h", such as "90 d", a size of at least "1 MB", such as "20 GB", or a list of both.'


class Retention(NamedTuple):
    age: float = math.inf
    """Seconds."""
    size: float = math.inf
    """Bytes."""


def parse_retention(given: object) -> Retention:
    limits: dict[str, float] = {}
    for text in given if isinstance(given, list) and given else [given]:
        size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([mgt]i?b)\s*", str(text).lower())
        try:
            key, value, least = (
                ("size", float(size[1]) * _BYTES[size[2]], 1e6) if size else ("age", parse_duration(text), 3600)
            )
        except ValueError:
            raise ValueError(f"{text!r} is neither an age nor a size. {_FORM}") from None
        if key in limits or value < least:
            raise ValueError(f"{text!r} is {f'a second {key}' if key in limits else 'too little'}. {_FORM}")
        limits[key] = value
    return Retention(**limits)
