"""What a network is trained to do: copy a controller, stand in for a sensor, model a plant, or invert one.

Each raises ValueError for data that cannot teach it that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from controllers.design.networks.free_run import FreeFit, FreeRun
from controllers.design.networks.samples import Rows, Samples, longest_lag
from controllers.design.networks.slopes import Sweep, Table, by_layer
from controllers.design.networks.training import Outcome, Recipe, train, train_on_table
from controllers.execution.networks.model import Job, Network, Numbers, Signal, taps_of

Lags = Mapping[str, Sequence[int]]
WANTED = "wanted"
"""The input of an inverse that says where the plant should go."""
CALM = 0.05
"""An input whose spread in a window is under this share of its whole spread has stayed put."""
HORIZONS = (10, 100)
"""A plant model learns to run by itself for this many samples first, since a long run's error has many hollows."""
PIECES, PIECE, ALIKE = 10, 10_000, 1.25
"""From a very long log it learns in so many pieces of so many rows. If it is then off by over `ALIKE` times as much in
some other piece as in the worst of those, it learns from all the rows instead."""


@dataclass(frozen=True)
class Lesson:
    """What a network should give in some rows of a log, scaled, with a column for each of them."""

    rows: Rows
    features: Numbers
    targets: Numbers


@dataclass(frozen=True)
class Trained:
    network: Network
    outcome: Outcome
    rows: Rows
    """The rows of the log that it was given."""
    held: NDArray[np.bool_]
    """Which of them were held back."""
    misses: Numbers
    """In the outputs' units: a row for each output, and a column for each of those rows."""


def copy_controller(
    samples: Samples, inputs: Lags, outputs: Sequence[str], recipe: Recipe, regulator: bool, incremental: bool
) -> Trained:
    """A `regulator` gives exactly zero for inputs of zero; an `incremental` one then stands still."""
    given, wanted = _signals(samples, inputs), [samples.signal(name) for name in outputs]
    for signal in given if regulator else ():
        if not signal.range[0] - 0.05 * signal.span <= 0 <= signal.range[1] + 0.05 * signal.span:
            raise ValueError(
                f"a regulator rests where its inputs are zero, and {signal.name} is never near that. "
                f'Give its distance from where it should be, such as "target - {signal.name}".'
            )
    if incremental:
        rows = _unlimited(samples, wanted, samples.rows(max(longest_lag(given), 1)))
        changes = Samples(
            {s.name: samples.columns[s.name][rows] - samples.columns[s.name][rows - 1] for s in wanted}, [], 1
        )
        wanted = [s.model_copy(update={"centre": 0.0, "spread": changes.signal(s.name).spread}) for s in wanted]
    recipe = _with_path(recipe, incremental)
    return _taught("copy", samples, given, wanted, recipe, incremental=incremental, regulator=regulator)


def soft_sensor(samples: Samples, inputs: Lags, outputs: Sequence[str], recipe: Recipe) -> Trained:
    given = _signals(samples, inputs)
    wanted = [samples.signal(name) for name in outputs]
    return _taught("sensor", samples, given, wanted, _with_path(recipe, longest_lag(given) > 0))


def plant_model(
    samples: Samples, inputs: Lags, output: str, order: int, recipe: Recipe, horizon: int | None = None
) -> Trained:
    """y(k) from `order` of its past values and the inputs' lags, none of them 0. It is trained and judged as it runs
    by itself for `horizon` samples at a time; by default, through the whole log."""
    given, wanted = _signals(samples, inputs), [samples.signal(output, range(1, order + 1))]
    recipe = _with_path(recipe, True)
    lesson = _lesson(samples, given, wanted, False)

    def trained(part: Lesson) -> Trained:
        layers, outcome, held = _train_plant(part, wanted[0], recipe, horizon)
        network = _network("plant", samples, given, wanted, layers, outcome.weights, recipe)
        return Trained(network, outcome, part.rows, held, _misses(network, part, horizon))

    if len(lesson.rows) > 2 * PIECES * PIECE:
        chosen = _telling_pieces(lesson.targets[0], recipe.seed)
        draft = trained(Lesson(lesson.rows[chosen], lesson.features.take(chosen, 1), lesson.targets.take(chosen, 1)))
        errors, held = _misses(draft.network, lesson, horizon), np.ones(len(lesson.rows), bool)
        if _worst_piece(errors) <= ALIKE * _worst_piece(draft.misses):
            held[chosen] = draft.held
            return replace(draft, rows=lesson.rows, held=held, misses=errors)
    return trained(lesson)


