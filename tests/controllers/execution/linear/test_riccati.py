import numpy as np
import pytest
from scipy import linalg, signal

from controllers.execution.linear.riccati import NoGain, riccati, sampled


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 9), rng.integers(1, 4)
    q, r = rng.normal(size=(n, rng.integers(1, n + 1))), rng.normal(size=(m, m))
    a, b = rng.normal(size=(n, n)), rng.normal(size=(n, m))
    return a, b, q @ q.T * 10.0 ** rng.integers(-3, 5), r @ r.T + 0.1 * np.eye(m)


@pytest.mark.parametrize("period", [None, 1e-3, 0.3])
def test_solutions_agree_with_scipy(period):
    for seed in range(100):
        a, b, q, r = random_problem(seed)
        if period:
            a, b = sampled(a, b, period)
        theirs = (linalg.solve_discrete_are if period else linalg.solve_continuous_are)(a, b, q, r)
        assert np.abs(riccati(a, b, q, r, bool(period)) - theirs).max() < 1e-5 * np.abs(theirs).max(), seed


@pytest.mark.parametrize("period", [1e-4, 0.1, 10])
def test_sampling_agrees_with_scipy(period):
    a, b, *_ = random_problem(3)
    theirs = signal.cont2discrete((a, b, a, b), period)[:2]
    for ours, their in zip(sampled(a, b, period), theirs, strict=True):
        assert np.abs(ours - their).max() < 1e-11 * np.abs(their).max()


def test_a_delay_with_its_singular_matrix_and_an_unstable_mode_with_no_cost_are_solved():
    a, b, q, r = np.array([[2.0, 1], [0, 0]]), np.array([[0.0], [1]]), np.zeros((2, 2)), np.eye(1)
    assert riccati(a, b, q, r, True) == pytest.approx(linalg.solve_discrete_are(a, b, q, r))


@pytest.mark.parametrize("discrete", [False, True])
def test_a_hidden_unreachable_mode_is_refused_unless_it_decays(discrete):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        turn = np.linalg.qr(rng.normal(size=(4, 4)))[0]
        for pole in (0.7, 0.0, -0.7):
            a = rng.normal(size=(4, 4))
            a[3] = [0, 0, 0, pole]
            a, b = turn @ a @ turn.T, turn @ np.array([[1.0], [2], [-1], [0]])
            problem = (*(sampled(a, b, 0.05) if discrete else (a, b)), np.eye(4), np.eye(1), discrete)
            if pole < 0:
                assert np.linalg.eigvalsh(riccati(*problem)).min() > 0
                continue
            with pytest.raises(NoGain) as refusal:
                riccati(*problem)
            assert refusal.value.unreachable
            assert float(refusal.value.pole) == pytest.approx(np.exp(0.05 * pole) if discrete else pole, abs=1e-5)
