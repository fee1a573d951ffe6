import numpy as np
import pytest
from scipy import integrate, signal

from plant_emulators.plant import PLANTS
from tests.support.bench import Bench, block


def plant(kind, period, **settings):
    return Bench({"p": block(kind, PLANTS, **settings)}, given=["u"], period=period)


@pytest.mark.parametrize(
    ("numerator", "denominator", "dead_time"),
    [
        ([2], [10, 1], 0),
        ([2], [10, 1], 1.37),
        ([-1, 1], [1, 3, 3, 1], 2),
        ([1], [1, 0.2, 0], 0.25),
        ([3, 1], [1, 1], 0.75),
    ],
)
def test_a_transfer_function_gives_scipys_step_response_whatever_its_dead_time(numerator, denominator, dead_time):
    settings = {"numerator": numerator, "denominator": denominator, "dead_time": f"{dead_time} s"}
    y = plant("transfer_function", 0.5, u="u", u_rest=30, y_rest=20, **settings).run(40, u=31)["p"]
    late = np.arange(40) * 0.5 - dead_time
    expected = [signal.step((numerator, denominator), T=[0, t])[1][-1] if t > 0 else 0 for t in late]
    assert y - 20 == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("period", [0.1, 10.0])
def test_the_oven_follows_its_heat_balance_at_any_period(period):
    def slopes(_, state):
        element, chamber, sensor = state
        flow = 60 * (element - chamber)
        lost = 2.5 * (chamber - 20) + 3e-10 * ((chamber + 273.15) ** 4 - 293.15**4)
        return (6000 - flow) / 600, (flow - lost) / 5000, (chamber - sensor) / 6

    times = [60, 600, 9000]
    expected = integrate.solve_ivp(slopes, (0, 9000), [20] * 3, t_eval=times, rtol=1e-9).y[2]
    temp = plant("oven", period, heat="u").run(round(9000 / period) + 1, u=100)["p.temp"]
    assert [temp[round(t / period)] for t in times] == pytest.approx(expected, abs=0.2)
    assert 1350 < temp[-1] < 1450
