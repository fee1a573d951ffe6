"""The keys of a fuzzy system, as a rig file or a TOML file of its own has them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from controllers.execution.block import Input, Period, Section, Span
from controllers.execution.fuzzy.system import STEEPNESS

AndName = Literal["min", "product", "bounded", "einstein", "hamacher", "drastic", "nilpotent"]
OrName = Literal["max", "probabilistic", "bounded", "einstein", "hamacher", "drastic", "nilpotent", "sum"]


def _lines(value: object) -> object:
    return "\n".join(value) if isinstance(value, list) and all(isinstance(x, str) for x in value) else value


def _wired(value: object) -> object:
    return value if isinstance(value, dict | Section) else {"source": value}


def _sets(value: object) -> object:
    if not isinstance(value, list):
        return value
    if len(value) < 2 or not all(isinstance(name, str) for name in value) or len(set(value)) < len(value):
        raise ValueError('a list of sets is two or more different names, such as ["low", "ok", "high"].')
    return dict.fromkeys(value)


Lines = Annotated[str, BeforeValidator(_lines)]


class VariableSection(Section):
    range: Span | None = None
    """The lowest and highest value of its universe."""
    step: float | None = Field(None, gt=0)
    """Makes the universe discrete, with levels this far apart."""
    sets: Annotated[dict[str, Any], BeforeValidator(_sets)] = Field(default_factory=dict)
    """Each set's shape, such as `low = { triangle = [0, 5, 10] }`, or a list of names for even triangles."""


class InputSection(VariableSection):
    source: Input | None = None
    """What feeds it. By default, the signal of its own name."""
    scale: float = 1.0
    """The source is multiplied by this, to give a value in the universe."""
    clip: bool = True
    """Whether a value beyond the range counts as the nearest end."""
    division: list[float] | None = None
    """Divides it into the three `sets` that are listed: the lower boundary, its sigma, the upper one and its sigma."""


class OutputSection(VariableSection):
    scale: float = 1.0
    """The value in the universe is multiplied by this, to give the result."""
    clip: bool = False
    """Whether the value is held within the range."""
    limits: Span | None = None
    """The result's limits, after scaling."""
    table: Lines = ""
    """Rules as a table, with the inputs of its rows and columns in the corner."""
    rules: Lines = ""
    """Rules as sentences, one a line."""
    defuzzifier: (
        Literal[
            "centroid",
            "bisector",
            "mean_of_maxima",
            "smallest_of_maxima",
            "largest_of_maxima",
            "weighted_average",
            "weighted_sum",
            "belief",
        ]
        | None
    ) = None
    """By default the centroid; the weighted average where the sets are numbers or formulas; belief for beliefs."""
    implication: AndName = "min"
    """How a rule's strength shapes its set: "min" is Mamdani's and "product" Larsen's."""
    aggregation: OrName | None = None
    """How the rules' sets are joined. By default "max", or "sum" for a weighted defuzzifier."""
    steepness: float = Field(STEEPNESS, gt=0, le=1000)
    """The slope of the sigmoid that turns the rules' support for a conclusion into its belief."""
    resolution: int | None = None
    """The number of samples. By default 1000, or an exact centroid where the sets have straight sides."""
    default: float | None = None
    """The value, in the universe, where no rule fires. Without it the result is bad there."""
    hold: bool = False
    """Whether it keeps its last value where no rule fires."""
    incremental: bool = False
    """Whether the rules give a change of the result. It follows the value that was really applied."""
    per: Period | None = None
    """The time in which an incremental result makes that change. By default, one step of the block."""


class SystemSection(Section):
    inputs: dict[str, Annotated[InputSection, BeforeValidator(_wired)]] = Field(default_factory=dict)
    """Each input's universe and sets. Beside a `file`, just the expression that feeds it will do."""
    outputs: dict[str, OutputSection] = Field(default_factory=dict)
    """Each output's universe, sets and defuzzifier."""
    rules: Lines = ""
    """Rules as sentences, one a line."""
    recogniser: str | None = None
    """The input that picks one of the `rule_blocks`."""
    rule_blocks: dict[str, Lines] = Field(default_factory=dict)
    """For each set of the `recogniser`, the sentences that hold only while it does."""
    and_method: AndName = "min"
    """What `and` does."""
    or_method: OrName | None = None
    """What `or` does. By default, the dual of `and_method`."""
    convention: Literal["hil", "matlab", "fuzzylite"] = "hil"
    """Whose way of sampling and of breaking ties to follow."""
