import math

import numpy as np
import pytest

from hil.rig.parts.loops import Loops
from hil.rig.rig import Rig
from tests.support.bench import Bench, block
from tests.support.command import EXAMPLES


def burner(**settings):
    keys = {"demand": "demand", "fuel_flow": "f", "air_flow": "a", "ratio": 11, "least_ratio": 10} | settings
    return Bench({"b": block("cross_limit", **keys)}, given=["demand", "f", "a"])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("fault", ["none", "bad", "stuck"])
def test_the_mixture_is_never_rich_whichever_flow_is_slower(seed, fault):
    random, bench = np.random.default_rng(seed), burner(blind_for="1 h")
    speed, delay = 10 ** random.uniform(-2, 0, 2), random.integers(1, 20, 2)
    flows, asked, demand, blind = np.array([2.0, 22.0]), [(2.0, 22.0)] * 20, 2.0, (False, False)
    if fault == "stuck":
        # With one reading that lies, only a flow that answers within the delay can be vouched for.
        speed[seed % 2] = 1
    seen = []
    for _ in range(1000):
        demand = random.uniform(0, 10) if random.random() < 0.03 else demand
        blind = random.random(2) < 0.3 if fault == "bad" and random.random() < 0.05 else blind
        readings = np.where(blind, math.nan, flows)
        if fault == "stuck":
            readings[seed % 2] = (0.0, 120.0)[seed % 2]
        result = bench.run(demand=demand, f=readings[0], a=readings[1])
        asked.append((result["b.fuel"][0], result["b.air"][0]))
        flows += speed * ([asked[-delay[0]][0], asked[-delay[1]][1]] - flows)
        seen.append(flows.copy())
    fuel, air = np.array(seen).T
    assert (air >= 10 * fuel - 1e-9).all()
    assert np.ptp(fuel) > 1


def test_without_a_reading_fuel_only_falls_and_air_only_rises_until_both_go_bad():
    bench = burner()
    bench.run(demand=5, f=5, a=55)
    more, less = bench.run(20, demand=8, a=math.nan), bench.run(20, demand=1)
    assert (more["b.fuel"][-1], more["b.air"][-1], more["b.blind"][-1]) == (5, 88, 1)
    assert (less["b.fuel"][-1], less["b.air"][-1]) == (1, 88)
    assert math.isnan(bench.run(70)["b.fuel"][-1])


def test_a_loop_does_not_wind_up_while_the_air_is_short():
    keys = {"demand": "loop", "fuel_flow": 3, "air_flow": 30, "ratio": 11, "least_ratio": 10}
    loop = block("pid", pv=0, sp=1, kp=1, ti="1 s")
    run = Bench({"loop": loop, "b": block("cross_limit", **keys)}).run(2000)
    assert (run["b.fuel"][-1], run["loop"][-1]) == pytest.approx((3, 3), abs=0.3)


def test_a_ratio_under_the_least_is_refused():
    with pytest.raises(ValueError, match="ratio is under least_ratio"):
        burner(ratio=9)


def test_no_loop_after_it_can_be_taken_out_of_its_hands_unless_the_rig_file_says_so():
    def modes(*overrides):
        loops = Rig.load(EXAMPLES / "shared-limit" / "burner.toml", overrides).part(Loops).loops
        return {loop.output: loop.modes for loop in loops.values()}

    assert modes() == {"gas": ["auto"], "air": ["auto"]}
    assert modes('loops.air.modes=["manual", "auto"]')["air"] == ["manual", "auto"]
    flow_loop = 'blocks.flow={ kind = "pid", pv = "gas_flow", sp = "burner.fuel", kp = 1 }'
    assert len(modes(flow_loop, "outputs.gas.source=flow")["gas"]) == 1
