import asyncio
import errno
import threading
from functools import partial

from hil.runtime.saver import Saver


def test_while_the_disk_blocks_only_the_latest_save_waits_and_what_was_kept_goes_before_the_state():
    async def play():
        saved, answers, free = [], [], threading.Event()
        saver = Saver("data", print)
        saver.want("kept", free.wait)
        for number in range(1000):
            await asyncio.sleep(0)
            saver.want("state", partial(saved.append, ("state", number)), answers.append if number == 5 else None)
            saver.want("kept", partial(saved.append, ("kept", number)))
        assert not answers
        free.set()
        await saver.close()
        return saved, answers

    assert asyncio.run(play()) == ([("kept", 999), ("state", 999)], [None])


def test_a_save_that_fails_alarms_and_is_tried_again():
    faults, alarms = [OSError(errno.ENOSPC, "no space")], []

    def save():
        if faults:
            raise faults.pop()

    async def play():
        saver, answer = Saver("data", lambda *alarm: alarms.append(alarm)), asyncio.Future()
        saver.want("state", save, answer.set_result)
        assert await answer == "data: no space" and len(alarms) == 1
        await saver.close()

    asyncio.run(play())
    assert alarms == [("state", "the state cannot be saved: data: no space"), ("state", None)]
