import contextlib

import pytest

from tests.support.command import Running, until
from tests.support.rigs import oven
from tests.support.watched_plc import HEARTBEAT

# Safe is not zero, so that neither a reboot nor a cleared register can pass for our write.
QUICK = """
rig.period = "50 ms"
devices.plc = {{ url = "{url}", grace = "1 s", timeout = "500 ms" }}
blocks.loop.ti = "20 s"
outputs.heat.safe = 7
"""


@pytest.fixture
def rig(plc, tmp_path):
    return oven(tmp_path, QUICK.format(url=plc.url))


@pytest.fixture
def start(rig, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *options, data="data": stack.enter_context(Running(rig, tmp_path / data, *options))


@pytest.fixture
def armed(start, plc):
    run = start("--arm")
    run.reaches("armed")
    until(lambda: plc.holding[HEARTBEAT] >= 3, "a heartbeat")
    return run
