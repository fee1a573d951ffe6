"""What `make soak` has found, and a little of the soak itself."""

import asyncio
import gc
import weakref

import pytest

from hil.runtime.slack import Slack
from tests import soak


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


@pytest.mark.long
@pytest.mark.parametrize(("work", "count"), [("requests", 400), ("reconnections-modbus-tcp", 50)])
def test_descriptors_stay_flat(tmp_path, work, count):
    early, late = soak.soaked(work, count, tmp_path)
    assert all(late[process][1] <= early[process][1] + 1 for process in soak.PROCESSES)
