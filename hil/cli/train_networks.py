"""`hil train copy`, `sensor`, `plant` and `inverse`: the jobs of a feed-forward network."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli import train
from hil.cli.network_options import Training, lagged
from hil.cli.options import aligned, answer, parsed, tell
from hil.cli.train_options import Logs, with_options
from hil.errors import Failure, Mistake
from hil.files import write_text

if TYPE_CHECKING:
    from controllers.design.networks.jobs import Trained
    from controllers.design.networks.samples import Samples

Inputs = Annotated[
    list[str],
    typer.Option("--input", metavar="COL", help="A column or an expression, with any lags: temp@0,5 or heat@3..6."),
]
Outputs = Annotated[list[str], typer.Option("--output", metavar="COL", help="A column that the network is to give.")]
Output = Annotated[str, typer.Option("--output", metavar="COL", help="The plant's output.")]
Order = Annotated[int, typer.Option(metavar="N", min=1, max=50, help="How many of the output's past values to read.")]
POOR, USELESS = 0.3, 0.9
"""Errors, as shares of the one made by always giving the mean."""
TERMS = 3


def register(app: typer.Typer) -> None:
    for command in (copy, sensor, plant, inverse):
        train.group.command()(with_options(command))


def copy(
    options: Training,
    logs: Logs,
    inputs: Inputs,
    outputs: Outputs,
    regulator: Annotated[bool, typer.Option("--regulator", help="Give exactly zero for inputs of zero.")] = False,
    incremental: Annotated[
        bool, typer.Option("--incremental", help="Learn the output's change, for a controller that integrates.")
    ] = False,
) -> None:
    """Copy a controller or an operator from a log of what it saw and did."""
    from controllers.design.networks.jobs import copy_controller

    lags = {name: given or list(range(TERMS if incremental else 1)) for name, given in lagged(inputs, outputs).items()}
    read = _reader(options, [*lags, *outputs], timed=incremental or any(map(any, lags.values())))
    recipe = options.recipe
    _finish(
        options, logs, read, lambda samples: copy_controller(samples, lags, outputs, recipe, regulator, incremental)
    )


def sensor(options: Training, logs: Logs, inputs: Inputs, outputs: Outputs) -> None:
    """Learn a soft sensor: an estimate, from other signals, of one that is not always measured."""
    from controllers.design.networks.jobs import soft_sensor

    lags, recipe = {name: given or [0] for name, given in lagged(inputs, outputs).items()}, options.recipe
    read = _reader(options, [*lags, *outputs], timed=any(map(any, lags.values())))
    _finish(options, logs, read, lambda samples: soft_sensor(samples, lags, outputs, recipe))


def plant(
    options: Training,
    logs: Logs,
    inputs: Inputs,
    output: Output,
    order: Order = 2,
    horizon: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Restart the model from the log every N samples, for an unstable plant."),
    ] = None,
) -> None:
    """Learn a plant model, for prediction, internal model control or retuning. It finds the dead times."""
    from controllers.design.networks.jobs import likely_delays, plant_model

    given, recipe = lagged(inputs, [output]), options.recipe
    if at_once := [name for name, lags in given.items() if 0 in lags]:
        raise Mistake(f"--input {at_once[0]}: a plant answers a sample later at the soonest, so its lags start at 1.")
    if options.batch:
        raise Mistake("--batch does not suit a plant model, each of whose samples depends on those before it.")

    def fit(samples: "Samples") -> "Trained":
        found = {} if all(given.values()) else likely_delays(samples, list(given), output, order, TERMS)
        return plant_model(samples, {n: lags or found[n] for n, lags in given.items()}, output, order, recipe, horizon)

    _finish(options, logs, _reader(options, [*given, output], held=list(given)), fit, horizon)


def inverse(
    options: Training,
    logs: Logs,
    inputs: Inputs,
    output: Output,
    ahead: Annotated[
        str, typer.Option(metavar="DURATION", help="How soon to get there: the dead time, and part of the lag.")
    ],
    order: Order = 1,
) -> None:
    """Learn a plant's inverse: the first input that takes the output where it is wanted. The others are measured."""
    from controllers.design.networks import jobs
    from controllers.execution.durations import parse_duration

    (moved, own_lags), *others = lagged(inputs, [output]).items()
    lags = {output: list(range(order)), **{name: given or [0] for name, given in others}}
    seconds, recipe = parsed("--ahead", parse_duration, ahead) or 0.0, options.recipe
    if own_lags or jobs.WANTED in (moved, *lags):
        raise Mistake(f"the first input takes no lags, and no column may be called {jobs.WANTED}.")
    plain = _reader(options, [moved, *lags], held=[moved])

    def read(sources: Sequence[str]) -> "Samples":
        if (steps := round(seconds / (samples := plain(sources)).period)) < 1:
            raise Mistake(f"--ahead {ahead} is less than a sample of the log.")
        return jobs.inverse_samples(samples, moved, output, steps)

    _finish(options, logs, read, lambda samples: jobs.inverse(samples, lags, moved, recipe))


