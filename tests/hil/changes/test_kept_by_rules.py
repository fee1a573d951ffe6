"""A setpoint that a rule with `keep` is still moving, through a swap."""

import numpy as np
import pytest

FALLING = 'rules.falling = { when = "temp > 100", set.target = "target - time", keep = true }\n'


def test_it_goes_on_as_it_would_have(start):
    rig = start(FALLING)
    rig.scans(100)
    rig.apply(FALLING + "blocks.loop.kp = 3")
    assert rig["target"] == pytest.approx(200 - rig["time"])


def test_it_stays_where_it_is_once_the_rule_is_gone(start):
    rig = start(FALLING)
    before = rig.scans(100, "target")[-1]
    rig.apply("")
    assert np.array(rig.scans(3, "target")) == pytest.approx(before, abs=0.5)
