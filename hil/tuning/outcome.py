"""A tuning's result beside what the rig had: as JSON, as tables, and as a page with plots."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from controllers.execution.expressions.syntax import parse
from hil import pages
from hil.errors import Failure, Mistake
from hil.records.trends import thinned
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.simulation import Simulation
from hil.tuning.case import Case
from hil.tuning.costs import FAILING, FRAGILE, summed
from hil.tuning.loops import UNSTABLE
from hil.tuning.tuner import USUAL_MS, Assessment, Tuner

MOST_PLOTTED = 12
Table = list[list[str]]


class Outcome:
    def __init__(self, tuner: Tuner, before: Assessment) -> None:
        self._tuner, self.before, self.values = tuner, before, tuner.best
        try:
            self.after = tuner.assess(self.values)
        except Mistake as mistake:
            raise Failure("the rig refuses the best settings found. Narrow their bounds.", *mistake.messages) from None
        present, space = tuner.space.column("present"), tuner.space
        within = ((space.column("low") <= present) | (present == 0)) & (present <= space.column("high"))
        self.improved = self.after.rank < before.rank or not within.all()
        if not self.improved:
            self.after, self.values = before, present

    def faults(self) -> list[str]:
        """What is still wrong with the result."""
        most = self._tuner.most_ms
        found = [f"{_title(case)}: {verdict}" for case, verdict in self.after.failures]
        found += [f"{name}: its Ms is {_ms(x)}, and may be {most:g}" for name, x in self.after.ms.items() if x > most]
        return found + ["the cost has no value: a signal in it is always bad"] * (not math.isfinite(self.after.cost))

    def notes(self) -> list[str]:
        cause = "had too high an Ms" if self.before.rank >= FRAGILE else "failed" if self.before.failures else None
        dearer = f"the cost has risen, since the rig's own settings {cause or 'lie outside the bounds'}"
        notes = [dearer] * (self.after.cost > self.before.cost)
        if any(case.variation for case, _ in self.after.failures):
            notes.append("if the plant cannot vary so far, lower gain and delay under [tune], or give --nominal")
        for setting, value in zip(self._tuner.space.settings, self.values, strict=True):
            if setting.may_vanish and value and not setting.present:
                pid = setting.name.removesuffix(".td")
                notes.append(
                    f"{pid} now has derivative action, which passes more noise to its output. "
                    f"To keep it out, give --setting {pid}.kp --setting {pid}.ti --ms {USUAL_MS}"
                )
        return notes + [
            f"{setting.name} has ended at its bound, {setting.shown(value)}"
            for setting, value in zip(self._tuner.space.settings, self.values, strict=True)
            if value in (setting.low, setting.high) and value != setting.present and not setting.in_text
        ]

    def as_json(self) -> dict[str, Any]:
        settings = {
            s.name: {"before": _value(s, s.present), "after": _value(s, x), "low": s.low, "high": s.high}
            for s, x in zip(self._tuner.space.settings, self.values.tolist(), strict=True)
        }
        return {"settings": settings, "before": self._side(self.before), "after": self._side(self.after)}

    def _side(self, side: Assessment) -> dict[str, Any]:
        cases = [
            {
                "scenario": case.scenario.path.stem,
                "variation": case.variation or None,
                "measures": {str(term): _finite(x) for term, x in zip(case.terms, readings, strict=False)},
            }
            for case, readings in zip(self._tuner.cases, side.readings, strict=True)
        ]
        ms = {name: peak if peak < UNSTABLE else None for name, peak in side.ms.items()}
        return {"cost": _finite(side.cost), "passed": not side.failures, "ms": ms, "cases": cases}

    def settings(self) -> Table:
        return [["setting", "before", "after", "searched"]] + [
            [s.name, s.shown(s.present), s.shown(x), f"{s.shown(s.low)} to {s.shown(s.high)}"]
            for s, x in zip(self._tuner.space.settings, self.values, strict=True)
            if x != s.present or not s.in_text
        ]

    def scores(self, every_term: bool) -> Table:
        sides = self.before, self.after
        rows = [["score", "before", "after"], ["cost", *(f"{side.cost:.5g}" for side in sides)]]
        for case, *readings in zip(self._tuner.cases, *(side.readings for side in sides), strict=True):
            rows.append([f"  {_title(case)}", *(f"{summed(case.terms, x[np.newaxis])[0]:.5g}" for x in readings)])
            for index, term in enumerate(case.terms if every_term and not case.variation else ()):
                rows.append([f"    {term}", *(f"{x[index]:.5g}" for x in readings)])
        rows += [[f"Ms of {name}", *(_ms(side.ms[name]) for side in sides)] for name in self.after.ms]
        return [*rows, ["failed expectations and trips", *(str(len(side.failures)) for side in sides)]]

    def page(self, summary: str) -> str:
        parts = [pages.paragraph(summary), *(pages.paragraph(text, abnormal=True) for text in self.faults())]
        for case in [case for case in self._tuner.cases if not case.variation][:MOST_PLOTTED]:
            parts += [pages.heading(_title(case)), *self._plots(case)]
        for title, (header, *rows) in {"Scores": self.scores(True), "Settings": self.settings()}.items():
            parts += [pages.heading(title), pages.table(rows, header)]
        history = [cost if cost < FAILING / 2 else None for cost in self._tuner.search.history]
        axes = {"xaxis": {"title": {"text": "generation"}}, "yaxis": {"title": {"text": "least cost"}}}
        parts += [pages.heading("The search"), pages.plot([{"y": history, "mode": "lines"}], axes | {"height": 260})]
        return pages.page(f"Tuning of {self._tuner.rig.name}", parts)

    def _plots(self, case: Case) -> Iterator[str]:
        """One for each unit among the signals that are scored, and the outputs."""
        rig, units = self._tuner.rig, self._tuner.rig.units | case.lanes.setup.emulation.units
        read = [
            rig.circuit.spelled(name) for term in case.terms if not term.is_chatter for name in parse(term.text).reads
        ]
        names = [name for name in dict.fromkeys([*read, *rig.outputs]) if name in rig.program.columns][:MOST_PLOTTED]
        panels: dict[str, list[dict[str, Any]]] = {}
        time_axis, seconds = pages.time_axis(case.lanes.setup.scenario.keys.duration)
        for when, values in (("before", None), ("after", self.values if self.improved else None)):
            run = Simulation(Rig(case.source(values)), Scenario(case.scenario))
            columns = list(run.rig.program.columns)
            rows = thinned(run.run(), run.scenario.last_scan + 1, [0, *map(columns.index, names)])
            for index, name in enumerate(names):
                if name in rig.setpoints and when == "before":
                    continue
                colour = pages.COLOURS[index % len(pages.COLOURS)]
                trace = {"x": rows[:, 0] / seconds, "y": rows[:, 1 + index], "mode": "lines"}
                trace |= {"name": pages.label(name if name in rig.setpoints else f"{name}, {when}")}
                trace |= {"line": {"color": colour, "width": 1.5}, "opacity": 0.35 if when == "before" else 1}
                role = "outputs" if name in rig.outputs else "scored"
                panels.setdefault(", ".join(filter(None, [role, units.get(name)])), []).append(trace)
        for title, traces in panels.items():
            axes = {"xaxis": time_axis, "yaxis": {"title": {"text": pages.label(title)}}}
            yield pages.plot(traces, axes | {"height": 300, "hovermode": "x unified", "showlegend": True})


def _title(case: Case) -> str:
    return ", ".join(filter(None, [case.scenario.path.stem, case.variation]))


def _ms(peak: float) -> str:
    return f"{peak:.3f}" if peak < UNSTABLE else "unstable"


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _value(setting: Any, number: float) -> str | float | None:
    return setting.shown(number) if setting.choices else _finite(number)
