"""Safety rule 11, against a virtual PLC that runs its own PID, and against one that only a test moves."""

import signal

import numpy as np
import pytest
from pymodbus.client import ModbusTcpClient

from hil.errors import Failure
from tests.support.command import EXAMPLES, Running, emulating, hil, hil_json, until
from tests.support.plc_mishaps import SAFE, kill_both
from tests.support.records import recorded
from tests.support.rigs import Simulated, scenario_file, step
from tests.support.watched_plc import HEARTBEAT, HEAT, TEMP

RIG = EXAMPLES / "oven" / "handover.toml"
# The scenario arms at once, so it first hands back, to be taken over again while the PLC is in control.
THERE_AND_BACK = (
    step(1, command="disarm") + step(60, command="arm") + step(90, set="target = 510") + step(400, command="disarm")
)


def check_there_and_back(signals):
    heat, temp = signals["plant.heat"], signals["plant.temp"]
    assert signals["armed"][[590, 700, 3990, 4100]].tolist() == [0, 1, 1, 0]
    # Noise alone moves the heater by up to 2 % from scan to scan, and a step to safe would be over 20 %.
    for around in (slice(1, 890), slice(3900, 4002)):
        assert np.abs(np.diff(heat[around])).max() < 2.5
    assert heat[3990:4010].min() > 18
    assert temp[[590, 3990, -1]] == pytest.approx([500, 510, 500], abs=0.5)


def test_a_hot_oven_is_taken_over_and_handed_back_with_no_step(tmp_path):
    scenario = scenario_file(tmp_path, "12 min", THERE_AND_BACK, rig=RIG)
    check_there_and_back(Simulated(scenario).signals)
    run = hil_json("run", RIG, "--emulate", "--speed", "max", "--scenario", scenario, "--data", tmp_path)["run"]
    check_there_and_back(recorded(tmp_path, run))


def test_a_panel_controller_runs_its_own_pid_to_the_setpoint_that_we_write(tmp_path):
    (tmp_path / "rig.toml").write_text(f"""
        extends = "{EXAMPLES}/oven/rig.toml"
        blocks.loop = false
        outputs.heat = false
        outputs.remote_sp = {{ address = "40027", type = "int16", range = [0, 900], safe = 0, source = "target" }}
        emulator.loops.heat = {{ pv = "temp", sp = "remote_sp", kp = 4, ti = "70 s" }}
    """)
    assert Simulated(scenario_file(tmp_path, "15 min"))["temp"][-1] == pytest.approx(200, abs=1)


@pytest.mark.long
@pytest.mark.parametrize("victims", [["scan"], ["supervisor"], ["supervisor", "scan"]], ids=" and ".join)
def test_killing_us_leaves_the_oven_under_the_plcs_control(tmp_path, victims):
    with emulating(RIG) as (_, urls), ModbusTcpClient("127.0.0.1", port=int(urls["plc"].rpartition(":")[2])) as plc:
        options, heats = ("--set", f"devices.plc.url={urls['plc']}"), []

        def granted():
            heats.append(plc.read_holding_registers(HEAT).registers[0] / 100)
            return plc.read_discrete_inputs(0).bits[0]

        with Running(RIG, tmp_path, "--arm", *options) as run:
            run.reaches("armed")
            assert granted()
            for number in (signal.SIGSTOP, signal.SIGKILL)[-len(victims) :]:
                for victim in victims:
                    run.signal(victim, number)
            until(lambda: not granted(), "the PLC to take the heater back", 30)
            until(lambda: not granted() and len(set(heats[-200:])) > 5, "its own loop to move the heater", 30)
        assert hil_json("run", RIG, "--for", "1 s", "--data", tmp_path, *options, status=1)["unconfirmed"] == []
        assert not granted() and not plc.read_coils(0).bits[0]
        assert 17 < min(heats) <= max(heats) < 27


