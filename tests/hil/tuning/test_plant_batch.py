"""Åström and Hägglund's batch of plants. The IAE and the Ms are worked out apart from the tuner."""

import csv
import math

import numpy as np
import pytest

from hil.rig.rig import Rig
from tests.support.in_process import command
from tests.support.linear_loops import LinearLoop, simc
from tests.support.outside import shared_data


def plants():
    with shared_data("pid-plants/plants.csv").open() as file:
        return list(csv.DictReader(file))


def share_of_simc(plant, folder):
    numerator, denominator = ([float(x) for x in plant[key].split()] for key in ("num_descending", "den_descending"))
    kp, ti, late = simc(numerator, denominator, delay := float(plant["delay"]))
    # At least 20 scans in the effective delay, and a whole number in the true one.
    period = max(p for n in range(-4, 3) for m in (1, 2, 5) if (p := float(f"{m}e{n}")) <= late / 20 and fits(delay, p))
    loop = LinearLoop(numerator, denominator, delay, period, 50 * late)
    most = loop.ms(kp, ti)
    result = command("tune", loop.files(folder, kp, ti), "--nominal", "--ms", most, "--threads", 1, "--force")
    pid = Rig.load(folder / "rig-tuned.toml").circuit.blocks["loop"].block
    assert loop.ms(pid.kp, pid.ti, pid.td) <= most, plant
    assert result["after"]["ms"]["loop"] == pytest.approx(loop.ms(pid.kp, pid.ti, pid.td), 2e-3)
    return loop.iae(pid.kp, pid.ti, pid.td) / loop.iae(kp, ti)


def fits(delay, period):
    return math.isclose(delay / period, round(delay / period))


@pytest.mark.long
def test_on_each_of_133_plants_the_tuned_pid_beats_simc_at_no_higher_ms(tmp_path):
    shares = {(plant["family"], plant["parameter"]): share_of_simc(plant, tmp_path) for plant in plants()}
    print(f"median {np.median([*shares.values()]):.3f}, worst {max(shares.values()):.3f}")
    assert len(shares) == 133
    assert {name: share for name, share in shares.items() if not share < 1} == {}
    assert np.median([*shares.values()]) <= 0.4
