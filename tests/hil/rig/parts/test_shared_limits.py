import numpy as np
import pytest
from scipy.optimize import minimize

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.rigs import step
from tests.support.zones import lag, output, played, rig_file, setpoints


def central(cost, slope, draw, limit, bounds):
    fits = {"type": "ineq", "fun": lambda u: limit - draw @ u, "jac": lambda u: -draw}
    start = np.array([low for low, _ in bounds], float)
    scale = cost(start)
    found = minimize(
        lambda u: cost(u) / scale,
        start,
        jac=lambda u: slope(u) / scale,
        bounds=bounds,
        constraints=fits,
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert found.success
    return found.x


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(n, marks=pytest.mark.long) for n in range(8, 40))])
def test_the_shares_cost_within_1_percent_of_the_central_optimum(tmp_path, seed):
    random = np.random.default_rng(seed)
    count = random.integers(2, 25)
    demand, draw, weight = (
        random.uniform(0, 130, count),
        random.uniform(0.2, 5, count),
        10 ** random.uniform(-1, 1, count),
    )
    low, high = random.uniform(0, 15, count), random.uniform(60, 100, count)
    limit = draw @ low + random.uniform(0.05, 0.95) * draw @ (demand.clip(low, high) - low)
    text = f"shared_limits.gas.limit = {limit}\n"
    for i in range(count):
        keys = f"demand = {demand[i]}, draw = {draw[i]}, weight = {weight[i]}, range = [{low[i]}, {high[i]}]"
        text += f"shared_limits.gas.zones.z{i} = {{ {keys} }}\n" + output(f"u{i}", i, f"gas.z{i}")
    run = played(tmp_path, "15 s", text)
    given = np.array([run[f"u{i}"] for i in range(count)])

    def cost(u):
        return weight @ (demand - u) ** 2

    def best(room):
        return central(cost, lambda u: 2 * weight * (u - demand), draw, room, list(zip(low, high, strict=True)))

    assert cost(given[:, -1]) == pytest.approx(cost(best(limit)), rel=0.01)
    half_counts = 0.005 * draw.sum()
    shares = np.array([run[f"gas.z{i}"][-1] for i in range(count)])
    assert cost(shares) == pytest.approx(cost(best(limit - half_counts)), rel=1e-6)
    assert (draw @ given).max() <= limit


GAIN, DRAW, TARGET, CARE = np.array([[12, 15, 20], [2.6, 2.4, 0.8], [900, 1100, 1250], [1, 2, 5]])


def three_loops(more=("", "", "")):
    text = setpoints(most=580, fault=0) + 'shared_limits.gas.limit = "most"\n'
    for i, kp in enumerate([0.2, 0.3, 0.1]):
        pv = f"y{i}" if i else "y0 + 0 * sqrt(-fault)"
        text += lag(f"y{i}", f"u{i}", GAIN[i], 100, 5) + output(f"u{i}", i, f"gas.z{i}", more=more[i])
        text += f'blocks.loop{i} = {{ kind = "pid", pv = "{pv}", sp = "t{i}", kp = {kp}, ti = "100 s" }}\n'
        keys = f'demand = "loop{i}", draw = {DRAW[i]}, weight = {CARE[i] * GAIN[i] / kp}'
        text += f"shared_limits.gas.zones.z{i} = {{ {keys} }}\n" + setpoints(**{f"t{i}": TARGET[i]})
    return text


def drawn(run):
    return DRAW @ [run[f"u{i}"] for i in range(3)]


def test_closed_loops_settle_within_1_percent_of_the_central_optimum_and_do_not_wind_up(tmp_path):
    run = played(tmp_path, "2 h", three_loops(), step(1800, set="most = 300") + step(5400, set="most = 580"))

    def cost(u):
        return CARE @ (TARGET - GAIN * u) ** 2

    best = central(cost, lambda u: 2 * CARE * GAIN * (GAIN * u - TARGET), DRAW, 300, [(0, 100)] * 3)
    readings = np.array([run[f"y{i}"] for i in range(3)])
    assert CARE @ (TARGET - readings[:, 5399]) ** 2 == pytest.approx(cost(best), rel=0.01)
    assert (drawn(run) <= run["most"]).all()
    assert (readings[:, 5400:].max(axis=1) < TARGET * 1.01).all()
    assert readings[:, -1] == pytest.approx(TARGET, abs=0.5)


def test_a_zone_waits_for_a_slow_valve_to_give_up_its_share(tmp_path):
    steps = step(0, set="most = 300, t1 = 200") + step(1800, set="t0 = 100, t1 = 1400")
    run = played(tmp_path, "1 h", three_loops((", rate = 0.2", "", "")), steps)
    assert drawn(run).max() <= 300
    assert run["u1"][-1] > run.at("u1", 1799) + 50


