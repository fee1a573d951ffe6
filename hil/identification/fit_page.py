"""The page that shows a model beside its log."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from controllers.design.identification.study import Study
from controllers.design.identification.trace import Array
from hil import pages
from hil.files import write_text
from hil.identification.description import Line
from hil.records.trends import thinned

_BLOCK = 100_000


def write_fit_page(
    path: Path,
    title: str,
    time: Array,
    study: Study[Any],
    names: Sequence[str],
    lines: Sequence[Line],
    notes: Sequence[str],
) -> None:
    """`names` are the inputs' and then the output's."""
    trace, (time_axis, seconds) = study.trace, pages.time_axis(time[-1])

    def block(at: slice) -> Array:
        blind = np.where(np.arange(at.start, at.stop) < study.split, np.nan, study.blind_run[at])
        signals = [trace.output[at], study.run[at], blind, trace.output[at] - study.run[at], *trace.inputs[:, at]]
        rows = np.column_stack([time[at] / seconds, *signals])
        rows[[part.start - at.start for part in trace.stretches[1:] if at.start <= part.start < at.stop], 1:] = np.nan
        return rows

    blocks = (block(slice(start, min(start + _BLOCK, len(trace)))) for start in range(0, len(trace), _BLOCK))
    x, *columns = thinned(blocks, len(trace), range(5 + len(trace.inputs))).T
    grey, blue, green = pages.COLOURS[1], pages.COLOURS[0], pages.COLOURS[2]
    looks: list[tuple[str, str, dict[str, Any]]] = [
        (names[-1], "y", {"color": grey, "width": 1}),
        ("model, running free", "y", {"color": blue}),
        ("fitted without the shaded part", "y", {"color": green, "dash": "dash"}),
        ("error", "y2", {"color": grey, "width": 1}),
        *((name, "y3", {"shape": "hv"}) for name in names[:-1]),
    ]
    traces = [
        {"x": x, "y": y, "name": pages.label(name), "yaxis": axis, "mode": "lines", "line": line}
        for y, (name, axis, line) in zip(columns, looks, strict=True)
    ]
    held = {"x0": time[study.split] / seconds, "x1": time[-1] / seconds, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "height": 680,
        "hovermode": "x unified",
        "legend": {"orientation": "h", "y": 1.07},
        "xaxis": time_axis | {"anchor": "y3"},
        "yaxis": {"domain": [0.45, 1], "title": {"text": pages.label(names[-1])}},
        "yaxis2": {"domain": [0.25, 0.41], "title": {"text": "error"}},
        "yaxis3": {"domain": [0, 0.21], "title": {"text": "input"}},
        "shapes": [held | {"type": "rect", "fillcolor": green, "opacity": 0.08, "line": {"width": 0}}],
    }
    write_text(path, pages.page(title, [pages.table(lines), *map(pages.paragraph, notes), pages.plot(traces, layout)]))
