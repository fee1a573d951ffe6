import shutil
import tomllib

import numpy as np
import pytest

from controllers.design.fuzzy.conversion import convert
from controllers.execution.fuzzy.formats import read_system
from hil.errors import Mistake
from hil.tuning.documents import rule_weights, table_cells
from tests.support.command import EXAMPLES
from tests.support.in_process import command
from tests.support.rigs import Simulated
from tests.support.tuning import short_oven, tuner_of

SYSTEM = '''
# Three rules.
inputs.e.range = [-10, 10]
inputs.e.sets = { low.trapezoid = [-30, -20, -10, 0], ok.triangle = [-10, 0, 10], high.gaussian = [10, 4] }
inputs.t = { range = [0, 400], sets = ["cold", "hot"] }
outputs.u.range = [0, 100]
outputs.u.sets = { off = 0, some = 10, full = 60 }
rules = "if e is high then u is full"
outputs.u.table = """
t / e | low  ok    high
------+----------------
cold  | off  some  -      # no rule
hot   | off  some*0.5  full
"""
'''
BLOCK = 'outputs.heat.source = "f"\nblocks.loop = false\n[blocks.f]\nkind = "fuzzy"\n'
WIRED = 'inputs = { e = "target - temp", t = "temp" }\n'
COST = "iae(target - temp)"


def iae(scenario, rig):
    scenario.write_text(scenario.read_text().replace('"rig.toml"', f'"{rig}"'))
    run = Simulated(scenario)
    return abs(run["target"] - run["temp"]).sum()


def test_cells_and_weights_are_found_and_all_else_is_kept():
    table = tomllib.loads(SYSTEM)["outputs"]["u"]["table"]
    assert ("".join(cells := table_cells(table)), [x.strip() for x in cells[1::2]]) == (
        table,
        ["off", "some", "off", "some", "full"],
    )
    assert cells.names == ("cold.low", "cold.ok", "hot.low", "hot.ok", "hot.high")
    rules = (
        "if a is b then c is d  # with 3\nIF a is e THEN c is f WITH 0.5\nif a is g then c is h\n  and k is l with .2"
    )
    assert rule_weights(rules)[1::2] == ["1", "0.5", ".2"]
    assert "".join(rule_weights(rules)) == rules.replace("is d ", "is d with 1 ")


@pytest.mark.parametrize("suffix", [".toml", ".fll"])
def test_sets_tables_and_scales_of_a_fuzzy_file_are_tuned_into_a_copy(tmp_path, suffix):
    original = SYSTEM if suffix == ".toml" else convert(read_system(SYSTEM, "f.toml"), "f.fll").text
    (tmp_path / f"f{suffix}").write_text(original)
    scenario = short_oven(tmp_path, f'{BLOCK}file = "f{suffix}"\n{WIRED}')
    names = ["f.inputs.e.scale", "f.file.inputs.e.sets", "f.file.outputs.u.sets.full", "f.file.rules"]
    names += ["f.file.outputs.u.table"] * (suffix == ".toml")
    assert tuner_of(scenario, settings=names, cost=COST).cases[0].slots is not None
    options = [x for name in names for x in ("--setting", name)]
    result = command("tune", scenario, *options, "--cost", COST, "--nominal", "--budget", 240)
    assert result["after"]["cost"] < 0.9 * result["before"]["cost"]
    assert iae(scenario, "rig-tuned.toml") == pytest.approx(result["after"]["cost"], rel=1e-12)
    assert (tmp_path / f"f{suffix}").read_text() == original
    assert suffix != ".toml" or "# no rule" in (tmp_path / "rig-tuned-f.toml").read_text()


