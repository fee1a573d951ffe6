"""No new value reaches a device whose watchdog is still at rest."""

import asyncio

import pytest

from hil.rig.rig import Rig
from hil.runtime.lockstep import LockStepLoop
from hil.testing.stand import Stand
from plant_emulators.fault import Fault, Spell
from tests.support.rigs import oven

FOUND, SAFE, FULL = 3000, 700, 10000
ABRUPT = 'outputs.heat = { source = "100", transfer = "0 s", safe = 7 }\n'
SWITCH = 'outputs.heat = { address = "00001", type = "bool", scale = 1, range = [0, 1], source = "1" }\n'
SILENCE = Fault(kind="silence", device="plc")
REFUSAL = Fault(kind="exception", device="plc", code=4)


def arming(folder, changes, found, fault=None, after=0):
    """The PLC's heat and count after each write, and 10 s later. A fault begins once so many writes have come."""
    stand, seen = Stand(Rig.load(oven(folder, changes)), None, folder), []

    async def play():
        async with stand.running():
            await stand.advance(1)
            cabinet = stand.run.virtual.cabinet
            plc, relay = cabinet.plcs["plc"], cabinet.servers[0].relay
            places = plc.served.actuators[0].place, plc.served.heartbeat

            def written():
                seen.append(tuple(map(plc.store.get, places)))
                plc.watch()
                if len(seen) == after and fault is SILENCE:
                    relay.begin(Spell(fault, 0, 0))
                elif len(seen) == after:
                    plc.store.refusals = (Spell(fault, 0, 0),)

            plc.store.put(places[0], found)
            plc.store.on_write = written
            await stand.advance(2)
            await stand.run.obey("arm")
            await stand.advance(100)
            return seen[:], plc.store.get(places[0]), bool(stand.run.live.panel.trips)

    with asyncio.Runner(loop_factory=LockStepLoop) as runner:
        return runner.run(play())


@pytest.mark.parametrize("period", ["100 ms", "20 ms"])
def test_what_the_output_has_is_written_then_the_beat_and_only_then_the_scans_value(tmp_path, period):
    seen, _, tripped = arming(tmp_path, f'rig.period = "{period}"\n{ABRUPT}', FOUND)
    assert seen[:4] == [(FOUND, 0), (FOUND, 1), (FULL, 1), (FULL, 1)] and not tripped


@pytest.mark.parametrize("fault", [SILENCE, REFUSAL], ids=lambda fault: fault.kind)
@pytest.mark.parametrize(
    ("changes", "found", "after", "left"),
    [
        (ABRUPT, FOUND, 1, FOUND),
        (ABRUPT, FOUND, 2, SAFE),
        (ABRUPT, FOUND, 3, SAFE),
        (SWITCH, 0, 1, 0),
        (SWITCH, 0, 3, 0),
    ],
    ids=["value", "beat", "new value", "switch", "switched on"],
)
def test_a_link_that_fails_at_any_write_of_an_arming_leaves_what_was_there_or_safe(
    tmp_path, fault, changes, found, after, left
):
    assert arming(tmp_path, changes, found, fault, after)[1:] == (left, True)
