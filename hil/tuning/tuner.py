"""A tuning: the cases that a plan calls for, and the search over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from controllers.design.genetic import Recipe, Search
from controllers.design.genetic.selection import Numbers
from controllers.execution.compiler.loops import PACKED
from controllers.execution.durations import spell_duration
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.simulation import Setup
from hil.tuning.case import Case, varied
from hil.tuning.costs import FRAGILE, ranked, summed, terms_of
from hil.tuning.lanes import Lanes
from hil.tuning.loops import Sensitivity, Survey, add_guesses, tuned_keys, usual_settings
from hil.tuning.naming import space_of
from hil.tuning.plan import Plan, Trial
from hil.tuning.slots import Slots, find_slots, samples
from hil.tuning.workers import Workers
from hil.verdict import Verdict

USUAL_MS = 1.7
MOST_LANES = 64


@dataclass(frozen=True)
class Assessment:
    """Of one set of settings, from rigs that are built as `hil sim` builds them."""

    cost: float
    rank: float
    """The cost that the search goes by, in which failures count."""
    readings: list[Numbers]
    failures: list[tuple[Case, Verdict]]
    ms: dict[str, float]


class Tuner:
    def __init__(self, plan: Plan) -> None:
        self.plan, keys = plan, plan.keys
        surveys = [Survey(Setup(Rig(trial.rig), Scenario(trial.scenario))) for trial in plan.trials]
        self.rig = surveys[0].rig
        self.space = space_of(self.rig, keys.settings)
        if keys.settings:
            add_guesses(surveys[0], self.space)
        else:
            self.space.settings = usual_settings(surveys[0])
        self._check_settings()
        self.notes: list[str] = []
        self.most_ms = keys.ms or (math.inf if keys.settings else USUAL_MS)
        self._loops = list(self._sensitivities(surveys)) if math.isfinite(self.most_ms) else []
        self._slots: dict[str, Slots | None] = {}
        self.cases = [case for both in zip(plan.trials, surveys, strict=True) for case in self._cases(*both)]
        self.search = Search(
            self.space.column("low"),
            self.space.column("high"),
            Recipe.model_construct(**{name: getattr(keys, name) for name in Recipe.model_fields}),
            start=self.space.starts(),
            logarithmic=self.space.column("logarithmic"),
            whole=self.space.column("whole"),
        )

    @property
    def best(self) -> Numbers:
        return self.space.tidied(self.search.best[np.newaxis])[0]

    def costs(self, workers: Workers) -> Numbers:
        """Of the search's next generation. Those whose Ms is too high need no run."""
        rows = self.space.tidied(self.search.ask())
        peaks = np.max([np.ones(len(rows)), *(loop.of(rows) for loop in self._loops)], axis=0)
        costs, robust = FRAGILE * peaks, peaks <= self.most_ms
        if len(rows := rows[robust]):
            # Whole packs, in as few pieces as keep every worker busy.
            pieces = math.lcm(workers.count, len(self.cases)) // len(self.cases)
            size = min(PACKED * math.ceil(len(rows) / pieces / PACKED), MOST_LANES)
            shares = [rows[at : at + size] for at in range(0, len(rows), size)]
            results = workers.map(Case.score, [(case, share) for case in self.cases for share in shares])
            costs[robust] = self._joined([np.vstack(list(islice(results, len(shares)))) for _ in self.cases])[1]
        return costs

    def assess(self, values: Numbers | None) -> Assessment:
        """Of some settings, or of the rig as it is. Raises Mistake if the rig refuses them."""
        runs = [(case.lanes if values is None else case.built(values)).alone() for case in self.cases]
        cost, rank = (float(x[0]) for x in self._joined([readings for readings, _ in runs]))
        row = np.nan_to_num(self.space.column("present") if values is None else values)[np.newaxis].astype(float)
        ms: dict[str, float] = {}
        for loop in self._loops:
            ms[loop.name] = max(ms.get(loop.name, 0.0), float(loop.of(row)[0]))
        failures = [
            (case, verdict)
            for case, (_, verdicts) in zip(self.cases, runs, strict=True)
            for verdict in verdicts
            if not verdict.passed and (not case.variation or verdict.expectation == "unexpected trip")
        ]
        if (peak := max(ms.values(), default=1.0)) > self.most_ms:
            rank = FRAGILE * peak
        return Assessment(cost, rank if math.isfinite(rank) else math.inf, [r[0] for r, _ in runs], failures, ms)

    def _joined(self, readings: list[Numbers]) -> tuple[Numbers, Numbers]:
        """The plain costs, and those in which failures count."""
        with np.errstate(all="ignore"):
            costs = np.zeros(len(readings[0]))
            for case, own in zip(self.cases, readings, strict=True):
                costs += case.weight * summed(case.terms, own)
            return costs, ranked(costs, np.sum([own[:, -1] for own in readings], axis=0))

    def _check_settings(self) -> None:
        if not self.space.settings:
            raise Mistake(f"{self.rig.source.path.name} has no PID. Name what to tune, as in --setting follow.scale.")
        for source in (trial.rig for trial in self.plan.trials):
            for setting in self.space.settings:
                for file, keys in setting.places:
                    where = tuple(key for key in keys if isinstance(key, str))
                    if not file and source.layer and source.origin(where) and source.is_override(where):
                        raise Mistake(f"{source.layer[0]} overrides {setting.name}, so tuning it would have no effect.")

    def _sensitivities(self, surveys: list[Survey]) -> Iterator[Sensitivity]:
        tuned = tuned_keys(self.space)
        names = [name for name in surveys[0].pids if name in tuned]
        if self.plan.keys.ms and not names:
            raise Mistake("ms bounds the PIDs that are tuned, and there are none. Leave it out.")
        distinct = {repr(survey.rig.source.tables): survey for survey in surveys}.values()
        for name in names:
            try:
                yield from [Sensitivity(survey, name, tuned[name]) for survey in distinct]
            except ValueError as error:
                if self.plan.keys.ms:
                    raise Mistake(f"ms: it cannot be worked out for {name}: {error}. Leave it out.") from None
                self.notes.append(f"the Ms of {name} is not bounded, since it cannot be worked out: {error}")

    def _cases(self, trial: Trial, survey: Survey) -> list[Case]:
        variations = self._variations(survey)
        terms, weight = terms_of(survey.setup, trial.keys), trial.keys.weight / (1 + len(variations))
        nominal = Case(trial.scenario, trial.rig, terms, self.space, None, weight)
        nominal.lanes = Lanes(survey.setup, terms, expectations=True)
        # The plants' slots come after the rig's, so cases that differ only in those share the answer.
        if (key := repr(trial.rig.tables | {"emulator": None})) not in self._slots:
            self._slots[key] = self._slots_of(nominal)
        nominal.slots = self._slots[key]
        others = [replace(nominal, rig=varied(trial.rig, keys), variation=name) for name, keys in variations.items()]
        return [nominal, *others]

    def _slots_of(self, case: Case) -> Slots | None:
        slots = find_slots(self.space, case.lanes.setup)
        if slots and case.lanes.steered:
            # A desk may go by what the rig file says, and not by the arena.
            row = samples(self.space)[:1]
            if not np.array_equal(case.lanes.score(row, slots), case.built(row[0]).alone()[0], equal_nan=True):
                return None
        return slots

    def _variations(self, survey: Survey) -> dict[str, list[str]]:
        """Each with its name and its overrides."""
        keys, rig = self.plan.keys, survey.rig
        later = {name: keys.delay * survey.dead_time(name) for name in survey.drives} if keys.delay else {}
        variations: dict[str, list[str]] = {}
        for gain in dict.fromkeys((keys.gain, 1 / keys.gain)) if rig.plants and (later or keys.gain > 1) else ():
            name = f"gain x {gain:.3g}" + f", {spell_duration(max(later.values(), default=0))} later" * bool(later)
            variations[name] = [
                f"{'.'.join(plant.where)}.drive_gain={plant.keys.drive_gain * gain!r}" for plant in rig.plants.values()
            ]
            for output, more in later.items():
                plant = survey.drives[output]
                delay = plant.keys.delay_of(output) + more
                variations[name].append(f'{".".join(plant.where)}.drive_delay.{output}="{delay:.3g} s"')
        return variations
