"""Commands, trips and reconnections that meet, over real sockets, with the test turning the scan by hand."""

import asyncio
import contextlib
import itertools

import pytest

from controllers.execution.engine import RECORD, Engine
from hil.errors import Failure
from hil.rig.assembly import Assembly
from hil.rig.rig import SCAN, Rig
from hil.runtime.live import Live
from hil.runtime.ring import Ring
from hil.runtime.ticker import Ticker
from tests.support.command import hil
from tests.support.plc_mishaps import SAFE
from tests.support.rigs import oven, scenario_file, step
from tests.support.stands import Played
from tests.support.watched_plc import HEARTBEAT, HEAT, TEMP, WatchedPlc

FAN, COMMAND, REQUEST, GRANTED = 4, 7, 50, 51
# No timer runs out by itself at this period, however busy the machine is.
SLOW = 'rig.period = "1 min"\noutputs.heat.safe = 7\noutputs.heat.device = "plc"\ndevices.plc.url = "{url}"\n'
ORDERS = """
devices.plc.on_arm = [{ address = "holding:7", type = "uint16", value = 1 }]
devices.plc.on_disarm = [{ address = "holding:7", type = "uint16", value = 2 }]
"""
FAN_KEYS = """
outputs.fan = { device = "plc", address = "40005", type = "uint16", range = [0, 9], safe = 1, source = "5" }
"""
AIR = FAN_KEYS.replace(" }", ', group = "air" }')
HANDOVER = '{ request = "holding:50", granted = "holding:51" }'


class HandTicker(Ticker):
    def __init__(self, period, callback):
        super().__init__(period, callback)
        self.start = self.now()

    def turn(self):
        self._tick += 1
        self.start = self.now() - self._tick * self.period
        self._callback(self._tick)


class ByHand:
    """A live rig in this process. It stands in for the supervisor, and keeps the events."""

    def __init__(self, rig):
        assembly, self.events, self.published = Assembly(rig), [], []
        engine, self.ring = Engine(rig.program), Ring(len(rig.program.columns), rig.period)
        self.live = Live(assembly, engine, engine.sequence(SCAN, RECORD), self.ring, self, {}, HandTicker, False)
        self.states, self.link = self.live.states, self.live.links[0]
        for link in self.live.links:
            self.live.spawn(link.run())

    def send(self, event=None, state=None, **_):
        self.published += [state] if state else []
        self.events += [event["text"]] if event else []

    def state(self, group="main"):
        return self.live.panel.state(self.live.panel.groups[group])

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)
            while any(link.busy for link in self.live.links):  # noqa: ASYNC110
                await asyncio.sleep(0)

    async def scan(self, count=1):
        for _ in range(count):
            await self.settle()
            asyncio.get_running_loop().call_soon(self.live.scanner.ticker.turn)
            await self.settle()

    async def begin(self, work):
        """Start a command, and give it one scan."""
        task = asyncio.create_task(work)
        await self.scan()
        return task

    async def arm(self, group=None):
        await (await self.begin(self.states.arm(group)))
        await self.scan(2)


@pytest.fixture
def play(plc, tmp_path):
    """Runs a coroutine function on the oven, with some TOML laid over it."""

    async def run(changes, script):
        rig = ByHand(Rig.load(oven(tmp_path, SLOW.format(url=plc.url) + changes)))
        with contextlib.closing(rig.ring):
            try:
                await asyncio.wait_for(script(rig), 50)
            finally:
                await rig.live.close()

    return lambda changes="": lambda script: asyncio.run(run(changes, script))


def test_the_scan_that_trips_after_a_reconnection_does_not_start_the_device(play, plc):
    @play(ORDERS)
    async def _(rig):
        await rig.arm()
        plc.drop_connections()
        await rig.scan()
        plc.inputs[TEMP], plc.writes = 13000, []
        await rig.scan(2)
        assert (rig.state(), plc.written(COMMAND)) == ("tripped", [2])


