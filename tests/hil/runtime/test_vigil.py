import asyncio
import itertools

import pytest

from hil.runtime.timer import Timer
from hil.runtime.vigil import Vigil


async def polls(due, on_third=lambda _: None):
    """By a clock that moves a second at each reading. Its times are long past, so the timer is due at once."""
    clock, seen = itertools.count(1), []

    def poll():
        seen.append(None)
        if len(seen) == 3:
            on_third(vigil)

    vigil = Vigil(5, lambda: next(clock), poll)
    vigil.expect(due)
    # Timers that are due at once fire in the order of their times, so this one is the later.
    later = asyncio.Event()
    (timer := Timer(lambda _: later.set())).set(due)
    await later.wait()
    timer.close()
    vigil.close()
    return len(seen)


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        pytest.param([20], 23, id="no frame comes"),
        pytest.param([20, lambda vigil: vigil.expect(0)], 3, id="a frame comes"),
        pytest.param([10], 0, id="there is no time to sleep first"),
    ],
)
def test_the_port_is_watched_until_a_frame_comes_or_is_late(arguments, count):
    assert asyncio.run(polls(*arguments)) == count
