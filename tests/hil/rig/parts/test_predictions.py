import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.command import EXAMPLES
from tests.support.rigs import Simulated, scenario_file, step


def coupled(folder, changes=""):
    (folder / "rig.toml").write_text(f'extends = "{EXAMPLES}/shared-limit/coupled.toml"\n{changes}')
    return folder / "rig.toml"


@pytest.mark.parametrize("target", [120, 300])
def test_prediction_spares_a_neighbour_even_when_a_zone_saturates(tmp_path, target):
    upsets = []
    for changes in ("", 'outputs."{zone}_heat".source = "{zone}_loop"'):
        coupled(tmp_path, "setpoints.bottom_target.value = 140\n" + changes)
        run = Simulated(scenario_file(tmp_path, "40 min", step(1500, set=f"top_target = {target}")))
        upsets.append(np.abs(run["bottom_temp"][1500:] - 140).max())
    assert upsets[0] < upsets[1] / 20


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("gain = 0.4", "might never settle"),
        ("neighbours.side.gain = 1", "'side' is not one of the other zones"),
        ("gain = 0", "cannot be zero"),
    ],
)
def test_a_wrong_prediction_is_named(tmp_path, changes, message):
    with pytest.raises(Mistake, match=message):
        Rig.load(coupled(tmp_path, f"[predictions.ahead.zones.top]\n{changes}"))
