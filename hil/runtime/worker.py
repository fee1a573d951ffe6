"""The process in which a live rig's upper tiers think. One that dies or hangs is replaced, and control goes on."""

import asyncio
import json
import os
import subprocess

from hil.consulting import consult_here
from hil.runtime import pipe
from hil.runtime.pipe import Message, Pipe

PATIENCE = 20.0
"""Seconds for one job, with the process's start."""


class Worker:
    def __init__(self, processes: dict[str, int]) -> None:
        """It starts with its first job, and enters its id among the `processes`."""
        self._processes, self._turn = processes, asyncio.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    async def do(self, job: Message) -> Message:
        """Returns the `answer`, or the `errors`."""
        async with self._turn:
            self._done: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
            if self._child is None or self._pipe.closed.done():
                self.close()
                self._child, end = pipe.spawn(__name__, {})
                self._processes["worker"] = self._child.pid
                self._pipe: Pipe = await Pipe.on(end, lambda message: self._done.set_result(message))
            self._pipe.send(**job)
            either: list[asyncio.Future[Message] | asyncio.Future[None]] = [self._done, self._pipe.closed]
            await asyncio.wait(either, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
            if self._done.done():
                return self._done.result()
            fate = "died" if self._pipe.closed.done() else f"gave no answer in {PATIENCE:g} s"
            self.close()
            return {"errors": [f"the worker for {job['job'].rpartition(':')[2]} {fate}"]}

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._pipe.close()
            self._child = None
            del self._processes["worker"]


def main() -> None:
    os.nice(5)
    end = pipe.inherit()[1]
    for line in end.makefile("rb"):
        answer = consult_here(**json.loads(line))
        error = answer.exception()
        end.sendall(pipe.line(errors=[str(error)]) if error else pipe.line(answer=answer.result()))


if __name__ == "__main__":
    main()
