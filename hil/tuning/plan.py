"""What a tuning is to do: the `[tune]` tables of its files, with the command's options laid over them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from controllers.design.genetic import Recipe
from controllers.execution.block import Duration, Section
from controllers.execution.durations import parse_duration
from controllers.execution.expressions.syntax import nearest
from controllers.execution.measure import KINDS
from hil.errors import Mistake
from hil.rig.review import Model, Review
from hil.rig.scenario import Scenario
from hil.rig.source import Source, Table

_EXAMPLE = 'Write a sum such as "iae(target - temp) + 0.1 * travel(heat)".'


class Cost(Section):
    """`[[tune.cost]]`, with one measure. Each takes an expression, or "" for what the rig's PIDs have"""

    iae: str | None = None
    """The integral of its size over time."""
    ise: str | None = None
    """The integral of its square."""
    itae: str | None = None
    """The integral of its size times the time since the window began."""
    overshoot: str | None = None
    """For "temp - target": how far the measurement goes past the target, in the direction of the target's move."""
    travel: str | None = None
    """The sum of its moves, up and down."""
    mean: str | None = None
    """Its mean."""
    max: str | None = None
    """Its highest value."""
    final: str | None = None
    """Its value at the end of the window."""
    weight: float = 1.0
    """What the measure is multiplied by."""
    start: Duration | None = Field(None, alias="from")
    """The start of its window, in place of the one in `[tune]`."""
    until: Duration | None = None
    """The end of its window."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if len(self.model_fields_set & KINDS.keys()) != 1:
            raise ValueError(f"write one of {', '.join(KINDS)}.")
        return self

    @property
    def kind(self) -> str:
        return min(self.model_fields_set & KINDS.keys())


class Bounds(Section):
    """A value in `[tune.settings]`. `[low, high]` is short for `{ range = [low, high] }`, and `true` for `{}`"""

    range: tuple[float, float] | None = None
    """The lowest and highest value, as numbers or durations."""
    factor: float | None = Field(None, gt=1)
    """Search from the present value divided by this to the value multiplied by it."""
    within: float | None = Field(None, gt=0)
    """Search this far to either side of the present value. For a rule table, this many sets."""
    together: bool = False
    """Give all the settings that the name matches one and the same value."""
    timed: bool = Field(False, exclude=True)
    """Whether the range was written as durations."""

    @model_validator(mode="before")
    @classmethod
    def _spelled(cls, given: Any) -> Any:
        keys = {} if given is True else {"range": given} if not isinstance(given, dict) else given
        if "range" not in keys:
            return keys
        span = keys["range"]
        if not isinstance(span, list) or len(span) != 2 or isinstance(span[0], str) != isinstance(span[1], str):
            raise ValueError(
                f'{span!r} is not a range. Write [0.1, 20] or ["10 s", "5 min"], or true to leave it open.'
            )
        timed = isinstance(span[0], str)
        return keys | {"range": tuple(map(parse_duration, span) if timed else span), "timed": timed}

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("the range does not rise. Write the lowest value first.")
        if sum(key is not None for key in (self.range, self.factor, self.within)) > 1:
            raise ValueError("write only one of range, factor and within.")
        return self


def _summands(given: Any) -> Any:
    if not isinstance(given, str):
        return [given] if isinstance(given, dict) else given
    try:
        return _terms_of(ast.parse(" ".join(given.split()), mode="eval").body, 1.0)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {given[:80]!r}. {_EXAMPLE}") from None


def _terms_of(node: ast.expr, weight: float) -> list[Table]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _terms_of(left, weight) + _terms_of(right, weight if isinstance(sign, ast.Add) else -weight)
        case ast.UnaryOp(ast.USub(), operand):
            return _terms_of(operand, -weight)
        case ast.BinOp(ast.Constant(int() | float() as factor), ast.Mult(), other):
            return _terms_of(other, weight * factor)
        case ast.BinOp(other, ast.Mult(), ast.Constant(int() | float() as factor)):
            return _terms_of(other, weight * factor)
        case ast.BinOp(other, ast.Div(), ast.Constant(int() | float() as divisor)) if divisor:
            return _terms_of(other, weight / divisor)
        case ast.Name(kind) | ast.Call(ast.Name(kind), [_], []):
            if kind.lower() not in KINDS:
                raise ValueError(f"there is no measure {kind!r}. {nearest(kind, KINDS)} {_EXAMPLE}")
            return [{kind.lower(): ast.unparse(node.args[0]) if isinstance(node, ast.Call) else "", "weight": weight}]
    raise ValueError(f"{ast.unparse(node)[:80]!r} is not a measure or a number times one. {_EXAMPLE}")


Costs = Annotated[list[Cost], BeforeValidator(_summands)]


@cache
def is_duration(field: FieldInfo) -> bool:
    """Whether a key of a block or a plant is written with a unit of time."""
    kinds = [field.annotation, *get_args(field.annotation)]
    marks = [*field.metadata, *(mark for kind in kinds for mark in get_args(kind))]
    return any(isinstance(mark, str) and mark.startswith("duration") for mark in marks)


def flattened(given: Any, own_keys: Sequence[str] = (), prefix: str = "") -> Any:
    """Names with their dots, whether or not they were written in quotes. A table of `own_keys` is a value."""
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        return dict.fromkeys(given, True)
    if not isinstance(given, dict):
        return given
    found: Table = {}
    for key, value in given.items():
        nested = isinstance(value, dict) and not value.keys() <= set(own_keys)
        found |= flattened(value, own_keys, f"{prefix}{key}.") if nested else {prefix + key: value}
    return found


class Tune(Recipe):
    """`[tune]`, in a scenario or in a file of its own"""

    scenarios: list[str] = []
    """The scenario files, in a file of its own."""
    rig: str | None = None
    """The rig file, in place of the one that the scenarios name."""
    settings: Annotated[dict[str, Bounds], BeforeValidator(lambda x: flattened(x, list(Bounds.model_fields)))] = {}
    """What to tune, each with its bounds: `"loop.kp" = [0.1, 20]`. By default, the gains of every PID."""
    cost: Costs = []
    """A sum such as "iae(target - temp) + 0.1 * travel(heat)", or `[[tune.cost]]` tables. By default, the PIDs' IAE."""
    start: Duration = Field(0.0, alias="from")
    """When scoring starts."""
    until: Duration | None = None
    """When scoring ends. By default, with the scenario."""
    weight: float = Field(1.0, gt=0)
    """In a scenario, what its cost is multiplied by."""
    ms: float | None = Field(None, gt=1, allow_inf_nan=True)
    """The highest maximum sensitivity of each tuned PID, or `inf`. By default 1.7 if no settings are named."""
    gain: float = Field(1.25, ge=1, le=10)
    """Also run on a plant whose gain is multiplied by this, and on one whose gain is divided by it."""
    delay: float = Field(0.25, ge=0, le=10)
    """Those plants also answer later, by this share of their apparent dead time."""

    def over(self, under: "Tune") -> "Tune":
        return under.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})


