"""Who does the runs: threads of this process, or the workers of a Dask cluster."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from hil.errors import Failure, Mistake

Result = TypeVar("Result")
PATIENCE = 10.0


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    """None for this thread alone."""
    count: int = 1

    def map(self, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[Result]:
        """The results in order. Jobs that have not started are dropped if the caller leaves."""
        if self.executor is None:
            yield from (work(*job) for job in jobs)
            return
        futures = [self.executor.submit(work, *job) for job in jobs]
        try:
            yield from (future.result() for future in futures)
        finally:
            for future in futures:
                future.cancel()


@contextlib.contextmanager
def hired(threads: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler and threads:
        raise Mistake("--threads counts threads here, and --scheduler runs elsewhere. Give one of them.")
    if scheduler:
        with _cluster(scheduler) as workers:
            yield workers
    elif (count := threads or len(os.sched_getaffinity(0))) == 1:
        yield Workers()
    else:
        with ThreadPoolExecutor(count) as pool:
            yield Workers(pool, count)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d{1,5}", address) or int(address.rpartition(":")[2]) > 65535:
        raise Mistake(f"--scheduler {address}: write a host and a port, such as tcp://127.0.0.1:8786.")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise Failure("--scheduler needs Dask. Install it with: pip install 'hil[cluster]'") from None
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise Mistake(f"--scheduler {address}: {error}") from None
    except OSError:
        raise Failure(f"no Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise Failure(f"the scheduler has no workers. Start some with `dask worker {address}`.") from None
        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
        except (KilledWorker, CancelledError, ConnectionError) as error:
            raise Failure(f"the cluster at {address} has dropped the work: {error!r}") from None
