"""What tuning knows about PIDs: their usual bounds, and the maximum sensitivity of the loop that one closes."""

import math
from functools import cache, cached_property

import numpy as np

from controllers.design.genetic.selection import Numbers
from controllers.execution.blocks import pid
from controllers.execution.expressions.syntax import Expression
from hil.rig.rig import Rig
from hil.simulation import Setup
from hil.tuning.response import Response, responses
from hil.tuning.space import Setting, Space

UNSTABLE = 1e6
"""Stands for the Ms of a loop that is not stable. It is higher still for a higher gain."""
FREQUENCIES = 1200
_MARGIN = 1.001
"""For a peak that lies between two of those."""
_FINEST_TURN = 0.05
Columns = dict[str | int, int]
"""Of the candidates, for each of a block's keys that is tuned."""


def pids_of(rig: Rig) -> dict[str, pid.Settings]:
    blocks = {name: rig.circuit.blocks[name].block for name in rig.source.tables.get("blocks", {})}
    return {name: block for name, block in blocks.items() if isinstance(block, pid.Settings)}


class Survey:
    """The responses of one scenario's plants. Each is measured when it is first asked for."""

    def __init__(self, setup: Setup) -> None:
        self.rig, self.setup, self.pids = setup.rig, setup, pids_of(setup.rig)
        self.drives = setup.emulation.drives
        self.of_output = cache(self._of_output)

    def _of_output(self, name: str) -> dict[str, Response]:
        """Of the inputs that the output is computed from."""
        inputs = self.rig.circuit.sensors_of(self.rig.outputs[name].keys.source.reads) if name in self.drives else []
        found = responses(self.setup, name, inputs) if inputs else {}
        return {name: response for name, response in found.items() if response.pulse.any()}

    def dead_time(self, output: str) -> float:
        """As its PID's measurement sees it, or else the quickest of the inputs that it is computed from."""
        found, loop = self.of_output(output), self.pids.get(self._signal(self.rig.outputs[output].keys.source))
        own = found.get(self._signal(loop and loop.pv))
        return min((response.dead_time for response in ([own] if own else found.values())), default=0.0)

    def ends_of(self, name: str) -> tuple[str, str]:
        """A PID's input and its output. Raises ValueError."""
        pv, outputs = self._signal(self.pids[name].pv), self._fed.get(name, [])
        if pv not in self.rig.inputs or len(outputs) != 1:
            raise ValueError("its pv must be an input, and it must be the source of one output")
        return pv, outputs[0]

    def of_pid(self, name: str) -> Response:
        """Raises ValueError."""
        pv, output = self.ends_of(name)
        response = self.of_output(output).get(pv)
        if response is None or not response.is_complete:
            raise ValueError(f"{pv} neither settles nor ramps in proportion to a step of {output}")
        return response

    def guesses(self, name: str) -> dict[str, float]:
        """Gentle gains for a PID that suit its plant's pace, if that can be measured."""
        try:
            response = self.of_pid(name)
        except ValueError:
            return {}
        late = response.dead_time + (self.pids[name].every or self.rig.period) / 2
        return {"kp": 0.3 / response.reach(2 * late), "ti": 4 * late, "td": late / 3}

    @cached_property
    def _fed(self) -> dict[str, list[str]]:
        """The outputs that each signal is the source of."""
        fed: dict[str, list[str]] = {}
        for name, tag in self.rig.outputs.items():
            fed.setdefault(self._signal(tag.keys.source), []).append(name)
        return fed

    def _signal(self, given: object) -> str:
        """Empty unless it is an expression that only names one."""
        return self.rig.circuit.spelled(given.name or "") if isinstance(given, Expression) else ""


def usual_settings(survey: Survey) -> list[Setting]:
    """The gains of every PID, within bounds that are wide around both their present values and the plant's pace."""
    settings = []
    for name, block in survey.pids.items():
        period = block.every or survey.rig.period
        present = {key: x for key in ("kp", "ti", "td") if isinstance(x := getattr(block, key), float)}
        if not (guesses := survey.guesses(name)):
            late = present.get("ti", 40 * period) / 4
            guesses = {"kp": present.get("kp") or 1.0, "ti": 4 * late, "td": present.get("td") or late / 10}
        for key, value in present.items():
            least, most = {"kp": (30, 100), "ti": (100, 30), "td": (100, 5)}[key]
            low, high = min(guesses[key] / least, value or math.inf), max(guesses[key] * most, value)
            low, high = float(f"{low:.2g}"), float(f"{high:.2g}")
            place = (None, ("blocks", name, key))
            setting = Setting(f"{name}.{key}", [place], value, low, high, timed=key != "kp", may_vanish=key == "td")
            setting.guesses = _bolder(key, guesses[key])
            settings.append(setting)
    return settings


