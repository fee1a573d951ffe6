import numpy as np
import pytest
from scipy.signal import lfilter

from controllers.design.networks import jobs
from controllers.design.networks.samples import Samples
from controllers.design.networks.training import Recipe
from controllers.execution.model_file import read_model
from controllers.execution.networks.model import Network
from hil.errors import Failure, Mistake
from tests.support.bench import Bench, block
from tests.support.command import hil, hil_json
from tests.support.networks import log_file, train
from tests.support.outside import shared_data

CURVE = "--input a --input b --input c --output y"
PLANT = "--input u --output y"


@pytest.fixture
def curve(tmp_path):
    """c has nothing to do with y."""
    a, b, c, noise = np.random.default_rng(0).uniform(-1, 1, (4, 900))
    return log_file(tmp_path / "curve.csv", a=1000 + 50 * a, b=b / 1000, c=c, y=np.sin(2 * a) + b * b + 0.02 * noise)


def plant_log(path, seed=0, rows=2000):
    """A valve that saturates, 7 samples of delay and a lag, with noise of 0.05 on the reading."""
    random = np.random.default_rng(seed)
    u, y = np.repeat(random.uniform(0, 4, rows // 25), 25), np.zeros(rows)
    for k in range(7, rows):
        y[k] = 0.9 * y[k - 1] + 0.5 * np.tanh(u[k - 7] / 2)
    return log_file(path, time=2.0 * np.arange(rows), u=u, y=y + random.normal(0, 0.05, rows))


def network_in(log):
    return read_model(log.with_suffix(".json").read_text(), "", Network)


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ("", 0.014),
        ("--hidden 6,4", 0.014),
        ("--method lbfgs", 0.016),
        ("--method backprop", 0.03),
        pytest.param("--method backprop --batch 1", 0.03, marks=pytest.mark.long),
        pytest.param("--method backprop --batch 20 --rate 50", 0.03, marks=pytest.mark.long),
    ],
)
def test_each_method_comes_near_the_noise_whatever_the_inputs_scales(curve, options, most):
    assert 0.01 < train("sensor", curve, f"{CURVE} {options}")["rmse"]["y"]["held_back"] < most


@pytest.mark.long
def test_the_perceptrons_delta_rule_finds_the_least_squares_line_and_only_a_hidden_layer_learns_xor(tmp_path):
    a, b = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    log, options = (
        log_file(tmp_path / "gates.csv", a=a, b=b, both=a & b, one=a ^ b),
        "--input a --input b --hold-back 0",
    )
    delta = "--hidden 0 --method backprop --batch 1 --momentum 0 --force"
    train("sensor", log, f"{options} --output both {delta}")
    bench = Bench({"net": block("network", file=log.with_suffix(".json"))}, "ab")
    assert bench.feed("net", a=a, b=b) == pytest.approx([-0.25, 0.25, 0.25, 0.75], abs=0.01)
    with pytest.raises(Failure, match="do not explain"):
        train("sensor", log, f"{options} --output one {delta}")
    assert train("sensor", log, f"{options} --output one --hidden 4 --force")["rmse"]["one"]["training"] < 1e-4


def test_training_stops_before_a_large_network_learns_the_noise(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 5, 330))
    log = log_file(tmp_path / "few.csv", **dict(zip("abcde", x, strict=True)), y=x[0] + 0.3 * noise[0])
    new = log_file(tmp_path / "new.csv", **dict(zip("abcde", x[::-1], strict=True)), y=x[4] + 0.3 * noise[1])
    options = f"{CURVE} --input d --input e --hidden 30 --check {new} --force"
    stopped, by_heart = (train("sensor", log, f"{options} {more}") for more in ("", "--hold-back 0"))
    assert stopped["rmse"]["y"]["check"] < 0.4 < 0.6 < by_heart["rmse"]["y"]["check"]
    assert "much worse in the other log" in by_heart["warnings"][0]


