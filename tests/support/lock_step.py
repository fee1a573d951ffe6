"""Async tests on the virtual clock."""

import asyncio
import functools

from hil.runtime.lockstep import LockStepLoop


def lock_step():
    """A runner whose time moves on only when no socket has anything to say."""
    runner = asyncio.Runner(loop_factory=LockStepLoop)
    runner.get_loop().awaiting = lambda: True
    return runner


def in_lock_step(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        with lock_step() as runner:
            return runner.run(test(*arguments, **keywords))

    return run


def now():
    return asyncio.get_running_loop().time()