def _reader(
    options: Training, names: Sequence[str], held: Sequence[str] = (), timed: bool = True
) -> Callable[[Sequence[str]], "Samples"]:
    from hil.training.samples import read_samples

    return lambda sources: read_samples(sources, names, options.reading, tell, held, timed)


def _finish(
    options: Training,
    logs: Sequence[str],
    read: Callable[[Sequence[str]], "Samples"],
    fit: Callable[["Samples"], "Trained"],
    horizon: int | None = None,
) -> None:
    """Read, train, judge and write."""
    import numpy as np

    from controllers.design.networks.jobs import misses

    samples, other = read(logs), read(options.check) if options.check else None
    trained = fit(samples)
    network, outcome = trained.network, trained.outcome
    parts = {"training": trained.misses[:, ~trained.held], "held_back": trained.misses[:, trained.held]}
    if other:
        if network.sample_time and not np.isclose(other.period, network.sample_time):
            raise Mistake("the log to check on has another period than the others. Give --period.")
        parts["check"] = misses(network, other, horizon)[1]
    errors = {
        signal.name: {name: float(np.sqrt(np.mean(part[n] ** 2))) for name, part in parts.items() if part.size}
        for n, signal in enumerate(network.outputs)
    }
    warnings = []
    for signal in network.outputs:
        own = errors[signal.name]
        share = own.get("held_back", own["training"]) / signal.spread
        told = f"the error in {signal.name} is {share:.0%} of that made by always giving its mean"
        if not share < USELESS:
            raise Failure(
                f"no model was written: {told}. The inputs do not explain it, or the log moves them too little."
            )
        if share > POOR:
            warnings.append(f"{told}. An input or a lag may be missing.")
        if own.get("check", 0.0) > 3 * share * signal.spread + 0.01 * signal.spread:
            warnings.append(f"{signal.name} is much worse in the other log. Train on logs that cover more.")
    facts = {"rows": len(trained.rows), "method": outcome.method, "epochs": outcome.epochs, "seed": options.seed}
    noted = {f"{part} RMS error of {name}": float(f"{x:.4g}") for name in errors for part, x in errors[name].items()}
    record = {"logs": ", ".join(Path(log).name for log in logs), **facts, **noted}
    write_text(options.out, network.model_copy(update={"training": record}).text())
    result: dict[str, Any] = {
        "file": str(options.out),
        "job": network.job,
        "sample_time": network.sample_time,
        "lags": {signal.name: signal.lags for signal in network.signals if signal.lags},
        "layers": [len(network.taps), *map(len, network.layers)],
        "weights": int(np.count_nonzero(network.weights)),
        "pruned": int((network.weights == 0).sum()),
        **facts,
        "ended": outcome.ended,
        "rmse": errors,
        "warnings": warnings,
    }
    answer(options.as_json, result, _lines(result))


def _lines(result: dict[str, Any]) -> list[str]:
    from controllers.execution.durations import spell_duration

    errors, lines = result["rmse"], []
    if result["sample_time"]:
        lags = ", ".join(f"{name}@{','.join(map(str, lags))}" for name, lags in result["lags"].items())
        lines.append(f"It reads {lags}, with a sample every {spell_duration(result['sample_time'])}.")
    header = ["RMS error", *(part.replace("_", " ") for part in next(iter(errors.values())))]
    return [
        f"A {'-'.join(map(str, result['layers']))} network with {result['weights']} weights"
        + (f" ({result['pruned']} pruned)" if result["pruned"] else "")
        + f", on {result['rows']:,} rows. After {result['epochs']} epochs of {result['method']}, {result['ended']}.",
        *lines,
        *aligned([header, *([name, *(f"{x:.4g}" for x in own.values())] for name, own in errors.items())], "  "),
        *(f"warning: {warning}" for warning in result["warnings"]),
        f"Wrote {result['file']}",
    ]
