"""A live change as the supervisor leads it: check it, compile it in another process, and have the scan swap."""

import asyncio
import gc
from collections.abc import Awaitable
from typing import Any

from hil.api.tokens import Holder
from hil.changes.difference import Difference
from hil.changes.layout import add_truths
from hil.changes.sealed import Sealed, code_in
from hil.changes.versions import Version, Versions
from hil.errors import Failure, Forbidden, Mistake, Stop
from hil.records.recorder import Recorder
from hil.rig.emulation import Emulation
from hil.rig.rig import Rig
from hil.rig.source import Source, Table
from hil.runtime import pipe
from hil.runtime.status import Status
from hil.runtime.supervisor import Supervisor

LOOK_EVERY = 1.0
"""Seconds between looks at the rig's files."""
LONGEST_COMPILE = 100.0
_NEW_CODE = "is code that this service has not loaded, and no request may load code. Restart the service with it."


class Applying:
    def __init__(
        self, versions: Versions, supervisor: Supervisor, status: Status, recorder: Recorder, fixed: str, timed: bool
    ) -> None:
        """`fixed` is why this run takes no changes, if it does not."""
        self._versions, self._supervisor, self._status, self._recorder = versions, supervisor, status, recorder
        self._fixed, self._timed = fixed, timed
        self._code = {*code_in(versions.running.source["files"]), *code_in(versions.filed["files"])}
        self._turn, self._ring_end = asyncio.Lock(), status.ring.end
        self.restart: str | None = None
        """Why the run is ending, if that is for another to start with the version that has been chosen."""

    async def watching_files(self, run: Awaitable[Table]) -> Table:
        watch = asyncio.create_task(self._watch_files())
        try:
            return await run
        finally:
            watch.cancel()

    async def _watch_files(self) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY)
            async with self._turn:
                self._status.version = await asyncio.to_thread(self._versions.facts)

    async def apply(self, packed: Table | None, holder: Holder, how: str, expected: int | None = None) -> Table:
        """`how` is "check", "shadow" or "swap". With no files, it is the version before."""
        async with self._turn:
            try:
                return await self._apply(packed, holder, how, expected)
            except Stop as stop:
                text = f"{'apply' if packed else 'rollback'}: {stop.line}"
                self._recorder.event("refused", text[:1000], None, holder.name)
                raise

    async def end_shadow(self, holder: Holder) -> Table:
        async with self._turn:
            if not (last := self._status.shadow):
                raise Failure("no shadow is running.")
            await self._supervisor.command("change", {}, holder.name)
            self._recorder.event("shadow", "the shadow has ended", None, holder.name)
            return last

    async def _apply(self, packed: Table | None, holder: Holder, how: str, expected: int | None) -> Table:
        versions, old = self._versions, self._status.rig
        if self._fixed or self.restart:
            raise Failure(self._fixed or "it is starting again, for another change.")
        if expected not in (None, versions.running.number):
            raise Failure(
                f"version {versions.running.number} has been applied meanwhile. Look at the difference again."
            )
        earlier = None if packed else versions.before()
        rig, difference = await asyncio.to_thread(self._checked, earlier.source if earlier else packed or {})
        if not holder.may(difference.role):
            raise Forbidden(
                "an operator may apply only setpoints' values and programs, with no longer a resume_within than the "
                f"rig has, and {holder.name} is one."
            )
        if rig.name != old.name:
            raise Failure("the rig's name names its data folder. To change it, stop the service and start it again.")
        version = earlier or versions.draft(rig.source, holder.name)
        answer = {"was": versions.running.number, "changes": difference.lines, "needs_disarm": difference.needs_disarm}
        answer |= {"warnings": [text for text in rig.warnings if text not in old.warnings], "restarting": False}
        if difference.needs_disarm:
            self._may_restart(difference, how, earlier)
        if how == "shadow":
            await self._compile(rig.source)
            if self._status.shadow:
                await self._supervisor.command("change", {}, holder.name)
            self._status.shadowed = str(rig.source.path)
            await self._supervisor.command("change", {"source": rig.source.packed()}, holder.name)
            self._recorder.event("shadow", f"{rig.source.path.name}: {'; '.join(difference.lines)}", None, holder.name)
        elif how == "swap" and version.source != versions.running.source:
            if difference.lines:
                await self._compile(rig.source)
            if difference.needs_disarm:
                self._may_restart(difference, how, earlier)
            elif difference.lines:
                await self._swap(rig, version, holder)
            await self._chosen(version, difference, holder, "rollback" if earlier else "apply")
            if difference.needs_disarm:
                self.restart, answer["restarting"] = f"it starts again with version {version.number}", True
                self._supervisor.stop(self.restart)
        return answer | {"version": self._status.version}

    def _checked(self, packed: Table) -> tuple[Rig, Difference]:
        # Rigs are full of cycles. Left to pile up, collecting them could outlast the scan's patience with us.
        gc.collect()
        rig, is_emulated = Rig(Sealed(packed, self._code, _NEW_CODE)), self._status.mode != "live"
        if is_emulated:
            Emulation(Rig(Sealed(packed, self._code, _NEW_CODE)))
        add_truths(rig, self._status.rig.program.columns)
        return rig, Difference.between(self._status.rig, rig, is_emulated)

    def _may_restart(self, difference: Difference, how: str, earlier: Version | None) -> None:
        what = f"going back to version {earlier.number}" if earlier else "this"
        what += f" changes {', '.join(difference.needs_disarm[:8])}"
        if how == "shadow":
            raise Failure(f"{what}, and a shadow must have the same devices and tags.")
        if self._status.state["owed"] or self._status.state["claimed"]:
            raise Failure(f"{what}, which needs a disarm. Disarm the rig, or reset its trip, and try again.")
        if self._timed:
            raise Failure(f"{what}, which starts a new run, and this one was started with --for.")

    async def _compile(self, source: Source) -> None:
        child, end = pipe.spawn("hil.runtime.precompile", source.packed())
        answers: list[dict[str, Any]] = []
        channel = await pipe.Pipe.on(end, answers.append)
        try:
            await asyncio.wait([channel.closed], timeout=LONGEST_COMPILE)
        finally:
            child.kill()
            channel.close()
            await asyncio.to_thread(child.wait)
        if not answers:
            raise Failure(f"the new version did not compile and scan within {LONGEST_COMPILE:g} s.")
        if answers[0]["errors"]:
            raise Mistake(*answers[0]["errors"])

    async def _swap(self, rig: Rig, version: Version, holder: Holder) -> None:
        ring = self._status.ring.after(rig, self._ring_end)
        arguments = {"source": rig.source.packed(), "ring": self._ring_end}
        self._ring_end = ring.end
        try:
            await self._supervisor.command("change", arguments, holder.name)
        finally:
            # The run may have ended between the swap and its answer.
            if ring.newest() is not None:
                self._recorder.change(rig, version.number, ring)
                self._status.change(rig, ring)
            else:
                ring.release()

    async def _chosen(self, version: Version, difference: Difference, holder: Holder, kind: str) -> None:
        changes = "; ".join(difference.lines) or "no key has changed"
        text = f"version {self._versions.running.number} -> {version.number}: {changes}"
        self._recorder.event(kind, text, None, holder.name)
        try:
            await asyncio.to_thread(self._versions.choose, version)
        except OSError as error:
            self._recorder.alarm("version", f"a restart will not run version {version.number}: {error.strerror}")
        else:
            self._recorder.alarm("version", None)
        self._status.version = await asyncio.to_thread(self._versions.facts)
