"""What a rig asks of the operating system, to keep its deadlines. It goes on without whatever it is denied."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

SPARES_BELOW = 0.02
"""At longer periods, a wait of a few milliseconds costs no scan."""
_MAPPED_NOW, _ONCE_TOUCHED = 1, 4


def ask_for_real_time() -> bool:
    """Run ahead of ordinary processes. Returns whether this user may."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(49))
    except OSError:
        return False
    return True


def stay_in_memory() -> None:
    """Or the kernel would drop code that seldom runs, such as a trip's, and it would have to wait for the disk."""
    ctypes.CDLL(None).mlockall(_MAPPED_NOW | _ONCE_TOUCHED)


@contextlib.contextmanager
def sparing_a_core(period: float) -> Iterator[None]:
    """Keep this process, and all that it starts meanwhile, off one core.

    A serial port's bytes pass through a kernel thread of ordinary priority. Behind an export it waits for milliseconds,
    whatever the scan's own priority and however nice the export is.
    """
    cores = os.sched_getaffinity(0)
    if period >= SPARES_BELOW or len(cores) == 1:
        yield
        return
    _confine(cores - {max(cores)})
    try:
        yield
    finally:
        _confine(cores)


def _confine(cores: set[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            os.sched_setaffinity(int(thread.name), cores)
