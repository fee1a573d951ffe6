"""Saves the supervisor's files on a thread. Only the latest of each waits, however long the disk takes."""

import asyncio
import time
from collections.abc import Callable

AGAIN_AFTER = 2.0
"""Seconds before a save that failed is tried again."""
Save = Callable[[], None]
WHAT = {"kept": "setpoints and learned values", "state": "the state"}
"""In the order of their saving: a restart must not find a rig armed, and not what it had kept before that."""


class Saver:
    def __init__(self, place: object, alarm: Callable[[str, str | None], None]) -> None:
        self._place, self._alarm = place, alarm
        self._waiting: dict[str, Save] = {}
        self._failed: dict[str, Save] = {}
        self._answers: list[Callable[[str | None], None]] = []
        self._task: asyncio.Task[None] | None = None
        self._again = 0.0

    def want(self, key: str, save: Save, answer: Callable[[str | None], None] | None = None) -> None:
        """`answer` gets why the state could not be saved, or None."""
        self._waiting[key] = save
        self._answers += [answer] if answer else []
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work())

    def retry(self, at_once: bool = False) -> None:
        if at_once or time.monotonic() >= self._again:
            failed, self._failed = self._failed, {}
            for key, save in (failed | self._waiting).items():
                self.want(key, save)

    async def close(self) -> None:
        self.retry(at_once=True)
        if self._task:
            await self._task

    async def _work(self) -> None:
        while self._waiting:
            saves, answers, self._waiting, self._answers = self._waiting, self._answers, {}, []
            faults = {}
            for key in (key for key in WHAT if key in saves):
                self._failed.pop(key, None)
                faults[key] = await self._attempt(key, saves[key])
            for answer in answers:
                answer(faults["state"])

    async def _attempt(self, key: str, save: Save) -> str | None:
        try:
            await asyncio.to_thread(save)
        except OSError as error:
            fault = f"{error.filename or self._place}: {error.strerror}"
            self._failed[key], self._again = save, time.monotonic() + AGAIN_AFTER
            self._alarm(key, f"{WHAT[key]} cannot be saved: {fault}")
            return fault
        self._alarm(key, None)
        return None
