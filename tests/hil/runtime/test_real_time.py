"""What a running rig has asked of the operating system."""

import os
import resource
from pathlib import Path

import pytest

from tests.support.command import Running
from tests.support.rigs import oven

pytestmark = pytest.mark.long
CORES = os.sched_getaffinity(0)


def cores_of(process):
    return {frozenset(os.sched_getaffinity(int(thread.name))) for thread in Path(f"/proc/{process}/task").iterdir()}


@pytest.mark.skipif(len(CORES) < 2, reason="there is no core to spare")
@pytest.mark.parametrize(("period", "spared"), [("10 ms", {max(CORES)}), ("100 ms", set())])
def test_only_a_fast_rigs_supervisor_leaves_a_core_to_the_scan_and_the_kernel(tmp_path, period, spared):
    with Running(oven(tmp_path, f'rig.period = "{period}"'), tmp_path / "data", "--emulate") as run:
        processes = run.until()["processes"]
        assert cores_of(processes["supervisor"]) == {frozenset(CORES - spared)}
        assert cores_of(processes["scan"]) == cores_of(processes["emulator"]) == {frozenset(CORES)}


@pytest.mark.skipif(
    os.geteuid() != 0 and resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY,
    reason="this user may not lock memory",
)
def test_the_scan_keeps_its_code_in_memory(tmp_path):
    with Running(oven(tmp_path), tmp_path / "data", "--emulate") as run:
        facts = Path(f"/proc/{run.until()['processes']['scan']}/status").read_text().split()
        assert int(facts[facts.index("VmLck:") + 1]) > 50_000
