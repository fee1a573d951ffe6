"""The pages' rig files and code. A table that is no whole rig is laid over the rig that its page speaks of."""

import shutil
import tomllib

import numpy as np
import pytest

from hil.rig.rig import Rig
from hil.tuning.naming import space_of
from hil.tuning.plan import Tune
from tests.support.command import EXAMPLES, hil
from tests.support.manual import PAGES, fenced, shown
from tests.support.rigs import Simulated, oven, scenario_file, simulate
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
    *fenced("handover.md", "toml"),
    shown("records.md", "keep ="),
    shown("operating.md", "[picture."),
]
FLOWS = "setpoints = { flow_a.value = 0.5, flow_b.value = 0.5 }\n"
OVER_AN_EXAMPLE = [
    *(("heat-exchanger/rig.toml", FLOWS * ("flow_a" in text) + text) for text in fenced("networks.md", "toml")),
    ("neuro-fuzzy/rig.toml", shown("neuro-fuzzy.md", "[blocks.need]")),
    ("shared-limit/rig.toml", shown("shared-limits.md", "[shared_limits.")),
    ("shared-limit/burner.toml", shown("shared-limits.md", "[blocks.burner]")),
    ("pendulum/upright.toml", shown("pendulums.md", "[blocks.balance]")),
]


def first_line(text):
    return text.partition("\n")[0]


@pytest.mark.parametrize("page", [page for page in PAGES if fenced(page, "toml")])
def test_each_is_toml(page):
    assert all(map(tomllib.loads, fenced(page, "toml")))


@pytest.mark.parametrize("text", OVER_THE_OVEN, ids=first_line)
def test_the_oven_takes(tmp_path, text):
    assert "heat" in Rig.load(oven(tmp_path, text)).outputs


@pytest.mark.parametrize(("rig", "text"), OVER_AN_EXAMPLE, ids=first_line)
def test_its_example_takes(tmp_path, rig, text):
    base = EXAMPLES / rig
    shutil.copytree(base.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "page.toml").write_text(f'extends = "{base.name}"\n{text}')
    assert Rig.load(tmp_path / "page.toml").outputs


def test_the_rig_file_pages_oven_settles(tmp_path):
    (tmp_path / "rig.toml").write_text(fenced("rig-file.md", "toml")[0])
    assert Simulated(scenario_file(tmp_path, "10 min"))["temp"][-1] == pytest.approx(200, abs=1)


def test_the_own_block_and_the_own_plant_control_a_tank_together(tmp_path):
    for code in fenced("own-blocks.md", "python"):
        (tmp_path / code.split()[1]).write_text(code)
    tank = """
        inputs.temp = { emulate = "level", scale = 0.001 }
        outputs.heat = { emulate = "inflow", scale = 0.001, range = [0, 1] }
        setpoints.target.value = 2.25
        blocks.loop = { pv = "smooth", kp = 0.2, ti = "40 s" }
        emulator.plant = "tank.py"
    """
    oven(tmp_path, tank + fenced("own-blocks.md", "toml")[0])
    run = Simulated(scenario_file(tmp_path, "10 min"))
    assert (run["temp"][-1], run["heat"][-1]) == pytest.approx((2.25, 0.15), abs=0.005)
    assert run["smooth"][50] == pytest.approx(run["temp"][31:51].mean())


def test_the_prediction_takes_the_place_of_its_examples(tmp_path):
    plant, _, rest = (EXAMPLES / "shared-limit/coupled.toml").read_text().partition("[predictions.")
    wires = rest[rest.index("[outputs.") :].replace("ahead.{zone}", "{zone}_loop")
    (tmp_path / "base.toml").write_text(plant + wires)
    (tmp_path / "rig.toml").write_text('extends = "base.toml"\n' + shown("shared-limits.md", "[predictions."))
    assert Rig.load(tmp_path / "rig.toml").outputs["top_heat"].keys.source.text == "ahead.top"


def test_the_units_of_a_line_and_a_gateway_load(tmp_path):
    (tmp_path / "rig.toml").write_text(
        'rig = { name = "page", period = "1 s" }\n' + shown("modbus-rtu.md", "[devices.")
    )
    assert "chiller" in Rig.load(tmp_path / "rig.toml").equipment.stations


def test_the_neuro_fuzzy_settings_are_found_in_the_pages_network():
    settings = Tune.model_validate(tomllib.loads(shown("neuro-fuzzy.md", "[tune.settings]"))["tune"]).settings
    assert len(space_of(Rig.load(EXAMPLES / "neuro-fuzzy/rig.toml"), settings).settings) > len(settings)


def test_a_rig_wires_a_fis_file(tmp_path):
    (tmp_path / "tank.fis").write_text(TANK_FIS)
    rig = Rig.load(oven(tmp_path, "setpoints.height.value = 1\n" + shown("fuzzy.md", "tank.fis")))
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
