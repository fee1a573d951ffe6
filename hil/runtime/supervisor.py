"""The supervisor: starts the scan, watches it, and makes things safe if it dies or hangs.

Its event loop waits on nothing else. The disk, the terminal and HTTP each have a thread.
"""

import asyncio
import contextlib
import itertools
import signal
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from hil.command import commands
from hil.errors import Failure, Mistake
from hil.panel import TRIPPED
from hil.records.recorder import Recorder
from hil.runtime import pipe, saved_state
from hil.runtime.kept_file import KeptFile
from hil.runtime.notify import Notifier
from hil.runtime.pipe import Message, Pipe
from hil.runtime.ports import Keeper
from hil.runtime.real_time import sparing_a_core
from hil.runtime.ring import SCAN_PULSE, SUPERVISOR_PULSE, Pulse
from hil.runtime.saver import Saver
from hil.runtime.securing import rescue
from hil.runtime.status import Status
from hil.runtime.worker import Worker


class Supervisor:
    def __init__(
        self,
        orders: Message,
        status: Status,
        state_folder: Path | None,
        recorder: Recorder,
        kept: KeptFile | None,
    ) -> None:
        """`state_folder` is None for an emulated run, which saves no state."""
        self._rig, self._orders, self._status, self._ring = status.rig, orders, status, status.ring
        self._folder, self._recorder, self._event = state_folder, recorder, recorder.event
        self._saver, self._kept = Saver(state_folder, recorder.alarm), kept
        self._desks_kept: Message = {}
        self._worker = Worker(status.processes, partial(recorder.alarm, "worker"))
        self._notifier = Notifier(status)
        self._jobs: set[asyncio.Task[None]] = set()
        self._saved: dict[str, str | None] | None = None
        self._children: list[tuple[subprocess.Popen[bytes], Pipe]] = []
        self._replies: dict[int, asyncio.Future[Message]] = {}
        self._numbers = itertools.count()
        self._urls: dict[str, str] | None = None if status.mode == "emulated" else {}
        self._loaded = self._scanning = False
        self._mistake: str | None = None
        self._stopping: str | None = None
        self._summary: Message | None = None
        status.state["owed"] = dict(orders["tripped"])

    async def run(self) -> Message:
        """Returns how the run ended."""
        keeper = Keeper()
        with keeper.serving():
            self._orders["ports"] = keeper.theirs.fileno()
            return await self._run()

    async def _run(self) -> Message:
        self.loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self.loop.add_signal_handler(number, self._signalled, number)
        try:
            scan, self._pipe = await self._start("scan", "scan_process", [self._ring.descriptor, self._orders["ports"]])
            if self._urls is None:
                await self._start("emulator", "emulator", [])
            for tag in self._rig.equipment.outputs.values():
                tag.station.device.preload()
            with contextlib.nullcontext() if self._status.mode == "lock-step" else sparing_a_core(self._rig.period):
                fate = await self._watch()
            # A scan that woke later would undo the safe values, so it goes first.
            scan.kill()
            scan.wait()
            await self._pipe.closed
            self._scanning = False
            for reply in self._replies.values():
                reply.set_result({"status": 1, "errors": ["the run has ended"]})
            summary = self._summary or await self._take_over(fate)
            # A disk that was full when the state last changed may have room by now.
            self._save(answer=False)
        finally:
            for job in self._jobs:
                job.cancel()
            self._worker.close()
            for child, channel in self._children:
                child.kill()
                child.wait()
                channel.close()
            await self._saver.close()
        if self._mistake:
            raise Mistake(self._mistake)
        return summary

    async def command(self, command: str, arguments: Message, who: str) -> Message:
        """Have the scan obey an operator. Raises Mistake or Failure with its reasons."""
        if not self._scanning:
            raise Failure("the rig is not scanning: it is still starting, or has ended")
        number = next(self._numbers)
        self._replies[number] = self.loop.create_future()
        self._pipe.send(id=number, command=command, arguments=arguments, who=who)
        reply = await asyncio.shield(self._replies[number])
        if "errors" in reply:
            refusal = (Mistake if reply["status"] == Mistake.status else Failure)(*reply["errors"])
            if command != "change" and (command not in commands() or commands()[command].role != "viewer"):
                self._event("refused", f"{command}: {refusal.line}"[:1000], None, who)
            raise refusal
        return reply["result"]

    async def _start(self, name: str, module: str, share: list[int]) -> tuple["subprocess.Popen[bytes]", Pipe]:
        child, end = pipe.spawn(f"hil.runtime.{module}", self._orders, share)
        self._status.processes[name] = child.pid
        self._children.append((child, await Pipe.on(end, self._receive)))
        return self._children[-1]

    async def _watch(self) -> str:
        """Returns what became of the scan, once it has ended in any way."""
        pulse = Pulse(self._ring, SUPERVISOR_PULSE, SCAN_PULSE)
        told: dict[str, str] = {}
        while not self._pipe.closed.done():
            if self._scanning and self._status.alarms != told:
                self._pipe.send(alarms=(told := dict(self._status.alarms)))
            self._status.is_stale()
            self._saver.retry()
            self._recorder.look()
            self._notifier.beat()
            # Until its first beat the scan is loading its drivers, and has written nothing.
            has_begun = self._ring.counters[SCAN_PULSE]
            if self._scanning and pulse.beat() >= self._rig.equipment.patience and has_begun:
                return "the scan process hung"
            if not has_begun and (self._stopping or self._mistake or self._children[-1][1].closed.done()):
                return self._stopping or "the emulator could not start"
            await asyncio.wait([self._pipe.closed], timeout=Pulse.EVERY)
        return "the scan process died"

    async def _take_over(self, fate: str) -> Message:
        state = self._status.state
        owed = state["owed"] = {group: cause or fate for group, cause in state["owed"].items()}
        state["groups"] |= {group: {"state": TRIPPED, "trip": cause} for group, cause in owed.items()}
        clean = fate == self._stopping or self._mistake is not None
        if not clean:
            self._event("trip" if owed else "alarm", fate, None)
        unconfirmed = []
        if owed and self._status.mode != "lock-step":
            self._save(answer=False)
            unconfirmed = await rescue(self._rig.equipment, owed, state["claimed"], self._urls or {})
        return {
            "why": fate,
            "unconfirmed": unconfirmed,
            "refusals": [] if clean or owed else [fate],
            "expectations": [],
        }

    def _signalled(self, number: signal.Signals) -> None:
        self._notifier.stopping()
        self.stop(f"stopped by {number.name}")

    def is_stopped_for(self, why: str | None) -> bool:
        return self._stopping == why

    def stop(self, why: str) -> None:
        self._stopping = why
        if self._scanning:
            self._pipe.send(end=why)

    def _receive(self, message: dict[str, Any]) -> None:
        match message:
            case {"event": event}:
                self._event(event["kind"], event["text"], event["time"], event["who"])
            case {"state": state, "save": answer}:
                self._status.state = state
                self._save(answer)
            case {"journal": entry}:
                self._recorder.journal(*entry)
            case {"shadow": shadow}:
                self._status.shadow = shadow and shadow | {"from": self._status.shadowed}
            case {"tiers": tiers}:
                self._status.hear(*tiers)
            case {"kept": kept} if self._kept:
                # The scan sends only what has changed, and the save of its last message may never take place.
                self._desks_kept = self._desks_kept | kept["desks"]
                self._saver.want("kept", partial(self._kept.save, kept | {"desks": self._desks_kept}))
            case {"consult": number, "job": job}:
                self._jobs.add(task := self.loop.create_task(self._consult(number, job)))
                task.add_done_callback(self._jobs.discard)
            case {"reply": number}:
                self._replies.pop(number).set_result(message)
            case {"compiled": name}:
                self._event("note", f"compiled {name}, for this first start only", None)
            case {"plc": text}:
                self._event("plc", text, None)
            case {"mistake": text}:
                self._mistake = text
            case {"loaded": _} | {"urls": _}:
                self._loaded, self._urls = (
                    self._loaded or "loaded" in message,
                    message.get("urls", self._urls),
                )
                if self._loaded and self._urls is not None:
                    self._pipe.send(urls=self._urls)
                    self._scanning = True
            case {"scanning": facts}:
                self._status.real_time = facts["real_time"]
                self._recorder.started()
            case {"summary": summary}:
                self._summary = summary

    async def _consult(self, number: int, job: Message) -> None:
        self._pipe.send(consulted=number, **await self._worker.do(job))

    def _save(self, answer: bool) -> None:
        owed = dict(self._status.state["owed"])

        def save() -> None:
            if self._folder and owed != (self._orders["tripped"] if self._saved is None else self._saved):
                saved_state.save(self._folder, owed, self._orders["rig"])
                self._saved = owed

        self._saver.want("state", save, (lambda fault: self._pipe.send(saved=fault)) if answer else None)