def test_a_setting_that_changes_the_layout_gets_a_rig_for_each_candidate(tmp_path):
    late = 'blocks.late = { kind = "dead_time", input = "temp", delay = "30 s" }\nblocks.loop = { pv = "late", kp = 6 }'
    scenario = short_oven(tmp_path, late)
    assert tuner_of(scenario, settings=["late.delay"]).cases[0].slots is None
    result = command(
        "tune", scenario, "--setting", "late.delay=0 s..1 min", "--cost", COST, "--nominal", "--budget", 48
    )
    assert result["settings"]["late.delay"]["after"] < 15
    assert iae(scenario, "rig-tuned.toml") == pytest.approx(result["after"]["cost"], rel=1e-12)


@pytest.mark.long
def test_the_weights_of_a_network_are_tuned_into_a_model_file_that_loads(tmp_path):
    shutil.copytree(EXAMPLES / "double-pendulum", tmp_path, dirs_exist_ok=True)
    (scenario := tmp_path / "s.toml").write_text('rig = "neural.toml"\nduration = "0.1 s"\nextends = "tilt.toml"')
    (tmp_path / "tilt.toml").write_text(
        'tune = { settings."*.file.layers.1.0".within = 0.01, cost = "iae(accel)", budget = 32, gain = 1, delay = 0 }'
    )
    result = command("tune", scenario)
    assert result["improved"]
    assert "checksum" in (tmp_path / "neural-tuned-neural.json").read_text()
    again = command("tune", scenario, "--rig", tmp_path / "neural-tuned.toml", "--budget", 1)
    assert again["before"]["cost"] == result["after"]["cost"]


def test_patterns_lists_defaults_and_settings_that_move_together(tmp_path):
    more = 'blocks.other_loop = { kind = "pid", pv = "temp", sp = "target", kp = 3 }\n'
    more += 'blocks.curve = { kind = "lookup", input = "temp", x = [0, 100], y = [1, 4] }'
    settings = {"*loop.kp": {"factor": 2, "together": True}, "loop.td": ["0 s", "9 s"], "curve.y[1]": True}
    tuner = tuner_of(short_oven(tmp_path, more), settings=settings | {"loop.setpoint_weight": True})
    assert [(s.name, s.present, s.low, s.high) for s in tuner.space.settings[:2]] == [
        ("*loop.kp", 2, 1, 4),
        ("loop.td", 0, 0, 9),
    ]
    assert tuner.space.filled(np.array([1.5, 2.0, 5.0, 0.5]))[0] == {
        ("blocks", "loop", "kp"): 1.5,
        ("blocks", "other_loop", "kp"): 1.5,
        ("blocks", "loop", "td"): "2 s",
        ("blocks", "curve", "y"): [1, 5.0],
        ("blocks", "loop", "setpoint_weight"): 0.5,
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"settings": ["loop.kpp"]}, "there is no 'kpp'. Did you mean 'kp'"),
        ({"settings": ["loop.td"]}, "Give it a range"),
        ({"settings": ["loop.pv"]}, "no number"),
        ({"settings": ["interlocks.too_hot.when"]}, "never tuned"),
        ({"settings": {"loop.ti": [1, 9]}}, "need units"),
        ({"settings": {"loop.kp": [9, 1]}}, "does not rise"),
        ({"settings": {"loop.kp": 3}}, "not a range"),
        ({"cost": "iea"}, "Did you mean 'iae'|there is no measure"),
        ({"cost": "iae(tmp)"}, "there is no signal 'tmp'"),
        ({"cost": "iae * ise"}, "not a measure or a number times one"),
        ({"cost": "overshoot(temp)"}, "less its target"),
        ({"cost": "max"}, "needs a signal"),
        ({"from": "1 h"}, "holds none of scenario.toml"),
        ({"ms": 0.5}, "--ms"),
    ],
)
def test_a_wrong_plan_is_refused_with_what_to_write(tmp_path, options, words):
    with pytest.raises(Mistake, match=words):
        tuner_of(short_oven(tmp_path), **options)


def test_a_setting_that_the_scenario_overrides_is_refused(tmp_path):
    with pytest.raises(Mistake, match=r"overrides loop\.kp"):
        tuner_of(short_oven(tmp_path, text="[override]\nblocks.loop.kp = 3"))
