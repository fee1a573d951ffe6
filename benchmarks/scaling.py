"""Each command and route that reads a rig, on rigs of few and of many tags, devices and rules."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import large
from benchmarks.cost import HIL, Cost, Costs, command, grown, spelled, waited
from benchmarks.measure import Row
from benchmarks.running import Running, running
from hil.rig.source import Source

NEW_GAIN = "blocks.loop0.kp=0.2"
SHIFT = {
    "status": {},
    "console --no-open": {},
    "set target0 900": {"name": "target0", "value": 900},
    "why heat0": {"name": "heat0"},
    "alarms": {},
    "ack": {"alarm": None},
    "shelve cold0 --for 1h": {"alarm": "cold0", "duration": "1 h"},
    "unshelve cold0": {"alarm": "cold0"},
    "mode heat0 manual": {"loop": "heat0", "mode": "auto"},
    "fallback guarded backup": {"name": "guarded", "use": "backup"},
    "plan warm_up": {"name": "warm_up"},
    "task warm_up": {"action": "cancel"},
    "program start": {"action": "abort"},
    "disarm": {"group": None},
    "reset": {"group": None},
    "arm": {"group": None},
}
"""An operator's commands, each with the arguments of a request to its route."""
VIEWS = "/status /health /events /whoami /metrics /layout /wiring /openapi.json /history?signal=t0 /runs /export"


def offline(rig: Path) -> Costs:
    scenario = rig.with_name("scenario.toml")
    return {"`hil check`": command("check", rig), "`hil sim`, 1,000 scans": command("sim", scenario)}


def wired(rig: Path) -> Costs:
    return offline(rig) | {
        "`hil read`": command("read", rig),
        "`hil test`, 1,000 scans": command(
            "test", rig.with_name("scenario.toml"), "--reports", rig.with_name("reports")
        ),
        "`hil emulate`, until it serves": serving(rig),
    }


