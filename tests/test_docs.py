"""The docs' commands, rig files and code are run."""

import re

import pytest

from hil.reference import reference
from tests.support.manual import DOCS, fenced, follow
from tests.support.outside import ROOT
from tests.support.rigs import Simulated, oven, scenario_file

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def test_the_reference_is_that_of_todays_models():
    assert (DOCS / "reference.md").read_text() == reference(), "run `make docs`"
    assert [line for line in reference().splitlines() if line.endswith("|  |")] == [], "a key has no description"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere_and_the_readme_lists_each_page(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


@pytest.mark.long
def test_the_commands_of_getting_started_run_in_order(tmp_path):
    folder = follow(tmp_path, *fenced("getting-started.md", "console"))
    assert {"oven.csv", "run.csv", "run.html"} <= {path.name for path in folder.iterdir()}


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
