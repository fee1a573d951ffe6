"""A fuzzy system as a page: its gaps, its control surfaces, its sets and its rules."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate, in_its_universes, without_memory
from controllers.design.fuzzy.tabulation import axis, grid
from controllers.design.fuzzy.wording import linear_formula, sentence
from controllers.execution.fuzzy.gaps import Gap, instead
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import FuzzySet, Numbers, Output, System, Variable
from hil import pages

MOST_PAIRS = 6
MOST_POINTS = 201
_COLOURS = [[0, "#1f4e79"], [0.5, "#eeeeee"], [1, "#b08900"]]


def fuzzy_page(system: System, gaps: Sequence[Gap]) -> str:
    variables = [*system.inputs.values(), *system.outputs.values()]
    methods = f"and is {system.and_method.name.lower()}, or is {system.or_method.name.lower()}"
    parts = [
        pages.paragraph(f"{len(system.rules)} rules; {methods}. All values are in the units of the sets."),
        pages.table(map(_summary, variables), ("variable", "range", "scale", "")),
        pages.heading("Gaps"),
    ]
    if gaps:
        rows = [(gap.output, gap, instead(system.outputs[gap.output])) for gap in gaps]
        parts.append(pages.table(rows, ("no rule sets", "where", "there it"), abnormal=range(len(rows))))
    else:
        parts.append(pages.paragraph("None found: some rule fires for each output throughout the inputs' ranges."))
    parts += _surfaces(without_memory(in_its_universes(system)), gaps)
    for variable in variables:
        parts += [pages.heading(f"Sets of {variable.name}"), _sets(variable, list(system.inputs))]
    rules = "\n".join(sentence(rule, system) for rule in system.rules)
    return pages.page(system.name, [*parts, pages.heading("Rules"), pages.listing("As sentences", rules)])


def _summary(variable: Variable) -> tuple[str, ...]:
    span = "{:g} to {:g}".format(*variable.range) if variable.range else "any"
    notes = ["input"]
    if isinstance(variable, Output):
        notes = ["incremental output" if variable.incremental else "output"]
        notes.append(variable.defuzzifier.name.lower().replace("_", " "))
    notes += ["clipped"] * variable.clip + [f"{len(variable.levels)} levels"] * bool(variable.step)
    return variable.name, span, f"{variable.scale:g}", ", ".join(notes)


def _surfaces(system: System, gaps: Sequence[Gap]) -> Iterator[str]:
    names = list(system.inputs)
    middles = {name: float((values := axis(v, 3))[len(values) // 2]) for name, v in system.inputs.items()}
    for pair in islice(combinations(names, min(len(names), 2)), MOST_PAIRS):
        axes = [_thinned(axis(system.inputs[name], 61 if len(pair) == 2 else 401), len(pair)) for name in pair]
        inputs = np.tile(list(middles.values()), (len(cells := grid(axes)), 1))
        inputs[:, [names.index(name) for name in pair]] = cells
        held = {name: value for name, value in middles.items() if name not in pair}
        for output, values in zip(system.outputs, evaluate(system, inputs).T, strict=True):
            yield pages.heading(f"{output} against {' and '.join(pair)}")
            if held:
                yield pages.paragraph("With " + ", ".join(f"{name} at {x:g}" for name, x in held.items()) + ".")
            here = [
                [gap.spans.get(name, system.inputs[name].span) for name in pair]
                for gap in gaps
                if gap.output == output
                and all(low <= held[name] <= high for name, (low, high) in gap.spans.items() if name in held)
            ]
            titles = [{"title": {"text": pages.label(name)}} for name in (*pair, output)]
            yield _curve(axes[0], values, titles, here) if len(pair) == 1 else _surface(axes, values, titles, here)


def _thinned(values: Numbers, dimensions: int) -> Numbers:
    return values if dimensions == 1 else values[:: len(values) // MOST_POINTS + 1]


def _marks(gaps: list[list[tuple[float, float]]]) -> list[dict[str, Any]]:
    look = {"type": "rect", "line": {"color": pages.ABNORMAL, "width": 2}, "fillcolor": "rgba(198,40,40,.25)"}
    return [
        look
        | dict(zip(("x0", "x1", "y0", "y1"), (*spans[0], *(*spans, (0, 1))[1]), strict=True))
        | {"yref": "y" if len(spans) == 2 else "paper"}
        for spans in gaps
    ]


def _curve(x: Numbers, y: Numbers, titles: list[dict[str, Any]], gaps: list[list[tuple[float, float]]]) -> str:
    layout = {"xaxis": titles[0], "yaxis": titles[1], "height": 320, "shapes": _marks(gaps)}
    return pages.plot([{"x": x, "y": y, "mode": "lines"}], layout)


def _surface(
    axes: list[Numbers], values: Numbers, titles: list[dict[str, Any]], gaps: list[list[tuple[float, float]]]
) -> str:
    """A map, which needs no WebGL and shows the gaps, beside the same in relief."""
    data = {"x": axes[0], "y": axes[1], "z": values.reshape(len(axes[0]), -1).T, "colorscale": _COLOURS}
    scene = dict(zip(("xaxis", "yaxis", "zaxis"), titles, strict=True))
    layout = {
        "xaxis": titles[0] | {"domain": [0, 0.42]},
        "yaxis": titles[1],
        "scene": scene
        | {"domain": {"x": [0.52, 1]}, "aspectmode": "cube", "camera": {"eye": {"x": -1.3, "y": -1.7, "z": 0.9}}},
        "height": 460,
        "shapes": _marks(gaps),
    }
    flat = data | {"type": "heatmap", "colorbar": {"x": 0.43, "thickness": 12}}
    return pages.plot([flat, data | {"type": "surface", "showscale": False}], layout)


def _sets(variable: Variable, inputs: list[str]) -> str:
    if any(s.shape > Shape.SINGLETON for s in variable.sets.values()):
        return pages.table((name, _formula(s, inputs)) for name, s in variable.sets.items())
    traces, (low, high) = [], variable.span
    for name, s in variable.sets.items():
        # A point on either side of each corner keeps an upright edge upright.
        marks = [x + side * 1e-9 * (high - low) for x in s.landmarks if low < x < high for side in (-1, 0, 1)]
        x = variable.levels if variable.step else np.unique([*axis(variable, MOST_POINTS), *marks])
        y = s.grades(x)
        if s.crisp:
            x, y = np.repeat(s.parameters, 2), np.array([0.0, 1.0])
        mode = "lines+markers" if variable.step or s.crisp else "lines"
        traces.append({"x": x, "y": y, "name": pages.label(name), "mode": mode})
    layout = {"height": 250, "showlegend": True, "yaxis": {"range": [-0.03, 1.05], "title": {"text": "grade"}}}
    return pages.plot(traces, layout)


def _formula(fuzzy_set: FuzzySet, inputs: list[str]) -> str:
    if fuzzy_set.formula:
        return fuzzy_set.formula.text
    if not fuzzy_set.crisp or fuzzy_set.shape == Shape.BELIEF:
        return f"{fuzzy_set.shape.name.lower()} {list(fuzzy_set.parameters)}"
    return linear_formula(fuzzy_set.parameters, inputs)
