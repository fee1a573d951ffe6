"""`hil identify`: a model of the plant from a log."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hil.cli.log_options import Dates, Decimal, LogSource, SamplePeriod, TimeColumn, TimeUnit, reading
from hil.cli.options import Data, Json, aligned, answer, compiling, tell
from hil.cli.train import Seed
from hil.errors import Mistake
from hil.files import apart, write_text

if TYPE_CHECKING:
    from controllers.design.identification.study import Study

PAGE = "fit.html"
Counts = list[int] | None


def register(app: typer.Typer) -> None:
    app.command()(identify)


def identify(
    source: LogSource,
    inputs: Annotated[
        list[str], typer.Option("--input", metavar="COL", help="What drives the plant. Repeat it for arx and network.")
    ],
    output: Annotated[str, typer.Option(metavar="COL", help="What the plant answers with.")],
    time: TimeColumn = None,
    model: Annotated[
        Literal["fopdt", "sopdt", "integrating", "arx", "network"],
        typer.Option(case_sensitive=False, help="fopdt and sopdt are of first and second order, with dead time."),
    ] = "fopdt",
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Write a rig with this plant, a scenario and the plot."),
    ] = None,
    rig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Your rig file. The one in DIR extends it, so that you can apply it once tuned."
        ),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the plot, as an HTML page.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the files in DIR.")] = False,
    poles: Annotated[int | None, typer.Option(metavar="N", min=0, max=30, help="arx, network: past outputs.")] = None,
    terms: Annotated[
        Counts, typer.Option(metavar="N", min=1, max=200, help="arx, network: past values of all inputs, or of each.")
    ] = None,
    delays: Annotated[
        Counts,
        typer.Option("--delay", metavar="N", min=1, max=5000, help="arx, network: the newest term's age in samples."),
    ] = None,
    fit_to: Annotated[
        Literal["run", "next"] | None,
        typer.Option(help="arx: the free run, or the next sample. That is the default if all three sizes are given."),
    ] = None,
    hidden: Annotated[int, typer.Option(metavar="N", min=1, max=50, help="network: hidden neurons.")] = 4,
    seed: Seed = 0,
    period: SamplePeriod = None,
    time_unit: TimeUnit = None,
    decimal: Decimal = None,
    dates: Dates = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Fit a model of the plant to a log, and check it on held-back data."""
    import numpy as np

    from controllers.design.identification.study import usable
    from controllers.design.identification.trace import Trace, Unfit
    from hil.identification.description import gain_facts, gain_words
    from hil.identification.fit_page import write_fit_page
    from hil.identification.models import MODEL_FILE, Wish, identified
    from hil.identification.own_rig import OwnRig
    from hil.identification.starter import RIG, SCENARIO, starter
    from hil.logs import read_log

    sampled = model in ("arx", "network")
    _check_call(inputs, output, sampled, poles is not None or bool(terms or delays), bool(out))
    each = [_for_each(option, counts, inputs) for option, counts in (("--terms", terms), ("--delay", delays))]
    if out and out.exists() and not out.is_dir():
        raise Mistake(f"--out {out}: it is a file. Name a folder.")
    if rig and not out:
        raise Mistake("--rig needs --out, the folder for the rig that extends it.")
    own = OwnRig(rig, out, inputs[0], output) if rig and out else None
    if own and out and (out / RIG).resolve() in own.files:
        raise Mistake(f"--out {out}: your rig needs the {RIG} that is there. Choose another folder.")
    if out and not force and (taken := [name for name in (RIG, SCENARIO, MODEL_FILE) if (out / name).exists()]):
        raise Mistake(f"{out / taken[0]} would be lost. Choose another folder, or give --force.")
    page = apart(plot, ".html", *filter(Path.exists, [Path(source)])) if plot else out and out / PAGE
    log = read_log(source, [*inputs, output], reading(time, period, time_unit, decimal, dates, data), held=inputs)
    if not log.timed and not sampled:
        raise Mistake(f'{log.name} has no time that is plain. Name its column with --time, or give --period "1 s".')
    notes = log.notes + ["The log has no times, so a sample counts as 1 s. --period changes that."] * (not log.timed)
    trace = Trace(log.period, np.stack([log[name] for name in inputs]), log[output], log.stretches)
    parts, times, wish = (
        usable(trace),
        log.time,
        Wish(inputs, output, log.units, poles, each[0], each[1], fit_to, hidden, seed),
    )
    if parts != log.stretches:
        trace, times = trace.joined(parts), times[np.r_[tuple(parts)]]
        notes.append(f"Only the {len(parts)} longest stretches were used.")
    try:
        with compiling() if model == "network" else nullcontext():
            found = identified(model, trace, wish)
            made = starter(log.name, found.emulated(), found.study, wish, own) if out else None
    except Unfit as unfit:
        raise Mistake(f"{log.name}: {unfit}", *(f"note: {note}" for note in notes)) from None
    facts, lines, cautions = _scores(found.study, times[found.study.split], model)
    facts, lines, notes = found.facts | facts, found.lines + lines, notes + found.notes + cautions
    title, written = f"{model} model of {output} from {', '.join(inputs)}, in {log.name}", []
    if out and made:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in made.files.items():
            write_text(out / name, text)
        facts |= {"pid": gain_facts(made.gains, made.margins), "rig": str(out / RIG), "scenario": str(out / SCENARIO)}
        lines.append(("SIMC", gain_words(made.gains, made.margins)))
        written += ["The rig's device and addresses are stand-ins. --rig FILE builds on your own."] * (not own)
        written.append(f"Wrote {out / RIG}. Next: hil tune {out / SCENARIO}")
    if page:
        write_fit_page(page, title, times, found.study, [*inputs, output], lines, notes)
        facts["plot"] = str(page)
    written.insert(
        0, f"The plot is at {page}" if page else "--plot FILE draws it, and --out DIR writes a rig around it."
    )
    for note in notes:
        tell(f"note: {note}")
    answer(
        as_json, facts | {"inputs": inputs, "output": output, "notes": notes}, [title, *aligned(lines, "  "), *written]
    )


