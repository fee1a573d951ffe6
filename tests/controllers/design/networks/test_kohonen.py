import numpy as np
import pytest

from controllers.design.networks.kohonen import organised


def test_neighbours_on_the_map_stand_for_neighbouring_readings():
    angle = np.random.default_rng(0).uniform(0, 4, 2000)
    chain = organised(np.column_stack([np.cos(angle), np.sin(angle)]), (1, 12))
    steps = np.diff(np.unwrap(np.arctan2(chain[:, 1], chain[:, 0])))
    assert abs(np.sign(steps).sum()) == 11
    assert np.hypot(*chain.T) == pytest.approx(1, abs=0.02)
