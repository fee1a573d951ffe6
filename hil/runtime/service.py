"""A whole run, from its rig file to its result: what `hil run` does."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from hil import folders
from hil.api.door import Entrance, open_door
from hil.changes.versions import Versions, version_line
from hil.errors import Stop
from hil.panel import MONITORING
from hil.records.firings import UNFINISHED
from hil.records.pruning import Pruning
from hil.records.record import Event
from hil.records.recorder import Recorder
from hil.records.wall_clock import next_run_id
from hil.rig.emulation import Emulation
from hil.rig.equipment import Equipment
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.rig.step import Venue
from hil.runtime import saved_state
from hil.runtime.applying import Applying
from hil.runtime.kept_file import KeptFile
from hil.runtime.ring import Ring
from hil.runtime.saved_state import Owed
from hil.runtime.securing import rescue
from hil.runtime.status import Status
from hil.runtime.supervisor import Supervisor


@dataclass(frozen=True)
class Request:
    rig: Path | None
    overrides: Sequence[str] = ()
    scenario: Path | None = None
    arm: bool = False
    duration: float | None = None
    emulate: bool = False
    speed: float | None = None
    """None for real time. Any other runs in lock-step, at most that many times faster."""
    data: Path | None = None
    entrance: Entrance = field(default_factory=Entrance)
    until: str | None = None
    """A signal that ends the run by becoming true."""


class Display(Protocol):
    """Neither call may block."""

    def follow(self, status: Callable[[], dict[str, Any]]) -> None: ...

    def show(self, event: Event) -> None: ...


def run(request: Request, display: Display) -> dict[str, Any]:
    """Returns the result, whose `problems` are empty only after a success."""
    try:
        rig, scenario, emulation = load(request)
        folder = request.data or folders.default(rig.name, request.emulate)
        versions = Versions(None if request.emulate or scenario else folder, rig.source)
        if versions.running.source != rig.source.packed():
            rig, scenario, emulation = load(request, Source.unpacked(versions.running.source))
    except Stop as stop:
        raise type(stop)(*stop.messages, *_settle_debts(request)) from None
    with contextlib.ExitStack() as stack:
        tripped: dict[str, str] = {}
        if not request.emulate:
            stack.enter_context(folders.only_live_run(folder))
            if request.data is None:
                saved_state.follow(rig.equipment, folder)
            tripped = _inherit(saved_state.load(folder), rig, display)
        versions.begin()
        while True:
            try:
                with contextlib.ExitStack() as own:
                    result, url = _supervise(request, rig, scenario, emulation, versions, folder, tripped, display, own)
            except (Stop, OSError):
                if tripped:
                    asyncio.run(rescue(rig.equipment, tripped, (), {}))
                raise
            if url is None or result["state"] != MONITORING:
                return result
            # A change of devices or tags has been applied, which takes a new run.
            request, tripped = replace(request, arm=False, entrance=request.entrance.at(url)), {}
            rig, scenario, emulation = load(request, Source.unpacked(versions.running.source))


def load(request: Request, source: Source | None = None) -> tuple[Rig, Scenario | None, Emulation | None]:
    scenario = Scenario(Source(request.scenario)) if request.scenario else None
    assert scenario or request.rig
    rig = Rig(
        scenario.rig_source(request.rig, request.overrides)
        if scenario
        else source or Source(request.rig or Path(), request.overrides)
    )
    recorded = dict(rig.program.columns)
    emulation = Emulation(rig) if request.emulate else None
    if scenario:
        scenario.bind(Venue(rig, emulation))
    if request.speed is None:
        # In real time the plant is in another process, so its true values are not recorded.
        rig.program.columns = recorded
    return rig, scenario, emulation


def _settle_debts(request: Request) -> list[str]:
    """With a broken rig file, make safe from the last good one what its run left armed or tripped."""
    folder = None if request.emulate or not request.rig else request.data or saved_state.folder_of(request.rig)
    if not folder or not (owed := saved_state.load(folder)) or not (equipment := owed.equipment()):
        return []
    with contextlib.suppress(Stop), folders.only_live_run(folder):
        unconfirmed = asyncio.run(rescue(equipment, owed.causes, (), {}))
        outcome = f"are not confirmed: {'; '.join(unconfirmed)}" if unconfirmed else "have been written"
        return [f"The rig is tripped ({owed.cause('')}). The safe values of the last good rig file {outcome}."]
    return []


def _inherit(owed: Owed | None, rig: Rig, display: Display) -> dict[str, str]:
    """The groups that start tripped. Outputs that the rig file no longer has are made safe first."""
    if owed is None:
        return {}
    before, groups = owed.equipment(), list(owed.causes or rig.groups)
    if before and not _written(before, groups) <= _written(rig.equipment, groups):
        for text in asyncio.run(rescue(before, groups, (), {})):
            display.show(Event(0.0, time.time(), "alarm", f"the last rig file's safe values are not confirmed: {text}"))
        groups = rig.groups
    return {group: owed.cause(group) for group in (groups if set(groups) <= set(rig.groups) else rig.groups)}


def _written(equipment: Equipment, groups: list[str]) -> set[object]:
    return {(t.station.device.key, t.place, t.keys.group) for t in equipment.outputs.values() if t.keys.group in groups}


def _supervise(
    request: Request,
    rig: Rig,
    scenario: Scenario | None,
    emulation: Emulation | None,
    versions: Versions,
    folder: Path,
    tripped: dict[str, str],
    display: Display,
    stack: contextlib.ExitStack,
) -> tuple[dict[str, Any], str | None]:
    """The result and, if another run is to follow, the API's URL."""
    lock_step = request.speed is not None
    ring = Ring.of(rig, deep=lock_step)
    stack.callback(ring.close)
    mode = "lock-step" if lock_step else "emulated" if request.emulate else "live"
    status = Status(rig, next_run_id(folder), mode, ring)
    status.version = versions.facts()
    units = (emulation.units if emulation else {}) | rig.units
    recorder = Recorder(folder, rig, scenario, units, status, ring, display.show)
    # A scenario starts from its files alone, so that it can be repeated.
    kept = None if request.emulate or scenario else KeptFile(folder)
    orders = {
        "kept": kept and [kept.kept, kept.outage],
        "rig": rig.source.packed(),
        "scenario": scenario and scenario.source.packed(),
        "arm": request.arm or scenario is not None,
        "duration": scenario.keys.duration if scenario and request.duration is None else request.duration,
        "until": request.until,
        "speed": request.speed,
        "ring": ring.descriptor,
        "tripped": tripped,
    }
    supervisor = Supervisor(rig, orders, status, ring, None if request.emulate else folder, recorder.event, kept)
    supervisor.on_scanning, supervisor.on_journal, supervisor.on_look = (
        recorder.started,
        recorder.journal,
        recorder.look,
    )
    fixed = "it is playing a scenario, which runs from its files alone." if scenario else ""
    fixed = "it was started for a test on a loop, and ends with that." if request.until else fixed
    applying = Applying(versions, supervisor, status, recorder, fixed, request.duration is not None)
    url = stack.enter_context(open_door(folder, request.entrance, status, supervisor, applying))
    stack.enter_context(recorder)
    if not (scenario or request.until):
        # A test is judged by its whole record.
        stack.enter_context(Pruning(folder, status, recorder.event).running())
    display.follow(status.full)
    recorder.event("start", f"{rig.name}, {status.mode}: run {status.run}, console and API at {url}, data in {folder}")
    for text in emulation.notes if emulation else ():
        recorder.event("note", text)
    for text in rig.warnings:
        recorder.event("warning", text)
    if tripped and request.arm:
        recorder.event(
            "warning", "--arm never resets a trip. Unless a program resumes, check the plant, and use hil reset"
        )
    if not (scenario or status.version["file_is_applied"]):
        recorder.event("warning", f"{version_line(status.version)}. To run the file, use hil apply")
    summary = asyncio.run(applying.watching_files(supervisor.run()))
    result = wind_up(summary, status, recorder, scenario is not None, orders["duration"] is not None)
    # A signal that came after the change ends the service.
    goes_on = summary["why"] == applying.restart and supervisor.is_stopped_for(applying.restart)
    return result | {"data": str(folder)}, url if goes_on else None


