import numpy as np
import pytest

from hil.errors import Mistake
from hil.tuning import lanes
from hil.tuning.costs import FAILING, FRAGILE
from hil.tuning.loops import UNSTABLE
from hil.tuning.workers import Workers
from tests.support.command import EXAMPLES
from tests.support.linear_loops import LinearLoop
from tests.support.rigs import Simulated, step
from tests.support.tuning import short_oven, tuner_of

GAINS = {"loop.kp": [0.5, 30], "loop.ti": ["5 s", "500 s"]}


def test_each_measure_is_that_of_the_simulations_rows(tmp_path):
    scenario = short_oven(tmp_path, 'blocks.loop = { kp = 6, ti = "25 s" }', step(200, set="target = 225"))
    cost = "iae + 2 * ise - itae / 4 + overshoot + travel + mean(heat) + max(plant.temp) + final(abs(temp - target))"
    tuner = tuner_of(scenario, cost=cost, until="280 s", **{"from": "30 s"})
    run = Simulated(scenario)
    time, temp, target, heat, truth = (run[name][30:281] for name in ("time", "temp", "target", "heat", "plant.temp"))
    error = temp - target
    # The first approach is from whichever side it starts on, the second from below and the third from above.
    overshoot = max(-np.sign(error[0]) * error[:30], default=0), error[30:170].max(), -error[170:].min()
    wanted = [abs(error).sum(), (error**2).sum(), ((time - 30) * abs(error)).sum(), max(overshoot)]
    wanted += [abs(np.diff(heat)).sum(), heat.mean(), truth.max(), abs(error[-1])]
    assessed = tuner.assess(None)
    assert wanted[3] > 1
    assert assessed.readings[0][:-1] == pytest.approx(wanted)
    assert assessed.cost == pytest.approx(np.dot(wanted, [1, 2, -0.25, 1, 1, 1, 1, 1]))


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ("", '[[expect]]\nalways = "temp < 236"\n[[expect]]\neventually = "temp > 231"'),
        ('interlocks.too_hot.when = "temp > 236"', step(250, plant="door = 1")),
        ("", step(100, fault='kind = "stuck", tag = "heat", for = "20 s"')),
        ('interlocks.too_hot.when = "temp > 236"', step(250, command="reset") + step(260, command="arm")),
        ("", step(100, mode='loop = "loop", mode = "manual"') + step(130, mode='loop = "loop", mode = "auto"')),
        (
            '[programs.up]\nsetpoint = "target"\nband = 3\nending = "hold"\nholdback_limit = "1 h"\n'
            'segments = [{ to = 250, rate = "20 °C/min" }]',
            step(100, program='action = "start", name = "up"'),
        ),
    ],
    ids=["expectations", "trips", "a valve that sticks where it is", "arming", "modes", "a program"],
)
def test_a_candidate_in_a_lane_scores_to_the_bit_as_a_rig_with_its_settings_does(tmp_path, changes, steps):
    tuner = tuner_of(short_oven(tmp_path, changes, steps), settings=GAINS, cost="iae + travel")
    (case,), rows = tuner.cases, tuner.space.tidied(tuner.search.ask())[:13]
    assert case.slots is not None
    readings = case.score(rows)
    np.testing.assert_array_equal(readings, np.vstack([case.built(row).alone()[0] for row in rows]))
    assert len(set(readings[:, 0])) > 10
    kp, ti = rows[5]
    scenario = tmp_path / "scenario.toml"
    scenario.write_text(f'override.blocks.loop = {{ kp = {kp}, ti = "{ti} s" }}\n{scenario.read_text()}')
    run = Simulated(scenario)
    assert readings[5, 0] == pytest.approx(abs(run["target"] - run["temp"]).sum(), rel=1e-12)


@pytest.mark.parametrize(
    ("changes", "expect"),
    [('interlocks.too_hot.when = "temp > 230.4"', ""), ("", '[[expect]]\nalways = "temp < 230.4"')],
)
def test_a_trip_or_a_failed_expectation_outweighs_any_cost(tmp_path, changes, expect):
    def best(changes, expect):
        tuner = tuner_of(short_oven(tmp_path, changes, expect), settings=GAINS, cost="-mean(temp)", budget=400)
        while not tuner.search.stopped:
            tuner.search.tell(tuner.costs(Workers()))
        return tuner.best

    greedy, careful = best("", ""), best(changes, expect)
    tuner = tuner_of(tmp_path / "scenario.toml", settings=GAINS, cost="-mean(temp)")
    assert tuner.assess(greedy).rank >= FAILING
    assert tuner.assess(careful).failures == []


