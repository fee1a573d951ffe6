import signal

import pytest

from tests.support.command import Running, emulating, until
from tests.support.rigs import oven

NETWORK = 'inputs = ["target"], ranges = [[0, 1200]], limits = [0, 100], rate = 0.001'
LEARNERS = f"""
[rig]
period = "20 ms"
[blocks]
one = {{ kind = "rbf_supervisory", feedback = "1", {NETWORK} }}
two = {{ kind = "rbf_model_reference", pv = "temp", model = "target", {NETWORK} }}
three = {{ kind = "rbf_self_tuning", pv = "200", sp = "201", gains = [0.1, 1], {NETWORK} }}
"""
RESULTS = ("one.network", "two", "three")


def readings(status):
    return [status["signals"][name]["value"] for name in RESULTS]


@pytest.mark.long
def test_each_learner_and_the_last_setpoint_are_back_after_a_kill(tmp_path):
    rig, data = oven(tmp_path, LEARNERS), tmp_path / "data"
    with emulating(rig) as (_, urls):
        options = ("--set", f"devices.plc.url={urls['plc']}", "--set", "devices.plc.grace=5 s")
        with Running(rig, data, *options) as run:
            run.until()
            run.command("set", name="target", value=310)
            fresh = readings(run.until(lambda s: s["signals"]["target"]["value"] == 310 and None not in readings(s)))
            run.command("arm")
            run.until(lambda status: all(a != b for a, b in zip(readings(status), fresh, strict=True)))
            run.command("disarm")
            learned = readings(run.later(3))
            run.signal("scan", signal.SIGKILL)
            run.signal("supervisor", signal.SIGKILL)
        with Running(rig, data, *options) as run:
            status = run.until(lambda status: None not in readings(status))
            assert readings(status) == learned != fresh
            assert status["signals"]["target"]["value"] == 310
        edits = ("--set", "setpoints.target.value=150", "--set", "blocks.one.nodes=7")
        with Running(rig, data, *options, *edits) as run:
            status = run.until(lambda status: None not in readings(status))
            assert (status["signals"]["target"]["value"], readings(status)[0]) == (150, 0)
            until(lambda: "one learns anew" in run.log and "not at its last 310" in run.log)
    with Running(rig, data, "--emulate") as run:
        assert run.until()["signals"]["target"]["value"] == 200
