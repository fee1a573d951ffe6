"""Every gradient agrees with finite differences."""

import math

import numpy as np
import pytest

from controllers.design.networks import descents, slopes
from controllers.design.networks.descents import Cost
from controllers.design.networks.free_run import FreeFit, FreeRun
from controllers.design.networks.slopes import Fit, Sweep, weight_count
from controllers.execution.networks.model import layer_table
from controllers.execution.networks.passes import tanh
from tests.support.networks import signal

SHAPES = [([3, 2], False), ([6, 8, 1], False), ([5, 6, 3, 2], False), ([5, 6, 3, 2], True)]
SAMPLES = slopes.TILE + 30


def differences(function, at):
    return np.array([(function(at + step) - function(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))])


def made(sizes, linear_path, samples=SAMPLES):
    random, layers = np.random.default_rng(1), layer_table(sizes, linear_path)
    features, targets = (random.normal(size=(rows, samples)) for rows in (sizes[0], sizes[-1]))
    return Fit(layers, features, targets), random.normal(0, 0.4, weight_count(layers))


def test_tanh_is_the_c_librarys():
    for x in [*np.linspace(-25, 25, 2001), 1e-300, 1e300, -math.inf]:
        assert tanh(x) == pytest.approx(math.tanh(x), rel=1e-15, abs=0)
    assert math.isnan(tanh(math.nan))


def test_the_forward_pass_is_that_of_the_matrices():
    fit, weights = made([5, 6, 3, 2], True)
    first, second, last = (part.reshape(n, -1) for part, n in zip(np.split(weights, [36, 57]), (6, 3, 2), strict=True))
    x = fit.sweep.features
    h1 = np.tanh(first[:, :1] + first[:, 1:] @ x)
    h2 = np.tanh(second[:, :1] + second[:, 1:] @ h1)
    assert np.allclose(fit.sweep.results(weights), last[:, :1] + last[:, 1:] @ np.vstack([x, h1, h2]), atol=1e-13)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_gradient_with_decay(shape):
    fit, weights = made(*shape)
    cost = Cost(fit, np.linspace(0, 0.1, len(weights)), np.ones(len(weights), bool))
    for value, gradient in (cost.gradient(weights), cost.curvature(weights)[:2]):
        assert value == pytest.approx(cost.value(weights))
        assert gradient == pytest.approx(differences(cost.value, weights), abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_curvature_is_the_square_of_the_jacobian(shape):
    fit, weights = made(*shape)
    jacobian = differences(lambda w: fit.sweep.results(w).ravel(), weights)
    assert np.allclose(fit.curvature(weights)[2], 2 * jacobian @ jacobian.T / fit.targets.size, atol=1e-5)


def test_a_long_logs_gradient_takes_all_samples_and_its_curvature_is_near():
    fit, weights = made([3, 2, 1], False, 2 * slopes.CURVATURE_SAMPLES)
    _, gradient, curvature = fit.curvature(weights)
    jacobian = differences(lambda w: fit.sweep.results(w).ravel(), weights)
    assert gradient == pytest.approx(differences(fit.error, weights), abs=1e-7)
    assert np.allclose(curvature, 2 * jacobian @ jacobian.T / fit.targets.size, atol=0.05)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_slopes_by_the_inputs(shape):
    fit, weights = made(*shape, samples=1)
    sweep, ((_, units),) = fit.sweep, fit.sweep.tiles(weights)
    wanted = differences(lambda x: Sweep(sweep.layers, x[:, None]).results(weights)[0, 0], sweep.features[:, 0])
    assert sweep.jacobian(weights, units, 0)[1][: len(wanted), 0] == pytest.approx(wanted, abs=1e-8)


@pytest.mark.long
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_step_of_the_compiled_back_propagation_goes_down_the_gradient(shape):
    fit, weights = made(*shape, samples=7)
    cost = Cost(fit, np.full(len(weights), 0.01), np.ones(len(weights), bool))
    moved = next(descents.back_propagation(cost, weights, 1e-3, 0.9, 7, np.random.default_rng(0)))
    assert (weights - moved) / 1e-3 == pytest.approx(differences(cost.value, weights), abs=1e-7)


@pytest.mark.parametrize("horizon", [None, 1, 25])
def test_the_gradient_through_time_of_a_free_run(horizon):
    table, weights = made([5, 4, 1], True)
    rows = np.r_[0:200, 210 : SAMPLES + 10]
    run = FreeRun(table.sweep.layers, table.sweep.features, signal("y", [1, 3]), rows, horizon)
    fit, weights = FreeFit(run, table.targets[0], rows % 3 > 0), weights / 2
    jacobian = differences(lambda w: run.results(w) * fit.shares, weights)
    for gradient in (fit.gradient(weights)[1], fit.curvature(weights)[1]):
        assert gradient == pytest.approx(differences(fit.error, weights), abs=1e-7)
    assert np.allclose(fit.curvature(weights)[2], 2 * jacobian @ jacobian.T, atol=1e-6)
    assert np.allclose(run.results(weights), table.sweep.results(weights)[0]) == (horizon == 1)
