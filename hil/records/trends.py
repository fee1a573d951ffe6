"""Plots of signals against time, thinned so that a spike or a bad spell still shows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hil import pages
from hil.records.extremes import level_for
from hil.records.record import Record, Rows

BUCKETS = 1500
MOST_SIGNALS = 60
MOST_MARKS = 40


def thinned(blocks: Iterable[Rows], scans: int, keep: Sequence[int]) -> Rows:
    """The kept columns, with each bucket of scans as its lowest and highest values. Time must come first."""
    size = math.ceil(scans / BUCKETS) if scans > 2 * BUCKETS else 1
    done, held, count = [], [np.empty((0, len(keep)))], 0
    for rows in blocks:
        held.append(rows[:, keep])
        count += len(rows)
        if count >= size > 1:
            joined, whole = np.concatenate(held), count // size * size
            done.append(_extremes(joined[:whole].reshape(-1, size, len(keep))))
            held, count = [joined[whole:]], count - whole
    rest = np.concatenate(held)
    return np.concatenate([*done, _extremes(rest[None]) if size > 1 and count else rest])


def _extremes(buckets: Rows) -> Rows:
    """For each bucket: its two extremes, in the order of its trend, then its last value or, if any was bad, a gap."""
    low, high, last = np.fmin.reduce(buckets, axis=1), np.fmax.reduce(buckets, axis=1), buckets[:, -1]
    falling = last < buckets[:, 0]
    ending = np.where(np.isnan(buckets).any(axis=1), np.nan, last)
    points = np.stack([np.where(falling, high, low), np.where(falling, low, high), ending], axis=1)
    points[:, 1, 0] = (low[:, 0] + high[:, 0]) / 2
    return points.reshape(-1, buckets.shape[2])


def _points(record: Record, names: Sequence[str]) -> Rows:
    """Time and these signals, with NaN where one was bad or nothing was recorded."""
    span, points = (record.first, record.last), 2 * BUCKETS
    time, low, high = np.empty(0), *[np.empty((len(names), 0))] * 2
    if record.scans:
        found = record.extremes(names, level_for((record.last - record.first) / points, record.period), *span)
        time, low, high = found.drawn(*span, points)
    if np.array_equal(low, high, equal_nan=True):
        return np.vstack([time, low]).T
    falling = np.diff(low, axis=1, prepend=low[:, :1]) < 0
    pairs = np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=2)
    return np.vstack([time.repeat(2), pairs.reshape(len(names), -1)]).T


def trends(record: Record, marks: Sequence[float] = ()) -> str:
    """One panel for each unit, on one time axis. `marks` are times at which something went wrong."""
    columns, units = record.columns, record.units
    ranked = sorted(range(1, len(columns)), key=lambda i: columns[i] not in ("armed", "tripped"))
    keep = [0, *sorted(ranked[:MOST_SIGNALS])]
    rows = _points(record, [columns[column] for column in keep[1:]])
    panels: defaultdict[str, list[int]] = defaultdict(list)
    for index, column in enumerate(keep[1:], 1):
        name = columns[column]
        panels["state" if name.partition(".")[0] in ("armed", "tripped") else units.get(name) or name].append(index)
    time_axis, seconds = pages.time_axis(rows[-1, 0] if len(rows) else 0.0)
    order = sorted(panels, key=lambda title: (title not in units.values(), title != "state"))
    heights = [260 if title in units.values() else 110 for title in order]
    layout: dict[str, Any] = {
        "height": sum(heights) + 80,
        "hovermode": "x unified",
        "xaxis": time_axis | {"anchor": f"y{len(order)}" if len(order) > 1 else "y"},
        "shapes": [
            {"type": "line", "x0": t / seconds, "x1": t / seconds, "yref": "paper", "y0": 0, "y1": 1}
            | {"line": {"color": pages.ABNORMAL, "width": 1}}
            for t in marks[:MOST_MARKS]
        ],
    }
    traces, top = [], sum(heights)
    for number, (title, height) in enumerate(zip(order, heights, strict=True), 1):
        axis = str(number) if number > 1 else ""
        domain = [(top - height + 20) / sum(heights), top / sum(heights)]
        layout[f"yaxis{axis}"] = {
            "title": {"text": pages.label(title), "font": {"size": 12}},
            "domain": domain,
        }
        top -= height
        for index in panels[title]:
            # The plant's true value would hide the reading that lies under it.
            beside = columns[keep[index]].startswith("plant.") and len(panels[title]) > 1
            style = {"width": 1, "dash": "dot"} if beside else {"width": 1.5}
            line = {
                "x": np.round(rows[:, 0] / seconds, 9),
                "y": rows[:, index],
                "mode": "lines",
                "line": style,
            }
            traces.append(line | {"name": pages.label(columns[keep[index]]), "yaxis": f"y{axis}"})
    left_out = len(columns) - len(keep)
    return pages.plot(traces, layout) + (
        pages.paragraph(f"{left_out} more signals are in the export.") if left_out else ""
    )
