import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.rigs import oven, scenario_file, step
from tests.support.serial_lines import cart
from tests.support.stands import Played

PORT, GATEWAY = "modbus-rtu:///dev/ttyUSB0", "modbus-rtu-tcp://127.0.0.1:4001"


def two_units(folder, url, first="", second=""):
    return oven(
        folder,
        f"""
[devices.plc]
url = "{url}"
{first}
[devices.other]
url = "{url}"
unit_id = 2
heartbeat = "40100"
{second}
[devices.other.emulator]
plant = "oven"
[outputs.heat]
device = "plc"
[inputs.far]
device = "other"
address = "30001"
type = "int16"
emulate = "temp"
[outputs.boost]
device = "other"
address = "40001"
type = "uint16"
range = [0, 100]
safe = 0
source = "100 - far / 4"
group = "far"
emulate = "heat"
""",
    )


def refusal(path):
    with pytest.raises(Mistake) as mistake:
        Rig.load(path)
    return str(mistake.value)


@pytest.mark.parametrize("url", [PORT, GATEWAY])
@pytest.mark.parametrize("own", ["", 'timeout = "130 ms"'], ids=["equal timeouts", "a hasty neighbour"])
def test_a_dead_unit_does_not_trip_a_group_that_uses_only_the_live_one(tmp_path, url, own):
    two_units(tmp_path, url, f"baud = 115200\n{own}", "baud = 115200")
    death = step(5, fault='kind = "dead", device = "other", for = "60 s"')
    played = Played(scenario_file(tmp_path, "80 s", death))
    assert [trip.names[-1] for trip in played.trips] == ["other"]
    assert played.between("armed.main", 1).all()
    assert played.between("tripped.far", 5 + 3 + 0.2 + 2).all()
    assert played["plant.other.heat"][-1] == 0
    assert np.isfinite(played["far"][-1])


@pytest.mark.parametrize("url", [PORT, GATEWAY])
def test_units_that_share_an_echoing_line_in_lock_step_are_the_simulation_bit_for_bit(tmp_path, url):
    two_units(tmp_path, url, *["baud = 115200\necho = true"] * 2)
    scenario = scenario_file(tmp_path, "10 s", step(4, command="disarm") + step(6, command="arm"))
    Played(scenario).assert_as_simulated()


@pytest.mark.parametrize("url", [PORT, GATEWAY])
def test_an_overloaded_line_is_refused_and_what_it_suggests_fits(tmp_path, url):
    # Each unit takes 62 bytes of 10 bits, and 8 gaps of 3.5 bytes.
    message = refusal(two_units(tmp_path, url, *["baud = 9600"] * 2))
    assert "busy 188% of the time" in message
    assert 'Give each of plc, other period = "300 ms" or more, or use baud = 38400' in message
    Rig.load(two_units(tmp_path, url, *['baud = 9600\nperiod = "300 ms"'] * 2))
    Rig.load(two_units(tmp_path, url, *["baud = 38400"] * 2))


def test_a_stream_that_its_line_cannot_carry_is_refused(tmp_path):
    with pytest.raises(Mistake, match="use baud = 115200"):
        Rig.load(cart(tmp_path), ["devices.cart.baud=9600"])


def test_a_timeout_that_would_trip_a_neighbour_is_refused(tmp_path):
    message = refusal(two_units(tmp_path, GATEWAY, 'grace = "500 ms"'))
    assert "[devices.other] timeout: if this unit died" in message
    assert 'Write timeout = "200 ms"' in message
    Rig.load(two_units(tmp_path, GATEWAY, 'grace = "500 ms"', 'timeout = "200 ms"'))


def test_units_on_one_line_must_agree_about_it(tmp_path):
    assert "19200 baud, 8N1, where this has 19200 baud, 8E1" in refusal(two_units(tmp_path, PORT, "", 'parity = "E"'))


def test_only_modbus_units_share_a_port(tmp_path):
    other = '[devices.meter]\nurl = "modbus-rtu:///dev/ttyACM0"\n[inputs.x]\ndevice = "cart"\n'
    cart(tmp_path).rename(tmp_path / "cart.toml")
    rest = '[inputs.th]\ndevice = "cart"\n[outputs.accel]\ndevice = "cart"'
    (tmp_path / "rig.toml").write_text(f'extends = "cart.toml"\n{other}{rest}')
    assert "only Modbus units can share one" in refusal(tmp_path / "rig.toml")


def test_the_broadcast_unit_is_refused(tmp_path):
    assert "0 is a broadcast" in refusal(oven(tmp_path, f'[devices.plc]\nurl = "{PORT}"\nunit_id = 0'))
