import numpy as np
import pytest

from tests.support.bench import Bench, block
from tests.support.rigs import simulate, step

KEYS = 'pv = "temp", sp = "target", kp = 4, ti = "70 s"'
PID, EXPERT = (f"blocks.loop = {{ kind = {kind}, {KEYS} }}" for kind in ('"pid"', '"expert_control", small = 0.5'))


def bench(**settings):
    keys = {"pv": "pv", "sp": "sp", "kp": 2, "ti": "30 s", "small": 0.5} | settings
    plain = {key: keys[key] for key in ("pv", "sp", "kp", "ti", "td") if key in keys}
    return Bench({"c": block("expert_control", **keys), "pid": block("pid", **plain)}, given=["pv", "sp"])


def test_with_factors_of_one_it_is_the_pid():
    pair, readings = bench(td="2 s", rules=[{}]), np.cumsum(np.random.default_rng(0).normal(size=200))
    pair.run(2)
    rows = [pair.run(pv=pv, sp=n // 50) for n, pv in enumerate(readings)]
    assert [row["c"][0] for row in rows] == pytest.approx([row["pid"][0] for row in rows])


def test_the_first_rule_that_fits_the_errors_features_is_chosen():
    rules = [
        {"size": ["small"]},
        {"peak": ["large"]},
        {"sign": ["above"]},
        {"trend": ["growing"]},
        {"trend": ["rushing"]},
    ]
    chooser = bench(rules=rules)

    def through(start, end):
        return chooser.feed("c.rule", pv=np.linspace(start, end, 100))[-1]

    assert [through(0, 0), through(0, -8), through(-8, -8), through(-8, -2), through(-2, 3)] == [1, 4, 0, 5, 2]


def test_a_change_of_law_moves_the_result_by_no_step():
    rules = [{"size": ["large"], "proportional": 5.0}, {"size": ["medium"], "proportional": 0.0, "integral": 0.0}]
    results = np.array(bench(rules=rules).feed("c", pv=np.linspace(0, -10, 1001)))
    assert np.abs(np.diff(results)).max() < 0.2
    assert np.ptp(results[60:490]) == 0


def test_on_the_oven_it_rides_out_a_door_better_than_the_pi_with_its_gains(tmp_path):
    steps = step(0, set="target = 500") + step(1800, plant="door = 1") + step(2400, plant="door = 0")
    plain, expert = (simulate(tmp_path, "50 min", law, steps)["temp"] - 500 for law in (PID, EXPERT))
    assert np.abs(expert[18000:]).sum() < 0.8 * np.abs(plain[18000:]).sum()
    assert expert[:18000].max() < 1, "it has wound up"


def test_it_takes_over_from_manual_without_a_bump(tmp_path):
    steps = step(300, mode='loop = "loop", mode = "manual", output = 40') + step(
        400, mode='loop = "loop", mode = "auto"'
    )
    assert simulate(tmp_path, "7 min", EXPERT, steps).at("heat", 400) == pytest.approx(40, abs=1.5)


def test_a_rule_that_an_earlier_one_hides_is_refused():
    with pytest.raises(ValueError, match="rule 2 can never be chosen"):
        bench(rules=[{"size": ["large"]}, {"size": ["large"], "sign": ["above"]}])
