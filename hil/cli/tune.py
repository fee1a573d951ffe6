"""`hil tune`: search a rig's settings on scenarios."""

import contextlib
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Json, Overrides, aligned, answer, compiling, parsed, tell
from hil.cli.progress import progress_line
from hil.cli.search_options import OtherRig, Scheduler, Seed, Threads, ranges

if TYPE_CHECKING:
    from hil.tuning.saving import Saving
    from hil.tuning.tuner import Tuner
    from hil.tuning.workers import Workers

SAVE_EVERY = 2.0
MOST_LISTED = 60
_ENDINGS = {
    "stall": "it had stopped improving",
    "goal": "it had reached the goal",
    "budget": "its budget was spent",
    "time": "its time was up",
    "interrupt": "it was interrupted",
}


def register(app: typer.Typer) -> None:
    app.command()(tune)


def tune(
    files: Annotated[
        list[Path], typer.Argument(metavar="SCENARIO...", help="Scenario files, and a file with a [tune] table.")
    ],
    rig: OtherRig = None,
    setting: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=LOW..HIGH]", help="What to tune: loop.kp=0.5..20. By default, every PID's gains."),
    ] = None,
    cost: Annotated[
        str | None,
        typer.Option(metavar="SUM", help='Such as "iae(target - temp) + 0.1 * travel(heat)". By default, IAE.'),
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="DURATION", help="Score from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DURATION", help="Score up to this time.")] = None,
    ms: Annotated[
        float | None,
        typer.Option(metavar="PEAK", help="Bound each PID's maximum sensitivity. Without --setting 1.7, or give inf."),
    ] = None,
    nominal: Annotated[bool, typer.Option("--nominal", help="Do not vary the plant's gain and delay.")] = False,
    budget: Annotated[int | None, typer.Option(metavar="N", help="Stop after so many candidates.")] = None,
    lasting: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="Stop after this long.")] = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="The new rig file. By default RIG-tuned.toml.")
    ] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Edit the rig file itself, and keep a backup.")] = False,
    page: Annotated[Path | None, typer.Option("--plot", metavar="FILE", help="By default, beside the result.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a search that was cut short.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier result.")] = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Search a rig's settings for the least cost on some scenarios."""
    from controllers.execution.durations import parse_duration
    from hil.files import write_text

    seconds = parsed("--for", parse_duration, lasting)
    options: dict[str, Any] = {"cost": cost, "from": start, "until": until, "ms": ms, "budget": budget, "seed": seed}
    options |= {"settings": ranges(setting)} | ({"gain": 1, "delay": 0} if nominal else {})
    with compiling():
        from hil.tuning.outcome import Outcome
        from hil.tuning.plan import read_plan
        from hil.tuning.saving import Saving
        from hil.tuning.tuner import Tuner
        from hil.tuning.workers import hired

        tuner = Tuner(read_plan(files, rig, overrides or (), options))
        saving = Saving(tuner, out, page, in_place, resume, force)
        for note in tuner.notes:
            tell(f"note: {note}")
        before = tuner.assess(None)
        with hired(threads, scheduler) as workers:
            tell(f"Tuning {len(tuner.space.settings)} settings on {len(tuner.cases)} cases. Ctrl-C keeps the best.")
            stopped = _search(tuner, workers, saving, seconds)
        saving.keep()
        outcome = Outcome(tuner, before)
        faults, search = outcome.faults(), tuner.search
        summary = f"The search ended after {search.evaluations} candidates, since {_ENDINGS[stopped]}."
        notes, backup, written = outcome.notes(), None, None
        if in_place and (faults or stopped == "interrupt" or saving.rig_has_changed):
            cause = "the result fails" if faults else "it has changed" if saving.rig_has_changed else _ENDINGS[stopped]
            in_place, notes = False, [*notes, f"the rig file is left as it is, since {cause}"]
        if overrides:
            notes.append("the result does not hold what --set gave")
        if outcome.improved or not in_place:
            names = ", ".join(trial.scenario.path.name for trial in tuner.plan.trials)
            comment = f"Tuned by hil tune on {names}: the cost went from {before.cost:.5g} to {outcome.after.cost:.5g}."
            backup = saving.write(outcome.values if outcome.improved else None, in_place, comment)
            written = tuner.rig.source.path if in_place else saving.out
        if can_go_on := stopped not in ("stall", "goal") and not backup:
            saving.keep()
        else:
            saving.progress.unlink(missing_ok=True)
        write_text(saving.page, outcome.page(summary))
    result = outcome.as_json() | {"improved": outcome.improved, "passed": not faults, "failures": faults}
    result |= {"stopped": stopped, "evaluations": search.evaluations, "notes": [*tuner.notes, *notes]}
    result |= {"rig": written and str(written), "backup": backup and str(backup), "plot": str(saving.page)}
    settings = outcome.settings()
    lines = [*aligned(settings[: MOST_LISTED + 1]), *["The page has the others."] * (len(settings) > MOST_LISTED + 1)]
    lines += ["", *aligned(outcome.scores(len(tuner.plan.trials) == 1)), "", *faults]
    lines += [*(f"note: {note}" for note in notes[-MOST_LISTED:]), summary + " Give --resume to go on." * can_go_on]
    lines += ["It found nothing better than the rig has."] * (not outcome.improved)
    lines += [f"Wrote {written}." + f" Its old text is in {backup}." * bool(backup)] * bool(written)
    answer(as_json, result, [*lines, f"Before and after: {saving.page}"], failed=bool(faults))


def _search(tuner: "Tuner", workers: "Workers", saving: "Saving", seconds: float | None) -> str:
    """Returns why it stopped. An interrupt drops the generation under way, and never half of one."""
    from hil.tuning.costs import FAILING, FRAGILE

    search, began = tuner.search, time.monotonic()
    saved, interrupted, droppable = began, False, False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        was, interrupted = interrupted, True
        if droppable and not was:
            raise KeyboardInterrupt

    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt), progress_line() as show:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, interrupt))
        while not (search.stopped or interrupted):
            droppable = True
            costs = tuner.costs(workers)
            droppable = False
            search.tell(costs)
            best = "none within Ms" if search.cost >= FRAGILE else "none passes" if search.cost >= FAILING else None
            best = best or f"{search.cost:.5g}"
            show(f"generation {search.generation}, {search.evaluations} candidates, least cost: {best}")
            if (now := time.monotonic()) > saved + SAVE_EVERY or search.generation == 1:
                saving.keep()
                saved = now
            if seconds is not None and now > began + seconds:
                return search.stopped or "time"
    return search.stopped or "interrupt"
