import math
import tomllib

import numpy as np
import pytest
from pydantic import ValidationError

from controllers.execution.block import FREE, LIMITED, OFF
from controllers.execution.circuit import Circuit
from controllers.execution.compiler import kernels
from controllers.execution.engine import Engine
from controllers.execution.expressions.lowering import Term
from controllers.execution.fuzzy.layout import parameter_places
from controllers.execution.program import Program
from controllers.execution.tracking import Outcome, Tracking
from tests.support.bench import Bench, block
from tests.support.fuzzy import MANUAL, ball_tracker, from_manual

BALL = [
    [4, 3.5, 4, 4, 1, 0, -1],
    [3.5, 2.5, 2.5, 2.5, 1.5, 0, -1.5],
    [4, 2.5, 1, 1, 0, -1.5, -1],
    [4, 2.5, 1, 0, -1, -2.5, -4],
]
TWO_CHANGES = """
rules = ["if e is low then a is down and b is down", "if e is high then a is up and b is up"]
inputs.e = { range = [-1, 1], sets = ["low", "high"] }
outputs.a = { sets = { down = -1, up = 1 }, incremental = true, limits = [-5, 5] }
outputs.b = { sets = { down = -1, up = 1 }, incremental = true, per = "1 s", scale = 20 }
"""


def fuzzy(text, **more):
    return block("fuzzy", **tomllib.loads(text), **more)


def test_the_ball_tracking_controller_gives_its_table():
    bench = Bench({"f": ball_tracker()}, ["dx", "dv"])
    table = [[bench.run(dx=dx, dv=dv)["f"][0] for dv in range(-3, 4)] for dx in range(-3, 4)]
    assert table == BALL + (-np.array(BALL)[2::-1, ::-1]).tolist()


def test_a_discrete_input_takes_the_nearest_level_and_halves_go_away_from_zero():
    bench = Bench({"f": ball_tracker()}, ["dx", "dv"])
    assert bench.feed("f", dv=[-0.49, 0.5, -0.5, 1.5, -1.5, 99]) == [0, -1, 1, -2.5, 2.5, -4]


def test_the_fused_pendulum_controller_gives_its_values_scaled_and_clipped():
    bench = Bench({"f": from_manual("balance")}, ["E", "EC"])
    u = bench.feed("f", E=[5, 2.5, 13, 25, 30, 500, -2.5, 1e-6], EC=[0, 2.5, -4, 2, 30, 500, -2.5, 0])
    assert u[:-1] == pytest.approx([-5, -6.52174, -9.25325, -25, -30, -30, 6.52174], abs=5e-6)
    assert u[-1] == pytest.approx(-1.5e-6, rel=1e-5)


def test_a_bad_input_gives_a_bad_result():
    assert math.isnan(Bench({"f": from_manual("balance")}, ["E", "EC"]).run(E=math.nan)["f"][0])


def test_another_rule_base_compiles_nothing():
    Bench({"f": from_manual("balance"), "g": block("expression", value="2 * E")}, ["E", "EC"])
    before = kernels.kernel_code.cache_info().misses
    bench = Bench({"f": from_manual("fan"), "g": ball_tracker()}, ["temp", "humidity", "dx", "dv"])
    assert bench.run(temp=25)["f"][0] == pytest.approx(50)
    assert kernels.kernel_code.cache_info().misses == before


@pytest.mark.parametrize("resolution", ["", "resolution = 800"])
def test_sets_weights_and_conclusions_can_be_tuned_in_one_lane_between_scans(resolution):
    settings = block(**tomllib.loads(MANUAL["balance"] + resolution)["blocks"]["balance"])
    bench = Bench({"f": settings}, ["E", "EC"], lanes=5)
    placed, arena = bench.circuit.blocks["f"], bench.engine.arena
    bench.run(E=5)
    places = parameter_places(settings.system)
    arena[1, placed["parameters"] + np.array(places["u", "PS"])] += 1
    arena[2, placed["weights"] + 3 * 7 + 3] = 0
    arena[3, placed["conclusions"] + 4 * 7 + 3] = 2
    arena[4, placed["conclusions"] + 4 * 7 + 3] = 99
    bench.run()
    assert arena[:, placed.results["u"]] == pytest.approx([-5, -10, -10, 5, 0], abs=1e-3)


class Applied:
    """Both results of TWO_CHANGES, with what became of each in the test's hands."""

    def __init__(self):
        program = Program(0.1)
        circuit = Circuit(program, "scan")
        program.publish("e", program.reserve([0.0]))
        self.results = list(circuit.add("f", fuzzy(TWO_CHANGES)).results.values())
        circuit.compute_blocks()
        tracking, self.told = Tracking(circuit), program.reserve([0.0] * 4)
        for i, name in enumerate(["f.a", "f.b"]):
            outcome = Outcome(Term(self.told + 2 * i), Term(self.told + 2 * i + 1))
            tracking.tell(Term(program.signals[name], signal=name), outcome)
        tracking.follow(lambda _: Term(program.constant(1)))
        self.engine = Engine(program)
        self.sequence, self.e = self.engine.sequence("scan"), program.signals["e"]

    def run(self, scans, e, a=(0, FREE), b=(0, FREE), ticks=1):
        self.engine.arena[0, [self.e, *range(self.told, self.told + 4)]] = [e, *a, *b]
        self.sequence.run(scans, ticks)
        return pytest.approx(self.engine.arena[0, self.results].tolist(), nan_ok=True)


def test_each_incremental_result_starts_from_its_own_present_value():
    rig = Applied()
    assert rig.run(5, e=1, a=(2, OFF), b=(40, OFF)) == [2, 40]
    assert rig.run(3, e=0.5) == [3, 42]


def test_an_incremental_result_does_not_wind_up_at_its_limit_or_its_outputs():
    rig = Applied()
    assert rig.run(100, e=1, b=(10, LIMITED)) == [5, 12]
    assert rig.run(1, e=-1) == [4, 8]


def test_an_incremental_result_waits_out_a_bad_input_and_makes_up_a_missed_scan():
    rig = Applied()
    assert rig.run(2, e=1) == [1, 2]
    assert rig.run(9, e=math.nan) == [math.nan, math.nan]
    assert rig.run(1, e=1, ticks=2) == [3, 6]


def test_a_file_is_wired_and_scaled_from_the_rig(tmp_path):
    (file := tmp_path / "two.toml").write_text(TWO_CHANGES)
    settings = fuzzy('inputs.e = "x / 2"\noutputs.a = { incremental = false, scale = 3 }', file=str(file))
    assert Bench({"f": settings}, ["x"]).run(x=1)["f.a"][0] == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('inputs.ee = "x"', "two.toml has no such input. Did you mean 'e'"),
        ('rules = "if e is low then a is up"', "rules: two.toml decides this"),
        ("outputs.a.range = [0, 1]", "outputs.a.range: two.toml decides this"),
        ("outputs.a.hold = true", "would repeat the last increment"),
    ],
)
def test_a_key_that_the_file_would_ignore_is_refused(text, message, tmp_path):
    (file := tmp_path / "two.toml").write_text(TWO_CHANGES)
    with pytest.raises(ValidationError, match=message):
        fuzzy(text, file=str(file))
