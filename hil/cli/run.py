"""Running a rig: live, against virtual PLCs, or with no wires at all."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Data, Json, Overrides, RigFile, answer, compiling, parse_speed, parsed, tell
from hil.errors import Mistake

if TYPE_CHECKING:
    from hil.runtime.service import Request

ScenarioFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Play a scenario, and exit by its expectations.")
]


def run(
    rig_file: RigFile,
    arm: Annotated[bool, typer.Option("--arm", help="Arm as soon as it is safe to. It never resets a trip.")] = False,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help='End after this long, or on a trip: "10 min".'),
    ] = None,
    emulate: Annotated[bool, typer.Option("--emulate", help="Replace each device with a virtual PLC.")] = False,
    speed: Annotated[
        str | None,
        typer.Option(metavar="N|max", help="With --emulate: lock-step, at N times real time or flat out."),
    ] = None,
    scenario: ScenarioFile = None,
    data: Data = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Where the API listens. By default, a free loopback port."),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS, which any address but loopback needs.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Run a rig. It only monitors, and writes nothing, until it is armed."""
    from controllers.execution.durations import parse_duration
    from drivers.endpoint import parse_endpoint
    from hil.api.door import Entrance
    from hil.runtime.service import Request

    pace = parsed("--speed", parse_speed, speed)
    if not emulate and (pace not in (None, 1) or scenario):
        raise Mistake(f"{'--scenario' if scenario else '--speed'} needs --emulate: it cannot apply to a real plant.")
    request = Request(
        rig_file,
        overrides or (),
        scenario,
        arm,
        parsed("--for", parse_duration, duration),
        emulate,
        (pace or 1.0) if scenario else None if pace == 1 else pace,
        data,
        Entrance(parsed("--listen", parse_endpoint, listen), tls_cert, tls_key),
    )
    conclude(run_service(request, as_json), as_json)


def run_service(request: "Request", as_json: bool) -> dict[str, Any]:
    from hil.cli.display import Terminal
    from hil.runtime import service

    with Terminal(as_json) as terminal:
        return service.run(request, terminal)


def conclude(result: dict[str, Any], as_json: bool, *more: str) -> None:
    for problem in result["problems"]:
        tell(problem)
    passed = [f"passed: {verdict['expectation']}" for verdict in result["expectations"] if verdict["passed"]]
    ended = "was cut short, and ended" if result["complete"] is False else "ended"
    ending = f"Run {result['run']} {ended} {result['state']}: {result['scans']} scans, {result['missed']} missed."
    answer(as_json, result, [*passed, ending, *more], failed=bool(result["problems"]))


def emulate(
    rig_file: RigFile,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="By default loopback, at the rig file's port. Port 0 picks a free one."),
    ] = None,
    scenario: ScenarioFile = None,
    speed: Annotated[
        str, typer.Option(metavar="N", help="Run the plant N times faster. The watchdog keeps real time.")
    ] = "1",
    watchdog: Annotated[bool, typer.Option(help="Make the outputs safe when the heartbeat stops.")] = True,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Serve a rig's virtual PLCs, for any client. It prints their endpoints when they are ready."""
    import math

    import uvloop

    from drivers.endpoint import parse_endpoint
    from hil.rig.rig import Rig
    from hil.rig.scenario import Scenario
    from hil.rig.source import Source

    pace, where = parsed("--speed", parse_speed, speed) or 1.0, parsed("--listen", parse_endpoint, listen)
    if math.isinf(pace):
        raise Mistake("--speed max needs the controller in step with the plant. Use hil run --emulate --speed max.")
    played = Scenario(Source(scenario)) if scenario else None
    rig = Rig(played.rig_source(rig_file, overrides or ()) if played else Source(rig_file, overrides or ()))

    def ready(urls: dict[str, str]) -> None:
        answer(as_json, {"endpoints": urls}, [f"{name} {url}" for name, url in urls.items()])

    with compiling():
        from hil.runtime.emulator import Emulator

        emulator = Emulator(rig, played, pace)
        for note in emulator.emulation.notes:
            tell(f"note: {note}")
        verdicts = uvloop.run(emulator.run(where, watchdog, ready, tell))
    for verdict in verdicts:
        (tell if as_json else print)(str(verdict))
    raise typer.Exit(not all(verdict.passed for verdict in verdicts))


def sim(
    scenario_file: Annotated[Path, typer.Argument(metavar="SCENARIO", help="The scenario file.")],
    rig_file: Annotated[Path | None, typer.Option("--rig", metavar="RIG", help="Run it on another rig file.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one row for each scan.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Simulate a scenario with no wires, armed from the start."""
    from collections import deque

    from hil.files import apart
    from hil.panel import overall
    from hil.records.export import write_csv
    from hil.rig.rig import Rig
    from hil.rig.scenario import Scenario
    from hil.rig.source import Source

    scenario = Scenario(Source(scenario_file))
    rig = Rig(scenario.rig_source(rig_file, overrides or ()))
    with compiling():
        from hil.simulation import Simulation

        simulation = Simulation(rig, scenario)
        for note in simulation.emulation.notes:
            tell(f"note: {note}")
        if csv:
            write_csv(
                apart(csv, ".csv", scenario_file, *map(Path, rig.source.files)),
                list(rig.program.columns),
                simulation.run(),
            )
        else:
            deque(simulation.run(), maxlen=0)
    panel, verdicts = simulation.panel, simulation.verdicts()
    result = {
        "state": overall([panel.state(group) for group in panel.groups.values()]),
        "trip": panel.history[0].cause if panel.history else None,
        "scans": scenario.last_scan + 1,
        "passed": all(verdict.passed for verdict in verdicts),
        "expectations": [asdict(verdict) for verdict in verdicts],
        "events": [dict(zip(("time", "kind", "text"), event, strict=True)) for event in simulation.events],
        "tiers": panel.tiers.status(),
    }
    diary = [f"{time:9.3f} s  {kind:<7} {text}" for time, kind, text in simulation.events if kind != "set"]
    ending = f"{scenario.name} ended {result['state']} after {result['scans']} scans."
    answer(as_json, result, [*diary, *map(str, verdicts), ending], failed=not result["passed"])


def register(app: typer.Typer) -> None:
    for command in (run, emulate, sim):
        app.command()(command)
