"""How a search breeds, and when it stops."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from controllers.execution.block import Section

Variation = Literal["covariance", "differential", "blend"]
MOST_FOR_COVARIANCE = 400
"""Genes. Beyond this, a covariance takes longer to learn than a search lasts."""


class Recipe(Section):
    """The genetic algorithm"""

    seed: int = Field(0, ge=0)
    """It fixes the result."""
    population: int | None = Field(None, ge=4, le=100_000)
    """The candidates in a generation. By default 16 to 64, by the number of settings."""
    budget: int | None = Field(None, ge=1)
    """Stop after this many candidates. By default, 1000 for each setting and 1000 more."""
    goal: float | None = None
    """Stop at a cost as low as this."""
    stall: int | None = Field(None, ge=1)
    """Stop after this many generations without progress. By default, 15 and two for each setting."""
    tolerance: float = Field(1e-4, ge=0)
    """The share by which a cost must fall to count as progress."""
    restarts: int = Field(0, ge=0)
    """How often to start afresh after a stall, for a cost with several valleys."""
    coding: Literal["real", "binary"] = "real"
    """Binary genes move in steps of (high - low) / (2^bits - 1)."""
    bits: int = Field(12, ge=1, le=32)
    """The length of a binary gene."""
    selection: Literal["truncation", "tournament", "roulette"] = "truncation"
    """Parents are the better half, the winners of tournaments of three, or drawn by linearly scaled fitness."""
    variation: Variation | None = None
    """Children are drawn along the directions that paid, moved by differences of parents, or blended from two.
    By default "covariance" for real genes under truncation, and otherwise "blend"."""
    crossover: float = Field(0.9, ge=0, le=1)
    """The chance that parents are crossed. For "differential", that each gene is."""
    mutation: float | None = Field(None, ge=0, le=1)
    """For "blend", the chance that a gene or a bit mutates. By default, one in each child."""
    elite: int = Field(2, ge=0)
    """For "blend", how many of the best live on unchanged. The best ever found is kept in any case."""
    spread: float = Field(0.15, gt=0, le=1)
    """The size of the first steps, as a share of each range."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.coding == "binary" and self.variation not in (None, "blend"):
            raise ValueError(f'variation = "{self.variation}" needs real genes. Leave out variation or coding.')
        if self.variation == "covariance" and self.selection != "truncation":
            raise ValueError('variation = "covariance" selects by truncation. Leave out variation or selection.')
        if self.population and self.elite >= self.population:
            raise ValueError("the elite must be smaller than the population.")
        return self

    def variation_for(self, genes: int) -> Variation:
        if self.variation:
            return self.variation
        if self.coding == "binary" or self.selection != "truncation":
            return "blend"
        return "covariance" if genes <= MOST_FOR_COVARIANCE else "differential"

    def population_for(self, genes: int) -> int:
        """Whole packs of eight lanes, by default."""
        usual = (
            8 * min(max(2, round(1 + math.log(genes) / 1.5)), 4) if self.variation_for(genes) == "covariance" else 64
        )
        return self.population or max(usual, self.elite + 2)
