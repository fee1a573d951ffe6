import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.bench import Bench, block
from tests.support.command import Running, until
from tests.support.rigs import Simulated, scenario_file
from tests.support.watched_plc import WatchedPlc

STAND_IN = """
[rig]
name = "stand-in"
period = "20 ms"

[devices.plc]
url = "%s"
heartbeat = "40100"
grace = "5 s"

[inputs.valve]
address = "30001"
type = "uint16"
scale = 0.01
emulate = 0

[outputs.temp]
address = "40001"
type = "int16"
scale = 0.1
range = [0, 1400]
safe = 1400
source = "%s"

[blocks.oven]
kind = "plant"
"""
TANK = """
from typing import ClassVar
import hil

class Settings(hil.Plant):
    inflow: hil.Input = 0.0
    results: ClassVar = ("level",)
    driven: ClassVar = ("inflow",)

    def memory(self, period):
        return {"held": hil.State()}

def step(b, dt):
    b.held = 0.0 if b.first else b.held + b.inflow * dt
    b.level = b.held
"""


def stand_in(folder, keys, source="oven.temp", url="modbus-tcp://127.0.0.1:5020"):
    (folder / "rig.toml").write_text(STAND_IN % (url, source) + keys)
    return folder / "rig.toml"


@pytest.mark.long
def test_a_plcs_own_loop_holds_the_plant_that_a_rig_stands_in_for(tmp_path):
    quick = 'plant = "oven"\nheat = "valve"\nelement_capacity = 6\nchamber_capacity = 100\nsensor_lag = "50 ms"'
    with WatchedPlc(temp=0, heat=200) as plc:

        def proportional(_):
            plc.inputs[0] = round(100 * np.clip(2 * (200 - plc.holding[0] / 10), 0, 100))

        plc.before = proportional
        with Running(stand_in(tmp_path, quick, url=plc.url), tmp_path / "data", "--arm") as run:
            run.reaches("armed")
            # 2 %/°C of 6 kW meets the losses at 196.2 °C.
            until(lambda: sum(abs(raw - 1962) <= 2 for raw in plc.written(0)[-20:]) == 20, "the oven to settle")
            run.stop()
    assert plc.written(0)[0] < 250 and plc.holding[0] == 14000


def test_a_plant_as_a_block_is_the_emulators_plant_without_its_noise(tmp_path):
    stand_in(tmp_path, 'plant = "oven"\nheat = "valve"\npower = 3000')
    run = Simulated(scenario_file(tmp_path, "1 min", "[override.inputs.valve]\nemulate = 50"))
    alone = Bench({"oven": block("oven", "plant_emulators.plants", heat=25)}, period=0.02).run(len(run["time"]))
    assert run["oven.temp"] == pytest.approx(alone["oven.temp"]) and run["temp"][-1] > 25


def test_a_users_own_plant_can_be_a_block(tmp_path):
    (tmp_path / "tank.py").write_text(TANK)
    stand_in(tmp_path, 'plant = "tank.py"\ninflow = "valve"', source="oven.level")
    assert Simulated(scenario_file(tmp_path, "5 s", "[override.inputs.valve]\nemulate = 2")).at("temp", 4) == 8


def test_a_plant_at_rest_at_the_end_of_its_range_is_no_frozen_sensor(tmp_path):
    stand_in(tmp_path, 'plant = "oven"\nheat = "valve"\nambient = 0')
    assert not Simulated(scenario_file(tmp_path, "11 min"))["tripped"].any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", r"\[blocks.oven\] plant: missing.*oven"),
        ('plant = "ovn"', "Did you mean 'oven'"),
        ('plant = "oven"\nhaet = "valve"', "haet: unknown key. Did you mean 'heat'"),
        ('plant = "oven"\nheat = "vlave"', "no signal 'vlave'"),
    ],
)
def test_a_mistake_in_a_plant_block_is_named(tmp_path, keys, message):
    with pytest.raises(Mistake, match=message):
        Rig.load(stand_in(tmp_path, keys))
