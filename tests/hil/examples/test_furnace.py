"""The baseline's figures are from an independent simulation of the same equations."""

import re
import shutil
import tomllib
from itertools import takewhile

import numpy as np
import pytest

from benchmarks import furnace as tables
from tests.support.command import hil, hil_json
from tests.support.furnace import FURNACE, scores, total
from tests.support.manual import DOCS, fenced, follow
from tests.support.rigs import play

BASELINE = {
    "throughput": (3.2, 267),
    "mill-delay": (6.9, 541),
    "lean-gas": (14.7, 467),
    "cold-charge": (5.1, 347),
    "door": (24.1, 467),
    "ramp": (8.4, 563),
}


@pytest.mark.parametrize("case", BASELINE)
def test_the_baseline_gives_its_known_peak_and_iae(case):
    (worst, iae), score = BASELINE[case], scores("pi.toml")[case]
    assert score.worst == pytest.approx(worst, rel=0.15)
    assert score.iae == pytest.approx(iae, rel=0.10)


def test_the_hierarchy_stays_under_6_degrees_with_three_tenths_of_the_iae_and_little_more_travel():
    ours, baseline = total("rig.toml"), total("pi.toml")
    assert ours.worst < 6
    assert ours.iae <= 0.3 * baseline.iae
    assert ours.travel <= 1.5 * baseline.travel


def test_the_retuned_pi_is_a_real_rival():
    assert total("rig.toml").iae < total("pi_tuned.toml").iae < 0.75 * total("pi.toml").iae


def test_the_hierarchy_keeps_its_lead_on_cases_that_it_was_not_tuned_on():
    assert total("rig.toml", "unseen").iae <= 0.4 * total("pi.toml", "unseen").iae
    assert "unseen/" not in str([tomllib.loads(plan.read_text()) for plan in (FURNACE / "tuning").glob("*.toml")])


@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_the_hierarchy_keeps_its_lead_where_the_heat_transfer_is_15_percent_off(factor):
    other = ("suite", f"emulator.heat_transfer={factor}")
    assert total("pi.toml", *other) != total("pi.toml")
    assert total("rig.toml", *other).iae <= 0.4 * total("pi.toml", *other).iae


def test_the_hierarchy_does_not_hunt_in_a_cooler_furnace_at_a_slower_pace():
    temperatures = {"heat1": 1030, "heat2": 1205, "soak": 1250}
    keys = [f"setpoints.{zone}_target.value={value}" for zone, value in temperatures.items()]
    keys += ["emulator.throughput=30", f"emulator.settled_at={[*temperatures.values()]}"]
    failed, run = play(FURNACE / "suite/_case.toml", *keys)
    assert not failed
    assert max(np.ptp(run[f"plant.{zone}_temp"][3600:]) for zone in temperatures) < 6


@pytest.mark.parametrize("scenario", ["scenario.toml", *(f"upsets/{p.name}" for p in sorted(FURNACE.glob("upsets/*")))])
def test_the_demo_and_each_upset_end_as_they_expect(scenario):
    failed, _ = play(FURNACE / scenario)
    assert failed == []


@pytest.mark.long
@pytest.mark.parametrize("rig", tables.CONTROLLERS)
def test_each_controller_holds_its_setpoints_from_arming_over_modbus_and_opc_ua(tmp_path, rig):
    copy = shutil.copytree(FURNACE, tmp_path / "furnace")
    for file, key in ((copy / "opcua.toml", 'extends = "'), (copy / "wires/modbus.toml", 'rig = "../')):
        text = file.read_text()
        assert f"{key}rig.toml" in text
        file.write_text(text.replace(f"{key}rig.toml", key + rig))
    assert "2 passed" in hil("test", "wires", "--jobs", 1, cwd=copy).stdout


@pytest.mark.long
@pytest.mark.parametrize("plan", ["pi.toml", "hierarchy.toml"])
def test_each_tuning_plan_runs_and_writes_a_rig(tmp_path, plan):
    hil("tune", FURNACE / "tuning" / plan, "--budget", 16, "--out", tmp_path / "out.toml", "--threads", 1)
    hil("check", tmp_path / "out.toml")


@pytest.mark.long
def test_the_predictions_models_are_those_that_identify_finds(tmp_path):
    stated = tomllib.loads((FURNACE / "coordination.toml").read_text())["predictions"]["ahead"]["zones"]["heat1"]
    for zone, model in (("heat1", stated), ("heat2", stated["neighbours"]["heat2"])):
        hil("sim", FURNACE / f"tuning/step-{zone}.toml", "--csv", log := tmp_path / f"{zone}.csv")
        found = hil_json("identify", log, "--input", f"{zone}_fuel", "--output", "heat1_temp")
        for key in ("gain", "time_constant", "dead_time"):
            assert float(str(model[key]).removesuffix(" s")) == pytest.approx(found[key], rel=0.05)


@pytest.mark.long
def test_the_pages_tables_are_todays():
    page = (DOCS / "furnace.md").read_text().splitlines()
    for heading, _, *rows in (tables.summary(), tables.cases("suite"), tables.cases("unseen")):
        assert rows
        for row, shown in zip(rows, takewhile(bool, page[page.index(heading) + 2 :]), strict=True):
            today, printed = ([float(x) for x in re.findall(r" (\d[\d.]*)", line)] for line in (row, shown))
            assert printed == pytest.approx(today, rel=0.05, abs=0.011), "run `python -m benchmarks.furnace`"


@pytest.mark.long
def test_the_pages_commands_run_in_order(tmp_path):
    folder = follow(tmp_path, *fenced("furnace.md", "console"))
    assert {"door.csv", "door-pi.csv"} <= {path.name for path in folder.iterdir()}
