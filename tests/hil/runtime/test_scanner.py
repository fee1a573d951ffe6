import threading

import pytest

from tests.support.command import Running, until
from tests.support.records import recorded
from tests.support.rigs import oven
from tests.support.watched_plc import HEAT, WatchedPlc

SECOND_DEVICE = """
rig.period = "50 ms"
devices.plc = {{ url = "{fast}", grace = "20 s" }}
devices.slow = {{ url = "{slow}", grace = "10 min" }}
inputs.far = {{ device = "slow", address = "30001", type = "int16" }}
outputs.heat.device = "plc"
"""


def test_a_device_that_keeps_its_reply_delays_no_other_and_its_reply_serves_a_later_scan(tmp_path):
    with WatchedPlc() as fast, WatchedPlc(temp=5) as slow:
        rig, released = oven(tmp_path, SECOND_DEVICE.format(fast=fast.url, slow=slow.url)), threading.Event()
        with Running(rig, tmp_path / "data", "--arm") as run:
            run.until(lambda status: status["state"] == "armed" and status["signals"]["far"]["value"] == 5)
            slow.before = lambda _: released.wait() and slow.inputs.update({0: 6})
            try:
                fast.sees_requests(8)
                asked, written = len(slow.requests), len(fast.written(HEAT))
                until(lambda: len(fast.written(HEAT)) > written + 10, "writes to the other device")
                assert len(slow.requests) == asked
            finally:
                released.set()
            run.until(lambda status: status["signals"]["far"]["value"] == 6)


@pytest.mark.long
def test_a_device_that_is_down_at_the_start_is_retried_with_a_back_off_and_then_read(tmp_path):
    with WatchedPlc() as plc:
        plc.cut = True
        with Running(oven(tmp_path, f'rig.period = "10 ms"\ndevices.plc.url = "{plc.url}"'), tmp_path / "data") as run:
            seconds = run.until(lambda status: status["time"] > 4)["time"]
            assert 5 <= plc.connections <= 12 + seconds / 2
            plc.cut = False
            run.until(lambda status: status["signals"]["temp"]["value"] == 100)
            result = run.stop()
    times = recorded(run.data)["time"]
    assert (len(times), round(times[-1] * 100) + 1) == (result["scans"], result["scans"] + result["missed"])
