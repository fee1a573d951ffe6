"""A scenario over many plants and seeds. Each run is `hil sim` with some `--set` options."""

import contextlib
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from controllers.execution.block import Duration, Section
from controllers.execution.durations import parse_duration
from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.rig.editing import duration_text, rounded
from hil.rig.review import Review
from hil.rig.rig import EmulatedPlant, Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.simulation import Setup
from hil.tuning.case import varied
from hil.tuning.costs import Term, summed, terms_of
from hil.tuning.lanes import COMPILING, Lanes
from hil.tuning.loops import Survey
from hil.tuning.plan import Costs, Tune, flattened, from_options, is_duration
from hil.tuning.workers import Workers

RUNS_A_JOB = 4
_SHARE = re.compile(r"\s*(?:±|\+/?-)?\s*(\d+(?:\.\d*)?)\s*%\s*")
_HOW = 'Write a range such as [4000, 8000] or ["2 s", "9 s"], or a share of its value such as "20 %".'


class CampaignSection(Section):
    """`[campaign]`, in a scenario"""

    runs: int = Field(100, ge=1, le=100_000)
    """How many, each with its own noise."""
    seed: int = Field(0, ge=0)
    """It fixes the plants and the noise."""
    vary: Annotated[dict[str, Any], BeforeValidator(flattened)] | None = None
    """Keys of the plant, each with `[low, high]` or a share such as "20 %". By default, the gain and the delay, as far
    as `hil tune` varies them."""
    cost: Costs = []
    """What ranks the runs that pass, as in `[tune]`. By default that table's, or the PIDs' IAE."""
    start: Duration | None = Field(None, alias="from")
    """When scoring starts."""
    until: Duration | None = None
    """When scoring ends."""


@dataclass(frozen=True)
class Range:
    key: str
    low: float
    high: float
    timed: bool = False
    whole: bool = False

    def at(self, share: float) -> str:
        value = self.low + share * (self.high - self.low)
        if self.whole:
            return f"{self.key}={int(self.low + share * (self.high - self.low + 1) // 1)}"
        digits = 3 + max(round(np.log10(max(abs(self.low), abs(self.high), 1e-300) / (self.high - self.low))), 1)
        return f"{self.key}={duration_text(value, digits) if self.timed else rounded(value, digits)}"


@dataclass(frozen=True)
class Run:
    number: int
    overrides: list[str]
    cost: float | None
    fault: float
    """Zero if it passed, and otherwise higher the longer it failed or the sooner it tripped."""
    failures: list[tuple[str, str]]
    """Each with its expectation and what happened."""


class Campaign:
    def __init__(self, path: Path, rig: Path | None, overrides: Sequence[str], options: dict[str, Any]) -> None:
        self._scenario, review = (source := Source(path)), Review(source)
        self._rig = Scenario(source).rig_source(rig, overrides)
        keys = review.read(CampaignSection, ("campaign",), source.tables.get("campaign", {}))
        tune = review.read(Tune, ("tune",), source.tables.get("tune", {}))
        review.conclude()
        assert keys and tune
        given = from_options(CampaignSection, options)
        self.keys = keys = keys.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})
        setup = Setup(Rig(self._rig), Scenario(source))
        if not (plants := list(setup.rig.plants.values())):
            raise Mistake(f'{self._rig.path.name} has no plant. Add [emulator], with a key such as plant = "oven".')
        self._plants, self._terms = plants, list[Term]()
        tune = tune.model_copy(update={k: getattr(keys, k) for k in keys.model_fields_set & {"cost", "start", "until"}})
        with contextlib.suppress(*[Mistake] * (not tune.model_fields_set & {"cost", "start", "until"})):
            self._terms = [term for term in terms_of(setup, tune) if not term.is_chatter]
        if keys.vary is None:
            self.ranges = list(_usual(Survey(setup), tune))
        else:
            self.ranges = [_range(plants, name, span) for name, span in keys.vary.items()]
        for share in (0.0, 1 - 1e-9):
            Setup(Rig(varied(self._rig, [span.at(share) for span in self.ranges])), Scenario(source))
        self._command = ["hil", "sim", str(path), *["--rig", str(rig)] * bool(rig)]

    def run(self, workers: Workers) -> Iterator[Run]:
        """The plants are a Latin hypercube, so that even a few runs cover each range."""
        count, random = self.keys.runs, np.random.default_rng(self.keys.seed)
        shares = [(random.permutation(count) + random.random(count)) / count for _ in self.ranges]
        seeds = random.integers(1, 10**9, count).tolist()
        runs = [
            (n + 1, [span.at(share[n]) for span, share in zip(self.ranges, shares, strict=True)] + self._seeded(seed))
            for n, seed in enumerate(seeds)
        ]
        jobs = [(self._scenario, self._rig, self._terms, runs[n : n + RUNS_A_JOB]) for n in range(0, count, RUNS_A_JOB)]
        for done in workers.map(play, jobs):
            yield from done

    def again(self, run: Run) -> str:
        """The command that repeats a run."""
        return shlex.join(
            [*self._command, *(x for key in (*self._rig.overrides, *run.overrides) for x in ("--set", key))]
        )

    def _seeded(self, seed: int) -> list[str]:
        return [f"{'.'.join(plant.where)}.seed={seed}" for plant in self._plants]


