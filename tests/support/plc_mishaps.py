"""What tests of real processes do to a watched PLC and to a run, and what they then wait for."""

import itertools
import select
import signal

from tests.support.command import until
from tests.support.watched_plc import HEARTBEAT, HEAT, TEMP

SAFE = 700
# Each rule acts within seconds. This only bounds the wait of a test whose rule is broken.
SOON = 30


def made_safe(plc):
    until(lambda: plc.holding[HEAT] == SAFE and plc.holding[HEARTBEAT] == 0, "safe values", SOON)
    first = next(n for n, write in enumerate(plc.writes) if write[1:] == (HEAT, SAFE))
    assert set(plc.written(HEAT, first)) == {SAFE}
    assert not any(plc.written(HEARTBEAT, first)), "the heartbeat went on after the safe values"


def has_ended(run, process):
    return bool(select.select([run.children[process]], [], [], 0)[0])


def break_sensor(plc):
    plc.inputs[TEMP] = 0x8000


def spoil_most_readings(plc):
    readings = itertools.cycle([0x8000] * 4 + [1000])
    plc.before = lambda pdu: plc.inputs.update({TEMP: next(readings)}) if pdu[0] == 4 else None


def overheat(plc):
    plc.inputs[TEMP] = 13000


def silence(plc):
    plc.silent = True


def mend(plc):
    plc.cut = plc.silent = False
    plc.before, plc.inputs[TEMP] = lambda _: None, 1000


def kill_both(run):
    for process in ("supervisor", "scan"):
        run.signal(process, signal.SIGSTOP)
    for process in ("scan", "supervisor"):
        run.signal(process, signal.SIGKILL)
    until(lambda: has_ended(run, "scan") and has_ended(run, "supervisor"), "both to end", SOON)
