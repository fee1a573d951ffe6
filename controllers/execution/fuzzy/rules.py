"""A fuzzy rule: the tree of its premise, and its conclusions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from controllers.execution.fuzzy.norms import Hedge


@dataclass(frozen=True)
class Is:
    variable: str
    set: str


@dataclass(frozen=True)
class Hedged:
    hedge: Hedge
    part: "Premise"


@dataclass(frozen=True)
class AllOf:
    """With no parts, it always holds."""

    parts: tuple["Premise", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Premise", ...]


@dataclass(frozen=True)
class Given:
    """A degree that is written as a number. In `x is low or 0.2` it is the weight of an AND neuron."""

    degree: float


Premise: TypeAlias = Is | Given | Hedged | AllOf | AnyOf


@dataclass(frozen=True)
class Conclusion:
    output: str
    set: str
    hedges: tuple[Hedge, ...] = ()
    """They change the set's shape. In the order written, so the last acts first."""


@dataclass(frozen=True)
class Rule:
    """It has at most one conclusion for each output."""

    premise: Premise
    conclusions: tuple[Conclusion, ...]
    weight: float = 1.0


def clauses(premise: Premise) -> tuple[Premise, ...]:
    """The parts of a premise that must all hold."""
    return premise.parts if isinstance(premise, AllOf) else (premise,)


def leaves(premise: Premise) -> Iterator[Is | Given]:
    """In the order written."""
    if isinstance(premise, Is | Given):
        yield premise
    else:
        for part in [premise.part] if isinstance(premise, Hedged) else premise.parts:
            yield from leaves(part)


def unhedged(premise: Premise) -> tuple[tuple[Hedge, ...], Premise]:
    """The hedges around a premise, outermost first, and what they hold."""
    hedges = []
    while isinstance(premise, Hedged):
        hedges.append(premise.hedge)
        premise = premise.part
    return tuple(hedges), premise
