"""The small rig and scenario around an identified plant, which `hil sim` and `hil tune` take as they are."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import tomlkit

from controllers.design.identification.evidence import noise_of
from controllers.design.identification.gains import Gains, Margins, margins, simc
from controllers.design.identification.study import Study
from controllers.design.identification.trace import Array
from hil.identification.description import gain_keys, gain_words
from hil.identification.models import Emulated, Wish
from hil.identification.own_rig import OwnRig
from hil.rig.editing import duration_text, rounded

RIG, SCENARIO = "rig.toml", "scenario.toml"


@dataclass(frozen=True)
class Starter:
    files: dict[str, str]
    gains: Gains
    margins: Margins


def starter(name: str, emulated: Emulated, study: Study[Any], wish: Wish, own: OwnRig | None = None) -> Starter:
    process, trace = emulated.process, study.trace
    rest, level = emulated.keys["u"], emulated.keys["y_rest"]
    period = emulated.period or _period(trace.period, process.dead_time or process.time_scale / 20)
    low, high = _range(trace.inputs[0], rest, wish.units[wish.inputs[0]])
    errors = trace.output - study.run
    noise = rounded(noise_of(errors[np.isfinite(errors)]), 2)
    noise *= noise > 1e-5 * np.ptp(trace.output)
    gains = simc(process, period, noise=noise / (high - low))
    left = margins(process, gains, period)
    # Steps small enough for the model to hold, and for the PID to stay off its limits.
    room = (
        0.3
        * min(max(high - rest, rest - low), float(np.ptp(trace.inputs[0])))
        * (1 if high - rest >= rest - low else -1)
    )
    step = rounded(room / max(abs(gains.kp), 1 / abs(process.gain) if process.lag else 0) * np.sign(gains.kp), 2)
    span = max(float(np.ptp(trace.output)), 2 * abs(step))
    pv_unit, unit = (_toml(wish.units[column]) for column in (wish.output, wish.inputs[0]))
    others = "".join(f"# u{n} is {_toml(column)}.\n" for n, column in enumerate(wish.inputs[1:], 2))
    rig = f"""\
# A loop around the plant that `hil identify` found in {_toml(name)}.
#
#   hil sim scenario.toml                a setpoint step and a load step
#   hil tune scenario.toml               better gains for them
#
# The device, the addresses, the range and the safe value are stand-ins. For a real plant, write its own.

[rig]
name = "{re.sub(r"[^A-Za-z0-9]+", "-", name.removesuffix(".csv")).strip("-")[:50] or "identified"}"
period = "{duration_text(period, 9)}"

[devices.plc]
url = "modbus-tcp://127.0.0.1:5020"
heartbeat = "40100"

[inputs.pv]
description = {_toml(wish.output)}
address = "30001"
type = "float32"
unit = {pv_unit}
emulate = "y"

[setpoints.target]
value = {rounded(level, 6)}
range = {_outward(min(trace.output.min(), level) - span / 2, max(trace.output.max(), level) + span / 2)}
unit = {pv_unit}

[blocks.loop]             # SIMC. {gain_words(gains, left).partition(": ")[2]}
kind = "pid"
pv = "pv"
sp = "target"
{_keys(gain_keys(gains) | ({"action": "cooling"} if gains.kp < 0 else {}))}

[outputs.drive]
description = {_toml(wish.inputs[0])}
address = "40001"
type = "float32"
unit = {unit}
range = {[low, high]}
safe = {min(max(0.0, low), high)}
source = "loop"
emulate = "u"

[emulator]
{others}{_keys(emulated.keys | {"noise": float(noise)})}
"""
    setpoint, start = "target", ""
    if own:
        own.check(rounded(level, 6), rounded(level + step, 6))
        rig, setpoint = own.text(name, emulated.keys | {"noise": float(noise)}), own.setpoint
        start = f"override.setpoints.{tomlkit.key(setpoint).as_string()}.value = {rounded(level, 6)}\n"
    # The slower of the loop's own pace and its integral's.
    pace = (gains.ti or 0.0) / abs(gains.kp * process.gain) if process.lag else 0.0
    ringing = 2 * process.inertia / process.lag if process.lag else 0.0
    settle = (
        math.ceil(rounded(6 * max(gains.ti or 0.0, pace + process.dead_time, ringing), 2) / period / 10) * 10 * period
    )
    lead, middle, end = (f'"{duration_text(t, 9)}"' for t in (settle / 10, 1.1 * settle, 2.1 * settle))
    settled = f'always = "abs(plant.y - {setpoint}) < {rounded(max(0.15 * abs(step), 3 * noise), 2)}"'
    scenario = f"""\
description = "A setpoint step, and then a load step."
rig = "{RIG}"
duration = {end}
{start}
[[step]]
at = {lead}
set = {{ {tomlkit.key(setpoint).as_string()} = {rounded(level + step, 6)} }}

[[step]]
at = {middle}
plant = {{ load = {rounded(-room, 2)} }}

[[expect]]
{settled}
from = "{duration_text(settle, 9)}"
until = {middle}

[[expect]]
{settled}
from = "{duration_text(2 * settle, 9)}"
"""
    return Starter({RIG: rig, SCENARIO: scenario, **emulated.files}, gains, left)


def _period(logged: float, quickest: float) -> float:
    """The log's, made round, unless the plant is so slow that it would only lengthen each simulation."""
    wanted = min(max(logged * 1.05, quickest / 30, 1e-3), 3600.0)
    decade = 10.0 ** math.floor(math.log10(wanted))
    return rounded(max(step * decade for step in (1, 2, 5) if step * decade <= wanted))


def _range(values: Array, rest: float, unit: str) -> list[float]:
    low, high = min(float(values.min()), rest), max(float(values.max()), rest)
    return [0.0, 100.0] if unit == "%" and low >= 0 and high <= 100 else _outward(low, high)


def _outward(low: float, high: float) -> list[float]:
    step = 10.0 ** math.floor(math.log10(high - low) - 1)
    return [rounded(math.floor(low / step + 1e-6) * step, 12), rounded(math.ceil(high / step - 1e-6) * step, 12)]


def _toml(value: Any) -> str:
    return tomlkit.item(value).as_string()


def _keys(keys: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {_toml(value)}" for key, value in keys.items())
