"""Each shipped profile against an instrument that has its make's traps."""

import struct

import pytest

from hil.rig.rig import Rig
from hil.survey import read_once
from tests.support.command import EXAMPLES, Running, hil, until
from tests.support.panels import PanelController, Tclab

HEAD = """
rig = { name = "panel", period = "250 ms" }
setpoints.target = { value = 100, range = [0, 400] }
devices.kiln = { url = "%s", baud = 115200, parity = "N", heartbeat = "none", profile = "%s" }
"""
PV = 'inputs.temp = { point = "pv" }\n'
SETPOINT = 'outputs.sp = { point = "%s", source = "%s", range = [0, 400], safe = 20 }\n'
RUN = 'outputs.run = { point = "run", source = "1", safe = 0 }\n'
TENTHS = "scale = 0.1, point ="


def rig(folder, panel, profile, tags):
    (folder / "rig.toml").write_text(HEAD % (panel.url, profile) + tags)
    return folder / "rig.toml"


def temp(path):
    """The reading, or why it is bad."""
    found = read_once(Rig.load(path))["temp"]
    return found["quality"] if found["value"] is None else found["value"]


def words(number):
    return struct.unpack(">HH", struct.pack(">f", number))


def finish(run, panel):
    run.reaches("armed")
    run.stop()
    assert not panel.refused


def sees_scans(run, count):
    target = run.until()["scans"] + count
    run.until(lambda status: status["scans"] >= target)


def watlow(units=30):
    return PanelController({360: 0x0000, 361: 0x4296, 362: 61, 2160: 0, 2161: 0x4296, 2490: units, 2494: 106})


class Omron(PanelController):
    def __init__(self):
        super().__init__({0: 0, 0x2000: 0xFFFF, 0x2001: 0, 0x2103: 0, 0x2105: 0, 0x2106: 0})
        self.modes, self.wear = {0: 0, 1: 1, 4: 0}, 0
        """By command: writing allowed, stopped, RAM mode."""

    def store(self, address, words):
        if not self.modes[0] and (address, words) != (0, (0x0001,)):
            return False
        if address == 0:
            self.modes[words[0] >> 8] = words[0] & 0xFF
            return True
        self.wear += not self.modes[4]
        return super().store(address, words)


def eurotherm():
    floats = {1: 231.25, 2: 150, 5: 150, 24: 150, 26: 0}
    registers = {0x8000 + 2 * at + i: word for at, value in floats.items() for i, word in enumerate(words(value))}
    return PanelController(registers | {75: 0, 276: 0})


def omega():
    return PanelController({0x1000: 253, 0x1001: 0}, functions=(2, 3, 5, 6), bits={0x0814: False})


@pytest.mark.parametrize(
    ("profile", "units", "reading"),
    [
        ("watlow-ez-zone-pm", 30, pytest.approx((75 - 32) / 1.8)),
        ("watlow-ez-zone-pm-celsius", 15, 75),
        ("watlow-ez-zone-pm", 15, "kiln_units is 15, not 30"),
        ("watlow-ez-zone-pm-celsius", 30, "kiln_units is 30, not 15"),
    ],
)
def test_a_watlow_reads_in_celsius_or_not_at_all(tmp_path, profile, units, reading):
    with watlow(units) as panel:
        found = temp(rig(tmp_path, panel, profile, PV))
    assert found.startswith(reading) if isinstance(reading, str) else found == reading
    assert not panel.writes


@pytest.mark.parametrize(
    ("make", "profile", "good", "broken", "cause"),
    [
        (watlow, "watlow-ez-zone-pm", 23.889, {362: 65}, "kiln_input_error is 65, not 61"),
        (Omron, "omron-e5cc", -0.1, {0x2001: 1 << 6}, "kiln_input_error is 1, not 0"),
        (eurotherm, "eurotherm-3200", 231.25, {75: 1 << 5}, "kiln_sensor_break is 1, not 0"),
        (omega, "omega-cn7500", 25.3, {0x1000: 0x8003}, "invalid code -32765 (0x8003)"),
    ],
)
def test_a_broken_sensor_is_a_bad_reading(tmp_path, make, profile, good, broken, cause):
    with make() as panel:
        path = rig(tmp_path, panel, profile, PV.replace("point =", TENTHS) if make is Omron else PV)
        assert temp(path) == pytest.approx(good, abs=1e-3)
        panel.registers |= broken
        assert temp(path).startswith(cause)
    assert not panel.refused


@pytest.mark.long
def test_a_watlow_gets_fahrenheit_low_word_first_after_its_saves_are_stopped(tmp_path):
    with watlow() as panel:
        path = rig(tmp_path, panel, "watlow-ez-zone-pm", PV + SETPOINT % ("setpoint", "target"))
        with Running(path, tmp_path / "data", "--arm") as run:
            until(lambda: panel.written(2160))
            sees_scans(run, 6)
            finish(run, panel)
    assert panel.writes[0] == (2494, (59,))
    assert panel.written(2160)[-2:] == [words(212)[::-1], words(68)[::-1]] and len(panel.writes) <= 4


