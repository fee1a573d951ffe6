import numpy as np
import pytest

from hil.errors import Mistake
from tests.support.rigs import simulate, step


def ramp(at, over, **tables):
    return f'{step(at, **tables)}over = "{over} s"\n'


def test_a_ramp_runs_straight_from_the_last_value_to_its_end(tmp_path):
    steps = ramp(30, 10, set="target = 100") + ramp(10, 20, set="target = 320", plant="door = 1")
    run = simulate(tmp_path, "50 s", steps=steps)
    assert run["target"] == pytest.approx(np.interp(run["time"], [10, 30, 40], [200, 320, 100]), abs=1)
    assert run["plant.door"] == pytest.approx(np.interp(run["time"], [10, 30], [0, 1]), abs=0.01)
    assert (run.at("target", 10), run.at("target", 30), run.at("target", 40)) == (200, 320, 100)


@pytest.mark.parametrize(
    ("changes", "steps", "message"),
    [
        ("", ramp(1, 9, set="target = 300") + step(5, set="target = 0"), "target is on a ramp until 10 s"),
        ("", ramp(1, 9, command="disarm"), "there is nothing to ramp"),
        ("", ramp(1, 9, set="target = 5000"), "5000"),
        ('[setpoints.target]\ntrack = "temp"', ramp(1, 9, set="target = 300"), "its ramp has no start"),
    ],
)
def test_a_ramp_that_cannot_be_played_is_refused(tmp_path, changes, steps, message):
    with pytest.raises(Mistake, match=message):
        simulate(tmp_path, "20 s", changes, steps)
