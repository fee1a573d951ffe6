import asyncio
import fcntl
import os
import struct
import termios

import pytest

from drivers.device import LinkError, Silence
from drivers.serial import opening
from drivers.serial.line import Line
from tests.support.lock_step import in_lock_step
from tests.support.serial_lines import Client, line

TIOCGEXCL = 0x80045440
NOBODY = 65534


@pytest.fixture
def pty():
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


def test_a_pty_opens_though_it_has_no_parity_modem_lines_or_latency_timer(pty):
    for _ in range(2):
        descriptor, _ = opening.open_port(Line(pty, 9600, "E", 2, 7))
        assert termios.tcgetattr(descriptor)[4] == termios.B9600
        os.close(descriptor)


def test_a_port_in_use_is_named_as_such(pty):
    descriptor, _ = opening.open_port(Line(pty, 9600))
    with pytest.raises(LinkError, match="the port is in use"):
        opening.open_port(Line(pty, 9600))
    os.close(descriptor)


def test_a_real_port_is_also_locked_against_programs_that_do_not_ask(pty, monkeypatch):
    monkeypatch.setattr(opening, "is_pty", lambda _: False)
    descriptor, _ = opening.open_port(Line(pty, 9600))
    assert struct.unpack("i", fcntl.ioctl(descriptor, TIOCGEXCL, bytes(4))) == (1,)
    os.close(descriptor)


def test_a_port_without_permission_names_the_group(pty):
    os.close(opening.open_port(Line(pty, 9600)).descriptor)
    os.chmod(pty, 0)  # noqa: PTH101
    user = os.geteuid()
    # Permissions do not bind root.
    os.seteuid(user or NOBODY)
    try:
        with pytest.raises(LinkError, match=r"no permission.*dialout"):
            opening.open_port(Line(pty, 9600))
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("name", "words"), [("none", "no such port"), ("file", "not a serial port"), ("", "not a serial")]
)
def test_a_wrong_path_is_named(tmp_path, name, words):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(LinkError, match=words):
        opening.open_port(Line(str(tmp_path / name), 9600))
    assert (tmp_path / "file").read_text() == "kept"


@pytest.mark.parametrize("when", ["idle", "awaiting a reply"])
@pytest.mark.parametrize(
    ("scheme", "tag"), [("serial", {"ask": "T1"}), ("modbus-rtu", {"address": "30001", "type": "int16"})]
)
@in_lock_step
async def test_an_unplugged_port_is_named_and_opens_again_when_it_is_back(tmp_path, scheme, tag, when):
    answer = b"7\n" if scheme == "serial" else bytes.fromhex("01 04 02 00 07 f8 f2")
    client = Client(f"{scheme}://{tmp_path}/tty", {"t": tag})
    async with line(scheme, link=tmp_path / "tty") as peer:
        await client.driver.connect()
        asyncio.get_running_loop().call_later(0.05, peer.unplug)
        await asyncio.sleep(0.1 if when == "idle" else 0)
        with pytest.raises(LinkError, match="unplugged") as lost:
            await client.read()
        assert not isinstance(lost.value, Silence)
    client.driver.close()
    with pytest.raises(LinkError, match="no such port"):
        await client.driver.connect()
    refusal = bytes.fromhex("01 83 02 c0 f1")
    async with line(scheme, lambda data: refusal if data[1] == 3 else answer, link=tmp_path / "tty"):
        await client.driver.connect()
        assert await client.read() == [7]
        client.driver.close()
