import numpy as np
import pytest

from tests.support.furnace import FURNACE, ZONES
from tests.support.rigs import play

STANDS, RUNS = 600, 6000


@pytest.mark.parametrize("name", ["from-cold", "produce", "delay"])
def test_each_task_of_the_furnace_meets_its_expectations(name):
    assert play(FURNACE / "tasks" / f"{name}.toml")[0] == []


def test_a_planned_delay_saves_fuel_once_the_reheating_is_paid_for_and_is_back_in_band_on_time(tmp_path):
    text = (FURNACE / "tasks" / "delay.toml").read_text().partition("[[expect]]")[0].replace('"6 h"', '"14 h"')
    runs = []
    for scenario in (text, "\n".join(line for line in text.splitlines() if not line.startswith("task"))):
        (tmp_path / "delay.toml").write_text(scenario)
        runs.append(play(tmp_path / "delay.toml", rig=FURNACE / "rig.toml")[1])
    planned, held = runs
    assert all(np.ptp(held[f"{zone}_target"]) == 0 for zone in ZONES)
    saved, standing = held["fuel_total"] - planned["fuel_total"], held["fuel_total"][RUNS] - held["fuel_total"][STANDS]
    saving = saved[-3600:].mean()
    print(f"{saving:.2f} GJ of {standing:.1f}, and {saved[RUNS]:.1f} before the heat is made up")
    # Both are steady again: the saving no longer moves, and they have made the same steel at the same temperature.
    assert abs(saving - saved[-7200:-3600].mean()) < 0.1
    assert planned["tonnes"][-1] == held["tonnes"][-1]
    assert planned["discharge_temp"][-1] == pytest.approx(held["discharge_temp"][-1], abs=0.5)
    assert saving > 0.04 * standing
    errors = [abs(planned[f"plant.{zone}_temp"] - held[f"{zone}_target"])[RUNS:].max() for zone in ZONES]
    print(f"the largest errors from the restart on: {np.round(errors, 1)}")
    assert max(errors) < 6 and planned["task.done"][RUNS + 5]