@pytest.mark.long
def test_a_watlow_that_talks_celsius_is_never_sent_fahrenheit(tmp_path):
    with watlow(units=15) as panel:
        path = rig(tmp_path, panel, "watlow-ez-zone-pm", SETPOINT % ("setpoint", "target"))
        with Running(path, tmp_path / "data") as run:
            sees_scans(run, 2)
            assert "watlow-ez-zone-pm-celsius" in hil("arm", "--data", run.data, status=1).stderr
    assert not panel.writes


@pytest.mark.long
def test_an_omron_gets_its_commands_and_the_manuals_own_frame(tmp_path):
    alarm = 'outputs.%s = { point = "%s", scale = 1, source = "%d", range = [-1999, 9999], safe = 0 }\n'
    alarms = alarm % ("high", "alarm_high", 1000) + alarm % ("low", "alarm_low", -1000)
    # Only outputs that are not persistent share a frame.
    alarms = alarms.replace("safe", 'persistent = false, transfer = "0 s", safe')
    tags = (PV + SETPOINT % ("setpoint", "100 + time")).replace("point =", TENTHS) + RUN + alarms
    with Omron() as panel, Running(rig(tmp_path, panel, "omron-e5cc", tags), tmp_path / "data", "--arm") as run:
        until(lambda: len(panel.written(0x2103)) >= 3 and not panel.modes[1])
        finish(run, panel)
    assert panel.writes[:2] == [(0, (0x0001,)), (0, (0x0401,))] and panel.wear == 0
    sample = ("01 10 21 05 00 02 04 03 E8 FC 18 66 BB", "01 10 21 05 00 02 5B F5")
    assert tuple(map(bytes.fromhex, sample)) in panel.exchanges
    assert panel.written(0)[-2:] == [(0x0100,), (0x0101,)] and panel.registers[0x2103] == 200


@pytest.mark.long
def test_an_omron_that_restarts_is_put_in_ram_mode_and_run_again(tmp_path):
    tags = (PV + SETPOINT % ("setpoint", "target")).replace("point =", TENTHS) + RUN
    with Omron() as panel:
        path = rig(tmp_path, panel, "omron-e5cc", tags)
        patient = ("--set", "devices.kiln.grace=30 s", "--set", "devices.kiln.timeout=500 ms")
        with Running(path, tmp_path / "data", "--arm", *patient) as run:
            until(lambda: not panel.modes[1])
            panel.take = lambda _: b""
            run.until(lambda _: "unreachable" in run.log)
            panel.modes, panel.registers[0x2103] = {0: 1, 1: 1, 4: 0}, 0
            del panel.take
            until(lambda: not panel.modes[1] and panel.registers[0x2103] == 1000)
    assert panel.wear == 0


@pytest.mark.long
def test_a_eurotherm_gets_a_steady_stream_of_remote_setpoints_and_keeps_its_eeprom(tmp_path):
    with eurotherm() as panel:
        path = rig(tmp_path, panel, "eurotherm-3200", PV + SETPOINT % ("setpoint", "target"))
        with Running(path, tmp_path / "data", "--arm") as run:
            until(lambda: panel.written(0x8034).count(words(100)) >= 3)
            finish(run, panel)
    # It starts from the setpoint that was in force, not from what the remote one happened to hold.
    assert panel.writes[:2] == [(276, (1,)), (0x8034, words(150))] and panel.writes[-1] == (0x8034, words(20))
    assert {address for address, _ in panel.writes} == {276, 0x8034}
    assert "panel's setpoint" in run.log


@pytest.mark.long
def test_a_ramp_into_a_eurotherms_eeprom_is_not_written_every_scan(tmp_path):
    with eurotherm() as panel:
        path = rig(tmp_path, panel, "eurotherm-3200", SETPOINT % ("setpoint1", "100 + time"))
        with Running(path, tmp_path / "data", "--arm") as run:
            run.reaches("armed")
            sees_scans(run, 8)
            finish(run, panel)
    assert [address for address, _ in panel.writes] == [0x8030] * 2 and panel.writes[-1][1] == words(20)


@pytest.mark.long
def test_an_omega_is_run_and_stopped_with_only_the_functions_that_it_knows(tmp_path):
    with omega() as panel:
        path = rig(tmp_path, panel, "omega-cn7500", PV + SETPOINT % ("setpoint", "target") + RUN)
        with Running(path, tmp_path / "data", "--arm") as run:
            until(lambda: panel.bits[0x0814])
            sees_scans(run, 6)
            finish(run, panel)
    assert panel.written(0x1001) == [(1000,), (200,)] and not panel.bits[0x0814]


@pytest.mark.long
def test_a_tclab_is_left_to_start_is_never_sent_nan_and_is_cut_with_x(tmp_path):
    with Tclab() as board:
        options = ("--set", f"devices.lab.url=serial://{board.path}", "--set", "rig.period=100 ms", "--arm")
        with Running(EXAMPLES / "tclab" / "rig.toml", tmp_path / "data", *options) as run:
            until(lambda: all(board.heaters.values()))
            board.temps["T1"] = "nan"
            run.reaches("tripped")
            until(lambda: "X" in board.lines)
    assert board.lost == b"" and board.lines[0] == "VER" and not any(board.heaters.values())
    assert all(0 <= float(line.split()[1]) <= 100 for line in board.lines if line.startswith("Q"))
