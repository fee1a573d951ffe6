"""The examples for a neuro-fuzzy network: which column of a log feeds each of its inputs and outputs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from controllers.design.neuro_fuzzy.lesson import Examples
from controllers.execution.fuzzy.sentences import KEYWORDS, find
from controllers.execution.fuzzy.system import Output, System, identifier
from hil.errors import Mistake
from hil.logs import Reading
from hil.training.samples import read_samples

FEWEST_ROWS = 20


@dataclass(frozen=True)
class Feed:
    column: str
    """Or an expression of columns."""
    lag: int = 0

    def __str__(self) -> str:
        return f"{self.column}@{self.lag}" if self.lag else self.column


@dataclass(frozen=True)
class Feeds:
    inputs: dict[str, Feed]
    outputs: dict[str, Feed]
    changes: tuple[Output, ...] = ()
    """The incremental outputs. A log has their values, and their rules give the changes of those."""

    def read(self, logs: Sequence[str], reading: Reading, tell: Callable[[str], None], learn: bool) -> Examples:
        feeds = [*self.inputs.values(), *self.outputs.values()]
        columns = list(dict.fromkeys(feed.column for feed in feeds))
        samples = read_samples(logs, columns, reading, tell, timed=any(output.per for output in self.changes))
        for column in columns if learn else ():
            samples.signal(column)
        rows = samples.rows(max(feed.lag for feed in feeds) + bool(self.changes))
        if len(rows) < (FEWEST_ROWS if learn else 1):
            raise Mistake(f"{', '.join(logs)}: {len(rows)} rows can be used, and it takes {FEWEST_ROWS} at least.")
        table = np.column_stack([samples.columns[feed.column][rows - feed.lag] for feed in feeds])
        for output in self.changes:
            feed, at = self.outputs[output.name], len(self.inputs) + list(self.outputs).index(output.name)
            table[:, at] -= samples.columns[feed.column][rows - feed.lag - 1]
            table[:, at] *= output.per / samples.period if output.per else 1.0
        return Examples(table[:, : len(self.inputs)], table[:, len(self.inputs) :])


def new_feeds(inputs: Sequence[str], outputs: Sequence[str]) -> Feeds:
    """For a network that is made from the columns, and takes their names unless it is given others."""
    if not (inputs and outputs):
        raise Mistake("name the columns, with an --input for each input and an --output for each output.")
    named: dict[str, Feed] = {}
    for letter, texts in (("x", inputs), ("y", outputs)):
        for count, text in enumerate(texts, 1):
            name, feed = _parsed(text)
            word = identifier(feed.column).strip("_") + f"_{feed.lag}" * bool(feed.lag)
            name = name or (word if word.isidentifier() else f"{letter}{count}")
            if name in named or name.lower() in KEYWORDS:
                raise Mistake(f"{text}: the name {name} is taken. Give another, as in {letter}{count}={feed}.")
            if feed in named.values():
                raise Mistake(f"{feed} is named twice.")
            named[name] = feed
    pairs = list(named.items())
    return Feeds(dict(pairs[: len(inputs)]), dict(pairs[len(inputs) :]))


def feeds_of(system: System, inputs: Sequence[str], outputs: Sequence[str]) -> Feeds:
    """By default, each variable has the column of its own name."""
    sides = []
    for kind, names, texts in (("input", system.inputs, inputs), ("output", system.outputs, outputs)):
        feeds = {name: Feed(name) for name in names}
        for name, feed in map(_parsed, texts):
            if not name and feed.column not in names:
                raise Mistake(f"--{kind} {feed}: say which {kind} it is, as in {next(iter(names))}={feed}.")
            feeds[find(name or feed.column, names, f"the rules have no {kind}")] = feed
        sides.append(feeds)
    return Feeds(sides[0], sides[1], tuple(output for output in system.outputs.values() if output.incremental))


def _parsed(text: str) -> tuple[str | None, Feed]:
    spelled = re.fullmatch(r"\s*(?:([^\W\d]\w*)\s*=(?!=))?\s*(.*?)\s*(?:@([-\d,. ]*))?", text, re.DOTALL)
    if not spelled or not spelled[2] or not re.fullmatch(r"\d{1,6}", "0" if spelled[3] is None else spelled[3].strip()):
        raise Mistake(f"{text!r}: write a column, with any name before it and one lag after it, as in flow=FT101@4.")
    return spelled[1], Feed(spelled[2], int(spelled[3] or 0))
