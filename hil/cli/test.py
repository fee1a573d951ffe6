"""Scenarios as tests."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from hil.cli.options import Data, Json, Overrides, answer, compiling, tell
from hil.cli.run import run_service
from hil.errors import Mistake
from hil.files import READ_SUFFIXES

REPORTS = "hil-reports"
_WORDS = {"passed": "passed", "failed": "FAILED", "error": "ERROR", "skipped": "skipped"}


def test(
    paths: Annotated[
        list[Path], typer.Argument(metavar="SCENARIO_OR_FOLDER...", help="Scenario files, or folders to search.")
    ],
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the outcomes as JUnit XML.")] = None,
    rigs: Annotated[
        list[Path] | None, typer.Option("--rig", metavar="RIG", help="Play them on this rig file. It may be repeated.")
    ] = None,
    reports: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"Where failures' reports go. By default {REPORTS}, beside any JUnit file."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many to play at once. By default, one for each core.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Arm the REAL rig and play them on it, in real time, with no emulator.")
    ] = False,
    data: Data = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Play scenarios in lock-step against virtual PLCs, over the real protocols, and judge them."""
    started = time.perf_counter()
    if data and not live:
        raise Mistake("--data is for --live. A test against virtual PLCs keeps only its reports: see --reports.")
    if junit and (junit.is_dir() or junit.suffix.lower() in READ_SUFFIXES):
        raise Mistake(f"--junit {junit}: that is no place for XML. Name a file such as junit.xml.")
    with compiling():
        from hil.testing import suite
        from hil.testing.case import Case, scenario_files
        from hil.testing.junit import write_junit

        folder = reports or (junit.parent if junit else Path()) / REPORTS
        chosen: list[Path | None] = [*rigs] if rigs else [None]
        cases = [Case(file, rig, overrides or (), folder) for file in scenario_files(paths) for rig in chosen]
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            # If this run is killed, CI must not find the passes of the one before.
            write_junit(junit, [case.unfinished() for case in cases])
        if live:
            played = suite.on_real_rig(cases, data, lambda request: run_service(request, as_json))
        else:
            played = suite.in_lock_step(cases, jobs)
        outcomes = []
        for outcome in played:
            outcomes.append(outcome)
            text = f"{_WORDS[outcome.verdict]:<7} {outcome.name} ({outcome.seconds:.1f} s)"
            text += f"\n{indent(outcome.explanation, '    ')}\n" if outcome.explanation else ""
            tell(text) if as_json or outcome.verdict == "error" else print(text, flush=True)
    if junit:
        write_junit(junit, outcomes)
    counts = Counter(outcome.verdict for outcome in outcomes)
    tally = ", ".join(f"{n} {'with a mistake' if verdict == 'error' else verdict}" for verdict, n in counts.items())
    result = {"passed": counts["passed"] == len(outcomes), "scenarios": [asdict(outcome) for outcome in outcomes]}
    answer(as_json, result, [f"{tally}, in {time.perf_counter() - started:.1f} s."])
    raise typer.Exit(Mistake.status if counts["error"] else int(not result["passed"]))


def register(app: typer.Typer) -> None:
    app.command()(test)
