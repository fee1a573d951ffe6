"""The baseline's figures are from an independent simulation of the same equations."""

import pytest

from tests.support.furnace import scores

BASELINE = {
    "throughput": (3.2, 267),
    "mill-delay": (6.9, 541),
    "lean-gas": (14.7, 467),
    "cold-charge": (5.1, 347),
    "door": (24.1, 467),
    "ramp": (8.4, 563),
}


@pytest.mark.parametrize("case", BASELINE)
def test_the_baseline_gives_its_known_peak_and_iae(case):
    (worst, iae), score = BASELINE[case], scores("pi.toml")[case]
    assert score.worst == pytest.approx(worst, rel=0.15)
    assert score.iae == pytest.approx(iae, rel=0.10)
