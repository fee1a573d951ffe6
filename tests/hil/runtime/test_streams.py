"""What can be known of a device that streams, and answers no command."""

import numpy as np
import pytest

from hil.errors import Mistake
from plant_emulators.serial.firmware import Firmware
from tests.support.command import EXAMPLES
from tests.support.rigs import scenario_file, step
from tests.support.stands import Played

STREAM = """
inputs.temp.address = false
outputs.heat.address = false
[devices.plc]
url = "serial:///dev/ttyACM0"
heartbeat = "command"
"""
TEXT = 'stream = "S {temp}"\ncommand = "U {heat}"\n'
RECEIPTS = {
    "text": 'stream = "S {n} {temp}"\ncommand = "U {heat} {n}"\nreceipt = "n"\n',
    "binary": 'frames = "binary"\nchecksum = "crc8"\nreceipt = "n"\nstop = "AA 57"\n'
    'stream = "AA 55 {temp:int16} {n:int8}"\ncommand = "AA 56 {n:int8} {heat:uint16}"\n',
}
CLOCK = '[rig]\nclock = "plc"\n'
CLOCKS = pytest.mark.parametrize("clock", ["", CLOCK], ids=["timer", "clock"])


def play(folder, device, *steps, seconds=10):
    (folder / "rig.toml").write_text(f'extends = "{EXAMPLES}/oven/rig.toml"{STREAM}{device}')
    return Played(scenario_file(folder, f"{seconds} s", "".join(steps)))


@CLOCKS
def test_a_frame_from_before_a_disarm_does_not_confirm_it(tmp_path, clock):
    run = play(tmp_path, TEXT + clock, step(2, fault='kind = "silence"'), step(2.2, command="disarm"))
    assert "the safe values are not confirmed" in run.trips[0].cause
    assert run.result["unconfirmed"]


@CLOCKS
def test_safe_values_that_a_short_silence_lost_are_sent_again_before_a_disarm_ends(tmp_path, clock):
    run = play(tmp_path, TEXT + clock, step(2, fault='kind = "silence", for = "300 ms"'), step(2.1, command="disarm"))
    assert not run.trips and run["plant.heat"][20] > 0
    assert set(run.between("plant.heat", 2.5)) == {0}


@CLOCKS
def test_the_end_of_a_run_is_confirmed_by_the_frames_that_follow_it(tmp_path, clock):
    assert play(tmp_path, TEXT + clock, seconds=1).result["unconfirmed"] == []


@CLOCKS
@pytest.mark.parametrize("frames", RECEIPTS)
def test_with_a_receipt_a_late_stream_is_bad_and_trips_and_can_be_armed_once_it_is_mended(tmp_path, frames, clock):
    grace, steps = 1.0 if clock else 3.0, step(10, command="reset") + step(10.5, command="arm")
    run = play(tmp_path, RECEIPTS[frames] + clock, step(2, fault='kind = "late", for = "7 s"'), steps, seconds=13)
    (trip,), late_from = run.trips, 2 + 2.5 * grace / 3 + 0.2
    assert "its frames do not show {n}" in trip.cause and trip.scan * 0.1 <= late_from + grace
    assert np.isnan(run.between("temp", late_from, trip.scan * 0.1)).all()
    assert set(run.between("plant.heat", trip.scan * 0.1 + 0.2, 10)) == {0}
    assert run.between("armed", 12).all() and np.isfinite(run.between("temp", 12)).all()


@CLOCKS
def test_a_receipt_bears_with_delays_and_losses_and_goes_round(tmp_path, clock):
    faults = step(2, fault='kind = "delay", by = "250 ms", for = "3 s"'), step(6, fault='kind = "drop", chance = 0.1')
    run = play(tmp_path, RECEIPTS["binary"] + clock, *faults, seconds=30)
    assert not run.trips and np.isfinite(run.between("temp", 3)).all()


def test_with_a_receipt_a_device_that_does_not_hear_us_trips(tmp_path, monkeypatch):
    monkeypatch.setattr(Firmware, "answer", lambda *_: b"")
    assert "does not hear us" in play(tmp_path, RECEIPTS["text"]).trips[0].cause


FAN = '[outputs.fan]\nsend = "F {value}"\nrange = [0, 100]\nsafe = 0\nsource = "50"\ngroup = "air"\nemulate = 0\n'
FAN_TRIPS = '[interlocks.draught]\nwhen = "time > 1 and time < 2"\ngroup = "air"\n'


@CLOCKS
def test_a_groups_safe_values_are_confirmed_while_another_is_commanded(tmp_path, clock):
    run = play(tmp_path, TEXT + clock + FAN + FAN_TRIPS, step(3, command="reset"))
    assert run["tripped.air"].any() and not run["tripped.air"][-1] and run["armed.main"][-1]


@CLOCKS
def test_a_receipt_finds_a_late_stream_while_another_group_is_tripped(tmp_path, clock):
    run = play(tmp_path, RECEIPTS["text"] + clock + FAN + FAN_TRIPS, step(3, fault='kind = "late"'))
    assert ["its frames do not show {n}" in trip.cause for trip in run.trips] == [False, True]


@pytest.mark.parametrize(
    ("device", "words"),
    [
        (TEXT + 'receipt = "n"', "both stream and command need the field {n}"),
        (RECEIPTS["binary"].replace("int8", "bool"), "of a type that can count"),
        ('stream = "S {temp} {heat}"\ncommand = "U {heat}"\nreceipt = "heat"', "heat is a tag"),
    ],
)
def test_a_receipt_needs_a_field_of_its_own_in_both_messages(tmp_path, device, words):
    with pytest.raises(Mistake, match=words):
        play(tmp_path, device)
