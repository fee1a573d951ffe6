"""The rest of the chaos run: `hil run` itself in real time, whose processes and disk fail too."""

import asyncio
import contextlib
import resource
import select
import signal
import sqlite3
from functools import partial

from hil.errors import Failure
from hil.records.record import record_paths
from hil.rig.rig import Rig
from hil.runtime.emulator import Emulator
from plant_emulators.listening import ANY_PORT
from tests.chaos.episode import Episode
from tests.chaos.witness import Witness
from tests.support.command import PATIENCE, Running

SLACK = 1.0
"""Seconds by which a busy machine may be late. The times that are reported have nothing taken off."""
BOTH = ("supervisor", "scan")
OF_PROCESSES = {
    "scan killed": (signal.SIGKILL, ["scan"]),
    "scan hung": (signal.SIGSTOP, ["scan"]),
    "supervisor killed": (signal.SIGKILL, ["supervisor"]),
    "supervisor hung": (signal.SIGSTOP, ["supervisor"]),
    "both killed": (signal.SIGKILL, BOTH),
    "both hung": (signal.SIGSTOP, BOTH),
    "SIGTERM": (signal.SIGTERM, BOTH),
}
OF_DISKS = ("disk full", "record locked", "state file damaged")


class Processes(Episode):
    def play(self, count, kinds=()):
        """`kinds` are the faults of processes and disks to go through, in place of random ones."""
        with contextlib.ExitStack() as self._runs:
            asyncio.run(self._play(count, list(kinds)))
        for record in record_paths(self.folder / "data"):
            self.replay(record)
        return self

    async def _play(self, count, kinds):
        emulator = Emulator(Rig.load(self.rig_file))
        self._url = (await emulator.start(ANY_PORT, True, lambda *_: None))["plc"]
        self.venue, self.world = emulator.venue, emulator._virtual.world
        self.witness = Witness(emulator._virtual.cabinet, self.timing, asyncio.get_running_loop().time, SLACK)
        self.take_turns_with(emulator.player)
        try:
            await self._start()
            while (kinds or self.faults.total() < count) and not self.witness.breaches:
                await self.restore()
                await self._revise(rolls_back=self.faults.total() % 2 == 0)
                await self.restore()
                await asyncio.sleep(self.luck.uniform(3, 12) * self.timing.period)
                kind = kinds.pop(0) if kinds else self.luck.choice([*OF_PROCESSES, *OF_DISKS])
                self.faults[kind] += 1
                self.witness.note(f"fault {kind}")
                await (self._fail_disk if kind in OF_DISKS else self._fail_process)(kind)
            await self._end()
        finally:
            await emulator.close()

    async def _revise(self, rolls_back):
        """Versions come and go while it is armed. One that is sound must be taken, and so must the way back."""
        if not rolls_back:
            for _ in range(self.luck.randint(1, 2)):
                await self.change()
            return
        before = await self._version()
        assert await self.change(sound=True), self._refusal
        await asyncio.sleep(self.luck.uniform(0, 6) * self.timing.period)
        if await self._version() != before:
            assert await self.command("rollback"), self._refusal
            assert await self._version() == before

    async def _version(self):
        return (await asyncio.to_thread(self._run.until))["version"]["running"]

    async def _start(self):
        # After a crash, --arm must not arm.
        arms, witness = self.luck.random() < 0.5 and self.witness.must_reset, self.witness
        witness.restarted()
        witness.note(f"start{' --arm' * arms}")
        options = ["--set", f"devices.plc.url={self._url}", *["--arm"] * arms]
        self._run = self._runs.enter_context(Running(self.rig_file, self.folder / "data", *options))
        self._pids = (await asyncio.to_thread(self._run.until))["processes"]
        await asyncio.sleep(self.timing.timeout)
        witness.asked("nothing")
        witness.answered("nothing", True, await self.state())

    async def _end(self):
        """Whatever is left of it."""
        run = self._run
        self.witness.asked("end")
        run.process.terminate()
        for descriptor in run.children.values():
            ended = (await asyncio.to_thread(select.select, [descriptor], [], [], PATIENCE))[0]
            assert ended, f"it does not end:\n{run.log}"
        run.process.wait()
        self.witness.answered("end", True, "ended")
        assert "Traceback" not in run.log, run.log

    async def _fail_process(self, kind):
        (number, targets), timing, run = OF_PROCESSES[kind], self.timing, self._run
        # Half of these strike in the middle of a live change, which takes a second or two.
        work = self.luck.choice(
            [None, self.meddle, partial(self.change, sound=True), partial(self.command, "rollback")]
        )
        busy = asyncio.create_task(work()) if work else None
        await asyncio.sleep(2 * self.luck.random() if isinstance(work, partial) else self.luck.random() ** 3)
        deadline = 2 * timing.period + timing.timeout + timing.patience * (number == signal.SIGSTOP)
        deadline = timing.watchdog + 2 * timing.period if "both" in kind else deadline
        danger = self.witness.begin(kind, deadline, deadline)
        if number == signal.SIGTERM:
            self.witness.asked("end")
        for target in targets:
            run.signal(target, number)
        await asyncio.sleep(deadline + SLACK + 2 * timing.period)
        for target in targets if number == signal.SIGSTOP else ():
            with contextlib.suppress(ProcessLookupError):
                run.signal(target, signal.SIGCONT)
        await asyncio.sleep(timing.grace if number == signal.SIGSTOP else 0)
        danger.over = True
        if number == signal.SIGTERM:
            self.witness.answered("end", True, "ended")
        if busy:
            await busy
        if kind not in ("supervisor hung", "both hung") or run.process.poll() is not None:
            await self._end()
            await self._start()

    async def _fail_disk(self, kind):
        """While it lasts, anything else may happen too."""
        data = self.folder / "data"
        if kind == "state file damaged":
            await self._end()
            (data / "state.json").write_bytes(self.luck.choice([b"", b"\0" * 512, b'{"format": 1, "owed": {"ma']))
            self.witness.may_owe()
            await self._start()
            assert await self.state() == "tripped"
        elif kind == "record locked":
            with contextlib.closing(sqlite3.connect(record_paths(data)[-1], check_same_thread=False)) as database:
                await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")
                await self.round()
        else:
            # Each write to a file then fails, as on a full disk, and nobody else's disk is filled.
            resource.prlimit(self._pids["supervisor"], resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            await self.round()
            resource.prlimit(self._pids["supervisor"], resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert self._run.process.poll() is None, self._run.log

    async def state(self):
        status = self._run.process.poll() is None and await asyncio.to_thread(self._status)
        return status["state"] if status and not status["stale"] else "unknown"

    def _status(self):
        with contextlib.suppress(AssertionError, Failure):
            return self._run.status()

    async def send(self, command, **arguments):
        arguments |= {"overrides": [f"devices.plc.url={self._url}"]} if command == "apply" else {}
        await asyncio.to_thread(self._run.command, command, **arguments)