def wind_up(summary: dict[str, Any], status: Status, recorder: Recorder, judged: bool, timed: bool) -> dict[str, Any]:
    """Record a run's result, and return it. Only a `timed` run is complete or not."""
    result = status.brief() | {key: summary[key] for key in ("why", "unconfirmed", "expectations")}
    result["complete"] = summary.get("complete", False) if timed else None
    result["programs"] = {
        name: UNFINISHED if program["state"] in ("running", "held") else program["state"]
        for name, program in _programs(status).items()
        if program["state"] != "idle"
    }
    result["problems"] = _problems(status, summary, judged)
    if judged and not (result["complete"] or result["problems"]):
        result["problems"] = [f"the scenario was cut short: {summary['why']}"]
    recorder.result = result
    recorder.event("end", f"{summary['why']}, after {result['scans']} scans")
    return result


def _programs(status: Status) -> dict[str, Any]:
    return status.tiers.get("programs") or {}


def _problems(status: Status, summary: dict[str, Any], judged: bool) -> list[str]:
    groups, devices = status.state["groups"], status.state["devices"]
    expected = judged and summary["expectations"]
    trips = [] if expected else [g["trip"] for g in groups.values() if g["trip"]]
    task = (status.tiers.get("tasks") or {}).get("task")
    # A scenario may end with its virtual link down, on purpose.
    unconfirmed = [] if judged and status.mode == "lock-step" else summary["unconfirmed"]
    return [
        *(f"tripped: {cause}" for cause in dict.fromkeys(trips)),
        *(f"{name} was aborted {p['reason']}" for name, p in _programs(status).items() if p["failed"] and not expected),
        *(
            f"the task {t['name']} has failed: {t['why']}"
            for t in [task]
            if t and t["state"] == "failed" and not expected
        ),
        *summary["refusals"],
        *(f"not confirmed safe: {text}" for text in unconfirmed),
        *(f"{name} was never reached: {d['fault']}" for name, d in devices.items() if not d["reached"]),
        *(f"{v['expectation']}: {v['detail']}" for v in summary["expectations"] if not v["passed"]),
    ]