@dataclass(frozen=True)
class Trial:
    """A scenario on a rig."""

    scenario: Source
    rig: Source
    keys: Tune


@dataclass(frozen=True)
class Plan:
    trials: list[Trial]
    keys: Tune


def from_options(model: type[Model], options: Table) -> Model:
    """The options that were given, as the keys of a table."""
    try:
        return model.model_validate({key: value for key, value in options.items() if value is not None})
    except ValidationError as invalid:
        faults = [(e["loc"][:2], e["msg"].removeprefix("Value error, ").rstrip(".")) for e in invalid.errors()]
        named = [" ".join(x for x in place if isinstance(x, str)).replace("settings", "setting") for place, _ in faults]
        raise Mistake(*(f"--{name}: {text}." for name, (_, text) in zip(named, faults, strict=True))) from None


def read_plan(files: Sequence[Path], rig: Path | None, overrides: Sequence[str], options: Table) -> Plan:
    """Of the files, one with a `[tune]` table and no duration is a plan, and the others are scenarios."""
    sources = [Source(path) for path in files]
    plans = [source for source in sources if "tune" in source.tables and "duration" not in source.tables]
    scenarios, common = [source for source in sources if source not in plans], Tune()
    named = bool(scenarios)
    for source in plans:
        review = Review(source)
        review.unknown_keys((), source.tables, ["tune", "extends"])
        review.conclude()
        common = (keys := _keys_of(source)).over(common)
        scenarios += [] if named else [Source(_located(source, "scenarios", name)) for name in keys.scenarios]
    if not scenarios:
        raise Mistake('there is no scenario. Name one, or write scenarios = ["scenario.toml"] under [tune].')
    own, given = [_keys_of(source) for source in scenarios], from_options(Tune, options)
    for source in (*plans, *scenarios):
        if rig is None and (name := source.tables.get("tune", {}).get("rig")):
            rig = _located(source, "rig", name)
    trials = [
        Trial(source, Scenario(source).rig_source(rig, overrides), given.over(keys.over(common)))
        for source, keys in zip(scenarios, own, strict=True)
    ]
    if len(rigs := {trial.rig.path.resolve() for trial in trials}) > 1:
        raise Mistake(f"the scenarios name different rigs: {', '.join(sorted(map(str, rigs)))}. Choose with --rig.")
    for keys in own:
        common = common.over(keys)
    return Plan(trials, given.over(common))


def _keys_of(source: Source) -> Tune:
    review = Review(source)
    keys = review.read(Tune, ("tune",), source.tables.get("tune", {}))
    review.conclude()
    assert keys
    return keys


def _located(source: Source, key: str, name: str) -> Path:
    try:
        return source.locate(("tune", key), name)
    except ValueError as error:
        raise Mistake(f"{source.path.name}, [tune] {key}: {error}") from None
