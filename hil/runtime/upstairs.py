"""The upper tiers inside the scan process: their news and what they keep go up, and their slow jobs go out."""

import itertools
from collections import deque
from concurrent.futures import Future
from typing import Any

from hil.command import commands
from hil.consulting import Thought
from hil.errors import Failure
from hil.keeping import Keeping, Kept
from hil.panel import Panel
from hil.runtime.pipe import Message, Pipe
from hil.runtime.slack import PACED_BELOW

NEWS_EVERY = 0.1
KEEP_EVERY = 2.0
"""Seconds of the rig's time. A crash costs this much learning, and makes an outage look this much longer."""


class Upstairs:
    def __init__(self, panel: Panel, pipe: Pipe, in_real_time: bool) -> None:
        self._panel, self._tiers, self._pipe = panel, panel.tiers, pipe
        self.keeping, self._keeps = Keeping(panel), False
        self._news_due = self._keep_due = 0.0
        self._told: Message = {}
        self._desks_kept: Message = {}
        self._numbers = itertools.count()
        self._awaited: dict[int, Future[Any]] = {}
        self._thoughts: deque[tuple[Thought, Future[Any]]] = deque()
        if in_real_time:
            panel.consult = self._consult
        if panel.rig.period < PACED_BELOW:
            panel.ponder = self._ponder
        # Left to a command's first use, this would take the time of several fast scans.
        for kind in commands().values():
            kind.model_rebuild()

    def restore(self, kept: Kept, outage: float) -> None:
        """Take on what the last run kept, and keep things from now on."""
        self._keeps = True
        self.keeping.restore(kept, outage)

    def seat(self, panel: Panel, keeping: Keeping) -> None:
        """Another version has taken over. Its desks ask again for what they still need."""
        awaited, self._awaited = self._awaited, {}
        for answer in awaited.values():
            answer.set_exception(Failure("the rig file was changed meanwhile. Try again"))
        self._panel, self._tiers, self.keeping = panel, panel.tiers, keeping
        self._news_due = self._keep_due = 0.0

    def after_scan(self, now: float) -> None:
        if self._thoughts:
            self._think()
        if (self._tiers.changed and now >= self._news_due) or (self._keeps and now >= self._keep_due):
            self.publish(keep=now >= self._keep_due or self._tiers.urgent)

    def publish(self, keep: bool) -> None:
        now = self._panel.time
        if self._tiers.changed:
            told, self._told = self._told, self._tiers.status()
            news = {name: status for name, status in self._told.items() if name not in told or status is not told[name]}
            rows = {name: self._new_rows(name, told.get(name), status) for name, status in news.items()}
            whole = {name: status for name, status in news.items() if rows[name] is None}
            self._pipe.send(tiers=[list(self._told), whole, {name: new for name, new in rows.items() if new}])
            self._news_due = now + NEWS_EVERY
        if keep and self._keeps:
            kept, before = self.keeping.taken(), self._desks_kept
            self._desks_kept = kept["desks"]
            fresh = {name: own for name, own in self._desks_kept.items() if own is not before.get(name)}
            self._pipe.send(kept=kept | {"desks": fresh})
            self._keep_due, self._tiers.urgent = now + KEEP_EVERY, False

    def _new_rows(self, name: str, old: Message | None, new: Message | None) -> Message | None:
        """None if a desk's status must go whole."""
        if not (self._tiers.desks[name].tabular and old and new and list(old) == list(new)):
            return None
        return {key: row for key, row in new.items() if row is not old[key] and row != old[key]}

    def consulted(self, message: Message) -> None:
        if not (answer := self._awaited.pop(message["consulted"], None)):
            return
        if "errors" in message:
            answer.set_exception(Failure(*message["errors"]))
        else:
            answer.set_result(message["answer"])

    def _ponder(self, thought: Thought) -> Future[Any]:
        self._thoughts.append((thought, Future()))
        return self._thoughts[-1][1]

    def _think(self) -> None:
        thought, answer = self._thoughts.popleft()
        # The run's end cancels it.
        if answer.cancelled():
            return
        try:
            next(thought)
            self._thoughts.appendleft((thought, answer))
        except StopIteration as end:
            answer.set_result(end.value)
        except Exception as error:
            answer.set_exception(error)

    def _consult(self, job: str, question: Any) -> Future[Any]:
        answer = self._awaited[number := next(self._numbers)] = Future()
        self._pipe.send(consult=number, job={"job": job, "question": question})
        return answer