def play(scenario: Source, rig: Source, terms: list[Term], runs: list[tuple[int, list[str]]]) -> list[Run]:
    done = []
    for number, overrides in runs:
        try:
            with COMPILING:
                setup = Setup(Rig(varied(rig, overrides)), Scenario(scenario))
        except Mistake as mistake:
            raise Mistake(f"the plant refuses {', '.join(overrides)}. Narrow the ranges.", *mistake.messages) from None
        readings, verdicts = Lanes(setup, terms, expectations=True).alone()
        cost = float(summed(terms, readings)[0]) if terms else np.nan
        failures = [(verdict.expectation, verdict.detail) for verdict in verdicts if not verdict.passed]
        done.append(Run(number, overrides, cost if np.isfinite(cost) else None, float(readings[0, -1]), failures))
    return done


def worst_first(runs: list[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (-run.fault, -(run.cost or 0.0)))


def causes(runs: list[Run]) -> dict[str, int]:
    """In how many runs each expectation failed."""
    return dict(Counter(cause for run in runs for cause in dict(run.failures)).most_common())


def _usual(survey: Survey, tune: Tune) -> Iterator[Range]:
    for plant in survey.rig.plants.values() if tune.gain > 1 else ():
        gain = plant.keys.drive_gain
        yield Range(f"{'.'.join(plant.where)}.drive_gain", gain / tune.gain, gain * tune.gain)
    for output, plant in survey.drives.items() if tune.delay else ():
        if more := tune.delay * survey.dead_time(output):
            delay = plant.keys.delay_of(output)
            yield Range(f"{'.'.join(plant.where)}.drive_delay.{output}", delay, delay + more, timed=True)


def _range(plants: list[EmulatedPlant], name: str, span: Any) -> Range:
    tables = {".".join(plant.where): plant for plant in plants}
    table = next((table for table in tables if name.startswith(f"{table}.")), next(iter(tables)))
    key, plant = name.removeprefix(f"{table}."), tables[table]
    known = plant.keys.__dict__ | plant.plant.__dict__
    if (field := key.partition(".")[0]) not in known:
        raise Mistake(f"vary {name}: the plant has no key {field!r}. {nearest(field, known)}")
    value, model = known[field], plant.plant if field in plant.plant.__dict__ else plant.keys
    try:
        if isinstance(span, str) and (share := _SHARE.fullmatch(span)):
            if type(value) not in (int, float) or not value:
                raise ValueError("it is no number, or is zero, so it has no share")
            low, high = sorted(value * (1 + side * float(share[1]) / 100) for side in (-1, 1))
            timed = is_duration(type(model).model_fields[field])
        elif isinstance(span, list) and len(span) == 2:
            timed = any(isinstance(end, str) for end in span)
            low, high = map(parse_duration if timed else float, span)
        else:
            raise ValueError(f"{span!r} is neither a range nor a share")
        if not (low < high and np.isfinite(high - low)):
            raise ValueError("the range does not rise")
    except (ValueError, TypeError) as error:
        raise Mistake(f"vary {name}: {str(error).rstrip('.')}. {_HOW}") from None
    whole = type(value) is int
    return Range(f"{table}.{key}", round(low) if whole else low, round(high) if whole else high, timed, whole)
