"""`make soak`: whether memory and file descriptors stay flat, in the scan and in the supervisor.

`python -m tests.soak [--share 0.1] [WORK ...]` does some of the work, or a share of it. It exits 1 if anything grows.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hil.api.client import Client
from hil.rig.source import Source
from tests.support.command import EXAMPLES, Running
from tests.support.rigs import oven, scenario_file, step

PROCESSES = ("scan", "supervisor")
MOST_GROWTH = 2.0
"""MB from the second fifth of the work to the last. The first fills caches and touches each page of the ring."""
LOOKS = 100
PATIENT = 'devices.plc.grace = "10 min"\n'
"""A busy machine must not trip it."""
STREAM = f"""
extends = {json.dumps(str(EXAMPLES / "oven" / "rig.toml"))}
rig = {{ period = "10 ms", clock = "plc" }}
inputs.temp.address = false
outputs.heat.address = false
[devices.plc]
url = "serial:///dev/ttyACM0"
heartbeat = "command"
grace = "10 min"
stream = "S {{temp}}"
command = "U {{heat}}"
"""


def footprint(pid):
    """Megabytes of memory that no file backs, and open descriptors."""
    facts = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "Rss" in line)
    memory = sum(int(facts[key].split()[0]) for key in ("RssAnon", "RssShmem")) / 1024
    return memory, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def until_time(run, seconds):
    while (status := run.until())["time"] < seconds:
        time.sleep(0.5)
    return status


def scans(folder, count):
    """On a serial stream, which is the quickest link."""
    (rig := folder / "rig.toml").write_text(STREAM)
    with Running(rig, folder / "data", "--emulate", "--arm", "--speed", "max") as run:
        for look in range(1, LOOKS + 1):
            yield until_time(run, 0.01 * count * look / LOOKS)


def applies(folder, count):
    with Running(oven(folder, PATIENT), folder / "data", "--emulate", "--arm", "--speed", "1") as run:
        run.reaches("armed")
        for number in range(count):
            packed = Source(oven(folder, f"{PATIENT}blocks.loop.kp = {3 + number / 100}")).packed()
            run.command("apply", path=packed["path"], files=packed["files"])
            yield run.until()


def requests(folder, count):
    with Running(oven(folder, PATIENT), folder / "data", "--emulate", "--arm", "--speed", "1") as run:
        run.reaches("armed")
        client = Client(run.data)
        for number in range(count // 4):
            client.set("target", 100 + number % 100)
            client.get("/events")
            next(client.stream())
            yield client.status()


def reconnections(base):
    def work(folder, count):
        (folder / "rig.toml").write_text(
            f'extends = {json.dumps(str(EXAMPLES / "oven" / base))}\ndevices.plc.grace = "1 h"\n'
            'devices.plc.timeout = "200 ms"'
        )
        cuts = "".join(step(at, fault='kind = "disconnect", for = "100 ms"') for at in range(2, 2 + 2 * count, 2))
        options = ("--emulate", "--speed", "100", "--scenario", scenario_file(folder, "100 h", cuts))
        with Running(folder / "rig.toml", folder / "data", *options) as run:
            for look in range(1, LOOKS + 1):
                yield until_time(run, 2 + 2 * count * look / LOOKS)

    return work


WORK = {
    "scans": (scans, 10_000_000),
    "applies": (applies, 200),
    "requests": (requests, 10_000),
    "reconnections-modbus-tcp": (reconnections("rig.toml"), 1000),
    "reconnections-gateway": (reconnections("links/modbus-rtu-gateway.toml"), 1000),
    "reconnections-opcua": (reconnections("links/opcua.toml"), 1000),
}


def soaked(name, count, folder):
    """For each process, its footprint early in the work and late in it."""
    looks = []
    for status in WORK[name][0](folder, count):
        assert status["state"] == "armed", status["trip"]
        looks.append([footprint(status["processes"][process]) for process in PROCESSES])
    fifths = np.array_split(np.array(looks), 5)
    return dict(zip(PROCESSES, np.median(fifths[1], axis=0).tolist(), strict=True)), dict(
        zip(PROCESSES, np.median(fifths[4], axis=0).tolist(), strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=", ".join(WORK))
    parser.add_argument("--share", type=float, default=1.0)
    arguments, lines, grew = parser.parse_args(), [], False
    for name in arguments.work or WORK:
        count = round(WORK[name][1] * arguments.share)
        # A run prints its log as it ends.
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            early, late = soaked(name, count, Path(folder))
        for process in PROCESSES:
            (was, had), (now, has) = early[process], late[process]
            grew |= (grows := now - was > MOST_GROWTH or has > had + 1)
            lines += [f"| {count:,} {name} | {process} | {was:.1f} -> {now:.1f} | {had:g} -> {has:g} |"]
            lines[-1] += " GROWS" * grows
    print("| work | process | MB | descriptors |\n|---|---|---|---|", *lines, sep="\n")
    sys.exit(grew)


if __name__ == "__main__":
    main()
