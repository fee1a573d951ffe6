import numpy as np
import pytest

from tests.support.bench import Bench, block
from tests.support.rigs import simulate


def excited(scans, **keys):
    keys = {"limits": [20, 70], "hold": ["0.3 s", "1.5 s"]} | keys
    return Bench({"e": block("excitation", run="on", **keys)}, ["on"]).run(scans, on=1)["e"]


def test_steps_cover_the_range_within_their_limits_and_follow_the_seed():
    levels = excited(20_000, largest_step=15.0)
    moves = np.flatnonzero(np.diff(levels))
    assert 20 <= levels.min() < 21 and 69 < levels.max() <= 70
    assert 14 < abs(np.diff(levels)).max() <= 15
    assert (np.diff(moves).min(), np.diff(moves).max()) == (4, 15)
    assert np.array_equal(excited(500), excited(500)) and not np.array_equal(excited(500), excited(500, seed=1))


@pytest.mark.parametrize("bits", range(2, 17))
def test_a_prbs_has_the_flat_autocorrelation_of_a_longest_sequence(bits):
    length = 2**bits - 1
    signs = excited(length + 5, pattern="prbs", limits=[-1, 1], hold=["0.1 s", f"{bits / 10} s"])[5:]
    assert np.fft.irfft(abs(np.fft.rfft(signs)) ** 2, length) == pytest.approx([length] + [-1] * (length - 1))


def test_the_excitation_starts_from_the_value_that_it_takes_over(tmp_path):
    keys = 'blocks.loop = { kind = "excitation", limits = [40, 60], hold = ["5 s", "9 s"] }\n'
    run = simulate(tmp_path, "30 s", keys + 'outputs.heat.source = "loop if time > 10 else 33"')
    assert set(run["heat"][20:149]) == {33}
    assert 40 <= run.at("heat", 16) <= 60