def test_a_device_is_told_to_stop_only_after_the_safe_values_of_all_its_groups(play, plc):
    @play(ORDERS + AIR)
    async def _(rig):
        await rig.arm()
        plc.take_writes()
        await rig.states.disarm()
        writes = plc.take_writes()
        assert set(writes[:2]) == {(HEAT, SAFE), (FAN, 1)} and writes[2:4] == [(COMMAND, 2), (HEARTBEAT, 0)]


def test_a_group_that_is_reset_during_a_cycle_is_not_written_in_the_rest_of_it(play, plc):
    @play(AIR)
    async def _(rig):
        await rig.arm()
        plc.inputs[TEMP] = 13000
        await rig.scan(2)
        loop, (first, second) = asyncio.get_running_loop(), rig.link.duties

        def reset_before_replying(_):
            plc.before = lambda _: None
            asyncio.run_coroutine_threadsafe(rig.states.reset(second), loop).result()

        plc.before, plc.writes = reset_before_replying, []
        await rig.scan()
        assert (rig.state(second), plc.take_writes()) == (
            "monitoring",
            [{"main": (HEAT, SAFE), "air": (FAN, 1)}[first]],
        )


def test_a_period_that_finds_safe_values_on_their_way_still_has_its_inputs_read(play, plc):
    @play(AIR)
    async def _(rig):
        await rig.arm()
        loop = asyncio.get_running_loop()

        def tick_before_replying(_):
            plc.before, plc.inputs[TEMP] = lambda _: None, 1234
            loop.call_soon_threadsafe(rig.live.scanner.ticker.turn)

        plc.before = tick_before_replying
        await rig.states.disarm("air")
        await rig.settle()
        assert rig.live.panel.image.values[rig.live.rig.readings["temp"]["raw"]] == 1234


def test_a_tripped_group_does_not_let_another_arm_past_a_moving_heartbeat(play, plc):
    @play(AIR)
    async def _(rig):
        await rig.arm("air")
        counts = itertools.count(500)
        plc.before = lambda _: plc.holding.update({HEARTBEAT: next(counts)})
        await rig.scan(3)
        assert rig.state("air") == "tripped"
        with pytest.raises(Failure, match="heartbeat is moving"):
            await rig.arm("main")


def test_one_group_arms_beside_another_that_is_armed_or_tripped(play, plc):
    @play(AIR + 'interlocks.too_hot.group = "main"')
    async def _(rig):
        await rig.arm("main")
        await rig.arm("air")
        await rig.states.disarm("air")
        plc.inputs[TEMP] = 13000
        await rig.scan(2)
        await rig.arm("air")
        assert (rig.state("main"), rig.state("air")) == ("tripped", "armed")
        assert (plc.holding[HEAT], plc.holding[FAN] > 0, plc.holding[HEARTBEAT]) == (SAFE, True, 2)


def test_a_run_that_ends_tripped_writes_the_safe_values_once_more(play, plc):
    @play()
    async def _(rig):
        await rig.arm()
        plc.inputs[TEMP] = 13000
        await rig.scan(2)
        plc.holding[HEAT] = 9000
        assert (await rig.states.end(), plc.holding[HEAT]) == ([], SAFE)


@pytest.mark.long
def test_a_late_write_cannot_undo_a_disarm(play, plc):
    async def arrive_late():
        await asyncio.sleep(1)
        assert plc.holding[HEARTBEAT], "the device's watchdog has been put to sleep"
        plc.holding[HEAT] = 9000

    @play('devices.plc.timeout = "3 s"')
    async def _(rig):
        await rig.arm()
        plc.before = lambda pdu: plc.drop_connections() if pdu.startswith(b"\x06\x00\x00") else None
        await rig.scan()
        plc.before = lambda _: None
        await asyncio.gather(rig.states.disarm(), arrive_late())
        assert (plc.holding[HEAT], plc.holding[HEARTBEAT]) == (SAFE, 0)


def test_a_heartbeat_of_ours_that_arrives_late_does_not_trip(play, plc):
    @play()
    async def _(rig):
        await rig.arm()
        late = plc.holding[HEARTBEAT] + 1
        plc.before = lambda pdu: pdu.startswith(b"\x06\x00\x63") and b"\x86\x0b"
        await rig.scan()
        plc.before = lambda _: None
        await rig.scan(2)
        plc.holding[HEARTBEAT] = late
        await rig.scan(2)
        assert rig.state() == "armed"
        plc.holding[HEARTBEAT] = late
        await rig.scan()
        assert rig.state() == "tripped"