def test_a_zone_with_a_bad_reading_holds_its_share_and_the_others_make_room(tmp_path):
    steps = step(1800, set="fault = 1, most = 300") + step(1802, set="fault = 0")
    run = played(tmp_path, "31 min", three_loops(), steps)
    assert run.at("u0", 1801) == run.at("u0", 1799)
    assert (drawn(run) <= run["most"]).all()
    assert not run.trips


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("limit = 5, zones.a = { demand = 1, range = [8, 100] }", "the zones draw 8 at the bottoms"),
        ("limit = 5, zones.a = { demand = 1, weight = 0 }", r"zones.a\] weight: must be above zero"),
        ("limit = 5, zones.a = { demand = 1, drow = 2 }", "Did you mean 'draw'"),
        ("limit = 5, zones.price = { demand = 1 }", "'price' cannot name a zone"),
        ('limit = 5, zones.a = { demand = "nothing" }', "there is no signal 'nothing'"),
        ("limit = 5", "write a table for each"),
    ],
)
def test_a_wrong_limit_is_named(tmp_path, keys, message):
    with pytest.raises(Mistake, match=message):
        Rig.load(rig_file(tmp_path, f"shared_limits.gas = {{ {keys} }}"))


def test_a_share_that_reaches_no_output_is_warned_of(tmp_path):
    rig = Rig.load(rig_file(tmp_path, three_loops().replace('source = "gas.z1"', 'source = "loop1"')))
    assert rig.warnings == ["gas: no output takes gas.z1, so that zone is not held to the limit"]


def two_zones(more=""):
    text = setpoints(most=100) + 'shared_limits.gas = { limit = "most", zones.a.demand = 30, zones.b.demand = 60 }\n'
    return text + output("a", 0, "gas.a") + output("b", 1, "gas.b", more=more)


def alarms(run):
    return [entry.alarm.text for entry in run.panel.annunciator.entries.values()]


def test_the_others_make_room_in_the_very_scan_that_an_output_is_raised_by_hand(tmp_path):
    run = played(tmp_path, "40 s", two_zones(), step(20, mode='loop = "a", mode = "manual", output = 80'))
    assert (run["a"][-1], run["b"][-1]) == pytest.approx((80, 20), abs=0.02)
    assert (run["a"] + run["b"]).max() <= 100
    assert alarms(run) == []


def test_a_limit_that_is_broken_by_hand_raises_an_alarm_until_it_is_kept_again(tmp_path):
    steps = step(20, mode='loop = "a", mode = "manual", output = 80', set="most = 70")
    run = played(tmp_path, "30 s", two_zones(), steps)
    assert (run["a"][-1], run["b"][-1], run["gas.excess"][-1]) == (80, 0, 10)
    assert alarms(run) == ["gas: the zones draw more than their limit (gas.excess = 10), with a in manual"]
    run = played(tmp_path, "40 s", two_zones(), steps + step(30, mode='loop = "a", mode = "auto"'))
    assert (run["a"] + run["b"])[31:].max() <= 70
    assert run.alarms == []


def test_a_valve_that_is_too_slow_for_a_falling_limit_raises_the_alarm(tmp_path):
    run = played(tmp_path, "85 s", two_zones(", rate = 1"), step(80, set="most = 20"))
    assert not run["gas.excess"][:80].any()
    assert "more than their limit" in alarms(run)[0]


PREDICTED = "predictions.gas.zones = { a = { demand = 30, neighbours.b.gain = 0.01 }, b.demand = 60 }\n"


@pytest.mark.parametrize("text", [two_zones(), PREDICTED + output("a", 0, "gas.a") + output("b", 1, "gas.b")])
def test_a_zone_whose_controller_has_no_state_is_armed_without_a_bump(tmp_path, text):
    run = played(tmp_path, "20 s", text)
    assert np.diff(run["b"], prepend=0).max() <= 6.01
    assert run["b"][-1] == 60


def test_a_zone_waits_for_an_output_that_is_written_only_now_and_then(tmp_path):
    text = two_zones(', persistent = true, write_every = "20 s"').replace("demand = 30", 'demand = "wish"')
    steps = step(45, set="wish = 31") + step(50, set="wish = 100, most = 95") + step(55, set="wish = 140")
    run = played(tmp_path, "3 min", text + setpoints(wish=30), steps)
    assert (run["a"] + run["b"] <= run["most"]).all()
    assert run["a"][-1] == pytest.approx(87.5, abs=0.1)
