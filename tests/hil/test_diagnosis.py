from tests.support.rigs import oven

LATE = """
devices.plc.grace = "1 s"
interlocks = false
outputs.heat.source = "%s"
"""


def test_a_trip_names_an_input_that_has_just_come_back(hil_rig, tmp_path):
    rig = hil_rig(oven(tmp_path, LATE % "previous(temp)"))
    rig.arm()
    rig.fault("broken", tag="temp")
    rig.step(10)
    rig.repair("temp")
    assert rig.state == "armed"
    rig.until(lambda: rig.state == "tripped", "1 s")
    assert rig["temp"] > 0
    assert rig.trip.startswith("temp was bad just before (invalid code")


def test_an_old_fault_is_not_blamed_for_bad_arithmetic(hil_rig, tmp_path):
    rig = hil_rig(oven(tmp_path, LATE % "temp + sqrt(5 - time)"))
    rig.arm()
    rig.fault("broken", tag="temp", lasts="0.2 s")
    rig.until(lambda: rig.state == "tripped", "10 s")
    assert "no finite value, though its inputs are good" in rig.trip
