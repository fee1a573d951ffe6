"""Which readings an output is held to have left frozen, where zones are coupled."""

import pytest

from tests.support.zones import output, played

ZONES = """
inputs.a = { address = "30001", type = "int16", emulate = 20 }
inputs.b = { address = "30002", type = "int16", emulate = 50 }
blocks.a_loop = { kind = "pid", pv = "a", sp = 900, kp = 1, ti = "60 s" }
blocks.b_loop = { kind = "pid", pv = "b", sp = 50, kp = 1, ti = "60 s" }
""" + "".join(output(f"heat_{zone}", n, f"both.{zone}") for n, zone in enumerate("ab"))
COUPLINGS = {
    "shared limit": 'shared_limits.both = { limit = 500, zones.a.demand = "a_loop", zones.b.demand = "b_loop" }',
    "prediction": 'predictions.both.zones.a = { demand = "a_loop", neighbours.b.gain = 0.1 }\n'
    'predictions.both.zones.b.demand = "b_loop"',
}
COLD_CHARGE = '[[step]]\nat = "0 s"\nplant.a = -20\nover = "15 min"'


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_zone_at_full_heat_is_not_tripped_by_a_neighbour_that_is_steady(tmp_path, coupling):
    run = played(tmp_path, "15 min", ZONES + COUPLINGS[coupling], COLD_CHARGE)
    assert (run.at("heat_a", 60), run.at("heat_a", 900), run.trips) == (100, 100, [])


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_its_own_frozen_reading_trips_it(tmp_path, coupling):
    [trip] = played(tmp_path, "15 min", ZONES + COUPLINGS[coupling]).trips
    assert trip.cause.startswith("a is frozen: no change in 10 min with heat_a at its limit")


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_so_it_does_where_its_controller_is_no_pid(tmp_path, coupling):
    [trip] = played(tmp_path, "15 min", ZONES + COUPLINGS[coupling].replace('"a_loop"', '"900 - a"')).trips
    assert trip.cause.startswith("a is frozen: no change in 10 min with heat_a at its limit")