def _check_call(inputs: list[str], output: str, sampled: bool, sized: bool, writes: bool) -> None:
    from plant_emulators.sampled import INPUTS

    if len({*inputs, output}) <= len(inputs):
        raise Mistake("a column is named twice among --input and --output.")
    if not sampled and (inputs[1:] or sized):
        what = "several inputs" if inputs[1:] else "--poles, --terms and --delay"
        raise Mistake(f"{what} need --model arx or --model network.")
    if writes and len(inputs) > len(INPUTS):
        raise Mistake(f"--out: the emulator's plant has {len(INPUTS)} inputs at most.")


def _for_each(option: str, counts: Counts, inputs: list[str]) -> list[int]:
    if counts and len(counts) not in (1, len(inputs)):
        raise Mistake(f"{option}: give it once, or once for each --input.")
    return (counts or []) * (len(inputs) // len(counts or [0]))


def _scores(study: "Study[Any]", since: float, model: str) -> tuple[dict[str, Any], list[tuple[str, str]], list[str]]:
    from controllers.design.identification.study import POOR
    from controllers.execution.durations import spell_duration

    rmse, blind = study.rmse, study.held_back_rmse
    fit, blind_fit = study.fit(rmse), study.fit(blind)
    facts = {"rmse": rmse, "fit": fit, "held_back": {"from": float(since), "rmse": blind, "fit": blind_fit}}
    facts |= {"closed_loop": study.closed, "samples": len(study.trace), "period": study.trace.period}
    lines = [
        ("whole log", f"RMSE {rmse:.3g}, fit {fit:.1f} %, running free"),
        ("held back", f"RMSE {blind:.3g}, fit {blind_fit:.1f} %, running free, judged from {spell_duration(since)} on"),
    ]
    notes = []
    if study.closed:
        allowed = "Disturbances can bias this model" if model in ("arx", "network") else "The fit allows for that"
        notes.append(f"The log was made under feedback. {allowed}.")
    if min(fit, blind_fit) < POOR:
        notes.append("The fit is poor. Look at the plot before you trust it, and try another --model.")
    return facts, lines, notes
