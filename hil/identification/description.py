"""Process models, gains and margins as JSON and in words."""

import math
from dataclasses import asdict
from typing import Any

from controllers.design.identification.gains import Gains, Margins
from controllers.design.identification.process import Process
from controllers.execution.durations import spell_duration
from hil.rig.editing import duration_text, rounded

Line = tuple[str, str]


def process_facts(process: Process) -> dict[str, Any]:
    facts: dict[str, Any] = {"model": process.form, "gain": process.gain}
    if process.form == "fopdt":
        facts["time_constant"] = process.lag
    elif process.form == "sopdt":
        facts["time_constants"] = process.time_constants
        facts |= {"damping": process.damping, "natural_frequency": 1 / math.sqrt(process.inertia)}
    return facts | {"dead_time": process.dead_time, "denominator": process.denominator}


def process_lines(process: Process, doubts: tuple[float, ...], per: str) -> list[Line]:
    """`per` is the gain's unit."""
    gain, dead_time, lag = (f" ± {rounded(doubt, 2):g}" for doubt in (*doubts, 0.0)[:3])
    lines = [("gain", f"{process.gain:.4g}{gain} {per}{', each second' * (process.lag is None)}")]
    if process.form == "fopdt":
        lines.append(("time constant", f"{process.lag:.4g}{lag} s"))
    elif process.time_constants:
        lines.append(("time constants", " and ".join(map(spell_duration, process.time_constants))))
    elif process.inertia:
        ring = spell_duration(2 * math.pi * math.sqrt(process.inertia))
        lines.append(("damping", f"{process.damping:.3g}, at a natural period of {ring}"))
    return [*lines, ("dead time", f"{process.dead_time:.4g}{dead_time} s")]


def gain_keys(gains: Gains) -> dict[str, Any]:
    """As a `pid` block has them, but for its `action`."""
    keys: dict[str, Any] = {"kp": rounded(abs(gains.kp), 3)}
    return keys | {key: duration_text(time, 3) for key, time in (("ti", gains.ti), ("td", gains.td)) if time}


def gain_facts(gains: Gains, margins: Margins) -> dict[str, Any]:
    return {
        "kp": rounded(abs(gains.kp), 3),
        "ti": gains.ti and rounded(gains.ti, 3),
        "td": rounded(gains.td, 3),
    } | asdict(margins)


def gain_words(gains: Gains, margins: Margins) -> str:
    keys = ", ".join(f"{key} {value}" for key, value in gain_keys(gains).items())
    if not margins.stable:
        return f"{keys}: unstable on this model"
    parts = [f"Ms {margins.ms:.2f}"]
    parts += [f"gain margin {margins.gain_margin:.1f}"] if margins.gain_margin else []
    parts += [f"phase margin {margins.phase_margin:.0f}°"] if margins.phase_margin else []
    return f"{keys}: {', '.join(parts)}"
