"""The figures are from an independent simulation of the same equations."""

import numpy as np
import pytest
from pydantic import ValidationError

from plant_emulators import steel
from tests.support.carts import Cart
from tests.support.furnace import FURNACE, ZONES
from tests.support.rigs import play


def furnace(period=1.0, **settings):
    return Cart("pusher_furnace", period, **settings)


def under_pi(tmp_path, duration, *overrides):
    (tmp_path / "hold.toml").write_text(f'duration = "{duration}"')
    failed, run = play(tmp_path / "hold.toml", *overrides, rig=FURNACE / "pi.toml")
    assert not failed
    return run


def stored_heat(plant):
    slabs, face, core = (plant.engine.arena[0, plant.placed.fields[name].slots] for name in ("slabs", "face", "core"))
    return 3768 * (slabs.reshape(30, 3) @ [0.25, 0.5, 0.25]).sum() + (30e3 * face + 150e3 * core) @ [100, 100, 100, 90]


def test_steel_holds_the_standards_heat_and_the_table_inverts_it():
    assert steel.enthalpy(1200) - steel.enthalpy(20) == pytest.approx(827.06e3, abs=10)
    temperatures = np.arange(-40, 1500, 0.7)
    assert [steel.temperature(steel.enthalpy(t)) for t in temperatures] == pytest.approx(temperatures, abs=0.02)


@pytest.mark.parametrize("start", ["cold", "settled"])
@pytest.mark.parametrize(
    ("rate", "charge", "figures"),
    [
        (60, 25, [26.80, 1.608, 1238.9, 63.1, 56.6, 23.8]),
        (75, 25, [33.27, 1.597, 1213.2, 65.7, 78.9, 44.7]),
        (60, 400, [21.32, 1.279, 1243.8, 50.4, 44.9, 18.7]),
    ],
)
def test_the_steady_states_are_reached_from_cold_and_held_from_a_settled_start(tmp_path, start, rate, charge, figures):
    keys = (f"emulator.start={start}", f"emulator.throughput={rate}", f"emulator.charge_temp={charge}")
    run = under_pi(tmp_path, "14 h" if start == "cold" else "25 min", *keys)
    first, last = np.flatnonzero(np.diff(run["plant.tonnes"]))[[-6, -1]] + 1
    burnt, made = (run[name][last] - run[name][first] for name in ("plant.fuel_total", "plant.tonnes"))
    valves = [run[f"{zone}_fuel"][first:last].mean() for zone in ZONES]
    found = [1000 * burnt / (last - first), burnt / made, run["plant.discharge_temp"][last], *valves]
    assert found == pytest.approx(figures, rel=0.01)


@pytest.mark.parametrize("key", ["heat_transfer=1.0", "heat_transfer=0.85", "charge_temp=600"])
def test_a_settled_start_is_the_state_that_twelve_hours_lead_to(tmp_path, key):
    run = under_pi(tmp_path, "13 h", "emulator.noise=0.0", f"emulator.{key}")
    late = np.flatnonzero(np.diff(run["plant.tonnes"]))[190] + 1
    for zone in ZONES:
        temperature = run[f"plant.{zone}_temp"]
        assert temperature[:3000] == pytest.approx(temperature[late : late + 3000], abs=1)


@pytest.mark.parametrize("settings", [{}, {"start": "cold", "heat_transfer": 1.15}, {"period": 5.0}])
def test_the_energy_balance_closes(settings):
    plant = furnace(**settings)
    before = stored_heat(plant)
    plant.run(1000, heat1_fuel=90, heat2_fuel=30, soak_fuel=50, damper=60, door=1, charge_temp=700)
    plant.run(1000, heat1_fuel=0, calorific=0.9, throughput=80, door=0)
    assert stored_heat(plant) - before == pytest.approx(
        plant["heat_in"] - plant["heat_out"], abs=1e-7 * plant["heat_in"]
    )
    assert plant["heat_in"] > 1e9 * plant["fuel_total"] > 1e10


@pytest.mark.parametrize(("signal", "value", "delay"), [("door", 1, 40), ("calorific", 0.8, 50), ("soak_fuel", 80, 30)])
def test_a_change_reaches_the_furnace_after_its_delay(signal, value, delay):
    changed = furnace().run(90, **{signal: value})["soak_temp"] != furnace().run(90)["soak_temp"]
    assert changed.argmax() == delay


def test_the_early_tags_tell_what_is_coming():
    plant = furnace()
    run = plant.run(300, door=1, calorific=0.9)
    assert run["door_request"][0] == 1
    assert run["calorific_meter"][14] == pytest.approx(0.9 + 0.1 / np.e, abs=0.002)
    assert run["push_in"][0] == pytest.approx(225.08)
    assert run["tonnes"][[225, 226]] == pytest.approx([0, 3.768])
    for stop in ({"throughput": 0}, {"throughput": 60, "pace": 0}):
        standing = plant.run(1000, **stop)
        assert {*standing["push_in"]} == {600}
        assert standing["tonnes"][-1] == 3.768


def test_a_valve_stays_at_low_fire_until_it_is_shut():
    plant = furnace()
    for command, megawatts in ((1, 0.08 * 5.8 * 8.4), (0, 0)):
        burnt = plant.run(400, heat1_fuel=command, heat2_fuel=command, soak_fuel=command, damper=100)
        assert 1000 * np.diff(burnt["fuel_total"])[-1] == pytest.approx(megawatts, abs=1e-6)
    assert np.ptp(burnt["pressure"][-20:]) < 1e-3


def test_a_furnace_cannot_settle_while_the_mill_stands():
    with pytest.raises(ValidationError, match="Stop the mill in a step"):
        furnace(throughput=0)
