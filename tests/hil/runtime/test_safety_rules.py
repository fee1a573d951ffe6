"""Arming, and what trips when a link or a sensor fails: watched from the PLC's side, with real processes and time."""

import itertools

import pytest

from hil.errors import Failure, Mistake
from tests.support.command import hil, hil_json, until
from tests.support.plc_mishaps import SAFE, SOON, break_sensor, made_safe, mend, overheat, silence, spoil_most_readings
from tests.support.watched_plc import HEARTBEAT, HEAT, TEMP

pytestmark = pytest.mark.long


def test_monitoring_writes_nothing_whatever_goes_wrong(start, plc):
    run = start("--set", "outputs.heat.frozen_after=200 ms")
    plc.holding[HEAT] = 10000
    assert run.until()["state"] == "monitoring"
    for fault, alarm in [
        (break_sensor, "invalid code"),
        (overheat, "too_hot"),
        (spoil_most_readings, "invalid code"),
        (type(plc).cut_link, "closed"),
        (silence, "timeout"),
    ]:
        fault(plc)
        began = run.until(lambda status, alarm=alarm: alarm in str(status["alarms"]), alarm, SOON)["time"]
        if fault is not spoil_most_readings:
            with pytest.raises(Failure, match=alarm):
                run.command("arm")
        assert run.until(lambda status, began=began: status["time"] > began + 2)["state"] == "monitoring"
        mend(plc)
        run.until(lambda status: not status["alarms"], "the alarms to clear", SOON)
    plc.reboot()
    plc.sees_requests(30)
    run.command("disarm")
    assert run.stop()["state"] == "monitoring"
    assert plc.writes == []


def test_arming_starts_from_the_present_value_and_beats_after_each_confirmed_write(armed, plc):
    writes = plc.writes[:6]
    assert [write.address for write in writes] == [HEAT, HEARTBEAT] * 3
    assert [write.value for write in writes[1::2]] == [1, 2, 3]
    assert writes[0].value == 3000
    assert 3000 < writes[4].value < 4000


@pytest.mark.parametrize(("fault", "cause"), [(lambda plc: plc.cut_link(), "closed"), (silence, "timeout")])
def test_a_lost_link_trips_and_its_return_brings_safe_values_and_never_arms(armed, plc, fault, cause):
    fault(plc)
    assert cause in armed.reaches("tripped", SOON)["trip"]
    with pytest.raises(Failure, match="not confirmed: heat on plc"):
        armed.command("reset")
    before = len(plc.writes)
    mend(plc)
    made_safe(plc)
    plc.sees_requests(40)
    assert set(plc.written(HEAT, before)) == {SAFE}
    assert armed.until()["state"] == "tripped"


def test_a_plc_that_reboots_trips_by_its_heartbeat(armed, plc):
    plc.reboot()
    assert "the heartbeat of plc is 0" in armed.reaches("tripped", SOON)["trip"]
    made_safe(plc)


def test_a_heartbeat_that_we_did_not_send_trips(armed, plc):
    plc.before = lambda pdu: pdu == b"\x03\x00\x63\x00\x01" and b"\x03\x02\x30\x39"
    assert "is 12345" in armed.reaches("tripped", SOON)["trip"]
    made_safe(plc)


def test_the_heartbeat_stops_and_the_rig_trips_when_writes_are_refused(armed, plc):
    plc.before = lambda pdu: pdu.startswith(b"\x06\x00\x00") and b"\x86\x04"
    plc.sees_requests(6)
    before = len(plc.writes)
    assert "writes to plc are not confirmed" in armed.reaches("tripped", SOON)["trip"]
    plc.sees_requests(20)
    assert plc.writes[before:] == [], "a zero would put the PLC's watchdog to sleep with the heater on"


def test_a_sensor_break_holds_the_output_and_then_trips_naming_the_sensor(armed, plc):
    break_sensor(plc)
    plc.sees_requests(8)
    before = len(plc.writes)
    assert "temp is bad (invalid code -32768 (0x8000))" in armed.reaches("tripped", SOON)["trip"]
    made_safe(plc)
    assert len(set(plc.written(HEAT, before)) - {SAFE}) == 1


def test_a_mostly_bad_sensor_trips(armed, plc):
    spoil_most_readings(plc)
    assert "temp is bad" in armed.reaches("tripped", SOON)["trip"]
    made_safe(plc)


def test_glitches_of_the_sensor_and_the_link_do_not_trip(armed, plc):
    readings = itertools.cycle([0x8000] + [1000] * 19)
    plc.before = lambda pdu: plc.inputs.update({TEMP: next(readings)}) if pdu[0] == 4 else None
    for _ in range(3):
        plc.drop_connections()
        plc.sees_requests(160)
    assert armed.until()["state"] == "armed"
    assert SAFE not in plc.written(HEAT)


def test_a_frozen_reading_under_full_heat_trips(start, plc):
    plc.holding[HEAT] = 10000
    run = start("--arm", "--set", "outputs.heat.frozen_after=1 s")
    assert "temp is frozen" in run.reaches("tripped")["trip"]
    made_safe(plc)


def test_a_trip_latches_its_first_cause_rewrites_safe_and_resets_to_monitoring(armed, plc):
    overheat(plc)
    cause = armed.reaches("tripped", SOON)["trip"]
    assert cause == "interlock too_hot: temp > 1250 (temp = 1300 °C)"
    break_sensor(plc)
    plc.holding[HEAT] = 9000
    made_safe(plc)
    plc.sees_requests(120)
    mend(plc)
    assert hil_json("status", "--data", armed.data, status=1)["trip"] == cause
    assert "Reset it first" in hil("arm", "--data", armed.data, status=1).stderr
    assert hil_json("reset", "--data", armed.data)["state"] == "monitoring"
    before = len(plc.writes)
    plc.sees_requests(30)
    assert plc.writes[before:] == []
    assert hil_json("arm", "--data", armed.data)["state"] == "armed"
    assert hil_json("disarm", "--data", armed.data)["state"] == "monitoring"
    assert (plc.holding[HEAT], plc.holding[HEARTBEAT]) == (SAFE, 0)


def test_an_operator_cannot_push_an_output_past_its_range_or_rate(start, plc):
    run = start("--arm", "--set", "outputs.heat.source=target", "--set", "outputs.heat.rate=40")
    run.reaches("armed")
    for value in (1201, float("nan")):
        with pytest.raises(Mistake):
            run.command("set", name="target", value=value)
    until(lambda: plc.written(HEAT).count(10000) > 3, "full heat", SOON)
    assert max(plc.written(HEAT)) == 10000
    assert len({value for value in plc.written(HEAT) if value < 10000}) > 15
    run.command("disarm")
    assert plc.written(HEAT)[-2:] in ([10000, SAFE], [SAFE, SAFE])


def test_an_output_that_the_device_does_not_have_alarms_while_monitoring(start, plc):
    plc.before = lambda pdu: pdu.startswith(b"\x03\x00\x00") and b"\x83\x02"
    [alarm] = start().until(lambda status: status["alarms"], "an alarm")["alarms"]
    assert alarm.startswith("heat cannot be read back") and "no such address" in alarm


def test_arm_gives_up_with_its_reasons_and_writes_nothing(rig, plc):
    break_sensor(plc)
    assert "cannot arm: temp is bad" in hil("run", rig, "--arm", status=1).stderr
    assert plc.writes == []
