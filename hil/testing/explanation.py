"""Why a scenario failed, from its record: the values at that moment, a plot, and what had happened before."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hil.diagnosis import value_text
from hil.records.record import Event, Record, Rows
from hil.rig.rig import Rig
from hil.testing.sketch import PENS, sketch

MOST_PLOTTED, MOST_EVENTS = 3, 12
BEFORE, AFTER = 0.1, 0.05
"""The shares of a run that are plotted on each side of a failure."""


def explanation(rig: Rig, record: Record) -> str:
    result = record.facts["result"]
    failed = {f"{v['expectation']}: {v['detail']}": v for v in result["expectations"] if not v["passed"]}
    lines = []
    for number, problem in enumerate(result["problems"]):
        lines.append(problem)
        if (verdict := failed.get(problem)) and verdict["time"] is not None:
            lines += [f"  {line}" for line in _evidence(rig, record, verdict, plotted=number < MOST_PLOTTED)]
    until = min((v["time"] for v in failed.values() if v["time"] is not None), default=math.inf)
    return "\n".join([*lines, *diary(event for event in record.events() if event.time <= until + 1e-9)])


def diary(events: Iterable[Event]) -> list[str]:
    lines = [f"{e.time:>12.10g} s  {e.kind:<7} {e.text}" for e in events if e.kind not in ("start", "end")]
    return ["what came before:", *lines[-MOST_EVENTS:]] if lines else []


def readings(values: Mapping[str, float], units: Mapping[str, str]) -> str:
    return ", ".join(value_text(name, value, units.get(name, "")) for name, value in values.items())


def _evidence(rig: Rig, record: Record, verdict: dict[str, Any], plotted: bool) -> Iterator[str]:
    names = [name for name in dict.fromkeys(_signals(rig, verdict["names"])) if name in record.columns[1:]]
    if not names:
        return
    duration, units = record.summary()["duration"], record.facts["units"]
    time = min(verdict["time"], duration)
    start = min(
        time - max(BEFORE * duration, 5 * rig.period), math.inf if verdict["since"] is None else verdict["since"]
    )
    times, *columns = _between(record, names, start, time + max(AFTER * duration, rig.period))
    if not len(times):
        return
    series, at = dict(zip(names, columns, strict=True)), np.abs(times - time).argmin()
    yield f"at {time:g} s: {readings({name: values[at] for name, values in series.items()}, units)}"
    panels = defaultdict(list)
    for name in names if plotted else ():
        panels[units.get(name) or name].append(name)
    for members in list(panels.values())[:MOST_PLOTTED]:
        yield from sketch(times, {name: series[name] for name in members[: len(PENS)]}, units.get(members[0], ""), time)


def _signals(rig: Rig, names: Iterable[str]) -> Iterator[str]:
    """An interlock stands for what it reads, and a device for its tags."""
    names = list(names)
    for name in names:
        if name in rig.interlocks:
            yield from map(rig.circuit.spelled, rig.interlocks[name].when.reads)
        elif (station := rig.equipment.stations.get(name)) and set(names) <= {name}:
            yield from (tag.name for tags in (station.inputs, station.outputs) for tag in tags[: len(PENS)])
        else:
            yield rig.circuit.spelled(name)


def _between(record: Record, names: list[str], start: float, end: float) -> Rows:
    """Time and some signals, one in each row."""
    return np.concatenate([np.empty((0, 1 + len(names))), *record.blocks(["time", *names], start, end)]).T
