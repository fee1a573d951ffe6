"""The examples that have no tests of their own meet their scenarios' expectations."""

import tomllib

import pytest

from tests.support.command import EXAMPLES
from tests.support.rigs import Simulated

FILES = [
    path for name in ("expert", "kiln", "oven", "shared-limit") for path in sorted(EXAMPLES.glob(f"{name}/*.toml"))
]
SCENARIOS = [path for path in FILES if "duration" in tomllib.loads(path.read_text())]


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_scenario_passes_in_simulation(path):
    run = Simulated(path)
    assert run.simulation.verdicts() and run.failures == []
