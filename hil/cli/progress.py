"""How a long search or training shows that it is getting on, on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from hil.cli.options import tell


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Shows a line that a terminal has rewritten in place, and that a log gets now and then."""
    if not sys.stderr.isatty():
        yield _now_and_then(tell, every=5.0)
        return
    try:
        yield _now_and_then(_rewrite, every=0.1)
    finally:
        _rewrite("")


def epoch_lines() -> Callable[[int, float], None]:
    """A quick training shows none."""
    show = _now_and_then(tell, every=2.0, after=4.0)
    return lambda epoch, error: show(f"epoch {epoch}: the error is {error:.2%} of the output's spread")


def _rewrite(text: str) -> None:
    print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)


def _now_and_then(write: Callable[[str], None], every: float, after: float = 0.0) -> Callable[[str], None]:
    due = time.monotonic() + after

    def show(text: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            write(text)
            due = now + every

    return show
