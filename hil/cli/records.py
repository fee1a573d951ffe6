"""Looking at what was recorded."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Data, Json, aligned, answer, parsed, tell
from hil.errors import Mistake
from hil.files import apart, replacing

if TYPE_CHECKING:
    from hil.records.record import Record

_MOMENT = 'A time into the run, such as "10 min", or a date, such as "2027-03-01 14:30", local unless it has a zone.'
Run = Annotated[str, typer.Argument(metavar="RUN", help='A run\'s id, "last", or the path of its record.')]


def runs(data: Data = None, as_json: Json = False) -> None:
    """List the recorded runs, oldest first."""
    from controllers.execution.durations import spell_duration
    from hil.records.record import deleted_line, summaries

    found, faults = summaries(data)
    for fault in faults:
        tell(fault)
    rows = [
        (r["run"], r["rig"], r["mode"], spell_duration(r["duration"]), r["outcome"], r["trip"] or "") for r in found
    ]
    header = ("run", "rig", "mode", "lasted", "outcome", "first trip")
    table: list[tuple[str, ...]] = [header, *rows]
    if any(r["programs"] for r in found):
        programs = [", ".join(f"{p['program']} {p['outcome']}" for p in r["programs"]) for r in found]
        table = [(*row[:-1], text, row[-1]) for row, text in zip(table, ["programs", *programs], strict=True)]
    cut = [f"Of {r['run']}, {deleted_line(r['deleted'])}." for r in found if r["deleted"]]
    answer(as_json, {"runs": found}, [*aligned(table), *cut] if rows else ["There are no runs."])


def export(
    run: Run,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scans as CSV.")] = None,
    parquet: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scans as Parquet.")] = None,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the events: as Parquet to a .parquet, or else as CSV.")
    ] = None,
    signals: Annotated[
        list[str] | None, typer.Option("--signal", metavar="NAME", help='Only these, such as temp or "zone*".')
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help=_MOMENT)] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Likewise. Both ends are included.")] = None,
    utc: Annotated[bool, typer.Option("--utc", help="Add a column with each scan's wall time.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write a run's scans, with a column for each signal that is empty where it was bad, or its events."""
    from hil.records.export import Extract, chosen_columns
    from hil.records.record import Record, deleted_line, find_record

    wanted = {key: path for key, path in {"csv": csv, "parquet": parquet, "events": events}.items() if path}
    if not wanted:
        raise Mistake("say what to write: --csv FILE, --parquet FILE or --events FILE.")
    if len({path.resolve() for path in wanted.values()}) < len(wanted):
        raise Mistake("two of the results would go to one file. Give each its own.")
    is_parquet = {
        key: key == "parquet" or (key == "events" and p.suffix.lower() == ".parquet") for key, p in wanted.items()
    }
    forms = {key: "parquet" if is_parquet[key] else "csv" for key in wanted}
    with Record(find_record(run, data)) as record:
        extract = Extract(record, chosen_columns(record, signals or ()), *_span(record, start, end), utc)
        for key, path in wanted.items():
            apart(path, f".{forms[key]}", record.path)
        found: dict[str, Any] = {"run": record.id, "deleted": record.facts.get("deleted")}
        lines = [f"Run {record.id} of {record.rig} ({record.mode})"]
        lines += [f"Of this run, {deleted_line(found['deleted'])}."] if found["deleted"] else []
        for key, path in wanted.items():
            with replacing(path) as file:
                count = extract.write(file.buffer, "events" if key == "events" else "scans", forms[key])
            found |= {key: str(path), "event_rows" if key == "events" else "rows": count}
            lines.append(f"Wrote {count} {'events' if key == 'events' else 'rows'} to {path}")
    if as_json or all(path.is_file() for path in wanted.values()):
        answer(as_json, found, lines)


def _span(record: "Record", start: str | None, end: str | None) -> tuple[float, float]:
    from controllers.execution.durations import parse_duration
    from hil.records.wall_clock import iso

    def moment(text: str) -> float:
        if not re.match(r"\s*\d{4}-", text):
            return parse_duration(text)
        try:
            given = datetime.fromisoformat(text.strip())
        except ValueError:
            raise ValueError(f'{text!r} is not a date and time. Write it as "2027-03-01 14:30".') from None
        if given.timestamp() != given.replace(fold=1).timestamp():
            raise ValueError(f"summer time makes {text!r} ambiguous. Add its offset, such as +02:00, or Z for UTC.")
        return round(given.timestamp() - record.started, 6)

    first, last = parsed("--from", moment, start), parsed("--to", moment, end)
    first, last = -math.inf if first is None else first, math.inf if last is None else last
    if first > last:
        raise Mistake("--from is later than --to.")
    if first > record.last or last < record.first:
        held = f"{record.first:.10g} s to {record.last:.10g} s"
        dates = f"{iso(record.started + record.first)} to {iso(record.started + record.last)}"
        raise Mistake(f"run {record.id} has nothing at that time. It holds {held}, which is {dates}.")
    return first, last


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


def register(app: typer.Typer) -> None:
    for command in (runs, export, report):
        app.command()(command)