def _telling_pieces(output: Numbers, seed: int) -> Rows:
    """Half are those in which the output moves most, and half are drawn from the rest."""
    order = np.argsort(-output[: len(output) // PIECE * PIECE].reshape(-1, PIECE).var(axis=1))
    drawn = np.random.default_rng(seed).choice(order[PIECES // 2 :], PIECES // 2, replace=False)
    return (np.sort([*order[: PIECES // 2], *drawn])[:, np.newaxis] * PIECE + np.arange(PIECE)).ravel()


def _worst_piece(errors: Numbers) -> float:
    return float(np.sqrt(np.add.reduceat(errors[0] ** 2, range(0, errors.shape[1], PIECE)).max() / PIECE))


def _train_plant(
    lesson: Lesson, output: Signal, recipe: Recipe, horizon: int | None
) -> tuple[Table, Outcome, NDArray[np.bool_]]:
    goal, runs_free = _goal(recipe, [output]), bool(output.lags) and horizon != 1
    first = replace(recipe, prune=False, epochs=min(recipe.epochs or 5, 5), method=None) if runs_free else recipe
    layers, outcome, held = train_on_table(lesson.features, lesson.targets, first, 0.0 if runs_free else goal)
    stages = [*(h for h in HORIZONS if h < (horizon or len(held) / 2)), horizon] if runs_free else []
    epochs = outcome.epochs
    for stage in stages:
        run = FreeRun(layers, lesson.features, output, lesson.rows, stage)
        fit, judge = (FreeFit(run, lesson.targets[0], counts) for counts in (~held, held if held.any() else ~held))
        brief = replace(first, epochs=min(recipe.epochs or 15, 15))
        now, aim = (replace(recipe, batch=None), goal) if stage == horizon else (brief, 0.0)
        outcome = train(layers, outcome.weights, fit, judge.error, now, aim)
        epochs += outcome.epochs
    return layers, replace(outcome, epochs=epochs), held


def inverse_samples(samples: Samples, moved: str, output: str, ahead: int) -> Samples:
    """With the output `ahead` samples later as `wanted`, and in place of the input its mean over that time.

    Only rows around which the inputs stayed put, or else moved least, tell where one value leads. Just after a
    step the plant is still answering the last one, and an inverse that learned from that would leave an offset.
    """
    rows = samples.rows(0, ahead)
    if not len(rows):
        raise ValueError(f"the log is shorter than the {ahead} samples that the inverse looks ahead.")
    totals = np.cumsum(np.r_[0.0, samples.columns[moved]])
    first, stop = np.maximum(rows - ahead // 2, 0), rows + ahead
    unrest = np.max([_unrest(v, first, stop) for name, v in samples.columns.items() if name != output], axis=0)
    columns = {name: values[rows] for name, values in samples.columns.items()}
    columns |= {WANTED: samples.columns[output][rows + ahead], moved: (totals[rows + ahead] - totals[rows]) / ahead}
    edges = np.cumsum([0, *(max(stretch.stop - stretch.start - ahead, 0) for stretch in samples.stretches)]).tolist()
    return Samples(
        columns, list(map(slice, edges, edges[1:])), samples.period, unrest <= max(np.quantile(unrest, 0.2), CALM)
    )


def _unrest(values: Numbers, first: Rows, stop: Rows) -> Numbers:
    """The spread within each of some windows, as a share of the whole column's."""
    scaled = np.r_[0.0, values - values.mean()] / (values.std() or 1.0)
    mean, square = ((sums[stop] - sums[first]) / (stop - first) for sums in (scaled.cumsum(), (scaled**2).cumsum()))
    return np.sqrt(np.maximum(square - mean**2, 0.0))


def inverse(samples: Samples, inputs: Lags, moved: str, recipe: Recipe) -> Trained:
    """From `inverse_samples`: the input that takes the plant from where `inputs` show it to where it is wanted."""
    given = _signals(samples, {WANTED: [0], **inputs})
    return _taught("inverse", samples, given, [samples.signal(moved)], _with_path(recipe, True))


def likely_delays(samples: Samples, inputs: Sequence[str], output: str, order: int, terms: int) -> dict[str, range]:
    """For each input, the run of `terms` lags with which a linear model foresees the output best."""
    longest = min(max(stretch.stop - stretch.start for stretch in samples.stretches) // 10, 200) + 1
    rows = samples.rows(max(longest + terms, order))
    if len(rows) > 5000:
        # Evenly spaced rows can fall in step with the input's moves, and miss them all.
        rows = np.sort(np.random.default_rng(0).choice(rows, min(len(rows), max(5000, 20_000 // len(inputs))), False))
    lags = dict.fromkeys(inputs, range(1, 1 + terms))
    signals = [*(samples.signal(name) for name in inputs), samples.signal(output)]

    def residual(trial: dict[str, range]) -> float:
        taps = [(n, lag) for n, run in enumerate([*trial.values(), range(order + 1)[::-1]]) for lag in run]
        table = np.vstack([np.ones(len(rows)), samples.scaled(signals, taps, rows)])
        products = table @ table.T
        return float(products[-1, -1] - products[-1, :-1] @ np.linalg.lstsq(products[:-1, :-1], products[-1, :-1])[0])

    for name in inputs:
        lags = min((lags | {name: range(delay, delay + terms)} for delay in range(1, longest + 1)), key=residual)
    return lags


def misses(network: Network, samples: Samples, horizon: int | None = None) -> tuple[Rows, Numbers]:
    """The rows of a log that have enough of a past, and by how much each output is too high in them."""
    lesson = _lesson(samples, network.inputs, network.outputs, network.incremental)
    return lesson.rows, _misses(network, lesson, horizon)


def _misses(network: Network, lesson: Lesson, horizon: int | None) -> Numbers:
    if network.job == "plant":
        run = FreeRun(network.table, lesson.features, network.outputs[0], lesson.rows, horizon)
        results = run.results(network.weights)
    else:
        results = Sweep(network.table, lesson.features).results(network.weights)
    return (results - lesson.targets) * [[signal.spread] for signal in network.outputs]


def _signals(samples: Samples, inputs: Lags) -> list[Signal]:
    return [samples.signal(name, lags) for name, lags in inputs.items()]


def _with_path(recipe: Recipe, by_default: bool) -> Recipe:
    return recipe if recipe.linear_path is not None else replace(recipe, linear_path=by_default)


def _goal(recipe: Recipe, outputs: Sequence[Signal]) -> float:
    return (recipe.goal or 0.0) / max(signal.spread for signal in outputs)


def _unlimited(samples: Samples, outputs: Sequence[Signal], rows: Rows) -> Rows:
    """At a limit, a controller's step shows the limit and not its law."""
    for signal in outputs:
        inside = ~np.isin(samples.columns[signal.name], signal.range)
        rows = rows[inside[rows] & inside[rows - 1]]
    if len(rows) < 2:
        raise ValueError("the controller is at its limits all through the log, or the log is shorter than the lags.")
    return rows


def _lesson(samples: Samples, inputs: list[Signal], outputs: list[Signal], incremental: bool) -> Lesson:
    signals = inputs + outputs
    rows = samples.rows(max(longest_lag(signals), incremental))
    if not len(rows):
        raise ValueError(f"the log is no longer than the longest lag, {longest_lag(signals)} samples.")
    if incremental:
        rows = _unlimited(samples, outputs, rows)
    targets = samples.targets(outputs, rows) - (samples.targets(outputs, rows - 1) if incremental else 0.0)
    return Lesson(rows, samples.features(signals, rows), targets)


def _taught(
    job: Job,
    samples: Samples,
    inputs: list[Signal],
    outputs: list[Signal],
    recipe: Recipe,
    incremental: bool = False,
    regulator: bool = False,
) -> Trained:
    lesson = _lesson(samples, inputs, outputs, incremental)
    layers, outcome, held = train_on_table(lesson.features, lesson.targets, recipe, _goal(recipe, outputs))
    weights = outcome.weights.copy()
    if regulator:
        rest = np.array([[-inputs[number].centre / inputs[number].spread] for number, _ in taps_of(inputs)])
        *_, (_, _, last) = by_layer(layers, weights)
        last[:, 0] -= Sweep(layers, rest).results(weights)[:, 0] + [s.centre / s.spread for s in outputs]
    network = _network(job, samples, inputs, outputs, layers, weights, recipe, incremental)
    return Trained(network, outcome, lesson.rows, held, misses(network, samples)[1])


def _network(
    job: Job,
    samples: Samples,
    inputs: list[Signal],
    outputs: list[Signal],
    layers: Table,
    weights: Numbers,
    recipe: Recipe,
    incremental: bool = False,
) -> Network:
    return Network(
        job=job,
        sample_time=float(samples.period) if incremental or longest_lag(inputs + outputs) else None,
        incremental=incremental,
        inputs=inputs,
        outputs=outputs,
        linear_path=bool(recipe.linear_path),
        layers=[(part + 0.0).tolist() for _, _, part in by_layer(layers, weights)],
    )