def test_pruning_cuts_off_an_input_that_does_not_matter(curve):
    result = train("sensor", curve, f"{CURVE} --prune")
    assert result["rmse"]["y"]["held_back"] < 0.015
    assert not np.array(network_in(curve).layers[0])[:, 3].any()
    assert result["pruned"] >= 8


def test_a_seed_fixes_the_file_and_no_file_is_replaced_unasked(curve):
    def text(options):
        train("sensor", curve, f"{CURVE} {options}")
        return curve.with_suffix(".json").read_text()

    first = text("")
    with pytest.raises(Mistake, match=r"exists.*--force"):
        text("--seed 1")
    assert first == curve.with_suffix(".json").read_text() == text("--force") != text("--seed 1 --force")


def test_a_regulator_gives_zero_at_rest_and_reads_an_expression_as_it_was_trained(tmp_path):
    x, goal, v, noise = np.random.default_rng(0).normal(size=(4, 600))
    log = log_file(tmp_path / "lqr.csv", x=x, goal=goal, v=v, u=0.3 - 2 * (x - goal) - v + 0.1 * noise)

    def at_rest(options):
        train("copy", log, f"--input 'x - goal' --input v --output u --force {options}")
        return Bench({"net": block("network", file=log.with_suffix(".json"))}, ["x", "goal", "v"]).run(x=1, goal=1)

    assert at_rest("")["net"][0] == pytest.approx(0.3, abs=0.05)
    assert at_rest("--regulator")["net"][0] == pytest.approx(0, abs=1e-14)


def test_a_column_whose_name_looks_like_an_expression_is_a_column_that_must_be_wired(tmp_path):
    x = np.random.default_rng(0).normal(size=300)
    log = log_file(tmp_path / "tags.csv", **{"TC-101": x, "Flow (l/s)": x**2, "y": 3 * x})
    train("sensor", log, "--input TC-101 --input 'Flow (l/s)' --output y --hidden 0")
    with pytest.raises(ValueError, match=r'Wire it: inputs."Flow \(l/s\)"'):
        Bench({"net": block("network", file=log.with_suffix(".json"))})


def test_a_plant_model_finds_its_delay_and_runs_by_itself_near_the_noise_on_another_log(tmp_path):
    log, other = plant_log(tmp_path / "a.csv"), plant_log(tmp_path / "b.csv", seed=1)
    result = train("plant", log, f"{PLANT} --check {other}")
    assert 7 in result["lags"]["u"] and result["sample_time"] == 2
    assert result["rmse"]["y"]["check"] < 0.06
    _, u, y = np.loadtxt(other, delimiter=",", skiprows=1).T
    bench = Bench({"net": block("network", file=log.with_suffix(".json"))}, "u", 2.0)
    assert np.std((bench.feed("net", u=u[:-1]) - y[1:])[100:]) < 0.06
    assert train("plant", log, f"{PLANT} --hidden 0 --force")["rmse"]["y"]["held_back"] > 0.15


@pytest.mark.parametrize("is_alike", [True, False])
def test_a_very_long_log_teaches_in_pieces_unless_the_rest_is_unlike_them(tmp_path, monkeypatch, is_alike):
    monkeypatch.setattr(jobs, "PIECE", 200)
    time, u, y = np.loadtxt(plant_log(tmp_path / "a.csv", rows=12_000), delimiter=",", skiprows=1).T
    if not is_alike:
        # Where the plant rests, so that no piece of it is among the liveliest.
        u[6000:6200], y[6000:6200] = 1.0, 3.0
    samples = Samples({"u": u, "y": y}, [slice(0, len(time))], 2.0)
    trained = jobs.plant_model(samples, {"u": [7]}, "y", 1, Recipe(hidden=(3,)))
    assert len(trained.rows) == 12_000 - 7
    assert ((~trained.held).sum() <= 2000) == is_alike
    assert np.median(np.abs(trained.misses[0, trained.held])) < 0.06


