"""Safety rule 8, with real processes: a device that another controls is left alone."""

import contextlib
import itertools
import time

import pytest

from hil.errors import Failure
from tests.support.command import until
from tests.support.plc_mishaps import SOON, kill_both, made_safe, mend
from tests.support.watched_plc import HEARTBEAT

pytestmark = pytest.mark.long


def test_a_second_runtime_cannot_arm_a_device_even_without_a_heartbeat(start, plc):
    first = start("--arm", "--set", "devices.plc.heartbeat=none")
    first.reaches("armed")
    assert 'heartbeat = "none"' in first.log
    url = f"devices.plc.url=modbus-tcp://localhost:{plc.port}"
    second = start("--set", "devices.plc.heartbeat=none", "--set", url, data="second")
    second.until(lambda status: not status["devices"]["plc"]["fault"])
    with pytest.raises(Failure, match="another hil on this machine"):
        second.command("arm")
    first.command("disarm")
    assert second.command("arm")["state"] == "armed"


def test_a_moving_heartbeat_refuses_arming_and_a_still_one_is_watched_first(start, plc):
    counts = itertools.count(5)
    plc.before = lambda _: plc.holding.update({HEARTBEAT: next(counts)})
    run = start()
    run.until(lambda status: status["scans"] > 5)
    with pytest.raises(Failure, match="heartbeat is moving"):
        run.command("arm")
    mend(plc)
    still_from = time.monotonic()

    def arms():
        with contextlib.suppress(Failure):
            return run.command("arm")

    until(arms, "arming", SOON)
    until(lambda: plc.writes, "a write", SOON)
    assert plc.writes[0].time - still_from > 1.8


def test_a_start_that_is_tripped_leaves_a_device_alone_while_its_heartbeat_moves(armed, start, plc):
    kill_both(armed)
    counts, before = itertools.count(5000), len(plc.writes)
    plc.before = lambda _: plc.holding.update({HEARTBEAT: next(counts)})
    assert start().until(lambda status: status["time"] > 3)["state"] == "tripped"
    assert plc.writes[before:] == []
    mend(plc)
    made_safe(plc)
