"""First steps: run an example, or copy one."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import Data, Json, answer, parse_speed, parsed
from hil.errors import Mistake

EXAMPLES = Path(__file__).parent.parent / "examples"
DEMO_SECONDS = 15.0


def example_folder(name: str) -> Path:
    known = sorted(path.parent.name for path in EXAMPLES.glob("*/rig.toml"))
    if name.lower() not in known:
        raise Mistake(f"there is no example {name!r}. There are: {', '.join(known)}.")
    return EXAMPLES / name.lower()


def demo(
    example: Annotated[str, typer.Argument(help="The example to run.")] = "reheating-furnace",
    speed: Annotated[str | None, typer.Option(metavar="N|max", help="By default, it takes 15 s.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Run an example against its emulated PLC, and write a report."""
    from hil.cli.run import conclude, run_service
    from hil.records.record import Record, find_record
    from hil.records.report import write_report
    from hil.rig.scenario import Scenario
    from hil.rig.source import Source
    from hil.runtime.service import Request

    scenario = example_folder(example) / "scenario.toml"
    pace = parsed("--speed", parse_speed, speed) or max(Scenario(Source(scenario)).keys.duration / DEMO_SECONDS, 1)
    result = run_service(Request(None, scenario=scenario, emulate=True, speed=pace, data=data), as_json)
    with Record(find_record(result["run"], Path(result["data"]))) as record:
        write_report(record, report := record.path.with_suffix(".html").absolute())
    next_step = f"To make it your own: hil new {example} my-{example}"
    conclude(result | {"report": str(report)}, as_json, next_step, f"The report is at {report}")


def new(
    example: Annotated[str, typer.Argument(help="The example to copy.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")],
    as_json: Json = False,
) -> None:
    """Copy an example to edit. Its main file is rig.toml."""
    source = example_folder(example)
    ignored = shutil.ignore_patterns("__pycache__")
    if taken := sorted(path.name for path in source.iterdir() if (folder / path.name).exists()):
        raise Mistake(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    shutil.copytree(source, folder, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)
    rig = folder / "rig.toml"
    answer(as_json, {"rig": str(rig)}, [f"Copied {example} to {folder.absolute()}. Try: hil run {rig} --emulate --arm"])


def register(app: typer.Typer) -> None:
    app.command()(demo)
    app.command()(new)
