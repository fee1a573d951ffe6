import math
import os
import subprocess
import sys

import numpy as np
import pytest

from controllers.execution import kinds
from controllers.execution.compiler.kernels import CompileError
from tests.support.bench import Bench, block

USERS = """
import numpy as np
from hil import Block, Input, State

class Settings(Block):
    index: Input
    results = ("item", "calls")

    def memory(self, period):
        return {"items": State([10, 20, 30]), "count": State()}

def step(b, dt):
    b.count += 1
    b.item = b.items[int(b.index)]
    b.calls = b.count
"""


def users_block(tmp_path, text):
    return kinds.users_kind(tmp_path / "mine.py", text)(index="u")


def loop(lanes=1, **more):
    blocks = {
        "y": block("lag", input="late", time_constant="4 s"),
        "late": block("dead_time", input="loop", delay="1 s"),
        "loop": block("pid", pv="0 if bad(previous(y)) else previous(y)", sp="u", kp=2, ti="4 s", **more),
    }
    return Bench(blocks, given=["u"], lanes=lanes)


def test_each_lane_runs_as_it_would_alone():
    setpoints = np.linspace(-1, 5, 64)
    setpoints[7] = math.nan
    together = loop(lanes=64)
    together.run(200, u=setpoints)
    for lane in (0, 7, 8, 63):
        alone = loop()
        alone.run(200, u=setpoints[lane])
        assert alone.engine.arena[0].tobytes() == together.engine.arena[lane].tobytes()


def test_a_copy_of_the_arena_is_a_whole_snapshot():
    first, second = loop(), loop()
    first.run(37, u=1)
    second.engine.arena[:] = first.engine.arena
    assert first.run(50)["y"].tobytes() == second.run(50)["y"].tobytes()


def test_a_slow_block_holds_between_its_turns_and_is_told_the_time_that_has_passed():
    bench = Bench({"y": block("pid", pv=0, sp=1, kp=1, ti="1 s", every="0.5 s")})
    assert list(bench.run(11)["y"]) == [1] * 5 + [1.5] * 5 + [2]
    assert bench.run(ticks=10)["y"][0] == 3


def test_a_users_block_that_reads_past_an_array_gives_bad_results(tmp_path):
    bench = Bench({"mine": users_block(tmp_path, USERS)}, given=["u"])
    assert bench.feed("mine.item", u=[1, 3, 2]) == pytest.approx([20, math.nan, 30], nan_ok=True)
    assert bench.feed("mine.calls", u=[math.nan, 0]) == pytest.approx([math.nan, 4], nan_ok=True)


def test_a_users_block_that_cannot_compile_is_named_with_its_line(tmp_path):
    with pytest.raises(CompileError, match=r"mine\.py, line 15: .*no field 'cuont'"):
        Bench({"mine": users_block(tmp_path, USERS.replace("= b.count", "= b.cuont"))}, given=["u"])


RUN = """
import sys
from pathlib import Path
from controllers.execution import kinds
from controllers.execution.compiler import kernels
from tests.support.bench import Bench
text = '''
from hil import Block, Input
from shared_law import law
class Settings(Block):
    input: Input
    table: list[float]
def step(b, dt):
    b.out = law(b.input) + b.table[-1]
'''
mine = kinds.users_kind(Path("mine.py"), text)(input=sys.argv[1], table=[0.0] * int(sys.argv[2]))
print(Bench({"y": mine}).run()["y"][0], "mine" in kernels.compiled)
"""


@pytest.mark.long
def test_a_changed_rig_compiles_nothing_and_a_changed_helper_in_another_file_is_never_stale(tmp_path, request):
    def run(factor, *arguments):
        (tmp_path / "shared_law.py").write_text(f"FACTOR = {factor}\ndef law(x):\n    return FACTOR * x\n")
        path = f"{tmp_path}:{request.config.rootpath}"
        environment = os.environ | {"PYTHONPATH": path, "XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", RUN, *arguments], env=environment, text=True)

    assert run(2, "1 + 2", "1").split() == ["6.0", "True"]
    assert run(2, "max(4, sqrt(2))", "50").split() == ["8.0", "False"]
    assert run(3, "1 + 2", "1").split() == ["9.0", "True"]


def test_a_step_that_returns_its_result_is_refused(tmp_path):
    text = "from hil import Block\nclass Settings(Block): pass\ndef step(b, dt):\n    if b.first:\n        return%s\n"
    assert kinds.users_kind(tmp_path / "mine.py", text % "")
    with pytest.raises(ValueError, match=r"mine\.py, line 5: a returned value is lost"):
        kinds.users_kind(tmp_path / "mine.py", text % " 1")
