"""Rates of change as people write them: "150 °C/h", or "2.5 /min"."""

import re
from typing import Annotated

from pydantic import PlainValidator

from controllers.execution.durations import parse_duration

_RATE = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*((?:[^\d\s.,].*?)?)\s*(?:/|\bper\b)\s*([^\W\d_]+)\s*")


class PerSecond(float):
    unit = ""
    """What changes, if that was written."""

    def misfit(self, unit: str) -> str | None:
        """Why it is no rate for a signal in this unit."""
        if self.unit and unit and _plain(self.unit) != _plain(unit):
            return f"it is in {self.unit}, and the setpoint is in {unit}. Write it in {unit}, or with no unit."
        return None


def parse_rate(text: object) -> PerSecond:
    try:
        if not (match := _RATE.fullmatch(str(text)[:200])) or not float(match[1]):
            raise ValueError
        rate = PerSecond(float(match[1]) / parse_duration(f"1 {match[3]}"))
    except ValueError:
        raise ValueError(
            f"{text!r} is not a rate. Write a number above zero, with a point for decimals, and a unit of time, "
            'such as "150 °C/h" or "2.5 /min".'
        ) from None
    rate.unit = match[2]
    return rate


def _plain(unit: str) -> str:
    """A kelvin and a degree Celsius are the same step."""
    word = re.sub(r"[°º\s]|deg(rees?)?", "", unit.lower()).replace("℃", "c")
    return "c" if word == "k" else word


Rate = Annotated[PerSecond, PlainValidator(parse_rate), "rate"]
"""Above zero, in units a second."""