def test_the_plants_gain_and_delay_are_varied_unless_that_is_turned_off(tmp_path):
    loop = LinearLoop([2.0], [10.0, 1.0], 4.0, 0.5, 100)
    tuner = tuner_of(loop.files(tmp_path, 0.5, 10), gain=1.25, delay=0.25)
    assert [case.variation for case in tuner.cases] == ["", "gain x 1.25, 1 s later", "gain x 0.8, 1 s later"]
    tuner = tuner_of(tmp_path / "scenario.toml", gain=1.25, delay=0.25, cost="final(u) + final(y)")
    # The load is not varied, so it takes less of a stronger drive to cancel it.
    assert [r[0] for r in tuner.assess(None).readings] == pytest.approx([-1, -0.8, -1.25], abs=0.01)
    assert len(tuner_of(tmp_path / "scenario.toml").cases) == 1


@pytest.mark.long
def test_packs_change_no_score(tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "WORTH_PACKS", 0)
    tuner = tuner_of(
        LinearLoop([1.0], [5.0, 1.0], 1.0, 0.1, 60).files(tmp_path, 1, 5), cost="itae + overshoot + travel"
    )
    (case,), rows = tuner.cases, tuner.space.tidied(tuner.search.ask())[:13]
    np.testing.assert_array_equal(case.score(rows), np.vstack([case.built(row).alone()[0] for row in rows]))
    assert case.lanes._engine(16)[1].packs.scans > 0


@pytest.mark.parametrize(("denominator", "kp", "ti"), [([5.0, 1.0], 2.5, 5), ([1.0, 0.0], 0.5, 8)])
def test_ms_is_that_of_the_sampled_loop_and_knows_an_unstable_one(tmp_path, denominator, kp, ti):
    loop = LinearLoop([1.0], denominator, 1.0, 0.02, 30)
    tuner = tuner_of(loop.files(tmp_path, kp, ti))
    assert tuner.assess(None).ms["loop"] == pytest.approx(loop.ms(kp, ti), rel=2e-3)
    assert tuner.assess(np.array([kp, ti, 0.4])).ms["loop"] == pytest.approx(loop.ms(kp, ti, 0.4), rel=2e-3)
    # So far past the limit, the distance from -1 is a fair one again.
    assert loop.ms(12 * kp, ti) < 5
    unstable = tuner.assess(np.array([12 * kp, ti, 0.0]))
    assert unstable.ms["loop"] >= UNSTABLE
    assert unstable.rank >= FRAGILE


def test_a_loop_of_the_wrong_sign_is_unstable_and_a_plant_that_runs_away_has_no_ms(tmp_path):
    assert tuner_of(LinearLoop([-1.0], [5.0, 1.0], 1.0, 0.1, 30).files(tmp_path, 0.1, 50)).assess(None).rank >= FRAGILE
    runaway = LinearLoop([1.0], [5.0, -1.0], 0.2, 0.1, 30).files(tmp_path, 3, 8)
    assert "not bounded" in tuner_of(runaway).notes[0]
    with pytest.raises(Mistake, match="neither settles nor ramps"):
        tuner_of(runaway, ms=2)


@pytest.mark.long
@pytest.mark.parametrize("example", ["ball-tracking", "pendulum"])
def test_a_cart_that_runs_into_its_end_stop_is_not_taken_for_a_plant_with_a_long_dead_time(example):
    tuner = tuner_of(EXAMPLES / example / "scenario.toml", settings=["v.filter"], cost="iae(x)", delay=0.25)
    assert 0 < tuner.cases[1].lanes.setup.rig.plants[None].keys.delay_of("accel") < 0.003


def test_only_an_output_that_drives_a_plant_is_varied_and_only_on_that_plant(tmp_path):
    more = """
        devices.far = { url = "modbus-tcp://127.0.0.1:5021", heartbeat = "none", emulator.plant = "oven" }
        outputs.heat.device = "plc"
        outputs.lamp = { device = "plc", address = "00002", range = [0, 1], safe = 0, source = "temp > 9" }
    """
    overrides = tuner_of(short_oven(tmp_path, more), delay=0.25).cases[1].rig.overrides
    assert [key.partition("=")[0] for key in overrides if "drive_delay" in key] == ["emulator.drive_delay.heat"]


def test_a_loop_with_a_micro_sign_in_its_names_has_its_ms_bounded(tmp_path):
    more = """
        inputs."µ" = { address = "30002", type = "int16", scale = 0.1, emulate = "temp" }
        blocks."µloop" = { kind = "pid", pv = "µ", sp = "target", kp = 2, ti = "120 s" }
        blocks.loop = false
        outputs.heat.source = "µloop"
    """
    assert list(tuner_of(short_oven(tmp_path, more)).assess(None).ms) == ["µloop"]
