"""Training time beside scikit-learn's MLP: the same rows, scaling and layers, to the same held-back error.

The error to reach is what scikit-learn's better solver reaches in a usual training, and a little more. Each side is
then timed to the first epoch at which it is that good. scikit-learn is told that epoch beforehand, and so is spared
the look at the held-back rows that hil takes after each of its own.

Both sides get one core. With more, the threads of numpy's and scipy's BLAS fight, and scikit-learn is far slower.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, interleaved, show
from controllers.design.networks.samples import Samples
from controllers.design.networks.training import Recipe, train_on_table
from controllers.execution.networks.model import Numbers

SEEDS = range(3)
ROUNDS = 3
ALLOWANCE = 1.1
EPOCHS = {"lbfgs": 1000, "adam": 200}
TARGET = 0.5


def mackey_glass(random: np.random.Generator) -> tuple[Numbers, Numbers]:
    """x(t + 6) from x(t - 18), x(t - 12), x(t - 6) and x(t), for a delay of 17."""
    x = [0.0] * 170 + [1.2]
    for _ in range(12_000):
        x.append(x[-1] + 0.1 * (0.2 * x[-171] / (1 + x[-171] ** 10) - 0.1 * x[-1]))
    series = np.array(x[1170::10])
    return np.array([series[lag : lag + 1000] for lag in (0, 6, 12, 18)]), series[24:1024]


def friedman(rows: int, random: np.random.Generator) -> tuple[Numbers, Numbers]:
    """Friedman's first function: five inputs that matter and five that do not, with noise."""
    x = random.random((10, rows))
    clean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return x, clean + random.normal(0, 0.3, rows)


def arm(rows: int, random: np.random.Generator) -> tuple[Numbers, Numbers]:
    """How far a flat arm of four links reaches, from their angles and lengths, with noise."""
    x = random.uniform(-1, 1, (8, rows))
    tip = ((1 + 0.5 * x[4:]) * np.exp(1.5j * np.cumsum(x[:4], axis=0))).sum(axis=0)
    return x, np.abs(tip - 1) + random.normal(0, 0.02, rows)


CASES: dict[str, tuple[Callable[[np.random.Generator], tuple[Numbers, Numbers]], tuple[int, ...]]] = {
    "Mackey-Glass, 1,000 rows": (mackey_glass, (8,)),
    "Friedman's function, 9,000 rows": (partial(friedman, 9000), (16,)),
    "an arm's reach, 6,000 rows": (partial(arm, 6000), (32, 32)),
}


class Race:
    def __init__(self, inputs: Numbers, output: Numbers, hidden: tuple[int, ...], seed: int) -> None:
        samples = Samples({str(n): column for n, column in enumerate([*inputs, output])}, [slice(0, len(output))], 1.0)
        scaled = samples.features([samples.signal(name, [0]) for name in samples.columns], samples.rows(0))
        self.features, self.targets, self.hidden, self.seed = scaled[:-1], scaled[-1:], hidden, seed
        self.held = train_on_table(self.features, self.targets, Recipe(hidden, epochs=1, seed=seed))[2]
        self.usual = {solver: self.theirs(solver, epochs) for solver, epochs in EPOCHS.items()}
        self.goal = ALLOWANCE * min(error for _, error in self.usual.values())

    def theirs(self, solver: str, epochs: int) -> tuple[float, float]:
        """Seconds, and the held-back error."""
        rows, wanted = np.ascontiguousarray(self.features.T[~self.held]), self.targets[0, ~self.held]
        settings = {"solver": solver, "max_iter": epochs, "tol": 0.0, "n_iter_no_change": epochs, "alpha": 0.0}
        mlp = MLPRegressor(hidden_layer_sizes=self.hidden, activation="tanh", random_state=self.seed, **settings)
        with warnings.catch_warnings(action="ignore"):
            start = time.perf_counter()
            mlp.fit(rows, wanted)
            seconds = time.perf_counter() - start
        misses = mlp.predict(self.features.T[self.held]) - self.targets[0, self.held]
        return seconds, math.sqrt(np.mean(misses**2))

    def their_time(self, solver: str, epochs: int) -> float:
        return self.theirs(solver, epochs)[0]

    def their_best(self) -> tuple[str, int]:
        """The solver that reaches the goal sooner, and the epochs that it needs, to within a tenth."""
        found = {}
        for solver, enough in EPOCHS.items():
            too_few, (seconds, error) = 0, self.usual[solver]
            while error <= self.goal and enough - too_few > max(enough // 10, 1):
                trial = self.theirs(solver, middle := (too_few + enough) // 2)
                if trial[1] <= self.goal:
                    enough, seconds = middle, trial[0]
                else:
                    too_few = middle
            found[solver, enough] = seconds if error <= self.goal else math.inf
        return min(found, key=found.__getitem__)

    def ours(self) -> float:
        """Seconds, or infinity if the training stops short of the goal."""
        start = time.perf_counter()
        outcome = train_on_table(self.features, self.targets, Recipe(self.hidden, seed=self.seed), self.goal)[1]
        return time.perf_counter() - start if outcome.ended == "the goal was reached" else math.inf


def rows() -> Iterator[Row]:
    for name, (make, hidden) in CASES.items():
        inputs, output = make(np.random.default_rng(0))
        ours, theirs, solvers = [], [], set()
        for seed in SEEDS:
            with threadpool_limits(1):
                race = Race(inputs, output, hidden, seed)
                solver, epochs = race.their_best()
                times = interleaved({"hil": race.ours, "peer": partial(race.their_time, solver, epochs)}, ROUNDS)
            ours.append(median(times["hil"]))
            theirs.append(median(times["peer"]))
            solvers.add(solver)
        shares = sorted(a / b for a, b in zip(ours, theirs, strict=True))
        yield Row(
            f"training a {'-'.join(map(str, [len(inputs), *hidden, 1]))} network to equal error: {name}",
            f"{median(ours) * 1e3:.0f} ms; {median(shares):.2f} of the peer's time, {shares[-1]:.2f} on the worst seed",
            f"scikit-learn's MLP ({' or '.join(sorted(solvers))}) {median(theirs) * 1e3:.0f} ms",
            f"{TARGET} of its time",
            median(shares) <= TARGET,
        )


if __name__ == "__main__":
    show(rows())
