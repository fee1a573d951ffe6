"""`hil train fuzzy`, `anfis` and `discover`: neuro-fuzzy networks that learn from logs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hil.cli import train
from hil.cli.fuzzy import BlockName
from hil.cli.options import aligned, answer, tell
from hil.cli.progress import epoch_lines
from hil.cli.train_options import Files, Logs, with_options
from hil.cli.train_rules import Layers, Rules, layers_in, listing, load_network, rules_of
from hil.errors import Failure, Mistake
from hil.files import write_text

if TYPE_CHECKING:
    from controllers.design.neuro_fuzzy.lesson import Examples
    from controllers.design.neuro_fuzzy.network import Network
    from controllers.design.neuro_fuzzy.training import Course
    from controllers.execution.fuzzy.system import System
    from hil.training.feeds import Feeds

Sets = Annotated[int, typer.Option(metavar="N", min=2, max=25, help="How many sets each input has.")]
USELESS = 0.95
"""Of the error made by always giving the mean."""
MOST_LEARNED = 200_000
"""Rows. More would only take longer. The errors that are reported are of all the rows."""
MOST_SHOWN = 60


@dataclass(frozen=True, kw_only=True)
class Lessons(Files):
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="[NAME=]COL", help="A column or an expression. COL@4 is four rows earlier."),
    ] = None
    outputs: Annotated[list[str] | None, typer.Option("--output", metavar="[NAME=]COL", help="What it is to give.")] = (
        None
    )
    method: Annotated[Literal["gradient", "genetic"], typer.Option(help="How the numbers are searched.")] = "gradient"
    epochs: Annotated[int, typer.Option(metavar="N", min=0, help="The most steps, or generations.")] = 500
    hold_back: Annotated[
        float, typer.Option(metavar="SHARE", min=0, max=0.5, help="Of the rows, to judge by and to stop by.")
    ] = 0.33
    check: Annotated[list[str] | None, typer.Option(metavar="LOG", help="Also give the error on this other log.")] = (
        None
    )

    def course(self, layers: str | None = None) -> "Course":
        from controllers.design.neuro_fuzzy.training import Course

        return Course(self.method, self.epochs, layers_in(layers), self.seed, epoch_lines())


def register(app: typer.Typer) -> None:
    for command in (fuzzy, anfis, discover):
        train.group.command()(with_options(command))


def fuzzy(options: Lessons, rules: Rules, logs: Logs, layers: Layers = None, block: BlockName = None) -> None:
    """Train a rule base on a log. It is melted first, unless it is a network already."""
    from controllers.design.neuro_fuzzy import training
    from hil.training.feeds import feeds_of

    network, course = load_network(rules, block), options.course(layers)
    feeds = feeds_of(network.system, options.inputs or (), options.outputs or ())
    _teach(options, logs, feeds, lambda _: network, partial(training.train, course=course))


def anfis(options: Lessons, logs: Logs, sets: Sets = 2) -> None:
    """Learn a rule with a linear conclusion for each combination of the inputs' sets."""
    from controllers.design.neuro_fuzzy import grids, training
    from controllers.design.neuro_fuzzy.network import Network
    from hil.training.feeds import new_feeds

    feeds, course = new_feeds(options.inputs or (), options.outputs or ()), options.course()

    def start(examples: "Examples") -> Network:
        return Network(grids.anfis_grid(examples, list(feeds.inputs), list(feeds.outputs), sets), None)

    _teach(options, logs, feeds, start, partial(training.train, course=course))


def discover(
    options: Lessons,
    logs: Logs,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Start from these sets and rules.")] = None,
    block: BlockName = None,
    sets: Annotated[int | None, typer.Option(metavar="N", min=2, max=25, help="For each input: 3.")] = None,
    conclusions: Annotated[int | None, typer.Option(metavar="N", min=2, max=25, help="For each output: 3.")] = None,
    shorten: Annotated[bool, typer.Option("--shorten", help="Leave out clauses that make no difference.")] = False,
    neurons: Annotated[bool, typer.Option("--neurons", help="Train the rules found as AND and OR neurons.")] = False,
) -> None:
    """Find rules in a log. Each combination of sets and conclusions is tried, and those whose weight rises stay."""
    from controllers.design.neuro_fuzzy import discovery, grids
    from controllers.design.neuro_fuzzy.melting import melt
    from controllers.design.neuro_fuzzy.network import Network
    from hil.training.feeds import feeds_of, new_feeds

    if rules and (sets or conclusions):
        raise Mistake(f"{rules.name} has the sets. Leave out --sets and --conclusions.")
    if block and not rules:
        raise Mistake("--block is for a rig file, given with --rules.")
    columns, known = (options.inputs or (), options.outputs or ()), rules and rules_of(rules, block)
    feeds, course = feeds_of(known.system, *columns) if known else new_feeds(*columns), options.course()

    def start(examples: "Examples") -> Network:
        if known:
            return Network(
                melt(known.system, "weighted"), melt(known.origin or known.system, "expert"), known.trainings
            )
        names = list(feeds.inputs), list(feeds.outputs)
        return Network(grids.candidate_grid(examples, *names, sets or 3, conclusions or 3), None)

    _teach(options, logs, feeds, start, partial(discovery.discover, course=course, shorten=shorten, neurons=neurons))


def _teach(
    options: Lessons,
    logs: list[str],
    feeds: "Feeds",
    start: Callable[["Examples"], "Network"],
    fit: Callable[["System", "Examples", "Examples"], "System"],
) -> None:
    if math.isnan(options.hold_back):
        raise Mistake("--hold-back is not a number.")
    examples = feeds.read(logs, options.reading, tell, learn=True)
    learn, held = examples.split(options.hold_back)
    parts = {"training": learn, "held_back": held}
    parts |= {"check": feeds.read(options.check, options.reading, tell, learn=False)} if options.check else {}
    network = start(examples)
    system = fit(network.system, learn.sample(MOST_LEARNED), held.sample(MOST_LEARNED // 2))
    errors = {part: rows.rmse(system) for part, rows in parts.items() if len(rows)}
    judged = held if len(held) else learn
    before = judged.rmse(network.system)
    for (name, error), spread in zip(judged.rmse(system).items(), examples.targets.std(axis=0), strict=True):
        if not all(math.isfinite(rmse[name]) for rmse in errors.values()):
            raise Failure(f"no rule sets {name} in some of the rows, so nothing was written. Add rules, or wider sets.")
        if error > USELESS * spread:
            raise Failure(
                f"the error of {name} is {error:.3g}, and its mean alone would give {spread:.3g}, so nothing was "
                "written. These inputs and rules tell too little about it. Try others, or lags."
            )
    columns = {name: str(feed) for name, feed in (feeds.inputs | feeds.outputs).items()}
    record: dict[str, Any] = {"method": options.method, "seed": options.seed, "logs": [Path(log).name for log in logs]}
    record |= {"columns": columns, "rows": len(examples), "rmse": errors}
    network = network.trained(system, record)
    write_text(options.out, network.text())
    facts, lines = listing(network.system, network.origin)
    if len(lines) > MOST_SHOWN:
        lines = [f"{len(system.rules)} rules. `hil train extract {options.out}` shows them."]
    table = [("RMS error", "untrained", *(part.replace("_", " ") for part in errors))]
    table += [(name, *(f"{rmse[name]:.4g}" for rmse in (before, *errors.values()))) for name in system.outputs]
    lines += ["", *aligned(table), ""]
    lines += [f"{name} is {column}" for name, column in columns.items() if name != column]
    answer(options.as_json, {"file": str(options.out), **record, **facts}, [*lines, f"Wrote {options.out}"])
