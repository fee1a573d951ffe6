import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.rigs import oven, simulate, step
from tests.support.zones import lag, output, played, rule, setpoints

RETUNER = 'retuning.r = { loop = "loop", kp = [0.1, 30], ti = ["20 s", "1000 s"], band = 0.2, settle = "300 s" }\n'
ULTIMATE = 8.2
"""The gain at which 2 exp(-10 s) / (100 s + 1) oscillates."""


def loop(folder, kp, ti, steps="", load="0", retuner=RETUNER):
    text = setpoints(t=80, on=1) + lag("y", f"u + {load}", 2, 100, 10) + output("u", 0, "loop") + retuner
    return played(
        folder, "5 h", text + f'blocks.loop = {{ kind = "pid", pv = "y", sp = "t", kp = {kp}, ti = "{ti} s" }}', steps
    )


def test_an_unstable_loop_is_calmed_and_each_change_is_told(tmp_path):
    run = loop(tmp_path, 25, 80)
    assert ULTIMATE / 4 < run["r.kp"][-1] < ULTIMATE
    assert np.abs(run["y"][3000:] - 80).max() < 0.2
    assert run.told("retune")[0].startswith("loop oscillates by") and run.told("retune")[0].endswith("kp 25 -> 17.5")
    assert len(run.told("retune")) == np.count_nonzero(np.diff(run["r.kp"]))


def test_the_gains_never_leave_their_bounds_and_an_alarm_says_that_they_did_not_suffice(tmp_path):
    run = loop(tmp_path, 25, 80, retuner=RETUNER.replace("0.1, 30", "12, 30"))
    assert run["r.kp"].min() == 12
    assert run.alarms == ["loop keeps swinging, and retuning does not stop it"]


def test_a_sluggish_loop_is_quickened(tmp_path):
    steps = "".join(step(2000 * n, set=f"t = {80 + 20 * (n % 2)}") for n in range(1, 9))
    retuned, fixed = (loop(tmp_path, 0.2, 400, steps, retuner=text) for text in (RETUNER, ""))
    assert np.abs(retuned["y"] - 80)[16000:].sum() < np.abs(fixed["y"] - 80)[16000:].sum() / 3
    assert "is sluggish" in retuned.told("retune")[0]


def test_a_well_tuned_loop_is_left_alone(tmp_path):
    assert (
        loop(tmp_path, 2.5, 80, "".join(step(200 * n, set=f"t = {80 + n % 2 * 9}") for n in range(1, 60))).told(
            "retune"
        )
        == []
    )


def test_noise_far_wider_than_the_band_changes_nothing(tmp_path):
    changes = RETUNER.replace("300 s", "30 min") + "emulator.noise = 2\n"
    assert simulate(tmp_path, "3 h", changes).told("retune") == []


@pytest.mark.parametrize(("size", "period"), [(15, 30), (15, 60), (15, 200), (70, 100)])
def test_a_cycle_from_outside_does_not_detune_the_loop_for_ever(tmp_path, size, period):
    run = loop(tmp_path, 2.5, 80, step(14000, set="on = 0"), f"on * {size} * sin(2 * pi * time / {period})")
    assert np.ptp(run["r.kp"][2500:14000]) == 0
    assert (run.at("r", 13999), run["r"][-1], run["r.kp"][-1], run["r.ti"][-1]) == (4, 0, 2.5, 80)
    assert any("Look for a cause outside the loop" in text for text in run.told("retune"))


def test_saturation_is_told_and_changes_nothing(tmp_path):
    [text] = loop(tmp_path, 2.5, 80, step(3000, set="t = 300")).told("retune")
    assert text.endswith("held at a limit, which no gain would mend: the gains stay")


def test_a_loop_in_manual_is_not_judged(tmp_path):
    assert loop(tmp_path, 2.5, 80, step(1000, mode='loop = "loop", mode = "manual", output = 10')).told("retune") == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (RETUNER.replace('"loop"', '"lop"'), "there is no PID 'lop'"),
        (RETUNER.replace("0.1, 30", "5, 30"), "around the 2 of loop"),
        (RETUNER + 'blocks.loop.kp = "target / 100"', "give loop a number for kp"),
        (RETUNER + RETUNER.replace("retuning.r", "retuning.s"), "retunes it already"),
        (RETUNER + rule("a", "temp > 5", "set.loop.kp = 3"), "sets loop.kp too"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, changes, message):
    with pytest.raises(Mistake, match=message):
        Rig.load(oven(tmp_path, changes))
