import pytest

from hil.commands.task import Plan
from hil.consulting import consult_here
from hil.errors import Failure
from tests.support.command import EXAMPLES
from tests.support.rigs import Simulated, scenario_file


def test_a_viewers_plan_that_fails_raises_no_alarm(tmp_path):
    panel = Simulated(scenario_file(tmp_path, "10 ms", rig=EXAMPLES / "pendulum" / "rig.toml")).panel
    panel.consult, before = lambda *_: consult_here("builtins:int", "x"), panel.annunciator.texts()
    with pytest.raises(Failure, match="could not be planned"):
        panel.obey(Plan(name="balance")).result()
    assert panel.annunciator.texts() == before
