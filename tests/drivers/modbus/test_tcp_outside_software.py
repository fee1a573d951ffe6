"""Both ends share one codec, so only software that we did not write can prove it."""

import re
import subprocess
import time

import pytest
from pymodbus.client import ModbusTcpClient

from tests.support import libmodbus
from tests.support.command import Running, emulating, hil_json, until
from tests.support.outside import missing, needs
from tests.support.rigs import OVEN

# Each value with its registers in each order, worked out from the IEEE 754 and two's complement bytes.
WIRE = {
    ("int16", -1234): ["FB2E", "FB2E", "2EFB", "2EFB"],
    ("uint16", 54321): ["D431", "D431", "31D4", "31D4"],
    ("int32", -123456789): ["F8A4 32EB", "32EB F8A4", "A4F8 EB32", "EB32 A4F8"],
    ("uint32", 3735928559): ["DEAD BEEF", "BEEF DEAD", "ADDE EFBE", "EFBE ADDE"],
    ("float32", 123.45600128173828): ["42F6 E979", "E979 42F6", "F642 79E9", "79E9 F642"],
    ("float64", 3.141592653589793): [
        *("4009 21FB 5444 2D18", "2D18 5444 21FB 4009", "0940 FB21 4454 182D", "182D 4454 FB21 0940")
    ],
}
CASES = [
    (f"{kind}_{order}", f'type = "{kind}", order = "{order}"', value, [int(word, 16) for word in words.split()])
    for (kind, value), spellings in WIRE.items()
    for order, words in zip(["ABCD", "CDAB", "BADC", "DCBA"], spellings, strict=True)
]
ALL_WORDS = [word for *_, words in CASES for word in [*words, 0, 0, 0][:4]]


def rig_of_every_type(folder, port=5020):
    """Inputs in the input table, and outputs with the same values in the holding table, four registers apart."""
    inputs, outputs = [], []
    for n, (name, keys, value, _) in enumerate(CASES):
        span = f"range = [{min(value, 0)}, {max(value, 0)}], safe = 0, transfer = '0 s'"
        inputs.append(f'in_{name} = {{ address = "input:{4 * n}", {keys}, emulate = {value} }}')
        inputs.append(f'back_{name} = {{ address = "holding:{4 * n}", {keys} }}')
        outputs.append(f'out_{name} = {{ address = "holding:{4 * n}", {keys}, {span}, source = {value} }}')
    inputs += [f'switch{n} = {{ address = "discrete:{n}", emulate = {n % 3 == 0:d} }}' for n in range(11)]
    inputs += [f'back_coil{n} = {{ address = "coil:{n}" }}' for n in (*range(11), 20)]
    inputs += ['flag = { address = "input:200", bit = 5, emulate = 1 }', 'back_bit = { address = "40201", bit = 9 }']
    outputs += [f'coil{n} = {{ address = "coil:{n}", safe = 0, source = {n % 4 == 0:d} }}' for n in (*range(11), 20)]
    outputs += ['bit = { address = "40201", bit = 9, safe = 0, source = 1 }']
    head = f'[rig]\nname = "types"\nperiod = "50 ms"\n[devices.plc]\nurl = "modbus-tcp://127.0.0.1:{port}"\n'
    head += 'heartbeat = "none"\ngrace = "30 s"'
    (folder / "rig.toml").write_text("\n".join([head, "[inputs]", *inputs, "[outputs]", *outputs]))
    return folder / "rig.toml"


def mbpoll(port, table, start, *rest, count=None):
    command = [needs("mbpoll"), "-m", "tcp", "-p", port, "-0", "-1", "-o", 10, "-t", *table.split(), "-r", start]
    command += [*(["-c", count] if count else []), "127.0.0.1", "--", *rest]
    output = subprocess.check_output(list(map(str, command)), text=True)
    return [int(x, 16) if x.startswith("0x") else float(x) for x in re.findall(r"^\[\d+\]:\s+(\S+)", output, re.M)]


def values_read(rig, prefix, *options):
    inputs = hil_json("read", rig, *options)["inputs"]
    return [found["value"] for name, found in inputs.items() if name.startswith(prefix)]


