"""`hil train melt`, `fuzzy`, `anfis`, `discover` and `extract`."""

import json
import re

import numpy as np
import pyarrow
import pytest
from pyarrow import csv

from tests.support.command import hil, hil_json
from tests.support.neuro_fuzzy import SETS, planted, rule_base, saved, table_of
from tests.support.outside import shared_data

pytestmark = pytest.mark.long

COLUMNS = ["--input", "a", "--input", "b", "--output", "y"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "rules.toml").write_text(planted(0)[1])
    table_of(tmp_path / "log.csv", planted(0)[1])


def outputs(system, table="log.csv"):
    return np.array(list(hil_json("fuzzy", "eval", system, table)["columns"].values()))


def mackey_glass(*options, names=("",) * 5):
    data = shared_data("mackey-glass")
    columns = [word for n in range(5) for word in ("--input" if n < 4 else "--output", f"{names[n]}{n + 1}")]
    logs = data / "jang-example4-data.trn", "--check", data / "jang-example4-data.chk"
    result = hil_json("train", *options, *logs, *columns, "-o", "mg.json", "--force")
    assert len(result["rules"]) == 16
    return [next(iter(result["rmse"][part].values())) for part in ("training", "check")]


def test_sixteen_rules_predict_mackey_glass_as_well_as_jangs():
    training, check = mackey_glass("anfis", "--hold-back", 0)
    assert training < 0.00148 and check < 0.00163
    rows = np.loadtxt(shared_data("mackey-glass") / "jang-example4-data.chk")
    np.savetxt("check.txt", rows[:, :4])
    assert np.sqrt(np.mean((outputs("mg.json", "check.txt") - rows[:, 4]) ** 2)) == pytest.approx(check)


@pytest.mark.parametrize("options", [(), ("--method", "genetic", "--epochs", 40)])
def test_mackey_glass_is_within_its_bound_with_rows_held_back(options):
    assert mackey_glass("anfis", *options)[1] < 0.002


def test_least_squares_alone_does_as_well_on_mackey_glass_as_untrained_memberships_are_known_to():
    assert 0.002 < mackey_glass("anfis", "--hold-back", 0, "--epochs", 0)[1] < 0.0029


def test_two_inputs_beat_the_linear_model_of_the_gas_furnace():
    log = shared_data("box-jenkins") / "gas-furnace.csv"
    result = hil_json("train", "anfis", log, "--input", "2@1", "--input", "1@4", "--output", "co2=2", "-o", "a.json")
    rows = np.loadtxt(log, delimiter=",")
    np.savetxt("lagged.txt", np.column_stack([rows[3:-1, 1], rows[:-4, 0]]))
    assert result["rows"] == 292
    assert np.mean((outputs("a.json", "lagged.txt") - rows[4:, 1]) ** 2) < 0.1759


@pytest.mark.parametrize(
    ("melting", "method"),
    [
        (["expert"], "gradient"),
        (["anfis"], "gradient"),
        (["weighted"], "genetic"),
        (["expert", "--neurons"], "gradient"),
    ],
)
def test_extracted_rules_melted_again_give_the_trained_networks_outputs(melting, method):
    hil("train", "melt", "rules.toml", "--form", *melting, "-o", "melted.json")
    hil("train", "fuzzy", "melted.json", "log.csv", "--method", method, "--epochs", 60, "-o", "trained.json")
    hil("train", "extract", "trained.json", "-o", "extracted.toml")
    assert hil_json("train", "melt", "extracted.toml", "-o", "again.json")["differences"] == {"y": 0}
    trained, targets = outputs("trained.json"), np.loadtxt("log.csv", delimiter=",", skiprows=1)[:, 2]
    assert outputs("again.json") == pytest.approx(trained, abs=1e-12)
    assert np.std(trained - targets) < 0.8 * np.std(outputs("melted.json") - targets)


def test_a_wrong_rule_loses_its_certainty_and_is_shown_beside_what_went_in(tmp_path):
    right, _ = planted(0)
    wrong = next(rule for rule in right if rule.endswith("y is low")).replace("y is low", "y is high")
    (tmp_path / "rules.toml").write_text(rule_base([*right, wrong]))
    hil("train", "fuzzy", "rules.toml", "log.csv", "--only", "certainties", "-o", "trained.json")
    shown = hil_json("train", "extract", "trained.json")
    certainties = {rule["rule"]: rule["certainty"] or 0 for rule in shown["rules"] if rule["before"] == 1}
    assert (
        len(certainties) == 10 and certainties[wrong] < 0.2 < 0.5 < certainties[wrong.replace("y is high", "y is low")]
    )
    assert all(s["before"] == s["now"] for s in shown["sets"])
    assert f"1.000    dropped    {wrong}" in hil("train", "extract", "trained.json", "--weakest", 0.2).stdout


@pytest.mark.parametrize(
    ("seed", "inputs", "method"),
    [(0, "ab", "genetic"), (1, "ab", "genetic"), (2, "ab", "gradient"), (3, "abc", "gradient")],
)
def test_discovery_finds_a_planted_rule_base_again(tmp_path, seed, inputs, method):
    rules, text = planted(seed, inputs)
    table_of(tmp_path / "log.csv", text, rows=200 * 3 ** (len(inputs) - 1))
    columns = [word for name in inputs for word in ("--input", name)]
    found = hil_json("train", "discover", "log.csv", *columns, "--output", "y", "--method", method, "-o", "a.json")
    assert [rule["rule"] for rule in found["rules"]] == rules


