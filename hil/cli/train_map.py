"""`hil train map`: a self-organising map of the plant's states."""

import re
from pathlib import Path
from typing import Annotated

import typer

from hil.cli import train
from hil.cli.options import aligned, answer, parsed, tell
from hil.cli.train_options import Files, Logs, with_options
from hil.errors import Mistake
from hil.files import write_text

GROUPS = 4
OFTEN_UNSEEN, OFTEN_WRONG = 0.05, 0.1


def register(app: typer.Typer) -> None:
    train.group.command("map")(with_options(learn_map))


def learn_map(
    options: Files,
    logs: Logs,
    inputs: Annotated[list[str], typer.Option("--input", metavar="COL", help="A column or an expression.")],
    states: Annotated[
        list[str] | None,
        typer.Option("--state", metavar="NAME=CONDITION", help='Name the rows in a state: "idle = time < 600".'),
    ] = None,
    groups: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100, help=f"Without --state, how many to find: {GROUPS}.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="The map's units.")] = "10x10",
) -> None:
    """Learn a map that names the plant's state, and flags one that the logs never showed."""
    from controllers.design.networks.kohonen import train_map
    from controllers.execution.expressions.syntax import parse
    from hil.training.samples import read_samples

    if not (shape := re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size.lower().replace(" ", ""))):
        raise Mistake(f"--size {size}: write rows and columns, such as 10x10.")
    if states and groups:
        raise Mistake("--state names the states, and --groups finds them. Give one of the two.")
    conditions: dict[str, str] = {}
    for state in states or ():
        name, _, condition = (part.strip() for part in state.partition("="))
        if not condition or condition.startswith("=") or name in conditions:
            raise Mistake(f'--state {state}: write a name of its own and a condition, such as "idle = flow < 0.1".')
        parsed(f"--state {name}", parse, condition)
        conditions[name] = condition
    inputs = list(dict.fromkeys(inputs))
    samples = read_samples(logs, list(dict.fromkeys([*inputs, *conditions.values()])), options.reading, tell)
    labels = {name: samples.columns[condition] != 0 for name, condition in conditions.items()}
    mapped = train_map(samples, inputs, (int(shape[1]), int(shape[2])), labels or groups or GROUPS, options.seed)
    facts = {"rows": len(samples.rows(0)), "seed": options.seed}
    record = {"logs": ", ".join(Path(log).name for log in logs), **facts, **conditions}
    write_text(options.out, mapped.map.model_copy(update={"training": record}).text())
    found = list(zip(mapped.map.states, mapped.shares, mapped.typical.tolist(), strict=True))
    table = [[name, f"{share:.0%}", *(f"{x:.4g}" for x in means)] for name, share, means in found]
    lines, warnings = aligned([["state", "rows", *inputs], *table], "  "), []
    if mapped.agreement is not None:
        lines.append(f"Of the rows held back, {mapped.agreement:.1%} get their own state.")
        if mapped.agreement < 1 - OFTEN_WRONG:
            warnings.append("the inputs do not tell the states well apart.")
    if mapped.unseen is not None:
        lines.append(f"Of the rows held back, {mapped.unseen:.1%} are taken for unseen.")
        if mapped.unseen > OFTEN_UNSEEN:
            warnings.append("the logs still show new readings as they go on, so expect false flags. Log for longer.")
    result = {
        "file": str(options.out),
        **facts,
        "units": len(mapped.map.units),
        "states": {name: {"share": share, "means": dict(zip(inputs, x, strict=True))} for name, share, x in found},
        "held_back": {"agreement": mapped.agreement, "unseen": mapped.unseen},
        "warnings": warnings,
    }
    answer(options.as_json, result, [*lines, *(f"warning: {text}" for text in warnings), f"Wrote {options.out}"])
