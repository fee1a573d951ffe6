"""Writes that happen once, and outputs that spare an EEPROM, over a real socket with the test as the scan."""

import asyncio
from array import array

import pytest

from drivers.tags import Image
from hil.rig.rig import Rig
from hil.rig.station import Harness
from hil.runtime.link import Link
from hil.runtime.writer import Duty
from tests.support.rigs import oven, simulate, step
from tests.support.watched_plc import HEAT

ORDERS = """
on_arm = [
    { address = "holding:7", type = "uint16", value = 1 },
    { address = "holding:7", type = "uint16", value = 0x401 },
]
on_disarm = [{ address = "holding:7", type = "int16", value = -1 }]
"""


class Cycles:
    def __init__(self, runner, rig):
        self._runner, station = runner, Rig.load(rig).equipment.stations["plc"]
        self.values = memoryview(array("d", [0]))

        async def start():
            self.link = Link(station, Harness.of(station, {}, {}, {"heat": 0}), Image(self.values))
            self._task = asyncio.create_task(self.link.run())

        runner.run(start())
        self.run(0)
        assert self.link.claim() is None

    def run(self, *raws, duty=None):
        async def cycle(raw):
            self.values[0], self.link.fresh = raw, True
            self.link.assign("main", duty) if duty and self.link.duties["main"] is not duty else None
            await asyncio.sleep(0)
            asyncio.get_running_loop().call_soon(self.link.start)
            await asyncio.sleep(0)
            while self.link.busy:  # noqa: ASYNC110
                await asyncio.sleep(0)

        for raw in raws:
            self._runner.run(cycle(raw))


@pytest.fixture
def cycles(plc, tmp_path):
    head = f'[devices.plc]\nurl = "{plc.url}"\nheartbeat = "none"\ngrace = "90 s"\n'
    with asyncio.Runner() as runner:
        yield lambda changes: Cycles(runner, oven(tmp_path, head + changes))


def test_orders_go_once_in_order_before_the_first_output_and_after_the_safe_value(plc, cycles):
    link = cycles(ORDERS)
    assert plc.take_writes() == []
    link.run(10, 11, duty=Duty.LIVE)
    assert plc.take_writes() == [(7, 1), (7, 0x401), (HEAT, 10), (HEAT, 11)]
    plc.drop_connections()
    link.run(12, 13, 14)
    assert plc.take_writes() == [(7, 1), (7, 0x401), (HEAT, 13), (HEAT, 14)]
    link.run(0, 0, duty=Duty.SAFE)
    assert plc.take_writes()[:3] == [(HEAT, 0), (7, 0xFFFF), (HEAT, 0)]
    plc.drop_connections()
    link.run(0, 0, 0)
    assert [write for write in plc.take_writes() if write != (HEAT, 0)] == [(7, 0xFFFF)]


def test_no_output_is_written_until_the_orders_are_confirmed(plc, cycles):
    link = cycles(ORDERS)
    plc.before = lambda pdu: pdu.endswith(b"\x04\x01") and b"\x86\x06"
    link.run(10, 11, duty=Duty.LIVE)
    assert plc.take_writes() == [(7, 1)]
    plc.before = lambda _: None
    link.run(12)
    assert plc.take_writes() == [(7, 0x401), (HEAT, 12)]


def test_a_persistent_output_is_written_only_when_the_device_holds_something_else(plc, cycles):
    link = cycles("[outputs.heat]\npersistent = true")
    link.run(3000, 3000, 50, 50, 50, duty=Duty.LIVE)
    assert plc.take_writes() == [(HEAT, 50)]
    link.run(0, 0, 0, duty=Duty.SAFE)
    assert plc.take_writes() == [(HEAT, 0)]
    plc.holding[HEAT] = 50
    link.run(0, 0)
    assert plc.take_writes() == [(HEAT, 0)]


def test_a_device_that_clamps_a_persistent_value_is_not_worn_out_by_it(plc, cycles):
    link = cycles("[outputs.heat]\npersistent = true")
    plc.before = lambda _: plc.holding.update({HEAT: 40})
    link.run(*[50] * 20, duty=Duty.LIVE)
    link.run(*[0] * 20, duty=Duty.SAFE)
    assert plc.take_writes() == [(HEAT, 50), (HEAT, 0)]


def test_a_persistent_output_changes_once_a_minute_at_most_but_goes_safe_at_once(tmp_path):
    changes = (
        'outputs.heat = { persistent = true, source = "10 + time / 10" }\ninterlocks.too_hot.when = "target > 500"'
    )
    heat = simulate(tmp_path, "200 s", changes, step(150, set="target = 600"))["heat"]
    assert [(n, heat[n]) for n in range(1, len(heat)) if heat[n] != heat[n - 1]] == [
        (1, 10.01),
        (601, 16.01),
        (1201, 22.01),
        (1500, 0),
    ]


def test_a_late_write_that_undoes_a_persistent_safe_value_is_not_taken_for_clamping(plc, cycles):
    link = cycles("[outputs.heat]\npersistent = true")
    link.run(50, duty=Duty.LIVE)
    link.run(0, duty=Duty.SAFE)
    plc.holding[HEAT] = 50
    link.run(0, 0)
    assert plc.holding[HEAT] == 0
