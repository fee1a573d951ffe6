import os
from pathlib import Path

import pytest

from hil.rig.rig import Rig
from hil.tag_import.conversion import convert
from hil.tag_import.exports import read_export
from tests.support.command import EXAMPLES, Running, hil, until
from tests.support.manual import commands, fenced
from tests.support.outside import ROOT
from tests.support.programmed_plc import ProgrammedPlc

USUAL_URL = "modbus-tcp://127.0.0.1:5020"


def test_every_file_on_the_pages_that_it_leads_to_is_valid(tmp_path):
    export = read_export(ROOT / "tests" / "hil" / "tag_import" / "samples" / "kepware.csv")
    (tmp_path / "tags.toml").write_text(convert(export, order="CDAB").text)
    driven, kiln, chiller, stand_in = fenced("devices.md", "toml") + fenced("stand-in.md", "toml")
    (tmp_path / "chiller.toml").write_text(chiller)
    chilled = kiln.replace("watlow-ez-zone-pm", "chiller.toml").replace('"pv"', '"supply"') + "scale = 1"
    outputs = []
    for text in (driven, kiln, chilled, stand_in):
        (tmp_path / "rig.toml").write_text(text)
        outputs += Rig.load(tmp_path / "rig.toml").outputs
    assert outputs == ["Fan", "setpoint", "setpoint", "temp"]


@pytest.mark.long
def test_the_guide_leads_from_a_probe_through_a_pulled_cable_to_arming(tmp_path):
    probe, check, read, monitor, look, arm, recover, control = fenced("commissioning.md", "console")
    data = Path(os.environ["XDG_STATE_HOME"], "hil", "oven")
    data.parent.mkdir()
    with ProgrammedPlc("Oven", thermocouple=200) as plc:
        (tmp_path / "rig.toml").write_text((EXAMPLES / "oven/rig.toml").read_text().replace(USUAL_URL, plc.url))

        def follow(block, first_status=0):
            return [
                hil(*arguments, cwd=tmp_path, status=0 if index else first_status).stdout
                for index, (_, *arguments) in enumerate(commands(block.replace(USUAL_URL, plc.url)))
            ]

        assert "scale = 0.1" in follow(probe)[1]
        assert "watchdog 6 s" in follow(check)[0]
        assert "20" in follow(read)[0]
        assert monitor == "$ hil run rig.toml\n"
        with Running(tmp_path / "rig.toml", data) as run:
            run.until(lambda status: status["scans"] > 3)
            assert "monitoring" in follow(look)[0].lower()
            assert plc.writes == []

            follow(arm)
            until(lambda: plc.program["Heater"] > 0, "the output to leave its safe value")
            plc.cut_link()
            until(lambda: plc.holds(Heater=0, Heartbeat=0), "the PLC's watchdog")
            assert plc.program["Watch"]["LATCHED"]
            run.reaches("tripped")
            plc.cut = False
            plc.sees_requests(20)
            assert "TRIPPED" in follow(recover, first_status=1)[0]
            assert plc.holds(Heater=0)

            follow(control)
            until(lambda: plc.holds(Heater=0, Heartbeat=0), "the disarming")
            assert not plc.program["Watch"]["LATCHED"]
