"""Faults of sensors and actuators, which are compiled with the plant."""

import numpy as np
import pytest

from tests.support.rigs import oven, scenario_file, simulate, step
from tests.support.stands import Played

EXACT = "[emulator]\nnoise = 0\nstart = 100\n"


def error_under(folder, fault, changes=""):
    """How far the reading is from the truth at each scan, with a fault from scan 100."""
    run = simulate(folder, "60 s", EXACT + changes, step(10, fault=f'tag = "temp", {fault}'))
    return run["temp"] - run["plant.temp"], run


def test_stuck_sensor_keeps_its_reading_for_exactly_its_time(tmp_path):
    error, run = error_under(tmp_path, 'kind = "stuck", for = "30 s"')
    assert set(run["temp"][100:400]) == {run["temp"][100]}
    assert abs(error[399]) > 1 and np.abs(error[400:]).max() < 0.051


def test_sensor_sticks_at_a_given_value(tmp_path):
    assert set(error_under(tmp_path, 'kind = "stuck", value = 42.5')[1]["temp"][100:]) == {42.5}


def test_drift_grows_at_its_rate_and_goes_with_the_fault(tmp_path):
    error, _ = error_under(tmp_path, 'kind = "drift", rate = -0.5, for = "20 s"')
    assert error[[100, 200, 299, 300]] == pytest.approx([0, -5, -9.95, 0], abs=0.051)


def test_count_of_spikes_strikes_the_next_readings(tmp_path):
    error, _ = error_under(tmp_path, 'kind = "spike", size = 30, count = 3')
    assert np.flatnonzero(np.abs(error - 30) < 0.06).tolist() == [100, 101, 102]


def test_random_spikes_have_their_share_and_follow_their_seed(tmp_path):
    first, again, other = (
        np.flatnonzero(
            error_under(tmp_path, f'kind = "spike", size = 30, chance = 0.2, seed = {seed}')[0] > 29
        ).tolist()
        for seed in (1, 1, 2)
    )
    assert 75 < len(first) < 125 and first == again != other


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("", "invalid code -32768 (0x8000)"),
        ("[inputs.temp]\ninvalid = []", "3276.7 °C is out of range"),
        ('[inputs.temp]\ninvalid = []\ntype = "float32"', "not a finite number"),
    ],
)
def test_broken_sensor_shows_what_its_input_card_would(tmp_path, changes, cause):
    _, simulated = error_under(tmp_path, 'kind = "broken"', changes)
    for run in (simulated, Played(tmp_path / "scenario.toml")):
        assert np.isnan(run["temp"][100:]).all() and cause in run.trips[0].cause


@pytest.mark.parametrize(
    ("fault", "changes", "position"),
    [
        ('kind = "welded"', "", 100),
        ('kind = "welded"', "[outputs.heat]\nsafe = 100", 0),
        ('kind = "stuck", value = 35', "", 35),
        ('kind = "stuck"', "", None),
    ],
)
def test_jammed_actuator_ignores_its_command_until_it_is_repaired(tmp_path, fault, changes, position):
    steps = step(10, fault=f'tag = "heat", {fault}') + '[[step]]\nat = "20 s"\nrepair = "heat"'
    run = simulate(tmp_path, "30 s", EXACT + changes, steps)
    assert set(run["plant.heat"][101:201]) == {run["plant.heat"][100] if position is None else position}
    assert (run["plant.heat"][201:] == run["heat"][200:-1]).all()


def test_faults_give_the_same_bits_in_simulation_and_over_the_wire(tmp_path):
    oven(tmp_path, "[emulator]\nstart = 190")
    faults = [
        'kind = "spike", tag = "temp", size = 5, chance = 0.3',
        'kind = "welded", tag = "heat", for = "2 s"',
        'kind = "drift", tag = "temp", rate = 1',
        'kind = "stuck", tag = "heat"',
        'kind = "stuck", tag = "temp"',
        'kind = "broken", tag = "temp", for = "1 s"',
    ]
    path = scenario_file(tmp_path, "25 s", "".join(step(3 * n, fault=fault) for n, fault in enumerate(faults, 1)))
    Played(path).assert_as_simulated()
