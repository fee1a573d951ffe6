import numpy as np
import pytest
from scipy import signal

from controllers.design.identification import evidence
from controllers.design.identification.arx import Orders
from controllers.design.identification.arx_fitting import check_seen, choose_orders, fit_arx, start_of
from controllers.design.identification.fitting import fit_process
from controllers.design.identification.gains import Gains, margins, simc
from controllers.design.identification.process import Process
from controllers.design.identification.study import study_process
from controllers.design.identification.trace import Unfit, recur
from tests.support.responses import noise, response, steps, trace, under_feedback

TIME = np.arange(600)
PLANTS = {
    "lag": Process(2, 7.3, 40),
    "falling": Process(-0.5, 0, 15),
    "mostly delay": Process(1, 31.5, 4),
    "two lags": Process(2, 4.5, 50, 400),
    "a double lag": Process(2, 4.5, 40, 400),
    "ringing": Process(3, 2.2, 4, 64),
    "integrating": Process(0.05, 6.4),
}


def answer(plant, u):
    return response([plant.gain], plant.denominator, plant.dead_time, u)


def numbers(process):
    return process.gain, process.dead_time, process.lag or 0, process.inertia


@pytest.mark.parametrize("name", PLANTS)
@pytest.mark.parametrize("start", ["at rest", "with a step at once", "in motion"])
def test_each_plant_is_found_however_its_log_starts(name, start):
    plant = PLANTS[name]
    u = 1.0 * (TIME > 0) if start == "with a step at once" else steps(600, 70)
    cut = 85 * (start == "in motion")
    found = study_process(trace(u[cut:], answer(plant, u)[cut:]), plant.form)
    assert numbers(found.model.process) == pytest.approx(numbers(plant), rel=0.01, abs=0.02)
    assert found.fit(found.held_back_rmse) > 99


def test_the_standard_errors_cover_what_noise_does():
    u, misses = 1.0 * (TIME > 30), []
    for seed in range(12):
        fit = fit_process(trace(u, answer(PLANTS["lag"], u) + noise(600, 0.05, seed)), "fopdt")
        misses.append((np.array(numbers(fit.process)[:3]) - (2, 7.3, 40)) / fit.doubts[:3])
    assert 0.3 < np.sqrt(np.mean(np.square(misses))) < 1.3


def test_a_first_order_fit_of_one_early_step_of_two_lags_keeps_the_gain():
    u = 1.0 * (TIME > 3)
    fit = study_process(trace(u, answer(PLANTS["two lags"], u) + noise(600, 0.002)), "fopdt").model
    assert (fit.process.gain, fit.process.time_scale) == pytest.approx((2, 54.5), rel=0.02)


def test_a_second_order_fit_of_a_single_lag_finds_that_lag():
    u = steps(600, 70)
    process = study_process(trace(u, answer(PLANTS["lag"], u) + noise(600, 0.01)), "sopdt").model.process
    assert (process.gain, process.time_scale) == pytest.approx((2, 47.3), rel=0.02)


def test_each_stretch_between_gaps_has_its_own_start():
    u = steps(1500, 90)
    log = trace(u, answer(PLANTS["lag"], u) + noise(1500, 0.01)).joined(
        [slice(0, 400), slice(560, 900), slice(1100, 1500)]
    )
    assert numbers(study_process(log, "fopdt").model.process) == pytest.approx((2, 7.3, 40, 0), rel=0.02)
    assert fit_arx(log, Orders(1, (2,), (8,)), start_of(log)).gains == pytest.approx([2], rel=0.02)


def test_a_long_log_of_a_quick_plant_is_not_averaged_away():
    u = np.sign(steps(60_000, 4))
    plant = Process(1.5, 2.5, 3)
    found = fit_process(trace(u, answer(plant, u) + noise(len(u), 0.05)), "fopdt")
    assert numbers(found.process) == pytest.approx(numbers(plant), rel=0.01)


def test_the_held_back_part_does_not_reach_the_model_that_it_judges():
    u = steps(600, 50)
    y = answer(PLANTS["lag"], u)
    y[trace(u, y).split() :] += 0.2
    found = study_process(trace(u, y), "fopdt")
    assert found.held_back_rmse == pytest.approx(0.2, rel=0.001)
    assert found.rmse < 0.15


def test_under_feedback_loads_do_not_bias_the_fit():
    log = under_feedback(steps(1500, 200), 0.3 * steps(1500, 330, 5), noise(1500, 0.01))
    found = study_process(log, "fopdt")
    assert found.closed
    assert numbers(found.model.process) == pytest.approx((2, 7, 40, 0), rel=0.08)
    assert fit_process(log, "fopdt", closed=False).process.gain != pytest.approx(2, rel=0.08)


