"""Changing a rig while it runs."""

import contextlib
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Data, Json, Overrides, RigFile, aligned, answer, parsed, tell
from hil.errors import Failure, Mistake
from hil.text import printable

if TYPE_CHECKING:
    from hil.api.client import Client

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. It asks only in a terminal.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the difference.")]
MOST_SHOWN = 200
RESTART_WAIT = 120.0


def apply(
    rig_file: RigFile,
    shadow: Annotated[bool, typer.Option("--shadow", help="Run it beside the present one, writing nothing.")] = False,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="With --shadow: compare for this long, and end it.")
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    overrides: Overrides = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Check a rig file, show how it differs from the version that runs, and swap it in between two scans."""
    from controllers.execution.durations import parse_duration
    from hil.api.client import Client
    from hil.rig.rig import Rig

    seconds = parsed("--for", parse_duration, duration)
    if seconds is not None and not shadow:
        raise Mistake("--for needs --shadow.")
    client = Client(data)
    if own := client.status()["version"]["overrides"]:
        tell(f"with the service's own --set {' --set '.join(own)}")
    packed = Rig.load(rig_file, [*own, *(overrides or ())]).source.packed()
    files = {key: packed[key] for key in ("path", "files", "overrides")}
    if not shadow or dry_run:
        return _change(client, "apply", files, dry_run, yes, as_json)
    found = client.command("apply", how="shadow", **files)
    for _, status in (message for message in client.stream() if message[0] == "status"):
        if not status["shadow"] and found.get("shadow"):
            raise Failure("the shadow has been ended by someone else.")
        found["shadow"] = status["shadow"]
        if status["shadow"] and status["shadow"]["seconds"] >= (seconds or 0):
            break
    else:
        raise Failure("the run has ended.")
    if seconds is not None:
        found["shadow"] = client.command("end-shadow")
    hint = ["It goes on. hil shadow compares them, hil shadow --end ends it, and hil apply swaps it in."]
    return answer(as_json, found, [*_changes(found), *shadow_lines(found["shadow"]), *hint * (seconds is None)])


def rollback(dry_run: DryRun = False, yes: Yes = False, data: Data = None, as_json: Json = False) -> None:
    """Return to the version before, between two scans."""
    from hil.api.client import Client

    _change(Client(data), "rollback", {}, dry_run, yes, as_json)


def show_shadow(
    end: Annotated[bool, typer.Option("--end", help="End it.")] = False, data: Data = None, as_json: Json = False
) -> None:
    """Compare the shadow with the version that runs."""
    from hil.api.client import Client

    if not (found := Client(data).command("end-shadow") if end else Client(data).status()["shadow"]):
        raise Failure("no shadow is running. Start one with hil apply RIG --shadow.")
    answer(as_json, found, shadow_lines(found))


def _change(client: "Client", verb: str, files: dict[str, Any], dry_run: bool, yes: bool, as_json: bool) -> None:
    from hil.changes.versions import version_line

    asks, expected = sys.stdin.isatty() and not (yes or as_json), None
    if dry_run or asks:
        found = client.command(verb, how="check", **files)
        answer(as_json, found, _changes(found))
        if dry_run:
            return
        if found["changes"]:
            typer.confirm("Go ahead?", abort=True)
        expected = found["was"]
    run = client.status()["run"]
    found = client.command(verb, expected=expected, **files)
    deadline = time.monotonic() + RESTART_WAIT
    while found["restarting"]:
        with contextlib.suppress(Failure):
            if (status := client.status())["run"] != run and status["scans"]:
                break
        if time.monotonic() > deadline:
            raise Failure("the rig has not started again with the new version. See the service's log.")
        time.sleep(0.1)
    again = ["It has started again, in a new run, and is monitoring."] * found["restarting"]
    answer(as_json, found, [*([] if asks else _changes(found)), *again, version_line(found["version"]) + "."])


def _changes(found: dict[str, Any]) -> list[str]:
    changes, more = found["changes"][:MOST_SHOWN], len(found["changes"]) - MOST_SHOWN
    return [
        *([printable(f"  {line}") for line in changes] or ["No key differs."]),
        *[f"  and {more} more"] * (more > 0),
        *(f"warning: {text}" for text in found["warnings"]),
    ]


def shadow_lines(shadow: dict[str, Any]) -> list[str]:
    title = f"{shadow['from'].rpartition('/')[2]} has been the shadow for {shadow['seconds']:.1f} s"
    return [title, *comparison_lines(shadow)]


def comparison_lines(comparison: dict[str, Any]) -> list[str]:
    header = ("output", "last applied", "last asked", "mean difference", "largest")
    rows = [
        (name, *("bad" if value is None else f"{value:.6g}" for value in figures.values()))
        for name, figures in comparison["outputs"].items()
    ]
    return aligned([header, *rows], "  ") + [f"It would have tripped: {comparison['trip']}"] * bool(comparison["trip"])


def register(app: typer.Typer) -> None:
    app.command()(apply)
    app.command()(rollback)
    app.command("shadow")(show_shadow)
