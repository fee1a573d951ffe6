"""`hil autotune`: a test on a live loop, and the gains that follow from it."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hil.cli.options import Data, Json, Overrides, RigFile, aligned, answer, parse_speed, parsed, tell
from hil.errors import Failure, Mistake

if TYPE_CHECKING:
    from hil.identification.loop_test import LoopTest
    from hil.identification.proposal import Proposal
    from hil.rig.rig import Rig

ARMING = 60.0
"""Seconds that the run may last beyond the test's own time, for arming and for handing back."""


def register(app: typer.Typer) -> None:
    app.command()(autotune)


def autotune(
    rig_file: RigFile,
    excursion: Annotated[
        float, typer.Option(metavar="X", help="How far the measurement may stray, in its unit. There the test stops.")
    ],
    loop: Annotated[str | None, typer.Option(metavar="NAME", help="The PID, if the rig has several.")] = None,
    test: Annotated[Literal["relay", "step"], typer.Option(help="How the output is moved.")] = "relay",
    amplitude: Annotated[
        float | None, typer.Option(metavar="X", help="How far the output may move. By default, a tenth of its range.")
    ] = None,
    lowest: Annotated[float | None, typer.Option(metavar="X", help="The least output during the test.")] = None,
    highest: Annotated[float | None, typer.Option(metavar="X", help="The most output during the test.")] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="The time limit. By default, 100 times ti.")
    ] = None,
    settle: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long the loop must be steady first. By default, ti.")
    ] = None,
    derivative: Annotated[
        bool | None, typer.Option("--pid/--pi", help="Allow derivative action. By default, if the PID has it now.")
    ] = None,
    arm: Annotated[bool, typer.Option("--arm", help="Arm the rig. A real plant is not moved without this.")] = False,
    stay: Annotated[bool, typer.Option("--stay", help="After the test, go on controlling until Ctrl-C.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Write the gains into the rig file, unasked.")] = False,
    emulate: Annotated[bool, typer.Option("--emulate", help="Replace each device with a virtual PLC.")] = False,
    speed: Annotated[
        str | None, typer.Option(metavar="N|max", help="With --emulate: lock-step, at N times real time or flat out.")
    ] = None,
    data: Data = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Test a loop within set limits, and propose gains. Nothing is changed until they are accepted."""
    from controllers.design.identification.trace import Unfit
    from controllers.execution.durations import parse_duration, spell_duration
    from hil.cli.run import run_service
    from hil.identification.loop_test import BLOCK, Bounds, LoopTest
    from hil.identification.proposal import propose, unfinished
    from hil.records.record import find_record
    from hil.rig.rig import Rig
    from hil.runtime.service import Request

    pace = parsed("--speed", parse_speed, speed)
    times = [parsed(option, parse_duration, text) for option, text in (("--settle", settle), ("--for", duration))]
    for option, value in zip(
        ("--excursion", "--amplitude", "--settle", "--for"), (excursion, amplitude, *times), strict=True
    ):
        if value is not None and not 0 < value < math.inf:
            raise Mistake(f"{option} must be above zero.")
    if not emulate and pace not in (None, 1):
        raise Mistake("--speed needs --emulate: it cannot apply to a real plant.")
    plan = LoopTest(
        Rig.load(rig_file, overrides or ()), loop, Bounds(test, excursion, amplitude, lowest, highest, *times)
    )
    low, high = plan.limits
    intent = (
        f"A {test} test of {plan.name} moves its output by up to {plan.amplitude:g}, within [{low:g}, {high:g}]. "
        f"It stops if {plan.keys['pv']} strays by {excursion:g}, or after {spell_duration(plan.within)}."
    )
    if not (arm or emulate):
        raise Mistake(intent, "It arms the whole rig. Give --arm to go ahead, or try it with --emulate --speed max.")
    if accept and not plan.gains:
        raise Mistake(f"--accept would replace the expressions that schedule the gains of {plan.name}. Leave it out.")
    if not emulate:
        _refuse_if_superseded(plan.rig, data)
    tell(intent)
    request = Request(
        rig_file,
        [*(overrides or ()), *plan.overrides],
        arm=True,
        duration=None if stay else plan.within + plan.settle + ARMING,
        emulate=emulate,
        speed=None if pace == 1 else pace,
        data=data,
        until="tripped" if stay else f"{BLOCK}.over",
    )
    ran = run_service(request, as_json)
    result = {key: ran[key] for key in ("run", "state", "trip")} | {
        "loop": plan.name,
        "proposed": None,
        "accepted": False,
    }
    record = find_record(ran["run"], Path(ran["data"]))
    problems = ran["problems"] or list(filter(None, [unfinished(record, plan)]))
    try:
        if not problems:
            proposal = propose(record, plan, plan.pid.td != 0 if derivative is None else derivative)
    except Unfit as unfit:
        problems = [str(unfit)]
    if problems:
        tell("\n".join(problems))
        answer(
            as_json, result | {"problems": problems}, ["No gains are proposed, and nothing was changed."], failed=True
        )
    facts, lines = _presented(proposal, plan, record.with_suffix(".fit.html"))
    if not as_json:
        print("\n".join(lines), flush=True)
    asks = plan.gains is not None and not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    facts |= _settled(proposal, plan, rig_file, accept or (asks and typer.confirm(f"Write them into {rig_file}?")))
    done = f"Wrote them into {rig_file}. The old file is {facts.get('backup')}."
    offer = f"Nothing was changed. To try them: --set {' --set '.join(facts['overrides'])}"
    answer(as_json, result | facts | {"problems": []}, [done if facts["accepted"] else offer])


def _refuse_if_superseded(rig: "Rig", data: Path | None) -> None:
    """The test would arm a controller that somebody has replaced or rolled back, and its gains would bring it back."""
    from hil import folders
    from hil.changes.versions import Versions

    version = Versions(data or folders.default(rig.name, False), rig.source).running
    if version.source != rig.source.packed():
        name, applied = rig.source.path.name, version.source["path"]
        other = f"name {applied} here, or " * (applied != str(rig.source.path))
        raise Mistake(
            f"{name} is not what this rig runs: version {version.number} was applied in its place, from {applied}.",
            f"To test a loop, {other}start the rig and make the file the version that runs, with hil apply {name}.",
        )


def _presented(proposal: "Proposal", plan: "LoopTest", page: Path) -> tuple[dict[str, Any], list[str]]:
    from hil.identification.description import gain_facts, gain_words, process_facts, process_lines
    from hil.identification.fit_page import write_fit_page

    study, fit = proposal.study, proposal.study.model
    present = (plan.gains, proposal.before) if plan.gains and proposal.before else None
    lines = [
        *process_lines(fit.process, fit.doubts, ""),
        ("fit", f"RMSE {study.rmse:.3g}, {study.fit(study.rmse):.1f} %"),
        *([("now", gain_words(*present))] if present else []),
        ("proposed", gain_words(proposal.gains, proposal.margins)),
    ]
    title = f"{fit.process.form} model of the plant behind {plan.name}"
    write_fit_page(page, title, proposal.time, study, [plan.name, str(plan.keys["pv"])], lines, [])
    facts = {
        "model": process_facts(fit.process) | {"rmse": study.rmse, "fit": study.fit(study.rmse)},
        "present": present and gain_facts(*present),
        "proposed": gain_facts(proposal.gains, proposal.margins),
        "plot": str(page),
    }
    return facts, [title, *aligned(lines, "  "), f"The plot is at {page}"]


def _settled(proposal: "Proposal", plan: "LoopTest", rig_file: Path, accepted: bool) -> dict[str, Any]:
    from hil.identification.description import gain_keys
    from hil.rig.editing import edit

    keys = ({"td": "0 s"} if plan.pid.td != 0 else {}) | gain_keys(proposal.gains)
    facts = {
        "accepted": accepted,
        "overrides": [f"blocks.{plan.name}.{k}={v}".replace(" ", "") for k, v in keys.items()],
    }
    if not accepted:
        return facts
    try:
        return facts | {"backup": str(edit(rig_file, {("blocks", plan.name, k): v for k, v in keys.items()}))}
    except OSError as error:
        raise Failure(f"{rig_file} cannot be written: {error.strerror}. The gains are {keys}.") from None
