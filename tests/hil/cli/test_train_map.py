import numpy as np
import pytest

from hil.errors import Mistake
from tests.support.bench import Bench, block
from tests.support.networks import log_file, train

CENTRES = np.array([[100.0, 0.1], [500.0, 0.9], [900.0, 0.2]])
BOTH = "--input temp --input flow"


@pytest.fixture
def log(tmp_path):
    kinds = np.arange(3000) // 50 % 3
    temp, flow = (CENTRES[kinds] + np.random.default_rng(0).normal(0, [15, 0.02], (3000, 2))).T
    return log_file(tmp_path / "duty.csv", time=np.arange(3000), temp=temp, flow=flow, kind=kinds)


def recogniser(log, **keys):
    return Bench({"state": block("map", file=log.with_suffix(".json"), **keys)}, ["temp", "flow"])


def test_named_states_are_recognised_in_new_readings_and_what_lies_between_them_is_unseen(log):
    result = train("map", log, f"{BOTH} --state 'cold = time < 50' --state 'busy = kind == 1' --state 'hot=kind == 2'")
    assert result["held_back"]["agreement"] == 1 and result["warnings"] == []
    bench, random = recogniser(log), np.random.default_rng(1)
    for centre, name in zip(CENTRES, ("cold", "busy", "hot"), strict=True):
        temp, flow = (centre + random.normal(0, [15, 0.02], (300, 2))).T
        assert np.mean(bench.feed(f"state.{name}", temp=temp, flow=flow)) > 0.98
    for temp, flow in [*(CENTRES[1:] + CENTRES[:-1]) / 2, (100, 0.9), (2000, 0.2), (1e300, 0)]:
        now = bench.run(temp=temp, flow=flow)
        assert [now[name][0] for name in ("state", "state.unseen", "state.cold")] == [0, 1, 0]


def test_without_names_it_finds_the_states_and_a_change_can_wait_to_be_confirmed(log):
    states = train("map", log, f"{BOTH} --groups 3")["states"]
    assert np.allclose([list(state["means"].values()) for state in states.values()], CENTRES, rtol=0.02)
    temp, flow = CENTRES[[0, 1, 1, 0, 2, 2, 2, 2]].T
    assert recogniser(log, confirm="0.2 s").feed("state", temp=temp, flow=flow) == [1, 1, 1, 1, 1, 1, 3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--size 100x100", "does not suit 3,000 rows"),
        ("--size big", "write rows and columns"),
        ("--state 'kind == 1'", "write a name of its own and a condition"),
        ("--state 'unseen = kind == 1'", "cannot name a state"),
        ("--state 'a = kind == 7'", "no row is in the state a"),
        ("--state 'a = time == 60' --state 'b = kind >= 0'", "no unit stands for a"),
        ("--state 'a = kind' --groups 2", "one of the two"),
        ("--size 1x2 --groups 3", "fewer states"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(log, options, message):
    with pytest.raises(Mistake, match=message):
        train("map", log, f"{BOTH} {options}")
