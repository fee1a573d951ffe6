import numpy as np
import pytest

from tests.support.rigs import simulate


def test_noise_is_normal_and_depends_only_on_seed_signal_and_step(tmp_path):
    def noise(changes=""):
        fine = 'inputs.temp = { type = "float64", scale = 1, invalid = [] }\nemulator.noise.temp = 0.5\n'
        run = simulate(tmp_path, "1 h", fine + changes)
        return run["temp"] - run["plant.temp"]

    first = noise()
    assert (first.mean(), first.std(), np.mean(abs(first) > 1)) == pytest.approx((0, 0.5, 0.0455), abs=0.006)
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02
    assert noise("blocks.loop.kp = 5") == pytest.approx(first, abs=1e-9)
    assert abs(np.corrcoef(first, noise("emulator.seed = 1"))[0, 1]) < 0.02


def test_a_reading_has_the_resolution_of_its_sensor(tmp_path):
    temp = simulate(tmp_path, "5 min", "emulator.resolution.temp = 2.5")["temp"]
    assert set(temp % 2.5) == {0} and len(set(temp)) > 20