@contextlib.contextmanager
def emulating(rig: Path) -> Iterator[str]:
    """Yields the first device's URL."""
    with subprocess.Popen([HIL, "emulate", rig, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as plc:
        try:
            assert plc.stdout
            yield plc.stdout.readline().split()[1]
        finally:
            plc.terminate()


def serving(rig: Path) -> Cost:
    began = time.perf_counter()
    with emulating(rig):
        return time.perf_counter() - began, None


def designed(rig: Path, tags: int) -> Costs:
    scenario, tuning = rig.with_name("scenario.toml"), ("--setting", "loop0.kp", "--cost", "iae(target0 - t0)")
    listed = large.tag_list(rig.with_name("tags.csv"), tags)
    return {
        "`hil import-tags`": command("import-tags", listed, "--url", "modbus-tcp://127.0.0.1:5020"),
        "`hil probe`": command("probe", rig, "input:0", "--device", "plc0"),
        "`hil linearise`": command("linearise", rig, "--input", "heat"),
        "`hil campaign`, 16 runs": command("campaign", scenario, "--runs", 16),
        "`hil tune`, 32 candidates": command("tune", scenario, *tuning, "--budget", 32, "--nominal"),
    }


def operated(run: Running) -> Costs:
    costs, client = {}, run.client
    for words, arguments in SHIFT.items():
        verb = words.split()[0]
        if verb == "unshelve":
            costs["`/unshelve`"] = waited(partial(client.command, verb, **arguments), 1)
            client.command("shelve", **SHIFT["shelve cold0 --for 1h"])
        elif verb == "arm":
            costs["`/arm`"] = waited(client.arm, 1)
            costs["`/disarm`"] = waited(client.disarm, 1)
        costs[f"`hil {verb}`"] = command(*words.split(), "--data", run.data)
        if arguments and f"`/{verb}`" not in costs:
            costs[f"`/{verb}`"] = waited(partial(client.command, verb, **arguments), 1)
    costs |= {f"`{path.partition('?')[0]}`": waited(partial(run.download, path)) for path in VIEWS.split()}
    return costs | {"`/stream`, its first status": waited(lambda: next(m for m in client.stream() if m[0] == "status"))}


def changed(run: Running, rig: Path) -> Costs:
    at, files = ("--data", run.data), Source(rig, [NEW_GAIN]).packed()
    change = {key: files[key] for key in ("path", "files", "overrides")}
    return {
        "`hil apply --shadow`": command("apply", rig, "--set", NEW_GAIN, "--shadow", *at),
        "`hil shadow`": command("shadow", *at),
        "`/end-shadow`": waited(partial(run.client.command, "end-shadow"), 1),
        "`hil apply` of one gain": command("apply", rig, "--set", NEW_GAIN, *at),
        "`hil rollback`": command("rollback", *at),
        "`/apply`": waited(partial(run.client.command, "apply", **change), 1),
        "`/rollback`": waited(partial(run.client.command, "rollback"), 1),
    }


def by_tags(rig: Path, tags: int) -> Costs:
    costs = wired(rig) | designed(rig, tags)
    with running(rig, rig.parent / "data") as run:
        costs |= {"`hil run`, until armed": (run.start, run.resident())} | operated(run) | changed(run, rig)
        run.counts()
    return costs


def by_devices(rig: Path) -> Costs:
    with running(rig, rig.parent / "data") as run:
        started = run.start, run.resident()
    return wired(rig) | {"`hil run`, until armed": started}


def by_expert_rules(rig: Path, count: int) -> Costs:
    with running(rig, rig.parent / "data") as run:
        return offline(rig) | {"`hil why`": command("why", f"r{count - 1}", "--data", run.data)}


def by_fuzzy_rules(rig: Path) -> Costs:
    rules, network, inputs = (rig.with_name(name) for name in ("table.toml", "network.json", "inputs.csv"))
    inputs.write_text("x0,x1\n" + "".join(f"{n % 61 / 10 - 3:.1f},{n % 59 / 10 - 3:.1f}\n" for n in range(10_000)))
    return offline(rig) | {
        "`hil fuzzy eval`, 10,000 rows": command("fuzzy", "eval", rules, inputs),
        "`hil fuzzy table`": command("fuzzy", "table", rules),
        "`hil fuzzy view`": command("fuzzy", "view", rules),
        "`hil fuzzy convert`": command("fuzzy", "convert", rules, rules.with_suffix(".fll"), "--force"),
        "`hil train melt`": command("train", "melt", rules, "-o", network, "--force"),
        "`hil train extract`": command("train", "extract", network),
    }


def sizeless(folder: Path) -> Costs:
    """Those whose input has no size, or whose time is the plant's."""
    at, flat_out = ("--data", folder / "data"), ("--speed", "max")
    with contextlib.chdir(folder.parent), mock.patch.dict(os.environ, XDG_STATE_HOME=str(folder / "state")):
        costs = {
            "`hil new`": command("new", "oven", folder),
            "`hil profiles`": command("profiles"),
            "`hil demo --speed max`": command("demo", *flat_out),
            "`hil autotune` of the oven, in lock-step": command(
                "autotune", folder / "rig.toml", "--excursion", 10, "--emulate", *flat_out, *at
            ),
            "`hil token`": command("token", "add", "ann", "--role", "viewer", *at),
        }
        with emulating(folder / "links" / "opcua.toml") as url:
            return costs | {"`hil trust`": command("trust", url)}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, large.server(folder := Path(name)) as port:

        def rig(place: str, count: int = 1, devices: int = 1, more: str = "") -> Path:
            return large.loops(folder / place, count, devices, port, more=more)

        def fuzzy(place: str, sets: int) -> Path:
            return rig(place, more=large.fuzzy_rules(folder / place, sets))

        # So that no time includes compiling.
        by_tags(rig("warm", 2, more=large.TIERS), 4)
        by_expert_rules(rig("warm-expert", more=large.expert_rules(2)), 2)
        by_fuzzy_rules(fuzzy("warm-fuzzy", 3))
        sizeless(folder / "warm-new")
        rigs = {n: rig(f"tags{n}", n // 2, -(-n // 1000), large.TIERS) for n in (10, 1000, 10_000)}
        yield from grown("tags", {n: by_tags(own, n) for n, own in rigs.items()})
        yield from grown("devices", {n: by_devices(rig(f"devices{n}", n, n)) for n in (1, 10, 100)})
        rigs = {n: rig(f"expert{n}", more=large.expert_rules(n)) for n in (49, 5000)}
        yield from grown("expert rules", {n: by_expert_rules(own, n) for n, own in rigs.items()})
        yield from grown("fuzzy rules", {n**2: by_fuzzy_rules(fuzzy(f"fuzzy{n}", n)) for n in (7, 71)})
        yield from (Row(what, spelled(cost), "", "", None) for what, cost in sizeless(folder / "new").items())