def test_the_delay_is_found_in_a_long_log_whose_input_moves_like_clockwork():
    random = np.random.default_rng(0)
    u = np.repeat(random.uniform(0, 4, 5000), 200)
    y = lfilter([0] * 40 + [0.2], [1, -0.9], u) + random.normal(0, 0.05, len(u))
    assert 40 in jobs.likely_delays(Samples({"u": u, "y": y}, [slice(0, len(u))], 1.0), ["u"], "y", 2, 3)["u"]


def test_no_lag_reaches_from_one_log_into_the_next(tmp_path):
    logs = [plant_log(tmp_path / f"{seed}.csv", seed, 500) for seed in range(3)]
    assert train("plant", logs[0], f"{logs[1]} {logs[2]} --input u@7 --output y --hidden 3")["rows"] == 3 * (500 - 7)


def test_on_the_real_gas_furnace_a_network_beats_the_linear_model_of_the_same_two_inputs(tmp_path):
    log, options = (
        shared_data("box-jenkins/gas-furnace.csv"),
        "--period 9s --input 1@4 --output 2 --order 1 --horizon 1",
    )

    def square(more):
        result = train("plant", log, f"{options} --hold-back 0 --force {more}", tmp_path / "gas.json")
        return result["rmse"]["2"]["training"] ** 2

    assert square("--hidden 0") == pytest.approx(0.1759, abs=1e-4)
    assert square("--hidden 3") < 0.15


def test_on_mackey_glass_a_network_of_as_many_weights_as_jangs_rules_does_as_well(tmp_path):
    log, check = (shared_data(f"mackey-glass/jang-example4-data.{part}") for part in ("trn", "chk"))
    options = f"--input 1 --input 2 --input 3 --input 4 --output 5 --hidden 17 --hold-back 0 --check {check}"
    result = train("sensor", log, options, tmp_path / "glass.json")
    assert result["weights"] <= 104 and result["rmse"]["5"]["check"] < 0.002


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        ("sensor", "--input a --output a", "a is named twice"),
        ("sensor", "--input q --output y", "no column 'q'"),
        ("sensor", "--input a@0,3 --output y", "has no times"),
        ("sensor", "--input a@3..1 --output y", "write lags"),
        ("sensor", "--input a@5000 --output y --period 1s", "no longer than the longest lag"),
        ("sensor", "--input '0 * a' --output y", "stays at 0"),
        ("sensor", "--input 'sqrt(-a)' --output y", "no good value in any row"),
        ("sensor", f"{CURVE} --hidden 200", "600 rows to train on are too few for 1001 weights"),
        ("sensor", f"{CURVE} --hidden 9999,9999", "is the most"),
        ("sensor", f"{CURVE} --hidden 8,0", "write the neurons"),
        ("sensor", f"{CURVE} --batch 1", "is for --method backprop"),
        ("copy", f"{CURVE} --regulator", "a is never near"),
        ("plant", "--input a@0 --output y", "lags start at 1"),
        ("inverse", "--input a --output y --period 1s --ahead 0.1s", "less than a sample"),
        ("inverse", "--input a --output y --period 1s --ahead 1h", "shorter than"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause_and_writes_nothing(curve, job, options, message):
    with pytest.raises(Mistake, match=message):
        train(job, curve, options)
    assert not curve.with_suffix(".json").exists()


def test_a_log_that_does_not_explain_the_output_gives_no_model(curve):
    refusal = hil_json(
        "train", "sensor", curve, "--input", "c", "--output", "y", "-o", "y.json", status=1, cwd=curve.parent
    )
    assert "do not explain" in refusal["errors"][0]
    assert not (curve.parent / "y.json").exists()


@pytest.mark.long
def test_a_recorded_run_is_a_log(tmp_path):
    hil("new", "heat-exchanger", ".", cwd=tmp_path)
    hil("run", "excited.toml", "--emulate", "--arm", "--speed", "max", "--for", "40 min", "--data", "d", cwd=tmp_path)
    options = ["--data", "d", "--input", "valve", "--output", "temp", "--hidden", 3, "-o", "mine.json"]
    assert hil_json("train", "plant", "last", *options, cwd=tmp_path)["rmse"]["temp"]["held_back"] < 1
