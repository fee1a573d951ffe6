"""An armed rig in a process of its own."""

import contextlib
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cost import HIL
from hil.api.client import Client


class Running:
    def __init__(self, data: Path, start: float) -> None:
        self.data, self.start, self.client = data, start, Client(data)
        self.scan = self.client.status()["processes"]["scan"]

    def download(self, path: str) -> int:
        """Returns how many bytes came."""
        request = urllib.request.Request(
            self.client.url + path, headers={"Authorization": f"Bearer {self.client.token}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return sum(map(len, iter(lambda: response.read(1 << 20), b"")))

    def counts(self) -> tuple[int, int]:
        """Scans made and missed."""
        if (status := self.client.status())["state"] != "armed":
            raise RuntimeError(f"the rig has tripped: {status['trip']}")
        return status["scans"], status["missed"]

    def busy(self) -> float:
        """Seconds that the scan has been on a processor."""
        return int(Path(f"/proc/{self.scan}/schedstat").read_text().split()[0]) / 1e9

    def resident(self) -> float:
        """The scan's MiB."""
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.scan}/status").read_text())[0]) / 1024


@contextlib.contextmanager
def running(rig: Path, data: Path, *options: str, **environment: str) -> Iterator[Running]:
    words, began = [HIL, "run", str(rig), "--arm", "--data", str(data), *options], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as run:
        try:
            assert run.stdout
            if not any(line.rstrip().endswith(" armed") for line in run.stdout):
                raise RuntimeError(f"{rig} ended before it was armed")
            yield Running(data, time.perf_counter() - began)
        finally:
            run.terminate()
            run.communicate()