def test_nothing_is_written_after_a_disarm_that_comes_just_before_a_handover(play, plc):
    @play(f"devices.plc.handover = {HANDOVER}")
    async def _(rig):
        arming = await rig.begin(rig.states.arm())
        await rig.states.disarm()
        await rig.scan()
        with pytest.raises(Failure, match="told to disarm"):
            await arming
        assert plc.writes == []


def test_arming_needs_the_grants_of_all_devices_at_once(play, plc):
    def grant(device, granted):
        device.before = lambda _: device.holding.update({GRANTED: device.holding[REQUEST] and granted})

    with WatchedPlc() as other:
        changes = f"""
            devices.plc.handover = {HANDOVER}
            devices.other = {{ url = "{other.url}", heartbeat = "40100", handover = {HANDOVER} }}
        """

        @play(changes + FAN_KEYS.replace("plc", "other"))
        async def _(rig):
            arming = await rig.begin(rig.states.arm())
            # Neither grants in between, since within one scan the two are read in either order.
            for first, second in ((1, 0), (0, 0), (0, 1), (1, 1)):
                state = "armed" if first and second else "monitoring"
                grant(plc, first)
                grant(other, second)
                await rig.scan(2)
                await asyncio.wait([arming], timeout=50 if state == "armed" else 0.1)
                assert rig.state() == state


def test_a_start_that_is_tripped_raises_no_alarm_of_a_gap_before_its_first_scan(play, plc):
    @play()
    async def _(rig):
        rig.live.scanner.ticker.now = lambda: 1e6
        rig.states.restore({"main": "the last run ended while armed"})
        await rig.scan()
        assert (rig.events, plc.holding[HEAT]) == (["the last run ended while armed"], SAFE)


def test_no_state_is_published_for_saving_that_lacks_one_of_the_last_runs_trips(play):
    @play(AIR)
    async def _(rig):
        rig.states.restore(causes := {"main": "one", "air": "another"})
        assert rig.published and all(state["owed"] == causes for state in rig.published)


@pytest.mark.long
def test_a_run_that_ends_before_a_silent_device_has_timed_out_is_no_success(rig, plc):
    plc.silent = True
    patient = 'devices.plc={ grace = "1 min", timeout = "1 min" }'
    assert "plc was never reached" in hil("run", rig, "--for", "200 ms", "--set", patient, status=1).stderr


def test_glitches_that_add_up_to_more_than_grace_do_not_trip_if_they_are_far_apart(play, plc):
    @play()
    async def _(rig):
        await rig.arm()
        for raw in [0x8000, *[1000] * 10] * 4:
            plc.inputs[TEMP] = raw
            await rig.scan()
        assert rig.state() == "armed" and SAFE not in plc.written(HEAT)


def test_a_link_that_fails_of_itself_ends_the_scan_whatever_the_error(play):
    async def fail():
        raise OSError(24, "Too many open files")

    @play()
    async def _(rig):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context["exception"]))
        rig.live.spawn(fail())
        await rig.settle()
        # The scan process passes over an OSError, which is what a transport reports of a lost connection.
        assert errors and not isinstance(errors[0], OSError)


SENSOR_APART = """
devices.sensor = { url = "modbus-tcp://127.0.0.1:5021" }
inputs.temp.device = "sensor"
outputs.heat.device = "plc"
"""


@pytest.mark.parametrize("device", ["plc", "sensor"])
@pytest.mark.parametrize(("seconds", "trips"), [(1.6, False), (2.6, False), (3.1, True)])
def test_an_outage_trips_only_if_it_lasts_for_grace(tmp_path, device, seconds, trips):
    oven(tmp_path, SENSOR_APART)
    outage = step(1, fault=f'kind = "disconnect", device = "{device}", for = "{seconds} s"')
    assert bool(Played(scenario_file(tmp_path, "6 s", outage)).trips) == trips
