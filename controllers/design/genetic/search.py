"""A search for the least cost within bounds: ask for a generation, and tell its costs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from controllers.design.genetic.breeding import Brood, Differences
from controllers.design.genetic.covariance import Cloud
from controllers.design.genetic.recipe import Recipe
from controllers.design.genetic.selection import Numbers

_KEPT = ("cost", "evaluations", "history", "_mark", "_middles", "_idle", "_restarts")


class Search:
    """Each generation has random numbers of its own, so a search taken up from `state()` goes on the same."""

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        recipe: Recipe | None = None,
        *,
        start: ArrayLike | None = None,
        logarithmic: ArrayLike = False,
        whole: ArrayLike = False,
    ) -> None:
        """`start` is the first candidate, or the first few, up to half a generation. `logarithmic` and `whole` mark,
        for all genes or for each, those that are searched by ratio and those that are whole numbers."""
        self.recipe = recipe or Recipe()
        self._low, self._high = np.array(low, float, ndmin=1), np.array(high, float, ndmin=1)
        genes = len(self._low)
        self._whole = np.broadcast_to(whole, genes).astype(bool)
        self._by_ratio = np.broadcast_to(logarithmic, genes) & ~self._whole
        if not genes or not (np.isfinite(self._high - self._low) & (self._low < self._high)).all():
            raise ValueError("each gene needs finite bounds, with the low one below the high one.")
        if (self._low[self._by_ratio] <= 0).any():
            raise ValueError("a logarithmic gene needs bounds above zero.")
        self._origin = self._stretched(self._low) - self._whole / 2
        self._width = self._stretched(self._high) + self._whole / 2 - self._origin
        self.population = self.recipe.population_for(genes)
        first = None if start is None else np.array(start, float, ndmin=2)[: self.population // 2]
        self._start = None if first is None else np.clip(first, self._low, self._high)
        self.budget = self.recipe.budget or 1000 * (genes + 1)
        self._stall = self.recipe.stall or 15 + 2 * genes
        self.best = self._decoded(np.full(genes, 0.5)) if self._start is None else self._start[0]
        self.cost, self.evaluations = math.inf, 0
        self.history: list[float] = []
        """The least cost so far, after each generation."""
        self._mark, self._idle, self._restarts = math.inf, 0, 0
        self._middles: list[float] = []
        self._stock: Brood | Cloud | None = None

    @property
    def generation(self) -> int:
        return len(self.history)

    @property
    def stopped(self) -> str | None:
        """Why it is over, if it is: "goal", "stall" or "budget"."""
        if self.recipe.goal is not None and self.cost <= self.recipe.goal:
            return "goal"
        if self._has_stalled():
            return "stall"
        return "budget" if self.evaluations >= self.budget else None

    def ask(self) -> Numbers:
        """The next generation, with a row for each candidate. Until it is told, it is the same each time."""
        random = np.random.default_rng([self.recipe.seed, self.generation])
        self._genes = self._stock.children(random) if self._stock else self._founders(random)
        self._asked = self._decoded(self._genes)
        if self._start is not None and not self.history and self.recipe.coding == "real":
            self._asked[: len(self._start)] = self._start
        return self._asked.copy()

    def tell(self, costs: ArrayLike) -> None:
        """The cost of each candidate that was asked for. One that is not finite is the worst."""
        costs = np.asarray(costs, float).reshape(self.population)
        costs = np.where(np.isfinite(costs), costs, math.inf)
        ranked = np.sort(costs)
        if ranked[0] < self.cost:
            self.cost, self.best = float(ranked[0]), self._asked[costs.argmin()]
        self.evaluations += len(costs)
        self.history.append(self.cost)
        if self._stock:
            self._stock.learn(self._genes, costs)
        elif math.isfinite(ranked[0]):
            self._stock = self._founded(self._genes, costs)
        self._idle += 1
        if self._gains(float(ranked[0]), self._mark):
            self._mark, self._idle = float(ranked[0]), 0
        self._middles = [*self._middles[-self._stall :], float(ranked[len(costs) // 2])]
        if self._has_stalled() and self._restarts < self.recipe.restarts:
            self._stock, self._mark, self._middles, self._restarts = None, math.inf, [], self._restarts + 1
            self._idle = 0

    def _gains(self, cost: float, before: float) -> bool:
        return cost + self.recipe.tolerance * abs(cost) < before

    def _has_stalled(self) -> bool:
        """A population that is still catching up with a lucky or a given best has not."""
        if self._idle < self._stall:
            return False
        half = (len(self._middles) + 1) // 2
        earlier, later = sorted(self._middles[:half]), sorted(self._middles[-half:])
        return not self._gains(later[half // 2], earlier[half // 2])

    def state(self) -> dict[str, Any]:
        """All that it has learned, as numbers and lists."""
        stock = self._stock and {name: getattr(self._stock, name).tolist() for name in self._stock.KEPT}
        own = {name.strip("_"): np.array(getattr(self, name)).tolist() for name in _KEPT}
        return own | {"best": self.best.tolist(), "stock": stock}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the state of a search with the same bounds and breeding."""
        for name in _KEPT:
            setattr(self, name, np.array(state[name.strip("_")]).tolist())
        self.best, self._stock = np.array(state["best"]), None
        if state["stock"]:
            self._stock = self._founded(np.zeros((self.population, len(self.best))), np.zeros(self.population))
            for name in self._stock.KEPT:
                setattr(self._stock, name, np.array(state["stock"][name]))

    def _founders(self, random: Generator) -> Numbers:
        """A Latin hypercube. Around a start, half are its neighbours."""
        size, genes = self.population, len(self._low)
        strata = random.permuted(np.tile(np.arange(size), (genes, 1)), axis=1).T
        founders = (strata + random.random((size, genes))) / size
        if self._start is not None and not self.history:
            near = self.recipe.spread * random.standard_normal((size // 2, genes))
            near[: len(self._start)] = 0.0
            starts = np.resize((self._stretched(self._start) - self._origin) / self._width, near.shape)
            founders[: size // 2] = np.clip(starts + near, 0, 1)
        top = 2**self.recipe.bits - 1
        return np.rint(founders * top) / top if self.recipe.coding == "binary" else founders

    def _founded(self, genes: Numbers, costs: Numbers) -> Brood | Cloud:
        variation = self.recipe.variation_for(genes.shape[1])
        if variation == "covariance":
            return Cloud(genes[costs.argmin()], self.recipe.spread, self.population, self._whole / self._width)
        return (Brood if variation == "blend" else Differences)(self.recipe, genes, costs)

    def _stretched(self, values: Numbers) -> Numbers:
        return np.log(values, out=values.copy(), where=self._by_ratio)

    def _decoded(self, genes: Numbers) -> Numbers:
        values = self._origin + genes * self._width
        np.exp(values, out=values, where=self._by_ratio)
        np.rint(values, out=values, where=self._whole)
        return np.clip(values, self._low, self._high)


def minimise(
    costs_of: Callable[[Numbers], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    recipe: Recipe | None = None,
    **genes: Any,
) -> Search:
    """A whole search. `costs_of` takes a row for each candidate, and `genes` are the keywords of `Search`."""
    search = Search(low, high, recipe, **genes)
    while not search.stopped:
        search.tell(costs_of(search.ask()))
    return search