def add_guesses(survey: Survey, space: Space) -> None:
    """For the PIDs whose gain is among the named settings."""
    for name, columns in tuned_keys(space).items():
        for key, guess in survey.guesses(str(name)).items() if name in survey.pids and "kp" in columns else ():
            if key in columns:
                space.settings[columns[key]].guesses = _bolder(key, guess)


def _bolder(key: str, gentle: float) -> tuple[float, ...]:
    """From a gentle guess to the rule of Ziegler and Nichols."""
    return tuple(gentle * {"kp": 4, "ti": 0.5, "td": 1.5}[key] ** share for share in (0, 0.5, 1))


class Sensitivity:
    """The peak of 1 / |1 + L| for one PID as it is sampled, on the plant as it starts, with other loops open."""

    def __init__(self, survey: Survey, name: str, tuned: Columns) -> None:
        """Raises ValueError."""
        self.name, block, response = name, survey.pids[name], survey.of_pid(name)
        self._given = {key: getattr(block, key) for key in ("kp", "ti", "td", "derivative_filter")}
        if any(isinstance(value, Expression) for value in self._given.values()):
            raise ValueError("its gains are expressions")
        if response.decay is None:
            raise ValueError("the plant's step response keeps rippling, so it is not that of a linear plant")
        self._tuned, (pv, output) = tuned, survey.ends_of(name)
        stations = survey.rig.inputs[pv].station, survey.rig.outputs[output].station
        self._period = block.every or response.period
        held = max(self._period, *(station.every * response.period for station in stations))
        frequencies = np.geomspace(0.01 / (len(response.pulse) * response.period), math.pi / held, FREQUENCIES)
        # A value that is held over several scans is, to the plant, their mean.
        scans, back = round(held / response.period), np.exp(-1j * frequencies * response.period)
        hold = (1 - back**scans) / (scans * (1 - back))
        self._plant = response.at(frequencies) * hold * (1 if block.action == "heating" else -1)
        # From here on the delay turns L faster than these frequencies can follow, so any phase may occur.
        delay = response.period * (1 + np.argmax(response.pulse != 0))
        self._spinning = np.diff(frequencies, prepend=frequencies[0]) * delay > _FINEST_TURN
        self._difference = 1 - np.exp(-1j * frequencies * self._period)

    def of(self, rows: Numbers) -> Numbers:
        kp, ti, td, smoothing = (
            rows[:, [self._tuned[key]]] if key in self._tuned else np.full((len(rows), 1), value or 0.0)
            for key, value in self._given.items()
        )
        period, difference = self._period, self._difference
        reset = np.divide(period, ti, out=np.zeros_like(ti), where=ti > 0)
        distance = (
            1 + kp * (1 + reset / difference + td * difference / (period + td / smoothing * difference)) * self._plant
        )
        # Nyquist: the phase of 1 + L starts between -270 and 0 degrees or so, and must end near zero.
        below = distance.imag < 0
        turns = (np.diff(below.astype(np.int8)) * (distance.real[:, 1:] < 0)).sum(axis=1)
        turns -= np.angle(distance[:, 0]) > math.pi / 4
        nearest = np.where(self._spinning, 1 - np.abs(distance - 1), np.abs(distance)).min(axis=1)
        peak = _MARGIN / np.maximum(nearest, 1 / UNSTABLE)
        return np.where(
            (turns == 0) & (peak < UNSTABLE), peak, UNSTABLE * (1 + np.log1p(np.abs(distance)).mean(axis=1))
        )


def tuned_keys(space: Space) -> dict[str | int, Columns]:
    """For each block that has any."""
    blocks: dict[str | int, Columns] = {}
    for column, setting in enumerate(space.settings):
        for file, keys in setting.places:
            if not file and keys[0] == "blocks":
                blocks.setdefault(keys[1], {})[keys[2]] = column
    return blocks
