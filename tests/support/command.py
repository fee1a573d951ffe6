"""The `hil` command, as real processes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hil.api.client import Client
from hil.errors import Failure
from tests.support.outside import ROOT

HIL = [sys.executable, "-P", "-m", "hil"]
EXAMPLES = ROOT / "hil" / "examples"
# Generous, since a first start compiles and other tests share the machine. No test asserts on it.
PATIENCE = 180


def hil(*arguments, status=0, cwd=None):
    """Run a command to its end, and hold it to an exit status and to showing no traceback."""
    done = subprocess.run([*HIL, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=PATIENCE)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def hil_json(*arguments, status=0, cwd=None):
    return json.loads(hil(*arguments, "--json", status=status, cwd=cwd).stdout)


def until(condition, what="the condition", patience=PATIENCE):
    """The first true result of something that another process brings about."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited in vain for {what}")
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def started(*command, **options):
    """A process that is killed on leaving, so that a test that fails does not wait for it."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Running:
    """`hil run` in the background, with its data in a folder of the test's."""

    def __init__(self, rig, data, *options):
        self.data, self.children = data, {}
        data.mkdir(exist_ok=True)
        self._out, self._log = (data / f"{time.monotonic_ns()}.{kind}" for kind in ("json", "log"))
        with self._out.open("w") as out, self._log.open("w") as log:
            command = [*HIL, "run", str(rig), "--data", str(data), "--json", *map(str, options)]
            self.process = subprocess.Popen(command, stdout=out, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for descriptor in self.children.values():
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(descriptor, signal.SIGKILL)
            os.close(descriptor)
        self.process.kill()
        self.process.wait()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def status(self):
        """None until it scans."""
        assert self.process.poll() is None, f"the run has ended:\n{self.log}"
        with contextlib.suppress(Failure):
            if (status := Client(self.data).status())["scans"]:
                self.children = self.children or {n: os.pidfd_open(pid) for n, pid in status["processes"].items()}
                return status
        return None

    def until(self, condition=lambda _: True, what="a status", patience=PATIENCE):
        return until(lambda: (status := self.status()) and condition(status) and status, what, patience)

    def reaches(self, state, patience=PATIENCE):
        return self.until(lambda status: status["state"] == state, state, patience)

    def later(self, seconds):
        """Its status once so much of the rig's time has passed."""
        now = self.until()["time"]
        return self.until(lambda status: status["time"] > now + seconds, f"{seconds} s of the rig's time")

    def command(self, command, /, **arguments):
        return Client(self.data).command(command, **arguments)

    def signal(self, process, number):
        """Signal the "supervisor" or the "scan"."""
        signal.pidfd_send_signal(self.children[process], number)

    def result(self, status):
        """Wait for the end, and return its JSON."""
        assert self.process.wait(PATIENCE) == status, self.log
        assert "Traceback" not in self.log
        return json.loads(self._out.read_text())

    def stop(self, status=0):
        """As systemd does. Returns its JSON."""
        self.process.terminate()
        return self.result(status)


@contextlib.contextmanager
def emulating(rig, *options):
    """`hil emulate` on free ports. Yields the process and each device's URL."""
    command = [*HIL, "emulate", rig, "--listen", "127.0.0.1:0", "--json", *options]
    with started(*command, stdout=subprocess.PIPE, text=True) as process:
        yield process, json.loads(process.stdout.readline())["endpoints"]
