"""`hil task` and `hil plan`"""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import Data, Json, Overrides, answer
from hil.errors import Mistake

Parameters = Annotated[
    list[str] | None, typer.Argument(metavar="[PARAMETER=VALUE]...", help='Such as rate=75 or length="90 min".')
]
Explore = Annotated[bool, typer.Option("--explore", help="Let it try a way that does not seem the best, to learn.")]


def register(app: typer.Typer) -> None:
    app.command()(task)
    app.command()(plan)


def task(
    name: Annotated[str | None, typer.Argument(help="The task to give. Without it, the present one is shown.")] = None,
    parameters: Parameters = None,
    watch: Annotated[bool, typer.Option("--watch", help="Follow it to its end. It exits 1 unless it is done.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="End it. The setpoints stay where they are.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on after a trip, a disarm or a restart.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Drop all that has been learned of costs.")] = False,
    explore: Explore = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Give a running rig a task, or show, watch, cancel or resume the one that it has."""
    from hil.api.client import Client
    from hil.cli import task_lines

    actions = [action for action, given in (("cancel", cancel), ("resume", resume), ("forget", forget)) if given]
    if len(actions) + (name is not None) > 1 or (explore and name is None):
        raise Mistake("give one of a task, --cancel, --resume and --forget. --explore goes with a task.")
    given, client, number = _pairs(parameters), Client(data), None
    if name is not None:
        planned = client.command("task", name=name, parameters=given, explore=explore)
        number = planned["number"]
        if not (watch and as_json):
            answer(as_json, planned, [*task_lines.plan(planned), *task_lines.caveat(client.status())])
        if not watch:
            return
    elif actions:
        client.command("task", action=actions[0])
    found = task_lines.watched(client, number, quiet=as_json) if watch else task_lines.standing(client.status())
    state = found["task"] and found["task"]["state"]
    is_failure = state not in ("done", "keeping") if watch else state == "failed" and not actions
    answer(as_json, found, task_lines.ending(found) if watch else task_lines.overview(found), failed=is_failure)


def plan(
    name: Annotated[str, typer.Argument(help="The task.")],
    parameters: Parameters = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="Plan from a rig file, with no rig running.")] = None,
    assume: Annotated[
        list[str] | None,
        typer.Option(metavar="SIGNAL=VALUE", help="With --rig: a reading or a fact, such as temp=20 or hot=true."),
    ] = None,
    overrides: Overrides = None,
    explore: Explore = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Show the plan that a task would have, and change nothing. It exits 1 if there is none, and says why."""
    from hil.cli import task_lines

    if rig is not None and (data or explore):
        raise Mistake("--rig plans from a file alone. Leave out --data and --explore, which are for a running rig.")
    if rig is not None:
        from hil.organization.offline import plan_offline
        from hil.rig.rig import Rig

        found = plan_offline(Rig.load(rig, overrides or ()), name, _pairs(parameters), _pairs(assume))
    elif assume or overrides:
        raise Mistake("--assume and --set go with --rig FILE. A running rig plans from its own readings.")
    else:
        from hil.api.client import Client

        found = Client(data).command("plan", name=name, parameters=_pairs(parameters), explore=explore)
    answer(as_json, found, task_lines.plan(found))


def _pairs(texts: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise Mistake(f'{text!r} is not NAME=VALUE. Put a value with a space in quotes, as in length="90 min".')
        if key in pairs:
            raise Mistake(f"{key} is given twice.")
        pairs[key] = value
    return pairs
