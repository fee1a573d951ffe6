"""The Structured Text in deploy/plc, run as it is written."""

import asyncio
import random
import subprocess
import sys
from collections import Counter, defaultdict
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from plant_emulators.plc import Plc
from plant_emulators.server import Flags, Served, Store
from tests.support.command import EXAMPLES, Running, until
from tests.support.outside import missing
from tests.support.plc_mishaps import kill_both
from tests.support.programmed_plc import FOLDER, Program, ProgrammedPlc, source
from tests.support.structured_text import Project

PROGRAMS = ["Oven", "OvenWithHandover"]
HEATER, REMOTE = 0, 1


class Registers(Store):
    def __init__(self):
        self.values = defaultdict(float)

    def get(self, place):
        return self.values[place]

    def put(self, place, raw):
        self.values[place] = raw


async def virtual_plc(handover, slots):
    """Its places are the names of the program's variables."""
    heat, flags = SimpleNamespace(place="Heat", slot=HEATER), Flags("Request", "Granted", REMOTE) if handover else None
    return Plc(Served("plc", None, [], [heat], [0], "Heartbeat", 6.0, handover=flags), Registers(), slots, True)


def compare(name, seed, text=None):
    """Give both PLCs the same writes, silences and power cuts. Returns how often each situation came up."""
    handover, chance, now, met = name != "Oven", random.Random(seed), 0, Counter()
    program, virtual = Program(name, text), asyncio.run(virtual_plc(handover, slots := [0.0, 0.0]))
    virtual.clock = lambda: now / 1000
    registers = ["Heat", "Heartbeat", *["Request", "Granted"] * handover]
    virtual.halt(forget=True)
    virtual.resume()
    program.scan(now)
    for scan in range(2000):
        now += chance.choice([10, 10, 10, 100, 2990, 3000, 5990, 6000])
        counts = [0, 1, 32767, chance.randrange(32768), *[program["Heartbeat"] % 32767 + 1] * 4]
        writes = {"Heat": chance.randrange(10001), "Heartbeat": chance.choice(counts), "Request": chance.random() < 0.8}
        for register in registers[:3]:
            if chance.random() < 0.4:
                program[register] = virtual.store.values[register] = writes[register]
        if chance.random() < 0.03:
            met[f"power cut at {min(program['Heartbeat'], 2)}"] += 1
            program.power_cycle(retained=registers)
            virtual.halt(forget=True)
            virtual.resume()
        was_latched = virtual.latched
        program.scan(now)
        virtual.watch()
        virtual.actuate()
        if handover and not slots[REMOTE]:
            # The two PLCs' own loops differ, so this one is given the other's result.
            slots[HEATER] = program["Heater"]
        virtual.sense()
        ours = {register: program[register] for register in registers}
        assert ours == {register: virtual.store.get(register) for register in ours}, f"scan {scan}"
        assert program["Watch"]["LATCHED"] == virtual.latched, f"scan {scan}"
        assert program["Heater"] == slots[HEATER], f"scan {scan}"
        met[was_latched, virtual.latched] += 1
        met["granted"] += handover and program["Granted"]
    return met


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("seed", range(3))
def test_it_does_what_the_virtual_plc_does_scan_by_scan(name, seed):
    met = compare(name, seed)
    assert min(met[False, True], met[True, True], met[True, False], *(met[f"power cut at {n}"] for n in range(3))) > 2
    assert name == "Oven" or met["granted"] > 100


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("Oven", "IF Seen = 1 THEN", "IF Seen <> 0 THEN"),
        ("Oven", "Discard := TRUE", "Discard := FALSE"),
        ("Oven", "Latched := TRUE", "Latched := FALSE"),
        ("Oven", "IN := Seen <> 0", "IN := TRUE"),
        ("Oven", "Watch(Watchdog := T#6s", "Watch(Watchdog := T#6010ms"),
        ("OvenWithHandover", "Request := FALSE", "Request := Request"),
        ("OvenWithHandover", "Request AND Alive", "Request"),
    ],
)
def test_the_comparison_notices_a_wrong_line(name, right, wrong):
    with pytest.raises(AssertionError, match="scan"):
        compare(name, 0, source(name).replace(right, wrong))


@pytest.mark.parametrize("count", [1, 1234])
def test_a_retained_instance_discards_a_retained_count_on_the_first_scan_bit(count):
    watch = Program("HilHeartbeat", source("Oven"))
    watch.scan(0)
    for watch["Count"] in (1, count):
        watch.scan(10)
    assert watch["Alive"]
    watch["FirstScan"] = True
    watch.scan(20)
    assert (watch["Count"], watch["Alive"], watch["Discard"]) == (0, False, True)


