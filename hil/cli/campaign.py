"""`hil campaign`: a scenario over many plants and seeds."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from hil.cli.options import Json, Overrides, aligned, answer, compiling
from hil.cli.progress import progress_line
from hil.cli.search_options import OtherRig, Scheduler, Seed, Threads, ranges
from hil.errors import Failure


def register(app: typer.Typer) -> None:
    app.command()(campaign)


def campaign(
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO", help="The scenario file.")],
    rig: OtherRig = None,
    runs: Annotated[int | None, typer.Option(metavar="N", help="How many. By default 100.")] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=LOW..HIGH",
            help="A key of the plant: power=4000..8000, or power=20%. By default, its gain and delay.",
        ),
    ] = None,
    nominal: Annotated[bool, typer.Option("--nominal", help="Vary nothing but the noise.")] = False,
    cost: Annotated[str | None, typer.Option(metavar="SUM", help="What ranks the runs, as for hil tune.")] = None,
    require: Annotated[float, typer.Option(metavar="PERCENT", min=0, max=100, help="The pass rate to succeed.")] = 100,
    worst: Annotated[int, typer.Option(metavar="N", min=0, help="How many of the worst runs to show.")] = 3,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one row for each run.")] = None,
    seed: Seed = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Run a scenario on many variations of its plant, and show the pass rate and the worst cases."""
    import statistics
    from csv import writer

    from hil.files import apart, replacing

    options = {"runs": runs, "seed": seed, "cost": cost, "vary": ranges(vary) or ({} if nominal else None)}
    with compiling():
        from hil.tuning.campaign import Campaign, Run, causes, worst_first
        from hil.tuning.workers import hired

        plan, done, passed = Campaign(scenario, rig, overrides or (), options), list[Run](), 0
        csv = csv and apart(csv, ".csv", scenario)
        with hired(threads, scheduler) as workers, progress_line() as show, contextlib.suppress(KeyboardInterrupt):
            for run in plan.run(workers):
                done.append(run)
                passed += not run.failures
                show(f"{len(done)} of {plan.keys.runs} runs, {passed} passed")
    if not done:
        raise Failure("it was interrupted before any run had ended.")
    if csv:
        with replacing(csv) as file:
            table = writer(file)
            table.writerow(["run", *(key.partition("=")[0] for key in done[0].overrides), "passed", "cost"])
            for run in done:
                values = (key.partition("=")[2].removesuffix(" s") for key in run.overrides)
                table.writerow([run.number, *values, int(not run.failures), run.cost])
    costs, shown = [run.cost for run in done if run.cost is not None], worst_first(done)[:worst]
    spread = {"least": min(costs), "median": statistics.median(costs), "most": max(costs)} if costs else None
    failed, is_whole = causes(done), len(done) == plan.keys.runs
    result: dict[str, Any] = {"runs": len(done), "passed": passed, "pass_rate": passed / len(done)}
    result["complete"] = is_whole
    result |= {"varied": {span.key: [span.low, span.high] for span in plan.ranges}, "cost": spread, "failed": failed}
    result["worst"] = [
        {"run": run.number, "passed": not run.failures, "cost": run.cost, "set": run.overrides}
        | {"failures": [": ".join(failure) for failure in run.failures], "command": plan.again(run)}
        for run in shown
    ]
    lines = aligned([span.key, f"{span.low:.4g} to {span.high:.4g}" + " s" * span.timed] for span in plan.ranges)
    for run in shown:
        scored = "" if run.cost is None else f", with a cost of {run.cost:.5g}"
        lines += ["", f"Run {run.number} {'FAILED' if run.failures else 'passed'}{scored}."]
        lines += [*(f"  {what}: {detail}" for what, detail in run.failures), f"  {plan.again(run)}"]
    lines += ["", *aligned([f"{count} failed", what] for what, count in failed.items())]
    lines += ["Cost: " + ", ".join(f"{name} {x:.5g}" for name, x in spread.items()) + "."] if spread else []
    lines += [
        f"{passed} of {len(done)} runs passed ({passed / len(done):.1%})." + " It was interrupted." * (not is_whole)
    ]
    answer(as_json, result, lines, failed=100 * passed < require * len(done) or not is_whole)
