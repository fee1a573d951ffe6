"""Modes, alarms and programs through the command, on real processes."""

import shutil

import pytest

from tests.support.command import EXAMPLES, Running, emulating, hil, hil_json
from tests.support.rigs import oven

KILN = EXAMPLES / "kiln"
EXTRA = """
[setpoints.door]
value = 0
[alarms.ajar]
when = "door"
[blocks.control]
kind = "fallback"
primary = "loop + 0 * sqrt(-door)"
backup = 10
"""


@pytest.mark.long
def test_a_scenario_of_the_kiln_passes_over_modbus_too():
    hil("test", KILN / "worn-elements.toml")


@pytest.mark.long
def test_an_operators_shift_survives_live_changes_and_replays_bit_for_bit(tmp_path):
    shutil.copy(KILN / "rig.toml", rig := tmp_path / "rig.toml")
    rig.write_text(rig.read_text().replace('source = "loop"', 'source = "control"') + EXTRA)

    def operate(*words, status=0):
        done = hil(*words, "--data", tmp_path / "data", status=status)
        return done.stdout + done.stderr

    def apply(old, new):
        rig.write_text(rig.read_text().replace(old, new))
        operate("apply", rig)
        return run.later(10)

    with Running(rig, tmp_path / "data", "--emulate", "--arm", "--speed", "50") as run:
        run.reaches("armed")
        assert "say which program" in operate("program", "start", status=2)
        assert "bisque started" in operate("program", "start", "bisque")
        assert "driven by the program bisque" in operate("set", "target", "50", status=1)
        assert "is in manual, with its output at 12 %." in operate("mode", "heat", "manual", "--output", "12")
        assert operate("set", "door", "1") == "door was 0, and is now 1.\n"
        run.until(lambda status: "ajar: door (door = 1)" in status["alarms"], "the alarm")
        assert operate("ack", "ajar") == "Acknowledged: ajar.\n"
        operate("shelve", "flat_out", "--for", "2 h", "--reason", "new elements")
        before = run.until()["signals"]["target"]["value"]
        for old, new in (("kp = 4.0", "kp = 5.0"), ('soak = "1 h"', 'soak = "2 h"')):
            status = apply(old, new)
            tiers = status["tiers"]
            assert (tiers["loops"]["heat"]["mode"], status["signals"]["heat"]["value"]) == ("manual", 12)
            assert tiers["programs"]["bisque"]["state"] == "running"
            assert before < status["signals"]["target"]["value"] < before + status["time"] / 60
            assert ("ajar", "acknowledged") in [(entry["name"], entry["state"]) for entry in tiers["alarms"]["list"]]
        shown = operate("status")
        for words in ("MANUAL", "segment 1 of 3, ramp to 100 °C", "[ajar: medium, acknowledged]", "new elements"):
            assert words in shown
        assert "driven by" in operate("set", "target", "50", status=1)
        operate("unshelve", "flat_out")
        run.command("mode", loop="heat", mode="auto")
        run.until(lambda status: "has taken over" in str(status["alarms"]), "the backup")
        assert "not fit yet" in operate("fallback", "control", "primary", status=1)
        run.command("set", name="door", value=0)
        operate("fallback", "control", "primary")
        assert "bisque aborted" in operate("program", "abort")
        run.reaches("monitoring")
        assert run.stop()["programs"] == {"bisque": "aborted"}
    assert "ended, with bisque aborted" in operate("runs")
    operate("replay", "last")


@pytest.mark.long
def test_the_supervisors_alarm_is_in_the_list_and_a_mode_outlives_the_run(tmp_path):
    with emulating(oven(tmp_path)) as (_, urls):
        rig, data = oven(tmp_path, f'devices.plc.url = "{urls["plc"]}"'), tmp_path / "data"
        with Running(rig, data) as run:
            run.until(lambda _: (data / "kept.json").exists())
            (data / "kept.json").unlink()
            (data / "kept.json").mkdir()
            run.command("mode", loop="loop", mode="manual")
            status = run.until(lambda status: status["tiers"]["alarms"]["list"], "the alarm")
            assert len(status["alarms"]) == 1
            assert hil_json("ack", "--data", data) == {"acknowledged": ["supervisor kept"]}
            (data / "kept.json").rmdir()
            run.until(lambda status: not status["tiers"]["alarms"]["list"], "it to clear")
            run.stop()
        with Running(rig, data, "--arm") as run:
            status = run.until(lambda status: status["state"] == "armed" and status["time"] > 2)
            assert (status["tiers"]["loops"]["loop"]["mode"], status["signals"]["heat"]["value"]) == ("manual", 0)
