"""What `make soak` has found, and a little of the soak itself."""

import asyncio
import gc
import os
import weakref

import pytest

from hil.rig.rig import Rig
from hil.runtime.ring import Ring
from hil.runtime.slack import Slack
from tests import soak
from tests.support.rigs import oven


class Version:
    def __init__(self):
        self.cycle = self


@pytest.mark.parametrize(("period", "is_freed"), [(0.1, True), (1e-6, False)])
def test_an_earlier_version_is_freed_if_a_period_has_room_for_that(period, is_freed):
    slack = Slack(period, in_real_time=False)
    gc.freeze()
    try:
        earlier = weakref.ref(asyncio.run(slack.run(Version)))
        asyncio.run(slack.run(Version))
        slack.after_scan()
        assert (earlier() is None) == is_freed
    finally:
        gc.unfreeze()


def test_the_ring_of_an_earlier_version_gives_all_its_memory_back(tmp_path):
    first = Ring.of(rig := Rig.load(oven(tmp_path)))
    before = os.fstat(first.descriptor).st_blocks
    first.after(rig, first.end).release()
    assert os.fstat(first.descriptor).st_blocks == before
    first.close()


@pytest.mark.long
@pytest.mark.parametrize(("work", "count"), [("requests", 400), ("reconnections-modbus-tcp", 50)])
def test_descriptors_stay_flat(tmp_path, work, count):
    early, late = soak.soaked(work, count, tmp_path)
    assert all(late[process][1] <= early[process][1] + 1 for process in soak.PROCESSES)
