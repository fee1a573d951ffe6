import asyncio
import contextlib

import pytest

from hil.commands.mode import Mode
from hil.rig.rig import Rig
from hil.runtime.lockstep import LockStepLoop
from hil.testing.stand import Stand
from tests.support.rigs import oven
from tests.support.swapping import WARM, Swapped


@pytest.fixture
def start(tmp_path):
    with asyncio.Runner(loop_factory=LockStepLoop) as runner:
        stack = contextlib.AsyncExitStack()

        def started(text="", arm=True):
            stand = Stand(Rig.load(oven(tmp_path, WARM + text)), None, tmp_path)
            runner.run(stack.enter_async_context(stand.running()))
            # A stand records one version only.
            stand._recorder.journal = lambda *_: None
            rig = Swapped(tmp_path, runner, stand)
            if arm:
                rig.wait(stand.run.obey("arm"))
                rig.obey(Mode(loop="heat", mode="manual", output=40))
                rig.scans(3)
                rig.obey(Mode(loop="heat", mode="auto"))
            rig.scans(3)
            return rig

        yield started
        runner.run(stack.aclose())
