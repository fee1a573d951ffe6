"""Working with a fuzzy system apart from its rig."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Json, Overrides, answer, compiling, mistakes, tell
from hil.errors import Mistake
from hil.files import apart, read_text, replacing, write_text

if TYPE_CHECKING:
    from controllers.execution.fuzzy.system import Numbers, System

fuzzy = typer.Typer(help="Evaluate, view, tabulate and convert fuzzy systems.", no_args_is_help=True)

Engine = Annotated[
    Path, typer.Argument(metavar="ENGINE", help="A .toml, .fis, .fll, .fcl or .json file, or a rig with a fuzzy block.")
]
BlockName = Annotated[str | None, typer.Option(metavar="NAME", help="Which block, where a rig has several.")]
Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")]


@fuzzy.command("eval")
def evaluate_table(
    engine: Engine,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV with a column for each input.")],
    block: BlockName = None,
    with_inputs: Annotated[bool, typer.Option("--with-inputs", help="Print the inputs too.")] = False,
    resolution: Annotated[int | None, typer.Option(metavar="N", help="Sample each output N times.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="SIGN", help="The table's decimal sign.")] = None,
    csv: Csv = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print a CSV of the outputs for each row of inputs. A bad value is an empty cell."""
    from dataclasses import replace

    import numpy as np

    from controllers.design.fuzzy.evaluation import evaluate
    from hil.tables import read_table

    system = load_system(engine, block, overrides)
    if resolution is not None:
        with mistakes():
            outputs = {name: replace(o, resolution=resolution) for name, o in system.outputs.items()}
        system = replace(system, outputs=outputs)
    names = list(system.inputs)
    rows = read_table(table, names, decimal)
    if not rows.header and rows.width != len(names):
        raise Mistake(
            f"{table.name} has {rows.width} columns and no header, for {len(names)} inputs. "
            f"Name the columns in a first row: {', '.join(names)}."
        )
    columns = map(rows.column, names) if rows.header else range(len(names))
    inputs = np.column_stack([rows.numbers(column) for column in columns])
    with compiling():
        results = evaluate(system, inputs)
    if with_inputs:
        results = np.hstack([inputs, results])
    _write([*names * with_inputs, *system.outputs], results, csv and apart(csv, ".csv", table), as_json)


