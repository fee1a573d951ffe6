"""The options of the commands that train a feed-forward network."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hil.cli.progress import epoch_lines
from hil.cli.train_options import Files
from hil.errors import Mistake

if TYPE_CHECKING:
    from controllers.design.networks.training import Recipe


def _option(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=text, **limits)


@dataclass(frozen=True, kw_only=True)
class Training(Files):
    hidden: Annotated[str, _option("hidden", "N,N", "The neurons in each hidden layer. 0 is a perceptron.")] = "8"
    linear_path: Annotated[
        bool | None,
        typer.Option(help="Let the outputs read the inputs directly too. By default, where the network has memory."),
    ] = None
    method: Annotated[
        Literal["lm", "lbfgs", "backprop"] | None, typer.Option(help="By default, the quickest for the network's size.")
    ] = None
    epochs: Annotated[int | None, _option("epochs", "N", "The most passes over the data.", min=1)] = None
    goal: Annotated[float | None, _option("goal", "ERROR", "Stop at this held-back RMS error.", min=0)] = None
    hold_back: Annotated[
        float | None, _option("hold-back", "SHARE", "Of the rows, to judge by. By default a third.", min=0, max=0.5)
    ] = None
    decay: Annotated[float, _option("decay", "X", "The cost of a weight's square, such as 1e-4.", min=0, max=1)] = 0.0
    prune: Annotated[bool, typer.Option("--prune", help="Cut the weights that decay to nothing, and retrain.")] = False
    rate: Annotated[float | None, _option("rate", "X", "Backprop's first learning rate.", min=1e-9, max=100)] = None
    momentum: Annotated[float | None, _option("momentum", "X", "Backprop's. By default 0.9.", min=0, max=0.999)] = None
    batch: Annotated[int | None, _option("batch", "N", "Backprop steps after N samples, not all.", min=1)] = None
    check: Annotated[list[str] | None, _option("check", "LOG", "Also give the error on this other log.")] = None

    @property
    def recipe(self) -> "Recipe":
        from controllers.design.networks.training import Recipe

        if not re.fullmatch(r"0|[1-9]\d{0,4}(,[1-9]\d{0,4}){0,19}", hidden := self.hidden.replace(" ", "")):
            raise Mistake(f"--hidden {self.hidden}: write the neurons in each layer, such as 8 or 12,6, or 0 for none.")
        names = ("linear_path", "method", "epochs", "goal", "hold_back", "decay", "prune", "rate", "momentum", "batch")
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        if (own := given.keys() & {"rate", "momentum", "batch"}) and self.method != "backprop":
            raise Mistake(f"--{min(own)} is for --method backprop.")
        layers = tuple(int(size) for size in hidden.split(",") if size != "0")
        return Recipe(hidden=layers, seed=self.seed, progress=epoch_lines(), **given)


def lagged(inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, list[int]]:
    """The lags after each input's @, as in temp@0,5,10 or heat@3..6. None is an empty list."""
    from controllers.execution.networks.model import LONGEST_LAG

    found: dict[str, list[int]] = {}
    for text in inputs:
        name, lags = text.strip(), set[int]()
        if spelled := re.fullmatch(r"(.+)@([-\d,. ]*)", name):
            name = spelled[1].strip()
            for part in spelled[2].replace(" ", "").split(","):
                run = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", part)
                if not run or not int(run[1]) <= int(run[2] or run[1]) <= LONGEST_LAG:
                    raise Mistake(f"--input {text}: write lags up to {LONGEST_LAG} as {name}@0,5,10 or {name}@3..6.")
                lags.update(range(int(run[1]), int(run[2] or run[1]) + 1))
        if name in found or name in outputs:
            raise Mistake(f"{name} is named twice. Give each signal once, an input with all its lags: {name}@0,1,2.")
        found[name] = sorted(lags)
    if len(set(outputs)) < len(outputs):
        raise Mistake("an output is named twice.")
    return found
