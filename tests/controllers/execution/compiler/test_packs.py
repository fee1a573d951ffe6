"""Lanes that run in packs must end with the very bits that they have when they run one by one."""

import math

import numpy as np
import pytest

from benchmarks.cartpole import RIG
from controllers.execution import kinds
from controllers.execution.compiler.loops import PACKED, STRETCH
from controllers.execution.engine import RECORD, Engine
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.simulation import STAGES, Simulation
from plant_emulators.plant import PLANTS
from tests.support.bench import Bench, block

LANES, SCANS = 2 * PACKED + 3, 4 * STRETCH + 17
SPREAD = np.linspace(0.3, 0.9, LANES)


def packed_share(blocks, u=SPREAD, period=0.1, alerts=None, record=False):
    """Run both ways and compare. Returns the share of all scans that ran in packs."""
    results = []
    for packs in (False, True):
        bench = Bench(blocks, given=["u"], period=period, lanes=LANES)
        bench.engine.arena[:, bench.program.signals["u"]] = u
        sequence = bench.engine.sequence("scan", RECORD, alerts=[bench.program.signals[n] for n in alerts or ()])
        sequence.packs = sequence.packs if packs else None
        rows = np.zeros((SCANS, len(bench.program.columns)))
        scans = sequence.run(SCANS, rows=rows) if record else sequence.run(SCANS)
        scans += sequence.run(STRETCH, ticks=3)
        results.append((scans, rows.tobytes(), np.nan_to_num(bench.engine.arena, nan=1e300).tobytes()))
    assert results[0] == results[1]
    return sequence.packs.scans / (2 * PACKED * scans) if sequence.packs else None


def expression(value):
    return block("expression", value=value)


def test_every_operation_gives_the_same_bits():
    values = [
        *(f"{name}(u + time / 99)" for name in ("abs", "sqrt", "sin", "cos", "tanh", "exp", "log", "wrap", "rate")),
        *(
            f"(u + time) {sign} (u * 0.7)"
            for sign in ("+", "-", "*", "/", "%", "**", "<", "<=", "==", "!=", "and", "or")
        ),
        *("atan2(u, time - 9)", "min(u, 0.5)", "max(0.5, -u, u)", "clip(u, 0.4, 0.6)", "sign(-u)", "median(u, 2, -u)"),
        *(
            "u if time > 7 else -u",
            "not u",
            "u / 0",
            "bad(log(-u))",
            "held(u > 0, '3 s')",
            "sample(u * time, time < 5)",
        ),
        "previous(u * time)",
    ]
    assert packed_share({f"y{i}": expression(value) for i, value in enumerate(values)}) == 1


def test_lanes_that_part_run_one_by_one_and_join_again():
    share = packed_share({"y": expression("(u if 20 < time < 22 else 0) > 0.4"), "z": expression("rate(y)")})
    assert 0.5 < share < 1


def test_a_bad_lane_leaves_its_neighbours_alone():
    assert packed_share({"y": expression("2 * u")}, u=np.where(np.arange(LANES) == 5, math.nan, SPREAD)) == 0.5


def test_the_first_lane_is_recorded_and_its_alert_stops_them_all():
    assert packed_share({"late": expression("time * u > 6")}, alerts=["late"], record=True) > 0


def test_a_loop_that_saturates_and_a_slow_block_give_the_same_bits():
    blocks = {
        "y": block("lag", input="late", time_constant="4 s", every="0.3 s"),
        "late": block("dead_time", input="loop", delay="1.05 s"),
        "loop": block("pid", pv="previous(y)", sp="u", kp="3 * u", ti="4 s", limits=[0, 1.2]),
    }
    assert 0.3 < packed_share(blocks) < 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("oven", {"heat": "100 * u"}),
        ("transfer_function", {"u": "u", "numerator": [1], "denominator": [3, 2, 1], "dead_time": "2.5 ms"}),
        ("pendulum", {"accel": "u", "tilt": 30, "stiction": 1e-3, "motor_lag": "5 ms"}),
        ("force_pendulum", {"force": "u", "tilt": 30}),
        ("double_pendulum", {"accel": "u", "tilt": [30, 10], "stiction": [1e-3, 1e-3]}),
        ("ball_tracking", {"accel": "u", "ball_speed": "u"}),
    ],
)
def test_plants_give_the_same_bits(kind, settings):
    assert packed_share({"plant": block(kind, PLANTS, **settings)}, period=1e-3) == 1


@pytest.mark.long
def test_a_whole_scan_with_its_safety_stages_stays_in_packs(tmp_path):
    """A branch on a signal's value, added to one of those stages, would halve the speed of every search."""
    (tmp_path / "rig.toml").write_text(RIG)
    (tmp_path / "scenario.toml").write_text('duration = "10 ms"')
    simulation = Simulation(Rig.load(tmp_path / "rig.toml"), Scenario(Source(tmp_path / "scenario.toml")))
    list(simulation.run())
    arenas, program = [], simulation.rig.program
    for packs in (False, True):
        engine = Engine(program, PACKED)
        engine.arena[:] = simulation.engine.arena
        engine.arena[:, program.signals["plant.w"]] = np.linspace(-0.5, 0.5, PACKED)
        sequence = engine.sequence(*STAGES)
        sequence.packs = sequence.packs if packs else None
        sequence.run(5000)
        arenas.append(engine.arena)
    assert sequence.packs.scans == 5000 * PACKED
    assert arenas[1][:, program.signals["armed"]].all()
    np.testing.assert_array_equal(*arenas)


USERS = """
import numpy as np
from hil import Block, Input, State

class Settings(Block):
    input: Input

    def memory(self, period):
        return {"items": State([10, 20, 30])}

def step(b, dt):
    %s
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("body", "share"),
    [
        ("b.out = b.input**3 + b.input**-2 + np.float64(np.float32(b.input))", 1),
        ("b.out = b.items[int(b.input * 5)]", 0),
        ("b.out = np.sum(b.items) * b.input", None),
        ("b.out = np.float32(b.input) * np.float32(0.1)", None),
        ("try:\n        b.out = 1 if b.input > 0.4 else 2\n    except Exception:\n        b.out = 3", None),
    ],
)
def test_a_users_block_runs_in_packs_only_where_that_is_exact(tmp_path, body, share):
    assert packed_share({"y": kinds.users_kind(tmp_path / "mine.py", USERS % body)(input="u")}) == share
