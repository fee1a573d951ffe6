"""The heat that carbon steel holds and conducts (EN 1993-1-2). Temperatures are in °C, and enthalpies in J/kg."""

import math

import numpy as np

from controllers.execution.block import clip

COLDEST = -60.0
TABLE_STEP = 500.0  # J/kg


def enthalpy(t: float) -> float:
    """The integral of the standard's four pieces of heat capacity, from 0 °C."""
    low, peak, past = min(t, 600.0), clip(t, 600.0, 735.0), clip(t, 735.0, 900.0)
    return (
        low * (425 + low * (0.773 / 2 + low * (-1.69e-3 / 3 + low * 2.22e-6 / 4)))
        + 666 * (peak - 600)
        + 13002 * math.log(138 / (738 - peak))
        + 545 * (past - 735)
        + 17820 * math.log((past - 731) / 4)
        + 650 * max(t - 900, 0.0)
    )


_FIRST = enthalpy(COLDEST)
_KNOTS = np.arange(COLDEST, 911.0, 0.5)
_TEMPERATURES = np.interp(np.arange(_FIRST, enthalpy(910.0), TABLE_STEP), [enthalpy(t) for t in _KNOTS], _KNOTS)
_SLOPES = np.diff(_TEMPERATURES)
_LAST = len(_SLOPES) - 1.0


def temperature(h: float) -> float:
    """The inverse of `enthalpy`. Above 900 °C that is a straight line, so the table's last piece goes on for ever."""
    place = (h - _FIRST) * (1 / TABLE_STEP)
    piece = np.uint32(min(_LAST, max(0.0, place)))
    return _TEMPERATURES[piece] + _SLOPES[piece] * (place - piece)


def conductivity(t: float) -> float:
    """W/(m K)."""
    return max(27.3, 54 - 0.0333 * t)
