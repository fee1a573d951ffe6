"""What a reading has done while it was bad is not taken for one scan's change."""

import math

import numpy as np
import pytest

from tests.support.bench import Bench, block
from tests.support.zones import output, played, rule, setpoints

LOOP = {"pv": "pv", "sp": 0.0, "kp": 2, "ti": "1000 h", "td": "2 s"}
BLOCKS = {
    "pid": LOOP,
    "expert_control": LOOP | {"small": 0.5, "rules": [{}]},
    "derivative": {"input": "pv", "filter": "0.2 s"},
}


@pytest.mark.parametrize("kind", BLOCKS)
def test_a_slope_goes_on_as_it_was(kind):
    ramp = np.arange(100) * 0.1
    broken = np.where((ramp > 6) & (ramp < 8), math.nan, ramp)
    whole, resumed = (Bench({"y": block(kind, **BLOCKS[kind])}, given=["pv"]).feed("y", pv=pv) for pv in (ramp, broken))
    assert resumed[80:] == pytest.approx(whole[80:], abs=1e-3)


# The reading is bad from 60 s to 120 s, and is then 3 higher. At 50 the loop has no error.
MENDED = """
blocks.temp = { kind = "expression", value = "47 if time < 60 else 50 + sqrt(time - 120) * 0" }
blocks.loop = { kind = "pid", pv = "temp", sp = "target", kp = 2, ti = "10 min", td = "60 s" }
"""
SOURCES = {
    "the output's": output("heat", 0, "loop"),
    "its own": output("heat", 0, "soft") + 'blocks.soft = { kind = "lag", input = "loop", time_constant = "1 s" }\n',
}


@pytest.mark.parametrize("hand", SOURCES)
def test_a_loop_that_is_given_back_when_its_sensor_is_mended_does_not_swing(tmp_path, hand):
    by_hand = rule("blind", "time > 50 and time < 121", "output.loop = 20")
    heat = played(tmp_path, "3 min", MENDED + setpoints(target=50) + SOURCES[hand] + by_hand)["heat"]
    assert heat[119:] == pytest.approx(20, abs=0.1)
