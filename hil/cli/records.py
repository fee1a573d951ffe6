"""Looking at what was recorded."""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import Data, Json, aligned, answer, tell
from hil.errors import Mistake
from hil.files import apart

Run = Annotated[str, typer.Argument(metavar="RUN", help='A run\'s id, "last", or the path of its record.')]


def runs(data: Data = None, as_json: Json = False) -> None:
    """List the recorded runs, oldest first."""
    from controllers.execution.durations import spell_duration
    from hil.records.record import Record, record_paths

    found = []
    for path in record_paths(data):
        try:
            with Record(path) as record:
                found.append(record.summary())
        except Mistake as mistake:
            tell(str(mistake))
    rows = [
        (r["run"], r["rig"], r["mode"], spell_duration(r["duration"]), r["outcome"], r["trip"] or "") for r in found
    ]
    header = ("run", "rig", "mode", "lasted", "outcome", "first trip")
    table: list[tuple[str, ...]] = [header, *rows]
    if any(r["programs"] for r in found):
        programs = [", ".join(f"{p['program']} {p['outcome']}" for p in r["programs"]) for r in found]
        table = [(*row[:-1], text, row[-1]) for row, text in zip(table, ["programs", *programs], strict=True)]
    answer(as_json, {"runs": found}, aligned(table) if rows else ["There are no runs."])


def export(
    run: Run,
    csv: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write a run's scans as CSV: a column for each signal, empty where it was bad."""
    from hil.records.export import write_csv
    from hil.records.record import Record, find_record

    with Record(find_record(run, data)) as record:
        rows = write_csv(apart(csv, ".csv", record.path), record.columns, record.blocks())
    if as_json or csv.is_file():
        answer(as_json, {"run": record.id, "csv": str(csv), "rows": rows}, [f"Wrote {rows} rows to {csv}"])


def report(
    run: Run,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default, beside the record.")
    ] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write a run as one self-contained HTML page, with plots."""
    from hil.records.record import Record, find_record
    from hil.records.report import write_report

    with Record(find_record(run, data)) as record:
        write_report(record, path := apart(out or record.path.with_suffix(".html"), ".html", record.path).absolute())
    answer(as_json, {"run": record.id, "report": str(path)}, [f"The report is at {path}"])
