import contextlib
import socket
import socketserver
import struct
import threading

import pytest

from tests.support.command import emulating, hil, hil_json
from tests.support.rigs import oven

# 238.609 as a float32, low word first, and -0.1 in tenths. The device has no other register.
REGISTERS = {10: 0x9BD4, 11: 0x436E, 12: 0xFFFF}


class Device(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionResetError):
            self.answer()

    def answer(self):
        while request := self.request.recv(260):
            unit, function, start, count = struct.unpack_from(">BBHH", request, 6)
            self.server.asked.append((unit, function))
            words = [REGISTERS.get(wire) for wire in range(start, start + count)]
            reply = b"\x83\x02" if None in words else struct.pack(f">BB{count}H", 3, 2 * count, *words)
            self.request.sendall(request[:4] + struct.pack(">HB", len(reply) + 1, unit) + reply)


@pytest.fixture
def device():
    with socketserver.TCPServer(("127.0.0.1", 0), Device) as server:
        server.asked, server.url = [], f"modbus-tcp://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_register_is_shown_in_every_type_and_order_and_never_written(device):
    first, _, last = hil_json("probe", device.url, "40011", "--count", 3, "--set", "unit_id=7")["registers"]
    assert first["address"] == "40011 (holding:10)"
    assert first["values"]["float32"]["CDAB"] == pytest.approx(238.609, abs=1e-3)
    assert first["values"]["uint32"] == {"ABCD": 0x9BD4436E, "CDAB": 0x436E9BD4, "BADC": 0xD49B6E43, "DCBA": 0x6E43D49B}
    assert (last["values"]["int16"]["ABCD"], last["values"]["int32"]["ABCD"]) == (-1, None)
    assert "no such address" in last["faults"]["int32"]
    assert set(device.asked) == {(7, 3)}


def test_a_panels_value_is_found_one_address_off_from_a_half_written_rig(device, tmp_path):
    (tmp_path / "rig.toml").write_text(f'[devices.plc]\nurl = "{device.url}"\n[inputs.temp]\n')
    shown = hil("probe", tmp_path / "rig.toml", "40012", "--find", 238.6).stdout.partition("These read as 238.6:\n")[2]
    assert shown.startswith('  address = "holding:10"  type = "float32"  order = "CDAB"  scale = 1  # 238.6087\n')


@pytest.mark.long
@pytest.mark.parametrize("url", ["modbus-rtu:///dev/ttyUSB0", "modbus-rtu-tcp://127.0.0.1:4001"])
def test_it_works_over_rtu_too(tmp_path, url):
    baud = "baud = 19200" * url.startswith("modbus-rtu:")
    rig = oven(tmp_path, f'[devices.plc]\nurl = "{url}"\nperiod = "1 s"\n{baud}')
    with emulating(rig) as (_, urls):
        keys = [f"--set={baud}"] * bool(baud)
        (register,) = hil_json("probe", urls["plc"], "30001", *keys)["registers"]
    assert register["values"]["int16"]["ABCD"] == pytest.approx(200, abs=20)
    assert register["faults"] == {}


def test_an_address_that_the_device_lacks_fails_with_its_cause(device):
    assert "counts from 0 or 1" in hil("probe", device.url, "40001", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["probe", "127.0.0.1", "40001"], "starts with its protocol"),
        (["probe", "modbus-tcp://127.0.0.1:1"], "name the register"),
        (["probe", "modbus-tcp://127.0.0.1:1", "12"], "not a Modbus address"),
        (["probe", "modbus-tcp://127.0.0.1:1", "40001", "--set", "unit=2"], "--set unit: unknown key. Did you mean"),
        (["trust", "modbus-tcp://127.0.0.1:1"], "only an opc.tcp:// device"),
    ],
)
def test_a_wrong_call_says_what_to_write(arguments, message):
    assert message in hil(*arguments, status=2).stderr


def test_half_of_a_float_is_not_put_before_the_whole(device, monkeypatch):
    for wire, word in {10: 0x1BF3, 11: 0x41B0, 12: 0}.items():
        monkeypatch.setitem(REGISTERS, wire, word)
    matches = hil_json("probe", device.url, "40011", "--find", 22)["matches"]
    assert [(m["address"], m["order"]) for m in matches] == [("holding:10", "CDAB"), ("holding:11", "ABCD")]


def test_a_silent_device_is_named_with_the_unit_that_was_tried():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"modbus-tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = hil("probe", url, "40001", "--set", "unit_id=7", "--set", "timeout=50 ms", status=1)
    assert done.stderr.startswith(f"{url}, unit_id 7: timeout")