def test_shortening_leaves_out_an_input_that_does_not_matter(tmp_path):
    rules = [f"if a is {x} then y is {y}" for x, y in zip(SETS, ["high", "low", "normal"], strict=True)]
    table_of(tmp_path / "log.csv", rule_base(rules))
    found = hil_json("train", "discover", "log.csv", *COLUMNS, "--shorten", "-o", "a.json")
    assert [rule["rule"] for rule in found["rules"]] == rules


def test_discovered_rules_can_be_trained_as_neurons():
    found = hil_json("train", "discover", "log.csv", *COLUMNS, "--neurons", "-o", "a.json")
    sentences = [re.subn(r"\((\w is \w+) or [\d.e-]+\)", r"\1", rule["rule"]) for rule in found["rules"]]
    assert sentences == [(rule, 2) for rule in planted(0)[0]] and found["rmse"]["held_back"]["y"] < 0.1


def test_discovery_completes_and_corrects_given_rules(tmp_path):
    rules, _ = planted(0)
    wrong = next(rule for rule in rules[1:] if rule.endswith("y is low")).replace("y is low", "y is high")
    (tmp_path / "rules.toml").write_text(rule_base([rules[0], wrong]))
    found = hil_json("train", "discover", "log.csv", "--rules", "rules.toml", "-o", "a.json")["rules"]
    assert [rule["rule"] for rule in found if rule["certainty"]] == rules
    assert [(rule["rule"], bool(rule["certainty"])) for rule in found if rule["before"]] == [
        (rules[0], True),
        (wrong, False),
    ]


def test_no_rule_is_discovered_where_the_log_has_no_rows(tmp_path):
    rows = np.loadtxt("log.csv", delimiter=",", skiprows=1)
    saved(tmp_path / "log.csv", "aby", rows[rows[:, 0] + rows[:, 1] < 0.3])
    found = [rule["rule"] for rule in hil_json("train", "discover", "log.csv", *COLUMNS, "-o", "a.json")["rules"]]
    assert len(found) >= 6 and not any("a is high and b is high" in rule for rule in found)


def test_an_incremental_output_learns_the_change_of_its_column_in_its_own_time(tmp_path):
    error = np.random.default_rng(0).uniform(-1, 1, 300)
    saved(
        tmp_path / "log.csv", ["time", "e", "u"], np.column_stack([2 * np.arange(300), error, np.cumsum(0.5 * error)])
    )
    (tmp_path / "rules.toml").write_text("""
        rules = ["if e is low then u is down", "if e is high then u is up"]
        inputs.e = { range = [-1, 1], sets = ["low", "high"] }
        outputs.u = { incremental = true, per = "1 min", scale = 10, sets = { down = -1, up = 1 } }
    """)
    hil("train", "fuzzy", "rules.toml", "log.csv", "-o", "a.json")
    assert outputs("a.json")[0] == pytest.approx(15 * error, abs=1e-3)


def test_a_log_of_millions_of_rows_is_learned_to_its_end_and_judged_whole(tmp_path):
    x = np.linspace(0, 1, 2_000_000)
    csv.write_csv(pyarrow.table({"x": x, "y": np.abs(x - 0.9)}), log := tmp_path / "log.csv")
    options = "--input", "x", "--output", "y", "--sets", 6, "-o", tmp_path / "net.json"
    found = hil_json("train", "anfis", log, *options, "--hold-back", 0)
    assert found["rows"] == len(x) and found["rmse"]["training"]["y"] < 0.003


def test_a_seed_fixes_the_genetic_result(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        hil(
            "train",
            "fuzzy",
            "rules.toml",
            "log.csv",
            "--method",
            "genetic",
            "--epochs",
            20,
            "--seed",
            seed,
            "-o",
            f"{name}.json",
        )
    a, b, c = (json.loads((tmp_path / f"{name}.json").read_text())["system"] for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["anfis", "log.csv"], "name the columns"),
        (["anfis", "log.csv", *COLUMNS, "--input", "flat"], "flat stays at 3"),
        (["anfis", "log.csv", *COLUMNS, "--sets", 20], "1,200 numbers to fit"),
        (["anfis", "log.csv", *COLUMNS, "--input", "a@1,2"], "one lag"),
        (["anfis", "log.csv", *COLUMNS, "--input", "a@595"], "5 rows can be used"),
        (["fuzzy", "rules.toml", "log.csv", "--input", "c=flat"], "the rules have no input 'c'"),
        (["fuzzy", "rules.toml", "log.csv", "--only", "weights"], "certainties"),
        (["extract", "rules.toml"], "not a model file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, arguments, message):
    saved(tmp_path / "log.csv", [*"aby", "flat"], np.c_[np.loadtxt("log.csv", delimiter=",", skiprows=1), [3] * 600])
    out = "a.toml" if arguments[0] == "extract" else "a.json"
    assert message in hil("train", *arguments, "-o", out, status=2).stderr
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("command", ["anfis", "discover"])
def test_noise_gives_no_model(tmp_path, command):
    saved(tmp_path / "log.csv", "aby", np.random.default_rng(0).normal(size=(600, 3)))
    assert "too little" in hil("train", command, "log.csv", *COLUMNS, "-o", "a.json", status=1).stderr
    assert not (tmp_path / "a.json").exists()


def test_a_network_is_not_replaced_unasked_and_one_of_a_later_format_is_refused(tmp_path):
    hil("train", "melt", "rules.toml", "-o", "a.json")
    assert "--force" in hil("train", "fuzzy", "a.json", "log.csv", "-o", "a.json", status=2).stderr
    (tmp_path / "a.json").write_text((tmp_path / "a.json").read_text().replace('"format": 1', '"format": 2'))
    assert "has format 2" in hil("fuzzy", "eval", "a.json", "log.csv", status=2).stderr
