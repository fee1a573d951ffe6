import asyncio
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from hil.runtime.frame_clock import FrameClock
from hil.runtime.ticker import Ticker
from plant_emulators.serial.firmware import Firmware
from tests.support.lock_step import in_lock_step, now
from tests.support.rigs import scenario_file, step
from tests.support.serial_lines import BINARY_CART, TEXT_CART, cart, line
from tests.support.stands import Played

STEPS = (
    step(0.4, command="disarm")
    + step(0.55, command="arm")
    + step(0.7, plant="push = 2")
    + '[[expect]]\ntrip = "fallen"\n'
)
FALLEN = '[interlocks.fallen]\nwhen = "abs(th) > 0.6"'


@pytest.mark.parametrize(
    ("device", "rig"),
    [
        (TEXT_CART, 'period = "1 ms"\nclock = "cart"'),
        (BINARY_CART, 'period = "1 ms"\nclock = "cart"'),
        ('stream = "{x},{th}"\ncommand = "{accel}"\nstop = "X"', 'period = "5 ms"'),
        ('stream = "S {x} {th}"\ncommand = "U {accel}"', 'period = "1 ms"\nclock = "cart"'),
    ],
    ids=["text", "binary", "no clock", "no stop"],
)
def test_a_stream_in_lock_step_is_the_simulation_bit_for_bit(tmp_path, device, rig):
    cart(tmp_path, device, rig, more=FALLEN)
    scenario = scenario_file(tmp_path, "1 s", STEPS)
    played = Played(scenario)
    assert played.result["problems"] == []
    assert np.abs(played["x"]).max() > 32768e-6
    assert played.between("plant.stop", 0.5, 0.55).all()
    assert not played.between("plant.stop", 0.56, 0.7).any()
    assert played["plant.stop"][-1] == ("stop" in device)
    played.assert_as_simulated()


def test_when_frames_cease_the_rig_trips_at_its_grace_and_the_device_stops_by_itself(tmp_path):
    cart(tmp_path)
    played = Played(scenario_file(tmp_path, "0.6 s", step(0.1, fault='kind = "silence", for = "0.3 s"')))
    assert [trip.scan for trip in played.trips] == [129]
    assert "no frame like" in played.trips[0].cause
    assert played["time"][played["plant.stop"] == 1][0] == pytest.approx(0.099 + 0.06)
    assert played["plant.v"][-1] == 0
    assert np.isfinite(played.between("x", 0.401)).all()


@pytest.mark.parametrize("clock", ['clock = "cart"', ""])
def test_the_scan_that_trips_sends_stop_and_no_safe_value(tmp_path, monkeypatch, clock):
    heard, answer = [], Firmware.answer
    monkeypatch.setattr(Firmware, "answer", lambda self, message: heard.append(message) or answer(self, message))
    cart(tmp_path, rig=f'period = "1 ms"\n{clock}', more="[interlocks.late]\nwhen = 'held(armed, \"20 ms\")'")
    assert Played(scenario_file(tmp_path, "30 ms")).trips
    stop = heard.index(b"X")
    assert float(heard[stop - 1].split()[1]) != 0
    assert set(heard[stop:]) == {b"X"}


def test_a_gap_that_is_shorter_than_the_grace_is_ridden_out(tmp_path):
    cart(tmp_path)
    played = Played(scenario_file(tmp_path, "1 s", step(0.5, fault='kind = "silence", for = "20 ms"')))
    assert (played.trips, played["time"][-1]) == ([], 1.0)
    assert np.isnan(played.between("th", 0.51, 0.519)).all()
    assert np.abs(played.between("plant.th", 0.5)).max() < 0.2


async def ticks_for(arrivals):
    """The ticks that frames bring at some times, in periods. Two at one time come in one piece."""
    async with line("serial") as peer:
        client, ticks = await peer.client({"x": {}}, stream="S {x}"), []
        link = SimpleNamespace(
            name="cart", driver=client.driver, station=SimpleNamespace(period=1e-3, timeout=0.01, grace=0.03)
        )
        clock = FrameClock(link, Ticker, lambda _: None, ticks.append)
        clock.now = now
        clock.run()
        for at, count in Counter(arrivals).items():
            peer.send(b"S 1\n" * count, after=at * 1e-3)
        for _ in range(10):
            await asyncio.sleep(arrivals[-1] * 1e-4 + 1e-6)
            haste = clock.haste()
        clock.stop()
        return ticks, haste


@pytest.mark.parametrize(
    ("arrivals", "ticks"),
    [
        pytest.param([0, 1.4, 1.9, 3.6, 4, 5], [0, 1, 2, 3, 4, 5], id="jitter"),
        pytest.param([0, 1, 5, 5.1, 5.2, 5.3, 6], [0, 1, 2, 3, 4, 5, 6], id="a stall, then a burst"),
        pytest.param([0, 4, 4, 4, 4, 5], [0, 4, 5], id="a backlog"),
        pytest.param([0, 1, 4, 5, 6], [0, 1, 2, 5, 6], id="lost frames"),
        pytest.param([0, 3, 6, 9, 12], [0, 1, 4, 7, 10], id="a slower device"),
        pytest.param([1.005 * n for n in range(400)], list(range(400)), id="a slow oscillator"),
        pytest.param([0, 13, 14], [0, 10, 11, 12, 13, 14], id="silence"),
    ],
)
@in_lock_step
async def test_frames_count_as_periods_and_only_a_lasting_lag_adds_to_them(arrivals, ticks):
    assert await ticks_for(arrivals) == (ticks, "")


@in_lock_step
async def test_a_device_that_streams_faster_than_the_period_is_named_with_its_own():
    _, haste = await ticks_for([2 * (n // 4) for n in range(2800)])
    assert "cart sends a frame every 0.5 ms" in haste
