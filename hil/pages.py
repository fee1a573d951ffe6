"""Self-contained HTML pages with plots. They need no network, and users' text stays text in them."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

COLOURS = ["#1f4e79", "#7a7a7a", "#2a9d8f", "#8e6bbf", "#b08900", "#4fa3d1", "#333333", "#6b8e23"]
ABNORMAL = "#c62828"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fafafa; max-width: 1100px;
       margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2 { font-size: 1.1em; margin-top: 1.8em }
table { border-collapse: collapse } td, th { text-align: left; padding: .2em 1.2em .2em 0; vertical-align: top }
th { color: #555; font-weight: 500 } tr + tr > * { border-top: 1px solid #e4e4e4 }
td:first-child { white-space: nowrap } .abnormal { color: #c62828; font-weight: 600 }
pre { background: #f0f0f0; padding: 1em; overflow-x: auto }
"""


def page(title: str, parts: Iterable[str]) -> str:
    """A whole page, from the pieces that the functions below make."""
    from plotly.offline import get_plotlyjs

    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script></head>"
        f"<body><h1>{escape(title)}</h1>{''.join(parts)}</body></html>"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str, abnormal: bool = False) -> str:
    return f"<p{' class=abnormal' * abnormal}>{escape(text)}</p>"


def listing(title: str, text: str) -> str:
    return f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>"


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), abnormal: Iterable[int] = ()) -> str:
    """`abnormal` are the numbers of the rows to show in colour."""
    marked = set(abnormal)
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}</th>" for cell in header) + "</tr>"] if header else []
    for number, row in enumerate(rows):
        cells = "".join(f"<td>{escape(str(cell))}</td>" for cell in row)
        lines.append(f"<tr{' class=abnormal' * (number in marked)}>{cells}</tr>")
    return f"<table>{''.join(lines)}</table>"


def label(text: str) -> str:
    """Users' text for a title or a legend of a plot, where plotly would read tags."""
    return escape(text, quote=False)


def time_axis(span: float) -> tuple[dict[str, Any], float]:
    """The layout of an axis that is so many seconds long, and the seconds in its unit."""
    unit, seconds = ("h", 3600) if span > 4 * 3600 else ("min", 60) if span > 300 else ("s", 1)
    return {"title": {"text": f"time, {unit}"}}, seconds


def plot(traces: Sequence[dict[str, Any]], layout: dict[str, Any]) -> str:
    """A plotly figure from its plain description. Values may be numpy arrays, and NaN leaves a gap."""
    look = {"colorway": COLOURS, "paper_bgcolor": "#fafafa", "margin": {"t": 30, "r": 20, "b": 45, "l": 65}}
    # By default plotly offers a button that uploads the plant's data to its own site.
    config = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
    figure = {"data": traces, "layout": look | layout, "config": config}
    text = json.dumps(figure, default=np.ndarray.tolist).replace("<", "\\u003c")
    return f"<div></div><script>Plotly.newPlot(document.currentScript.previousSibling, {text})</script>"
