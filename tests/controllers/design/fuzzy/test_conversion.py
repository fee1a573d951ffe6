from dataclasses import replace

import numpy as np
import pytest

from controllers.design.fuzzy.conversion import convert
from controllers.design.fuzzy.evaluation import evaluate
from controllers.design.fuzzy.foreign import write_fll
from controllers.design.fuzzy.native import write_toml
from controllers.execution.fuzzy.formats import read_system
from tests.support.fuzzy import PUBLIC, ball_tracker, from_manual, fuzzylite, random_fll
from tests.support.outside import shared_data

SMALL = """
inputs.a = { range = [0, 1], clip = false, sets = { lo = { ramp = [1, 0] }, hi = { ramp = [0, 1] } } }
inputs.b = { range = [0, 1], clip = false, sets = ["lo", "hi"] }
outputs.y.sets = { one = 1, sum = "a - 2*b + 1e-7" }
"""


@pytest.mark.parametrize("name", ["fan", "follow", "balance"])
def test_our_own_format_keeps_the_manuals_examples_whole(name):
    system = (ball_tracker() if name == "follow" else from_manual(name)).system
    assert read_system(write_toml(system, []), "a.toml") == replace(system, name="a")


@pytest.mark.parametrize("seed", range(20))
def test_a_random_system_survives_our_format_and_fuzzylite_reads_what_we_write(seed, tmp_path):
    random = np.random.default_rng(seed)
    text, count = random_fll(random)
    ours = read_system(write_toml(read_system(text, "a.fll"), []), "a.toml")
    (before := tmp_path / "before.fll").write_text(text)
    (after := tmp_path / "after.fll").write_text(write_fll(ours, []))
    inputs = random.uniform(-6, 6, (30, count))
    np.testing.assert_allclose(fuzzylite(after, inputs), fuzzylite(before, inputs), atol=1e-9)


@pytest.mark.parametrize("name", PUBLIC)
def test_fuzzylite_finds_the_same_system_in_our_fis_as_in_its_own(name, tmp_path):
    path = shared_data("fuzzy") / f"{name}.fll"
    system = read_system(path.read_text(), path.name)
    (ours := tmp_path / "ours.fis").write_text(convert(system, ours.name).text)
    (theirs := tmp_path / "theirs.fis").write_text(path.with_suffix(".fis").read_text())
    inputs = np.loadtxt(path.with_suffix(".fld"), skiprows=1)[::9, : len(system.inputs)]
    np.testing.assert_allclose(fuzzylite(ours, inputs), fuzzylite(theirs, inputs), atol=1e-9)


@pytest.mark.parametrize("file", ["a.fis", "a.fll"])
def test_else_and_shoulders_are_spelled_out_for_other_tools(file, tmp_path):
    system = read_system(f'rules = "if a is lo and b is not hi then y is one else y is sum"\n{SMALL}', "a.toml")
    done, inputs = convert(system, file), np.random.default_rng(0).random((50, 2))
    (path := tmp_path / file).write_text(done.text)
    assert done.losses == []
    np.testing.assert_allclose(fuzzylite(path, inputs), evaluate(system, inputs), atol=1e-9)


def test_what_a_format_cannot_hold_is_listed_and_the_difference_is_measured():
    done = convert(from_manual("balance").system, "balance.fis")
    assert {"u loses its scale setting", "e is not clipped to its range there"} < set(done.losses)
    assert 1e-4 < done.differences["u"] < 0.05
    assert "Version=2.0" in done.text


@pytest.mark.parametrize(
    ("file", "premise", "message"),
    [
        ("a.fis", "a is lo and (b is lo or b is hi)", "name each input once"),
        ("a.fll", "very (a is lo or b is hi)", "no hedge on a bracket"),
        ("a.fcl", "a is lo", "must end in one of"),
    ],
)
def test_a_rule_that_a_format_cannot_express_is_refused(file, premise, message):
    with pytest.raises(ValueError, match=message):
        convert(read_system(f'rules = "if {premise} then y is one"\n{SMALL}', "a.toml"), file)


def test_an_incremental_output_survives_our_format():
    system = from_manual("balance").system
    output = replace(system.outputs["u"], incremental=True, per=0.25, limits=(0.0, 1e-5), default=0.0)
    system = replace(system, outputs={"u": output})
    assert read_system(write_toml(system, []), "a.toml") == replace(system, name="a")
