"""Running a record again."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.changes import comparison_lines
from hil.cli.options import Data, Json, Overrides, answer, compiling
from hil.cli.records import Run
from hil.errors import Failure, Mistake
from hil.files import apart, read_text

if TYPE_CHECKING:
    from hil.records.record import Rows
    from hil.replay import Replay
    from hil.rig.source import Source

_FOREIGN = "in the record is not the file on this disk. If you trust the record's code, give --run-code."


def replay(
    run: Run,
    rig_file: Annotated[
        Path | None, typer.Option("--rig", metavar="RIG", help="What another rig file would have asked for.")
    ] = None,
    overrides: Overrides = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each output, as applied and as asked.")
    ] = None,
    run_code: Annotated[bool, typer.Option("--run-code", help="Run the users' blocks that the record holds.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Compute a run again from its recorded inputs and commands. It exits 1 if any value differs."""
    from hil.changes.sealed import Sealed
    from hil.records.record import Record, find_record
    from hil.rig.rig import Rig

    def opened(packed: dict[str, Any], more: list[str] | None = None) -> "Source":
        trusted = []
        for path, text in packed["files"].items():
            with contextlib.suppress(Mistake):
                trusted += [text] * (path.endswith(".py") and (run_code or read_text(Path(path)) == text))
        return Sealed(packed | {"overrides": packed["overrides"] + (more or [])}, trusted, _FOREIGN)

    with Record(find_record(run, data)) as record, compiling():
        from hil.replay import Replay

        def other() -> Rig:
            return Rig.load(rig_file, overrides or ()) if rig_file else Rig(opened(record.facts["source"], overrides))

        again = Replay(record, opened, other if rig_file or overrides else None)
        outputs = list((other() if again.other else Rig(opened(record.facts["source"]))).outputs)
        if missing := [name for name in outputs if name not in record.columns]:
            raise Mistake(f"the run has no output {', '.join(missing)} to compare with.")
        found: dict[str, Any] = {"run": record.id} | _compared(again, outputs, csv and apart(csv, ".csv", record.path))
    if not found["scans"]:
        raise Failure(f"run {record.id} has no scans to replay.")
    lines = [f"{found['skipped']:,} scans after gaps in the record could not be replayed."] * bool(found["skipped"])
    if first := found["first_difference"]:
        was, now = ("bad" if first[key] is None else repr(first[key]) for key in ("recorded", "replayed"))
        lines += [f"It first differs at {first['time']:g} s: {first['signal']} was {was}, and is {now}."]
        lines += comparison_lines(found)
    else:
        lines += [f"All {found['scans']:,} scans are the same, bit for bit."]
    answer(as_json, found, lines, failed=bool(first))


def _compared(again: "Replay", outputs: list[str], csv: Path | None) -> dict[str, Any]:
    import numpy as np

    from hil.changes.edition import Comparison
    from hil.records.export import write_csv

    comparison, found = Comparison(outputs), dict[str, Any](scans=0, first_difference=None)

    def rows() -> "Iterator[Rows]":
        for recorded, replayed in again.stretches():
            names, time = outputs if again.other else list(replayed), recorded["time"]
            was, now = (np.array([time, *(signals[n] for n in names)]).T for signals in (recorded, replayed))
            unlike = np.argwhere((was.view(np.int64) != now.view(np.int64)) & ~(np.isnan(was) & np.isnan(now)))
            if len(unlike) and not found["first_difference"]:
                row, column = unlike[0]
                values = [None if np.isnan(x[row, column]) else float(x[row, column]) for x in (was, now)]
                first = {"time": float(time[row]), "signal": names[column - 1]}
                found["first_difference"] = first | dict(zip(("recorded", "replayed"), values, strict=True))
            found["scans"] += len(time)
            table = np.array([time, *(signals[name] for name in outputs for signals in (recorded, replayed))]).T
            comparison.add(table[:, 1::2], table[:, 2::2])
            yield table

    if csv:
        write_csv(csv, ["time", *(f"{name}{end}" for name in outputs for end in ("", ".asked"))], rows())
    else:
        for _ in rows():
            pass
    trip = again.trips[0] if again.other and again.trips else None
    return found | {
        "same": not found["first_difference"],
        "skipped": again.skipped,
        "outputs": comparison.summary(),
        "trip": trip,
    }


def register(app: typer.Typer) -> None:
    app.command()(replay)
