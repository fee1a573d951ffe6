"""Rig files, scenarios and tag lists as people save them give what the clean file gives."""

import re
import tomllib
import unicodedata

import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.faceplate import faceplate_of
from hil.rig.parts.loops import Loops
from hil.rig.rig import Rig
from hil.tag_import.conversion import convert
from hil.tag_import.exports import read_export
from tests.support.rigs import Simulated

# Each $word is a name, and $unit a unit.
RIG = """
rig = { name = "$oven", period = "1 s" }
devices."$plc" = { url = "modbus-tcp://127.0.0.1:5020", heartbeat = "40100" }
inputs."$temp" = { address = "30001", type = "int16", scale = 0.1, unit = "$unit", emulate = "temp" }
setpoints."$target" = { value = 200, range = [0, 1200], unit = "$unit" }
setpoints."$supply" = { value = 80, range = [0, 100] }
blocks."$loop" = { kind = "pid", pv = "$temp", sp = "$target", kp = 2, ti = "60 s" }
blocks."$trim" = { kind = "pid", pv = "$temp", sp = "$target", kp = 1, ti = "90 s" }
shared_limits."$gas" = { limit = "$supply", zones."$top".demand = "$loop" }
alarms."$cold".when = "$target - $temp > 100"
interlocks."$hot".when = "$temp > 1250"
emulator.plant = "oven"
emulator.noise = 0
emulator.loops.door = { pv = "$temp", sp = 5000, kp = 1e-5 }
templates.out = { type = "uint16", scale = 0.01, range = [10, 90], safe = 10, emulate = 10 }

[outputs]
"$heat" = { like = "out", address = "40001", source = "$gas.$top", emulate = "heat" }
"$fan" = { like = "out", address = "40002", source = "$trim" }
"$echo" = { like = "out", address = "40003", source = "$fan" }
"$vent" = { like = "out", address = "40004", source = "$supply + 0 * $heat + ($temp - $target)" }
"""
SCENARIO = """
rig = "rig.toml"
duration = "3 min"

[[step]]
at = "1 min"
set = { "$target" = 300 }

[[expect]]
eventually = "$target == 300 and $temp > 30"
"""
TAGS = "Name,Address,Type,Scale,Unit\n$temp,30001,int16,0.1,$unit\n$flow,30002,uint16,,\n"
NAMES = {"Cyrillic": "печь_", "Chinese": "温度", "micro": "µ", "macOS": unicodedata.normalize("NFD", "Öl_")}
SAVINGS = {"LF": ("\n", "utf-8"), "CRLF": ("\r\n", "utf-8"), "BOM": ("\n", "utf-8-sig"), "both": ("\r\n", "utf-8-sig")}
WAYS = [*((saving, "") for saving in SAVINGS if saving != "LF"), *(("both", script) for script in NAMES)]


def saved(path, text, saving="LF", script=""):
    newline, encoding = SAVINGS[saving]
    text = text.replace("$unit", "℃ мм" if script else "degC").replace("$", NAMES.get(script, ""))
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding, newline=newline)
    return path


def played(folder, *way):
    saved(folder / "rig.toml", RIG, *way)
    return Simulated(saved(folder / "scenario.toml", SCENARIO, *way))


def told(run):
    rig = run.simulation.rig
    plates = [faceplate_of(rig, loop) for loop in rig.part(Loops).loops.values()]
    start = run.simulation.assembly.start.tolist()
    return repr([list(run.signals), start, plates, rig.warnings, run.simulation.verdicts()])


@pytest.mark.parametrize(("saving", "script"), WAYS)
def test_a_rig_and_its_scenario_run_the_same(tmp_path, saving, script):
    clean, other = played(tmp_path / "clean"), played(tmp_path / "other", saving, script)
    assert [verdict.passed for verdict in clean.simulation.verdicts()] == [True]
    np.testing.assert_array_equal(list(other.signals.values()), list(clean.signals.values()))
    prefix = NAMES.get(script, "")
    spellings = f"{prefix}|{unicodedata.normalize('NFKC', prefix)}"
    assert re.sub(spellings, "", told(other)).replace("℃ мм", "degC") == told(clean)


@pytest.mark.parametrize(("saving", "script"), WAYS)
def test_a_tag_list_gives_the_same_tags(tmp_path, saving, script):
    text = convert(read_export(saved(tmp_path / "tags.csv", TAGS, saving, script))).text
    prefix = unicodedata.normalize("NFKC", NAMES.get(script, ""))
    assert tomllib.loads(text)["inputs"] == {
        f"{prefix}temp": {"address": "30001", "type": "int16", "scale": 0.1, "unit": "℃ мм" if script else "degC"},
        f"{prefix}flow": {"address": "30002", "type": "uint16"},
    }


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
@pytest.mark.parametrize(("text", "read"), [(RIG, Rig.load), (SCENARIO, Simulated), (TAGS, read_export)], ids=range(3))
def test_another_encoding_is_named_as_the_cause(tmp_path, text, read, encoding):
    (path := tmp_path / "file").write_text(text.replace("$", "печь_"), encoding)
    with pytest.raises(Mistake, match="Save it with the encoding UTF-8"):
        read(path)


@pytest.mark.parametrize(("space", "name"), [("\xa0", "no-break space"), ("\u200b", "zero width space")])
def test_a_character_that_cannot_be_seen_is_named(tmp_path, space, name):
    with pytest.raises(Mistake, match=f"has a {name}, which"):
        Rig.load(saved(tmp_path / "rig.toml", RIG.replace("noise =", f"noise{space}=")))