def lag_with(u, extra, cut=0):
    return trace(u[cut:], (answer(PLANTS["lag"], u) + extra)[cut:])


POOR_LOGS = {
    "never changes": lambda: trace(np.zeros(600), noise(600, 1)),
    "too short": lambda: lag_with(1.0 * (TIME[:15] > 2), 0),
    "ends just after": lambda: lag_with(1.0 * (TIME > 595), 0),
    "does not stand out": lambda: lag_with(1.0 * (TIME > 30), noise(600, 4)),
    "noise and drift": lambda: trace(1.0 * (TIME > 200), np.cumsum(noise(600, 1))),
    "single wave": lambda: lag_with(np.sin(TIME / 15), noise(600, 0.02), 100),
    "never seen to settle": lambda: trace(1.0 * (TIME > 30), np.maximum(TIME - 35, 0) + noise(600, 0.5)),
    "steps of the setpoint": lambda: under_feedback(np.zeros(1500), steps(1500, 300), noise(1500, 0.005)),
}


@pytest.mark.parametrize("words", POOR_LOGS)
def test_a_log_that_cannot_bear_a_model_says_why(words):
    log = POOR_LOGS[words]()
    with pytest.raises(Unfit, match=words):
        evidence.check_movement(log, ["u"], "y")
        study_process(log, "fopdt")


def test_inputs_that_move_together_are_named():
    u = steps(600, 50)
    with pytest.raises(Unfit, match="fan only moves together with heat"):
        evidence.check_movement(trace([u, 3 - 2 * u], u), ["heat", "fan"], "temp")


def two_inputs(count=1200):
    u = np.array([steps(count, 9), steps(count, 23, 4)])
    a = [1, -1.5, 0.7]
    return u, signal.lfilter([0, 0, 0, 1, 0.5], a, u[0]) + signal.lfilter([0] * 11 + [-0.4], a, u[1])


def test_arx_is_exact_on_clean_data_that_starts_in_motion():
    u, y = two_inputs()
    model = fit_arx(trace(u[:, 100:], y[100:]), Orders(2, (2, 1), (3, 11)), "next")
    np.testing.assert_allclose(np.r_[model.a, *model.b], [1, -1.5, 0.7, 1, 0.5, -0.4], atol=1e-8)


def test_arx_finds_its_own_sizes_and_sensor_noise_does_not_bias_it():
    u, y = two_inputs()
    log = trace(u[:, 100:], y[100:] + noise(1100, 0.3))
    orders = choose_orders(log, None, (), (), start_of(log))
    model = fit_arx(log, orders, start_of(log))
    assert (*model.a, *model.gains) == pytest.approx((1, -1.5, 0.7, 7.5, -2), rel=0.03)
    assert fit_arx(log, orders, "next").a[2] != pytest.approx(0.7, rel=0.1)


def test_arx_refuses_delays_that_hide_the_only_step():
    with pytest.raises(Unfit, match="too little excitation"):
        check_seen(lag_with(1.0 * (TIME > 0), 0), Orders(1, (3,), (8,)))


@pytest.mark.parametrize("pole", [0.0, 0.9, 0.99999, 1.0, 0.6 + 0.7j])
def test_the_recursion_agrees_with_scipys_filter(pole):
    drive = noise(150_000, 1)
    np.testing.assert_allclose(recur(pole, drive), signal.lfilter([1], [1, -pole], drive), atol=1e-7)


def test_simc_leaves_its_textbook_margins():
    plant = Process(2, 10, 50)
    gains = simc(plant, 0.001)
    left = margins(plant, gains, 0.001)
    assert (gains.kp, gains.ti) == pytest.approx((1.25, 50), rel=0.001)
    assert (left.gain_margin, left.phase_margin, left.ms) == pytest.approx((3.14, 61.4, 1.59), rel=0.005)
    assert [margins(plant, Gains(factor * 1.25, 50), 0.001).stable for factor in (3.1, 3.2, -1)] == [True, False, False]


@pytest.mark.parametrize("name", PLANTS)
@pytest.mark.parametrize("derivative", [True, False])
def test_the_proposed_gains_are_robust_and_give_way_to_noise(name, derivative):
    gains = simc(PLANTS[name], 1.0, derivative)
    left = margins(PLANTS[name], gains, 1.0)
    assert left.stable and left.ms <= 1.75 and (derivative or not gains.td)
    assert abs(simc(PLANTS[name], 1.0, derivative, noise=1.0).kp) <= 0.05
