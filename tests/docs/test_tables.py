"""The pages' tables that are no whole rig, each laid over the rig that its page speaks of."""

import shutil
import tomllib

import numpy as np
import pytest

from hil.rig.rig import Rig
from hil.tuning.naming import space_of
from hil.tuning.plan import Tune
from tests.support.command import EXAMPLES, hil
from tests.support.manual import DOCS, fenced
from tests.support.rigs import oven, scenario_file, simulate
from tests.support.stands import Played

TANK_FIS = """[System]
Name='tank'
Type='mamdani'
NumInputs=2
NumOutputs=1
NumRules=1
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'
{}
[Rules]
1 1, 1 (1) : 1
""".format(
    "".join(
        f"[{section}]\nName='{name}'\nRange=[-1 1]\nNumMFs=1\nMF1='any':'trimf',[-2 0 2]\n"
        for section, name in (("Input1", "level"), ("Input2", "rate"), ("Output1", "valve"))
    )
)
OVER_THE_OVEN = [
    *(("handover.md", number, "") for number in range(3)),
    ("records.md", 0, ""),
    ("operating.md", 0, ""),
]
OVER_AN_EXAMPLE = [
    ("networks.md", 0, "heat-exchanger/rig.toml", ""),
    ("networks.md", 1, "heat-exchanger/rig.toml", "setpoints = { flow_a.value = 0.5, flow_b.value = 0.5 }\n"),
    *(("networks.md", number, "heat-exchanger/rig.toml", "") for number in (2, 3, 4)),
    ("neuro-fuzzy.md", 0, "neuro-fuzzy/rig.toml", ""),
    ("shared-limits.md", 0, "shared-limit/rig.toml", ""),
    ("shared-limits.md", 2, "shared-limit/burner.toml", ""),
]


@pytest.mark.parametrize("page", sorted(page.name for page in DOCS.glob("*.md") if fenced(page.name, "toml")))
def test_each_is_toml(page):
    assert all(map(tomllib.loads, fenced(page, "toml")))


@pytest.mark.parametrize(("page", "number", "given"), OVER_THE_OVEN)
def test_the_oven_takes(tmp_path, page, number, given):
    assert "heat" in Rig.load(oven(tmp_path, given + fenced(page, "toml")[number])).outputs


@pytest.mark.parametrize(("page", "number", "rig", "given"), OVER_AN_EXAMPLE)
def test_its_example_takes(tmp_path, page, number, rig, given):
    base = EXAMPLES / rig
    shutil.copytree(base.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "page.toml").write_text(f'extends = "{base.name}"\n{given}{fenced(page, "toml")[number]}')
    assert Rig.load(tmp_path / "page.toml").outputs


def test_the_prediction_takes_the_place_of_its_examples(tmp_path):
    plant, _, rest = (EXAMPLES / "shared-limit/coupled.toml").read_text().partition("[predictions.")
    wires = rest[rest.index("[outputs.") :].replace("ahead.{zone}", "{zone}_loop")
    (tmp_path / "base.toml").write_text(plant + wires)
    (tmp_path / "rig.toml").write_text('extends = "base.toml"\n' + fenced("shared-limits.md", "toml")[1])
    assert Rig.load(tmp_path / "rig.toml").outputs["top_heat"].keys.source.text == "ahead.top"


@pytest.mark.parametrize(("page", "device"), [("opcua.md", "plc"), ("modbus-rtu.md", "chiller")])
def test_a_protocols_devices_load(tmp_path, page, device):
    oven_loop = 'rig = { name = "page", period = "1 s" }\nblocks.loop = { kind = "expression", value = "0" }\n'
    (tmp_path / "rig.toml").write_text(oven_loop + fenced(page, "toml")[0])
    assert device in Rig.load(tmp_path / "rig.toml").equipment.stations


def test_the_neuro_fuzzy_settings_are_found_in_the_pages_network():
    settings = Tune.model_validate(tomllib.loads(fenced("neuro-fuzzy.md", "toml")[1])["tune"]).settings
    assert len(space_of(Rig.load(EXAMPLES / "neuro-fuzzy/rig.toml"), settings).settings) > len(settings)


def test_a_rig_wires_a_fis_file(tmp_path):
    (tmp_path / "tank.fis").write_text(TANK_FIS)
    rig = Rig.load(oven(tmp_path, "setpoints.height.value = 1\n" + fenced("fuzzy.md", "toml")[3]))
    assert rig.circuit.blocks["valve"].block.system.outputs["valve"].incremental


def test_the_supervisory_network_takes_the_ovens_load_off_its_pid(tmp_path):
    loop = 'blocks.loop = { ti = false, limits = [-100, 100] }\noutputs.heat.source = "adapt"\n'
    run = simulate(tmp_path, "1 h", loop + fenced("adaptive.md", "toml")[0])
    assert (run["temp"][-1], run["loop"][-1]) == pytest.approx((200, 0), abs=1)


@pytest.mark.long
def test_the_scenario_passes_on_the_oven(tmp_path):
    shutil.copy(EXAMPLES / "oven/rig.toml", tmp_path)
    (tmp_path / "scenario.toml").write_text(fenced("scenarios.md", "toml")[0])
    hil("test", "scenario.toml", cwd=tmp_path)


@pytest.mark.long
def test_the_faults_come_at_their_times(tmp_path):
    oven(tmp_path)
    run = Played(scenario_file(tmp_path, "9 min", fenced("faults.md", "toml")[0]))
    assert np.isnan(run.between("temp", 300, 360)).any() and not np.isnan(run.between("temp", 1, 299)).any()
    assert run["temp"][-1] < run["plant.temp"][-1] - 2
