"""The process in which a live rig's upper tiers think. One that dies or hangs is replaced, and control goes on."""

import asyncio
import contextlib
import json
import os
import subprocess
from collections.abc import Callable

from hil.consulting import consult_here
from hil.runtime import pipe
from hil.runtime.pipe import Message, Pipe

PATIENCE = 20.0
"""Seconds for one job, with the process's start."""
CALL_EVERY = 3.0
"""Seconds between two calls that only ask whether it is alive."""
_ROLL_CALL = {"job": "builtins:bool", "question": None}


class Worker:
    def __init__(self, processes: dict[str, int], alarm: Callable[[str | None], None]) -> None:
        """It starts with its first job, and enters its id among the `processes`. `alarm` gets None once it is well."""
        self._processes, self._alarm, self._turn = processes, alarm, asyncio.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._watch: asyncio.Task[None] | None = None
        self._is_proven = False

    async def do(self, job: Message) -> Message:
        """Returns the `answer`, or the `errors`."""
        self._watch = self._watch or asyncio.create_task(self._keep_watch())
        async with self._turn:
            if self._child and self._pipe.closed.done():
                self._dismiss("died")
            self._done: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
            try:
                await self._hire()
            except OSError as error:
                return self._dismiss(f"could not be started ({error.strerror})")
            self._pipe.send(**job)
            either: list[asyncio.Future[Message] | asyncio.Future[None]] = [self._done, self._pipe.closed]
            await asyncio.wait(either, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
            if not self._done.done():
                return self._dismiss("died" if self._pipe.closed.done() else f"gave no answer in {PATIENCE:g} s")
            if self._is_proven:
                self._alarm(None)
            self._is_proven = True
            return self._done.result()

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._end_child()

    async def _keep_watch(self) -> None:
        """So that its loss is known, and made good, before a plan is needed."""
        while True:
            await asyncio.sleep(CALL_EVERY)
            await self.do(_ROLL_CALL)

    async def _hire(self) -> None:
        if self._child is None:
            self._child, end = pipe.spawn(__name__, {})
            # Its first answer does not clear the alarm, which would then be gone before anyone had seen it.
            self._processes["worker"], self._is_proven = self._child.pid, False
            self._pipe: Pipe = await Pipe.on(end, lambda message: self._done.set_result(message))

    def _dismiss(self, fate: str) -> Message:
        self._end_child()
        self._alarm(f"the planner's worker {fate}, and is being replaced. The loops go on without it")
        return {"errors": [f"the planner's worker {fate}"]}

    def _end_child(self) -> None:
        if child := self._child:
            self._child = None
            del self._processes["worker"]
            child.kill()
            child.wait()
            # It has none if the run ends while it is being started.
            with contextlib.suppress(AttributeError):
                self._pipe.close()


def main() -> None:
    os.nice(5)
    end = pipe.inherit()[1]
    with contextlib.suppress(ConnectionError):
        for line in end.makefile("rb"):
            answer = consult_here(**json.loads(line))
            error = answer.exception()
            end.sendall(pipe.line(errors=[str(error)]) if error else pipe.line(answer=answer.result()))


if __name__ == "__main__":
    main()