def test_after_power_up_a_write_reaches_the_heater_only_once_hil_has_armed_anew():
    plc, heater = Program("Oven"), []
    plc.scan(0)
    for count in (0, 57, 1):
        plc["Heat"], plc["Heartbeat"] = 5000, count
        plc.scan(0)
        heater.append(plc["Heater"])
    assert heater == [0, 0, 5000]


def test_the_heater_changes_hands_without_a_bump_and_the_plcs_interlock_outranks_both():
    plc = Program("OvenWithHandover")

    def heater_after(**writes):
        for name, value in writes.items():
            plc[name] = value
        plc.scan(0)
        return plc["Heater"]

    own = heater_after(Thermocouple=4900, Heat=9999)
    assert own == plc["Heat"] == pytest.approx(3000, abs=1)
    assert heater_after(Heartbeat=1, Request=True) == own
    assert heater_after(Heat=6000, Thermocouple=4000) == 6000
    assert heater_after(Request=False) == plc["Heat"] == pytest.approx(6000, abs=5)
    assert heater_after(Thermocouple=-32768) == 0
    assert heater_after(Thermocouple=12501, Request=True, Heat=6000) == 0


@pytest.mark.parametrize(
    "line", ["Heat := 0.0;", "Heet := 0;", "Heat := 0", "Heat := Watch.Seen;", "Watch(Watchdog := T#1s);"]
)
def test_the_interpreter_refuses_what_a_compiler_would(line):
    with pytest.raises(SyntaxError):
        Project(source("Oven").replace("Heat := 0;", line))


@pytest.mark.long
def test_another_makers_parser_takes_every_file(tmp_path):
    if not find_spec("blark"):
        missing("blark is not installed")

    def parses(*files):
        return subprocess.run([sys.executable, "-m", "blark", "parse", *files], capture_output=True).returncode == 0

    (tmp_path / "all.st").write_text(text := "".join(file.read_text() for file in sorted(FOLDER.glob("*.st"))))
    (tmp_path / "broken.st").write_text(text.replace("THEN", "", 1))
    assert parses(tmp_path / "all.st")
    assert not parses(tmp_path / "broken.st")


def running(plc, rig, folder):
    return Running(EXAMPLES / "oven" / rig, folder / "data", "--set", f"devices.plc.url={plc.url}")


def arm(run):
    run.until(lambda status: status["scans"] > 3)
    run.command("arm")
    run.reaches("armed")


@pytest.mark.long
def test_the_heater_goes_off_when_hil_is_killed_or_the_plc_restarts(tmp_path):
    with ProgrammedPlc("Oven", thermocouple=1000) as plc:
        with running(plc, "rig.toml", tmp_path) as run:
            arm(run)
            until(lambda: plc.program["Heater"] > 500, "heat")
            kill_both(run)
        assert plc.program["Heater"] > 500
        until(lambda: plc.holds(Heater=0, Heat=0, Heartbeat=0), "the watchdog")
        assert plc.program["Watch"]["LATCHED"]

        with running(plc, "rig.toml", tmp_path) as run:
            run.until(lambda status: status["state"] == "tripped" and status["scans"] > 10)
            assert plc.program["Watch"]["LATCHED"]
            run.command("reset")
            arm(run)
            until(lambda: plc.program["Heater"] > 500, "heat after a new arming")
            plc.power_cycle()
            assert "restarted" in run.reaches("tripped")["trip"]
            until(lambda: plc.holds(Heater=0, Heartbeat=0), "the safe values")


@pytest.mark.long
def test_a_handover_is_granted_given_back_and_taken_back_from_a_dead_hil(tmp_path):
    with ProgrammedPlc("OvenWithHandover", thermocouple=4900) as plc:
        with running(plc, "handover.toml", tmp_path) as run:
            arm(run)
            until(lambda: plc.holds(Granted=True), "the grant")
            run.command("disarm")
            until(lambda: plc.holds(Granted=False, Request=False, Heartbeat=0), "the handing back")
            assert not plc.program["Watch"]["LATCHED"]
            arm(run)
            until(lambda: plc.holds(Granted=True), "the second grant")
            kill_both(run)
        assert plc.holds(Granted=True)
        until(lambda: plc.holds(Granted=False, Request=False, Heartbeat=0), "the watchdog")
        left_at = plc.program["Heater"]
        until(lambda: plc.program["Heater"] > left_at + 10, "the PLC's own loop")
        assert min(plc.heater) >= 2990
        assert max(abs(after - before) for before, after in zip(plc.heater, plc.heater[1:], strict=False)) < 50
