import signal
import socket

import pytest

from tests.support.command import PATIENCE, Running
from tests.support.rigs import oven


@pytest.mark.long
@pytest.mark.parametrize("abstract", [False, True])
def test_it_tells_systemd_that_it_is_ready_alive_and_stopping(tmp_path, monkeypatch, abstract):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        with Running(oven(tmp_path), tmp_path / "data", "--emulate") as run:
            messages = iter(lambda: systemd.recv(4096).decode().splitlines(), None)
            assert next(messages) == ["READY=1", "WATCHDOG=1", "STATUS=monitoring"]
            assert run.status()["scans"]
            assert next(messages) == next(messages) == ["WATCHDOG=1", "STATUS=monitoring"]
            run.command("arm")
            assert ["WATCHDOG=1", "STATUS=armed"] in messages
            run.signal("supervisor", signal.SIGTERM)
            assert ["STOPPING=1"] in messages
            run.result(0)