REQUEST, GRANTED = 50, 51
BY_REGISTERS = ("--set", 'devices.plc.handover={ request = "holding:50", granted = "holding:51" }')


@pytest.fixture
def taken_over(start, plc):
    plc.before = lambda _: plc.holding.update({GRANTED: plc.holding[REQUEST]})
    run = start("--arm", *BY_REGISTERS)
    run.reaches("armed")
    plc.sees_requests(20)
    return run


@pytest.mark.long
def test_arming_writes_the_present_value_then_beats_then_asks_and_disarming_only_stops_asking(taken_over, plc):
    assert [write[1:] for write in plc.writes[:3]] == [(HEAT, 3000), (HEARTBEAT, 1), (REQUEST, 1)]
    taken_over.command("disarm")
    assert [write[1:] for write in plc.writes[-2:]] == [(REQUEST, 0), (HEARTBEAT, 0)]
    assert SAFE not in plc.written(HEAT)


@pytest.mark.long
def test_a_device_that_keeps_granting_gets_the_safe_values(taken_over, plc):
    plc.before = lambda _: None
    taken_over.command("disarm")
    assert (plc.holding[HEAT], plc.holding[REQUEST], plc.holding[HEARTBEAT]) == (SAFE, 0, 0)


@pytest.mark.long
def test_an_interlock_writes_the_safe_values_before_it_hands_back(taken_over, plc):
    plc.inputs[TEMP] = 13000
    until(lambda: plc.holding[HEARTBEAT] == 0, "the heartbeat to end", 30)
    assert [write[1:] for write in plc.writes[-3:]] == [(HEAT, SAFE), (REQUEST, 0), (HEARTBEAT, 0)]


@pytest.mark.long
def test_a_wrong_heartbeat_writes_the_safe_values_before_it_hands_back(taken_over, plc):
    grant = plc.before
    plc.before = lambda pdu: grant(pdu) or (pdu == b"\x03\x00\x63\x00\x01" and b"\x03\x02\x30\x39")
    until(lambda: plc.holding[HEARTBEAT] == 0, "the heartbeat to end", 30)
    assert [write[1:] for write in plc.writes[-3:]] == [(HEAT, SAFE), (REQUEST, 0), (HEARTBEAT, 0)]


@pytest.mark.long
def test_losing_the_grant_returns_to_monitoring_with_an_alarm(taken_over, plc):
    plc.before = lambda _: plc.holding.update({GRANTED: 0})
    status = taken_over.until(lambda status: status["alarms"] and plc.holding[HEARTBEAT] == 0, "an alarm", 30)
    assert (status["state"], status["alarms"]) == (
        "monitoring",
        ["plc has taken its outputs back, so the rig only monitors"],
    )
    assert plc.holding[REQUEST] == 0 and SAFE not in plc.written(HEAT)


@pytest.mark.long
def test_a_device_that_never_grants_refuses_the_arming_and_is_left_as_it_was(start, plc):
    run = start(*BY_REGISTERS)
    run.until(lambda status: not status["devices"]["plc"]["fault"])
    with pytest.raises(Failure, match="plc has not granted"):
        run.command("arm")
    until(lambda: plc.holding[HEARTBEAT] == 0, "the heartbeat to end", 30)
    assert (set(plc.written(HEAT)), plc.holding[REQUEST], run.until()["state"]) == ({3000}, 0, "monitoring")


@pytest.mark.long
def test_a_start_that_is_tripped_leaves_alone_a_device_that_has_not_granted(taken_over, rig, plc):
    kill_both(taken_over)
    plc.before = lambda _: plc.holding.update({GRANTED: 0})
    before = len(plc.writes)
    stop = 'devices.plc.on_disarm=[{ address = "holding:7", type = "uint16", value = 1 }]'
    hil("run", rig, "--for", "1 s", "--data", taken_over.data, *BY_REGISTERS, "--set", stop, status=1)
    assert plc.writes[before:] == []
