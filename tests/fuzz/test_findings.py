"""What `make fuzz` has found. Each input goes through the function that found it, and must get a clear refusal."""

import re

import pytest

from controllers.design.fuzzy.native import write_toml
from controllers.execution.expressions.syntax import parse
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.model_file import read_model
from controllers.execution.networks.model import Network
from hil.errors import Mistake
from hil.logs import read_log
from hil.rig.source import parse_toml
from tests.fuzz import targets

DIGITS = "9" * 5000


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] * (name == "rig_file")) for name in targets.TARGETS]
)
def test_the_fuzzer_starts_from_inputs_that_are_no_findings(name):
    target, seeds = targets.TARGETS[name]
    assert len([target(seed) for seed in seeds()]) > 2


@pytest.mark.parametrize(
    "read",
    [
        lambda: read_system(f"resolution = {DIGITS}", "rules.toml"),
        lambda: read_model(f'{{"format": {DIGITS}}}', "model.json", Network),
        lambda: parse_toml(f"kp = {DIGITS}", "rig.toml"),
        lambda: parse(f"temp > {DIGITS}"),
    ],
)
def test_an_endless_number_is_named_as_such(read):
    with pytest.raises((ValueError, Mistake), match="a number in it has thousands of digits"):
        read()


def test_a_column_whose_values_have_no_times_is_named(tmp_path):
    (tmp_path / "log.csv").write_text("time,heat,temp\n0,0,\n,1,12\n2,1,\n3,1,\n")
    with pytest.raises(Mistake, match="temp has values only in rows that have no time"):
        read_log(tmp_path / "log.csv")


def test_an_infinite_value_at_a_repeated_time_is_an_empty_cell(tmp_path):
    (tmp_path / "log.csv").write_text("time,temp\n0,20\n1,1e999\n1,1e999\n2,22\n")
    assert read_log(tmp_path / "log.csv").columns["temp"].tolist() == [20, 21, 22]


@pytest.mark.parametrize("name", ["²", "a²", "٣", "1e-9", "½ load"])
def test_any_name_in_a_fis_file_converts_to_one_that_can_be_read(name):
    text = next(text for text in map(bytes.decode, targets.fuzzy_seeds()) if text.startswith(".fis"))
    system = read_system(re.sub(r"(\[Input1\]\nName=)'\w+'", rf"\1'{name}'", text.partition("\n")[2]), "system.fis")
    assert list(read_system(write_toml(system, []), "again.toml").inputs) == list(system.inputs)


def test_an_input_that_only_a_formula_reads_survives_conversion():
    lines = [
        *("InputVariable: load", "InputVariable: temp", "range: 0 9", "term: hot Ramp 0 9"),
        *("OutputVariable: valve", "defuzzifier: WeightedAverage", "term: more Linear 2 0 1"),
        *("RuleBlock:", "rule: if temp is hot then valve is more"),
    ]
    system = read_system("\n".join(lines), "system.fll")
    assert read_system(write_toml(system, []), "again.toml").inputs == system.inputs


def test_a_time_that_no_clock_shows_is_refused_with_its_line(tmp_path):
    (tmp_path / "log.csv").write_text("time,temp\n0,20\n-1e308,21\n2,22\n")
    with pytest.raises(Mistake, match=r"line 3.*-1e\+308 is too large for a time"):
        read_log(tmp_path / "log.csv")
