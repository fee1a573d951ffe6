"""The heater with each form as its feedforward, the furnace expert, and the manual's page."""

import shlex
import shutil

import numpy as np
import pytest

from controllers.design.neuro_fuzzy.melting import melt
from controllers.design.neuro_fuzzy.network import Network
from controllers.execution.fuzzy.formats import read_system
from tests.support.command import EXAMPLES, hil, hil_json
from tests.support.furnace import FURNACE, ZONES, total
from tests.support.fuzzy import results
from tests.support.manual import fenced, follow
from tests.support.rigs import play

LATER = [f'emulator.drive_delay.{zone}_fuel="10 s"' for zone in ZONES]


@pytest.mark.parametrize("rig", ["rig", "anfis", "discovered", "pi"])
def test_each_form_meets_the_expectation_that_pi_alone_fails(rig):
    failed, _ = play("neuro-fuzzy/scenario.toml", rig=f"{rig}.toml")
    assert len(failed) == (rig == "pi")


@pytest.mark.long
def test_the_manuals_commands_train_networks_that_pass(tmp_path):
    lines = "".join(fenced("neuro-fuzzy.md", "console")).splitlines()
    folder = follow(tmp_path, *lines[:2])
    for shipped in folder.glob("*.json"):
        shipped.unlink()
    follow(folder, *lines[2:])
    assert "if temp is hot and flow is heavy then valve is most with" in (folder / "learned.toml").read_text()


def test_the_manuals_network_raises_a_cold_zones_fuel_only_while_producing():
    producing, waiting = results(fenced("neuro-fuzzy.md", "toml")[-1], (0, 1200), (1, 1200))
    assert producing > 4 and abs(waiting) < 0.1


def test_the_furnace_expert_stays_under_the_published_error_with_four_fifths_of_pis_iae():
    expert = total("neuro_fuzzy.toml")
    assert expert.worst < 23 and expert.iae <= 0.8 * total("pi.toml").iae


@pytest.mark.long
@pytest.mark.parametrize("cases", [["unseen"], ["suite", "emulator.drive_gain=1.25", *LATER]], ids=["cases", "plant"])
def test_the_furnace_expert_keeps_that_on_other_cases_and_on_a_stronger_and_later_plant(cases):
    expert = total("neuro_fuzzy.toml", *cases)
    assert expert.worst < 23 and expert.iae <= 0.8 * total("pi.toml", *cases).iae


@pytest.mark.parametrize("overrides", [(), ('blocks.expert.every="5 s"',)], ids=["each scan", "slow"])
def test_the_furnace_expert_takes_over_without_a_bump(overrides):
    _, signals = play(FURNACE / "suite/throughput.toml", *overrides, rig=FURNACE / "neuro_fuzzy.toml")
    for output in (*(f"{zone}_fuel" for zone in ZONES), "damper"):
        assert signals[output][0] > 20 and np.ptp(signals[output][:15]) < 1.5


def test_the_furnace_expert_came_from_its_rules_and_has_five_blocks():
    network = Network.read((FURNACE / "neuro_fuzzy/expert.json").read_text(), "rules.json")
    assert network.origin == melt(read_system((FURNACE / "neuro_fuzzy/rules.toml").read_text(), "rules.toml"))
    assert network.system != network.origin and len(network.system.inputs["state"].sets) == 5


@pytest.mark.long
def test_the_furnace_experts_training_commands_lower_its_cost(tmp_path):
    shutil.copytree(EXAMPLES / "reheating-furnace", tmp_path, dirs_exist_ok=True)
    plan = (tmp_path / "neuro_fuzzy/tune.toml").read_text().splitlines()
    melting, tuning = (shlex.split(line[1:])[1:] for line in plan if line.startswith("#   hil"))
    hil(*melting, cwd=tmp_path)
    tuned = hil_json(*tuning, "--budget", 72, "--nominal", cwd=tmp_path)
    assert tuned["after"]["cost"] < 0.95 * tuned["before"]["cost"]
    rules = hil_json("train", "extract", "trained-expert.json", cwd=tmp_path)["rules"]
    assert all(rule["certainty"] != rule["before"] for rule in rules if rule["block"])
