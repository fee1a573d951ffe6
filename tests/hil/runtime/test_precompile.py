import pytest

from hil.rig.source import Source
from hil.runtime import pipe
from tests.support.command import PATIENCE
from tests.support.rigs import oven


@pytest.mark.long
def test_a_compiler_whose_supervisor_has_died_ends_without_a_word(tmp_path, capfd):
    child, end = pipe.spawn("hil.runtime.precompile", Source(oven(tmp_path)).packed())
    end.close()
    assert (child.wait(PATIENCE), capfd.readouterr().err) == (1, "")
