"""Both ends share one codec, so only software that we did not write can prove it."""

import asyncio
import contextlib
import re
import subprocess
from pathlib import Path

import pytest
import uvloop

from tests.support import libmodbus
from tests.support.command import PATIENCE, emulating, started, until
from tests.support.outside import missing, needs
from tests.support.rigs import oven
from tests.support.serial_lines import Client

SOURCE = Path(libmodbus.__file__).with_name("libmodbus_rtu.c")
INPUTS = {
    "temp": {"address": "30001", "type": "int16"},
    "wide": {"address": "30002", "type": "float32"},
    "switch": {"address": "discrete:9"},
    "absent": {"address": "input:500", "type": "int16"},
}
OUTPUTS = {
    "word": {"address": "holding:0", "type": "int16"},
    "real": {"address": "holding:10", "type": "float32", "order": "CDAB"},
    "bit": {"address": "holding:20", "bit": 3},
    "coil": {"address": "coil:1"},
    **{f"coil{n}": {"address": f"coil:{n}"} for n in (5, 6)},
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return libmodbus.build(SOURCE, tmp_path_factory.mktemp("libmodbus")) or missing("gcc and libmodbus are needed")


@contextlib.contextmanager
def socat(first, second):
    """Yields what it says once its first end is ready."""
    with started(needs("socat"), "-d", "-d", first, second, stderr=subprocess.PIPE, text=True) as process:
        yield next(said for said in process.stderr if "listening on" in said or "data transfer" in said)


@pytest.mark.parametrize("through_gateway", [False, True])
def test_we_read_and_write_a_libmodbus_unit(tmp_path, program, through_gateway):
    ours = "tcp-listen:0,bind=127.0.0.1" if through_gateway else f"pty,raw,echo=0,link={tmp_path}/ours"
    values = {"word": -123, "real": 238.5, "bit": 1, "coil": 1, "coil5": 0, "coil6": 1}

    async def talk(url):
        client = Client(url, INPUTS, OUTPUTS, PATIENCE, unit_id=17)
        await client.driver.connect()
        assert (await client.read())[:3] == [-123, pytest.approx(23.98, abs=5e-3), 1]
        assert "exception 2" in client.fault("absent")
        await client.write(**values)
        reader = Client(url, OUTPUTS, {}, PATIENCE, unit_id=17)
        assert await reader.read() == list(values.values())
        client.driver.close()
        await asyncio.sleep(0)

    with socat(f"pty,raw,echo=0,link={tmp_path}/unit", ours) as said:
        until((tmp_path / "unit").exists)
        url = f"modbus-rtu-tcp://{said.split()[-1]}" if through_gateway else f"modbus-rtu://{tmp_path}/ours"
        with subprocess.Popen(
            [program, tmp_path / "unit", "17"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as unit:
            unit.stdout.readline()
            uvloop.run(talk(url))


@pytest.mark.parametrize("url", ["modbus-rtu:///dev/ttyUSB0", "modbus-rtu-tcp://127.0.0.1:4001"])
def test_mbpoll_and_libmodbus_read_and_write_our_virtual_unit(tmp_path, program, url):
    rig = oven(
        tmp_path,
        f'[devices.plc]\nurl = "{url}"\nunit_id = 9\n[inputs.temp]\nemulate = 21.5\n'
        '[inputs.wide]\naddress = "30011"\ntype = "float32"\nemulate = 23.98\n',
    )
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(emulating(rig))[1]["plc"].partition("://")[2]
        if "tcp" in url:
            stack.enter_context(socat(f"pty,raw,echo=0,link={tmp_path}/tty", f"tcp:{port}"))
            port = tmp_path / "tty"

        def mbpoll(*options, values=(), unit=9, timeout=10):
            command = [needs("mbpoll"), "-m", "rtu", "-P", "none", "-a", unit, "-o", timeout, "-0", "-1", *options]
            done = subprocess.run(list(map(str, [*command, port, *values])), capture_output=True, text=True)
            return re.findall(r"^\[\d+\]:\s+(\S+)", done.stdout, re.MULTILINE) if not done.returncode else None

        assert subprocess.check_output([program, port, "9", "4321"], text=True) == "4321 215\n"
        assert mbpoll("-t", "3:float", "-B", "-r", 10) == ["23.98"]
        assert mbpoll("-t", 4, "-r", 50, values=[7, 8, 9]) == mbpoll("-t", 0, "-r", 3, values=[1, 0, 1]) == []
        assert mbpoll("-t", 4, "-r", 50, "-c", 3) == ["7", "8", "9"]
        assert mbpoll("-t", 0, "-r", 3, "-c", 3) == ["1", "0", "1"]
        assert mbpoll("-t", 3, "-r", 0, unit=8, timeout=0.1) is None
