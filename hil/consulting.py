"""A tier's slow thinking, such as planning. It is a pure function from JSON to JSON, named as "module:function"."""

import pkgutil
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from hil.errors import Failure

Thought = Generator[None, None, dict[str, Any]]
"""Works out an answer, and yields wherever a scan may come between."""


def at_once(thought: Thought) -> dict[str, Any]:
    try:
        while True:
            next(thought)
    except StopIteration as end:
        return end.value


def consult_here(job: str, question: Any) -> Future[Any]:
    """Where time waits for the answer: in simulation, in lock-step, and inside a live run's worker."""
    answer: Future[Any] = Future()
    try:
        answer.set_result(pkgutil.resolve_name(job)(question))
    except Exception as error:
        answer.set_exception(Failure(f"{job.rpartition(':')[2]} has failed: {error!r}"))
    return answer