def test_mbpoll_reads_and_writes_the_virtual_plc_in_every_type_and_order(tmp_path):
    needs("mbpoll")
    rig = rig_of_every_type(tmp_path)
    with emulating(rig) as (_, urls):
        port, there = urls["plc"].rpartition(":")[2], f"--set=devices.plc.url={urls['plc']}"
        assert mbpoll(port, "3:hex", 0, count=len(ALL_WORDS)) == ALL_WORDS
        assert mbpoll(port, "3:int -B", 32) == mbpoll(port, "3:int", 36) == [-123456789]
        assert mbpoll(port, "3:float -B", 64) == mbpoll(port, "3:float", 68) == [123.456]
        assert mbpoll(port, "3:hex", 200) == [1 << 5]
        assert mbpoll(port, "1", 0, count=11) == [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0]
        mbpoll(port, "4", 0, *ALL_WORDS)
        mbpoll(port, "4", 200, 1 << 9)
        mbpoll(port, "0", 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1)
        mbpoll(port, "0", 20, 1)
        expected = [*(value for _, _, value, _ in CASES), 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1]
        assert values_read(rig, "back_", there) == expected


@pytest.fixture
def libmodbus_port(tmp_path):
    with libmodbus.serving(
        libmodbus.build(libmodbus.SERVER, tmp_path) or missing("gcc and libmodbus are needed")
    ) as port:
        yield port


def test_the_driver_reads_and_writes_a_libmodbus_server_in_every_type_and_order(tmp_path, libmodbus_port):
    port, rig = libmodbus_port, rig_of_every_type(tmp_path, libmodbus_port)
    mbpoll(port, "4", 1000, *ALL_WORDS)
    mbpoll(port, "4", 200, 0x1001)
    mbpoll(port, "4", 1200, 1 << 5)
    mbpoll(port, "0", 1000, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0)
    expected = [*(value for _, _, value, _ in CASES), 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1]
    assert values_read(rig, ("in_", "switch", "flag")) == expected
    with Running(rig, tmp_path / "data", "--arm") as run:
        run.reaches("armed")
        until(lambda: mbpoll(port, "4:hex", 200) == [0x1201], "the bit")
        assert mbpoll(port, "4:hex", 0, count=len(ALL_WORDS)) == ALL_WORDS
        assert mbpoll(port, "0", 0, count=21) == [n in (0, 4, 8, 20) for n in range(21)]
        run.command("disarm")
    assert not any(mbpoll(port, "4:hex", 0, count=len(ALL_WORDS)) + mbpoll(port, "0", 0, count=21))
    assert mbpoll(port, "4:hex", 200) == [0x1001]


@pytest.mark.long
def test_the_plain_oven_rig_settles_against_a_libmodbus_server(tmp_path, libmodbus_port):
    """The oven is the test's own: 8 °C for each %, with a lag of 100 s, in real time."""
    (tmp_path / "rig.toml").write_text(OVEN)
    url, history = f"devices.plc.url=modbus-tcp://127.0.0.1:{libmodbus_port}", []
    with ModbusTcpClient("127.0.0.1", port=libmodbus_port) as wires:
        # Something else has been holding it at 190 °C.
        temp = 190.0
        wires.write_register(0, round((temp - 20) / 8 * 100))
        wires.write_register(1000, round(temp * 10))
        with Running(tmp_path / "rig.toml", tmp_path / "data", "--arm", "--for", "330 s", "--set", url) as run:
            began = last = time.monotonic()
            while run.process.poll() is None:
                time.sleep(0.05)
                heat, elapsed, last = (
                    wires.read_holding_registers(0).registers[0] / 100,
                    time.monotonic() - last,
                    time.monotonic(),
                )
                temp += (20 + 8 * heat - temp) * elapsed / 100
                wires.write_register(1000, round(temp * 10))
                history.append((last - began, temp))
            assert run.result(0)["trip"] is None
        assert wires.read_holding_registers(0).registers == [0]
    assert max(abs(temp - 200) for seconds, temp in history if 305 < seconds < 325) < 1
    assert max(temp for _, temp in history) < 202
