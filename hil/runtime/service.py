"""A whole run, from its rig file to its result: what `hil run` does."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from hil import folders
from hil.api.door import Entrance, open_door
from hil.changes.versions import Versions, version_line
from hil.errors import Stop
from hil.panel import MONITORING
from hil.records.pruning import Pruning
from hil.records.record import Event
from hil.records.recorder import Recorder
from hil.records.wall_clock import next_run_id
from hil.rig.emulation import Emulation
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.rig.step import Venue
from hil.runtime import debts, saved_state
from hil.runtime.applying import Applying
from hil.runtime.kept_file import KeptFile
from hil.runtime.result import wind_up
from hil.runtime.ring import Ring
from hil.runtime.securing import rescue
from hil.runtime.status import Status
from hil.runtime.supervisor import Supervisor

YOUNG_GARBAGE = 5000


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


class Loaded(NamedTuple):
    rig: Rig
    scenario: Scenario | None
    emulation: Emulation | None


class Display(Protocol):
    """Neither call may block."""

    def follow(self, status: Callable[[], dict[str, Any]]) -> None: ...

    def show(self, event: Event) -> None: ...


def run(request: Request, display: Display) -> dict[str, Any]:
    """Returns the result, whose `problems` are empty only after a success."""
    try:
        loaded = load(request)
        folder = request.data or folders.default(loaded.rig.name, request.emulate)
        versions = Versions(None if request.emulate or loaded.scenario else folder, loaded.rig.source)
        if versions.running.source != loaded.rig.source.packed():
            loaded = load(request, Source.unpacked(versions.running.source))
    except Stop as stop:
        settled = debts.settle(request.rig, request.data) if request.rig and not request.emulate else []
        raise type(stop)(*stop.messages, *settled) from None
    with contextlib.ExitStack() as stack:
        tripped: dict[str, str] = {}
        if not request.emulate:
            stack.enter_context(folders.only_live_run(folder))
            if request.data is None:
                saved_state.follow(loaded.rig.equipment, folder)
            owed = saved_state.load(folder)
            tripped = debts.inherit(owed, loaded.rig, lambda text: display.show(Event(0.0, time.time(), "alarm", text)))
        versions.begin()
        # A command is quicker for hardly collecting garbage, but a service would let megabytes of it lie.
        gc.freeze()
        gc.set_threshold(YOUNG_GARBAGE)
        while True:
            try:
                result, url = _supervise(request, loaded, versions, folder, tripped, display)
            except (Stop, OSError):
                if tripped:
                    asyncio.run(rescue(loaded.rig.equipment, tripped, (), {}))
                raise
            if url is None or result["state"] != MONITORING:
                return result
            # A change of devices or tags has been applied, which takes a new run.
            request, tripped = replace(request, arm=False, entrance=request.entrance.at(url)), {}
            loaded = load(request, Source.unpacked(versions.running.source))


def load(request: Request, source: Source | None = None) -> Loaded:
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
    return Loaded(rig, scenario, emulation)


def _supervise(
    request: Request, loaded: Loaded, versions: Versions, folder: Path, tripped: dict[str, str], display: Display
) -> tuple[dict[str, Any], str | None]:
    """The result and, if another run is to follow, the API's URL."""
    (rig, scenario, emulation), lock_step = loaded, request.speed is not None
    with contextlib.closing(Ring.of(rig, deep=lock_step)) as ring, contextlib.ExitStack() as stack:
        mode = "lock-step" if lock_step else "emulated" if request.emulate else "live"
        status = Status(rig, next_run_id(folder), mode, ring)
        status.version = versions.facts()
        units = (emulation.units if emulation else {}) | rig.units
        recorder = Recorder(folder, rig, scenario, units, status, ring, display.show)
        # A scenario starts from its files alone, so that it can be repeated.
        kept = None if request.emulate or scenario else KeptFile(folder)
        orders = _orders(request, loaded, kept) | {"ring": ring.descriptor, "tripped": tripped}
        supervisor = Supervisor(orders, status, None if request.emulate else folder, recorder, kept)
        applying = Applying(versions, supervisor, status, recorder, _why_fixed(request), request.duration is not None)
        url = stack.enter_context(open_door(folder, request.entrance, status, supervisor, applying))
        stack.enter_context(recorder)
        if not (scenario or request.until):
            # A test is judged by its whole record.
            stack.enter_context(Pruning(folder, status, recorder).running())
        display.follow(status.full)
        recorder.event("start", f"{rig.name}, {mode}: run {status.run}, console and API at {url}, data in {folder}")
        for kind, text in _remarks(request, loaded, status.version, bool(tripped)):
            recorder.event(kind, text)
        summary = asyncio.run(applying.watching_files(supervisor.run()))
        result = wind_up(summary, status, recorder, scenario is not None, orders["duration"] is not None)
    # A signal that came after the change ends the service.
    goes_on = summary["why"] == applying.restart and supervisor.is_stopped_for(applying.restart)
    return result | {"data": str(folder)}, url if goes_on else None


def _orders(request: Request, loaded: Loaded, kept: KeptFile | None) -> dict[str, Any]:
    """For the scan and the emulator."""
    rig, scenario, _ = loaded
    return {
        "kept": kept and [kept.kept, kept.outage],
        "rig": rig.source.packed(),
        "scenario": scenario and scenario.source.packed(),
        "arm": request.arm or scenario is not None,
        "duration": scenario.keys.duration if scenario and request.duration is None else request.duration,
        "until": request.until,
        "speed": request.speed,
    }


def _why_fixed(request: Request) -> str:
    """Why the run takes no live changes, if it does not."""
    if request.until:
        return "it was started for a test on a loop, and ends with that."
    return "it is playing a scenario, which runs from its files alone." if request.scenario else ""


def _remarks(request: Request, loaded: Loaded, version: dict[str, Any], is_tripped: bool) -> Iterator[tuple[str, str]]:
    yield from (("note", text) for text in (loaded.emulation.notes if loaded.emulation else ()))
    yield from (("warning", text) for text in loaded.rig.warnings)
    if is_tripped and request.arm:
        yield "warning", "--arm never resets a trip. Unless a program resumes, check the plant, and use hil reset"
    if not (loaded.scenario or version["file_is_applied"]):
        yield "warning", f"{version_line(version)}. To run the file, use hil apply"
