import shlex

import pytest

from hil.errors import Mistake
from tests.support.in_process import command
from tests.support.tuning import short_oven


def test_a_campaign_gives_the_pass_rate_and_a_command_that_fails_again(tmp_path):
    scenario = short_oven(tmp_path, text='[[expect]]\neventually = "temp > 228"\nuntil = "200 s"')
    options = "--runs", 20, "--vary", "power=1000..9000", "--vary", "sensor_lag=50%", "--csv", tmp_path / "runs.csv"
    result = command("campaign", scenario, *options, "--threads", 1)
    assert result == command("campaign", scenario, *options, "--threads", 2)
    assert result["varied"] == {"emulator.power": [1000, 9000], "emulator.sensor_lag": [3, 9]}
    rows = [line.split(",") for line in (tmp_path / "runs.csv").read_text().splitlines()[1:]]
    assert sorted(int((float(row[1]) - 1000) // 400) for row in rows) == list(range(20))
    assert 0 < result["passed"] == sum(row[-2] == "1" for row in rows) < 20
    assert (result["status"], result["pass_rate"]) == (1, result["passed"] / 20)
    assert command("campaign", scenario, *options, "--require", 5 * result["passed"])["status"] == 0
    worst = result["worst"][0]
    assert float(worst["set"][0].partition("=")[2]) < 1800
    assert not command(*shlex.split(worst["command"])[1:])["passed"]


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ("powr=1..2", "Did you mean 'power'"),
        ("power=-5..5", "power: .*greater than"),
        ("door=10%", "no share"),
        ("power", "neither"),
    ],
)
def test_a_campaign_refuses_what_cannot_be_varied(tmp_path, vary, words):
    with pytest.raises(Mistake, match=words):
        command("campaign", short_oven(tmp_path), "--vary", vary)