@fuzzy.command("table")
def lookup(
    engine: Engine,
    block: BlockName = None,
    points: Annotated[int, typer.Option(metavar="N", min=2, help="Along each continuous input.")] = 21,
    relation: Annotated[
        str | None, typer.Option(metavar="OUTPUT", help="Give this output's relation matrix instead.")
    ] = None,
    csv: Csv = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Export a lookup table: a row for each combination of inputs, with the last changing fastest."""
    import numpy as np

    from controllers.design.fuzzy import tabulation
    from controllers.design.fuzzy.evaluation import without_memory
    from controllers.execution.fuzzy.gaps import gap_notes
    from controllers.execution.fuzzy.sentences import find

    system = load_system(engine, block, overrides)
    with mistakes(), compiling():
        if relation:
            output = system.outputs[find(relation, system.outputs, "there is no output")]
            results = tabulation.relation(system, output.name).reshape(-1, len(output.levels))
            inputs = tabulation.grid([variable.levels for variable in system.inputs.values()])
            names = [f"{output.name}={level:g}" for level in output.levels]
        else:
            (inputs, results), names = tabulation.lookup_table(system, points), list(system.outputs)
            for note in gap_notes(without_memory(system)):
                tell(f"warning: {note}")
    _write([*system.inputs, *names], np.hstack([inputs, results]), csv and apart(csv, ".csv"), as_json)


@fuzzy.command()
def view(
    engine: Engine,
    block: BlockName = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default, beside the system.")
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Write the sets, the control surface and the gaps in the rules as one self-contained HTML page."""
    from controllers.execution.fuzzy.gaps import find_gaps, gap_notes
    from hil.fuzzy_page import fuzzy_page

    system, path = load_system(engine, block, overrides), out or engine.with_name(f"{engine.name}.html")
    apart(path, ".html")
    gaps = find_gaps(system)
    with compiling():
        page = fuzzy_page(system, gaps)
    write_text(path, page)
    result = {"view": str(path.absolute()), "gaps": [{"output": g.output, "where": g.spans} for g in gaps]}
    notes = [f"warning: {note}" for note in gap_notes(system)]
    answer(as_json, result, [*notes, f"The view is at {path.absolute()}"])


@fuzzy.command()
def convert(
    engine: Engine,
    target: Annotated[Path, typer.Argument(metavar="TARGET", help="A new .toml, .fis or .fll file.")],
    block: BlockName = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the target if it exists.")] = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Write a system in another format, and say what that loses."""
    from controllers.design.fuzzy import conversion

    system = load_system(engine, block, overrides)
    if target.exists() and (not force or target.samefile(engine)):
        raise Mistake(f"{target} exists. Choose another name{'' if force else ', or give --force'}.")
    with mistakes(), compiling():
        done = conversion.convert(system, target.name)
    write_text(target, done.text)
    lines = [f"warning: {loss}" for loss in done.losses]
    lines += [
        f"{name} differs by up to {difference:.3g} on {conversion.TRIALS} random inputs"
        for name, difference in done.differences.items()
        if difference > 1e-12
    ]
    result = {"file": str(target), "losses": done.losses, "differences": done.differences}
    answer(as_json, result, [*lines, f"Wrote {target}"])


def load_system(path: Path, block: str | None, overrides: Sequence[str] | None) -> "System":
    from dataclasses import replace

    from controllers.execution.fuzzy.formats import read_system
    from controllers.execution.fuzzy.sentences import find
    from hil.rig.source import parse_toml

    text = read_text(path)
    if path.suffix.lower() != ".toml" or not {"rig", "blocks", "extends"} & parse_toml(text, path.name).keys():
        if block or overrides:
            raise Mistake(f"{'--block' if block else '--set'} is for a rig file, and {path.name} is none.")
        with mistakes():
            return read_system(text, path.name)
    from controllers.execution.blocks.fuzzy import Settings
    from hil.rig.rig import Rig

    placed = Rig.load(path, overrides or ()).circuit.blocks
    systems = {name: p.block.system for name, p in placed.items() if isinstance(p.block, Settings)}
    if not block and len(systems) != 1:
        hint = f"Choose one with --block: {', '.join(systems)}." if systems else 'One has kind = "fuzzy".'
        raise Mistake(f"{path.name} has {len(systems)} fuzzy blocks. {hint}")
    with mistakes():
        name = find(block or next(iter(systems)), systems, f"{path.name} has no fuzzy block")
    return replace(systems[name], name=name)


def _write(names: Sequence[str], rows: "Numbers", path: Path | None, as_json: bool) -> None:
    """JSON goes to standard output; the CSV goes there too, if it has no file and no JSON is wanted."""
    import numpy as np

    rows = np.where(np.isfinite(rows), rows + 0.0, np.nan)
    if path or not as_json:
        # A lone empty cell is quoted, or it would be an empty line, which readers skip.
        line, bad = ",".join(["%.12g"] * len(names)) + "\n", '""' if len(names) == 1 else ""
        with replacing(path) if path else contextlib.nullcontext(sys.stdout) as file:
            file.write(",".join(names) + "\n")
            for some in np.array_split(rows, len(rows) // 50_000 + 1):
                file.write((line * len(some) % tuple(some.ravel().tolist())).replace("nan", bad))
    if as_json:
        columns: dict[str, Any] = {
            name: [x if x == x else None for x in column.tolist()] for name, column in zip(names, rows.T, strict=True)
        }
        answer(True, {"columns": columns}, [])


def register(app: typer.Typer) -> None:
    app.add_typer(fuzzy, name="fuzzy")
