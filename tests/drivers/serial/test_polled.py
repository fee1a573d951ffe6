import asyncio
import math

import pytest

from drivers.device import DeviceError, Silence
from tests.support.lock_step import in_lock_step, now
from tests.support.serial_lines import line

TEMPS = {"t1": {"ask": "T1"}, "t2": {"ask": "T2"}}
HEAT = {"q1": {"send": "Q1 {value}"}}
HELLO = {"hello": "VER", "greeting": "TCLab"}


def tclab(data):
    words = {b"T1": b"21.50", b"T2": b"35.25", b"VER": b"TCLab Firmware 2.0.1", b"X": b"Stop"}
    answers = (words.get(order) or b"%.2f" % min(float(order[3:]), 100) for order in data.splitlines())
    return b"".join(answer + b"\r\n" for answer in answers)


async def attempts(client, count, period=0.03):
    """What each scan saw: the values, or None."""
    seen = []
    for _ in range(count):
        try:
            seen.append(await client.read())
        except Silence:
            seen.append(None)
        await asyncio.sleep(period)
    return seen


@in_lock_step
async def test_tclab_is_greeted_read_set_and_stopped():
    async with line("serial", tclab) as peer:
        lab = await peer.client(TEMPS, {"q1": {"send": "Q1 {value}", "reply": "{value}"}}, stop="X", **HELLO)
        assert await lab.read() == [21.5, 35.25]
        await lab.write(q1=33.333333)
        await lab.write(safe=True, q1=0)
        assert peer.heard == [b"VER\n", b"T1\n", b"T2\n", b"Q1 33.333333\n", b"X\n"]
        with pytest.raises(DeviceError, match=r"answered .* with '100\.00'"):
            await lab.write(q1=120)


@in_lock_step
async def test_a_fragment_is_never_a_value():
    async with line("serial", tclab) as peer:
        lab = await peer.client({"t1": {"ask": "T1"}})
        await lab.read()
        peer.script = lambda _: b"12"
        with pytest.raises(Silence, match="'12' with no end of line"):
            await lab.read()
        peer.script = lambda _: b"3.4\r\n21.50\r\n" if len(peer.heard) == 3 else b"21.50\r\n"
        assert await lab.read() == [21.5]


@pytest.mark.parametrize("keys", [{}, HELLO], ids=["by counting", "by hello"])
@pytest.mark.parametrize("delay", [0.11, 0.135, 0.19, 0.25, 0.4])
@pytest.mark.parametrize("how_many", [1, 3, 1000])
@in_lock_step
async def test_a_late_reply_is_never_taken_for_the_next(keys, delay, how_many):
    async with line("serial", tclab) as peer:
        lab = await peer.client(TEMPS, **keys)
        await lab.read()
        start, due = len(peer.heard), 0.0

        def slow(data):
            nonlocal due
            due = max(due + 1e-4, now() + delay * (len(peer.heard) - start <= how_many))
            peer.send(tclab(data), due - now())

        peer.script = slow
        for seen in (all_seen := await attempts(lab, 15)):
            assert seen is None or all(
                x == right or math.isnan(x) for x, right in zip(seen, [21.5, 35.25], strict=True)
            )
        assert all_seen[0] is None
        assert how_many == 1000 or all_seen[-1] == [21.5, 35.25]


@in_lock_step
async def test_a_dropped_reply_costs_one_scan():
    async with line("serial", lambda data: len(peer.heard) != 3 and tclab(data)) as peer:
        assert await attempts(await peer.client(TEMPS), 3) == [[21.5, 35.25], None, [21.5, 35.25]]


@pytest.mark.parametrize("delay", [None, 0.001, 0.05], ids=["never", "at once", "slowly"])
@in_lock_step
async def test_whether_a_send_is_answered_is_found_out(delay):
    busy_until = 0.0

    def device(data):
        nonlocal busy_until
        if not data.startswith(b"Q") or delay:
            busy_until = max(busy_until, now()) + (delay if data.startswith(b"Q") else 0.001)
            peer.send(tclab(data), busy_until - now())

    async with line("serial", device) as peer:
        lab = await peer.client(TEMPS, HEAT)
        for _ in range(6):
            assert await lab.read() == [21.5, 35.25]
            started = now()
            await lab.write(q1=77)
            spent = now() - started
            await asyncio.sleep(1e-4)
        assert spent == pytest.approx(delay or 0)


@in_lock_step
async def test_a_device_that_has_answered_sends_must_go_on_doing_so():
    async with line("serial", tclab) as peer:
        lab = await peer.client(TEMPS, HEAT)
        await lab.write(q1=1)
        peer.script = lambda _: b"ERR range\n"
        with pytest.raises(DeviceError, match="ERR range"):
            await lab.write(q1=2)
        peer.script = lambda _: None
        with pytest.raises(Silence, match="no reply to"):
            await lab.write(q1=3)


@in_lock_step
async def test_all_safe_values_go_out_to_a_device_that_does_not_answer():
    outputs = {name: {"send": f"{name} {{value}}", "reply": "OK"} for name in ("Q1", "Q2")}
    async with line("serial") as peer:
        lab = await peer.client({}, outputs)
        with pytest.raises(Silence):
            await lab.write(safe=True, Q1=0, Q2=0)
        await asyncio.sleep(0.001)
        assert peer.heard == [b"Q1 0\n", b"Q2 0\n"]


@in_lock_step
async def test_an_echo_of_our_own_line_is_passed_over():
    async with line("serial", lambda data: data + tclab(data)) as peer:
        assert await (await peer.client(TEMPS)).read() == [21.5, 35.25]


@in_lock_step
async def test_one_question_can_serve_several_inputs():
    tag = {"ask": "R", "reply": "T={t} H={h}"}
    async with line("serial", lambda _: b"T=20 H=nan\n") as peer:
        sensor = await peer.client({"t": tag, "h": tag})
        assert (await sensor.read())[0] == 20
        assert (peer.heard, sensor.fault("h")) == ([b"R\n"], "the device sent nan")


@in_lock_step
async def test_one_unreadable_reply_spoils_only_its_own_input():
    async with line("serial", lambda data: b"open circuit\n" if data == b"T1\n" else tclab(data)) as peer:
        lab = await peer.client(TEMPS)
        assert (await lab.read())[1] == 35.25
        assert "'open circuit'" in lab.fault("t1")


@pytest.mark.parametrize("boot_time", ["3 s", "0 s"])
@in_lock_step
async def test_an_arduino_that_boots_with_noise_is_waited_for(boot_time):
    async with line("serial", lambda data: now() > 2.9 and tclab(data)) as peer:
        peer.send(b"\xf0\x00\xfe\n7\n\xff", after=1.0)
        lab = await peer.client(TEMPS, boot_time=boot_time)
        assert await lab.read() == [21.5, 35.25]
        assert boot_time == "0 s" or peer.times[0] > 2.8


@pytest.mark.parametrize(
    ("answer", "keys", "words"),
    [
        (None, {}, "no reply to .T1. in 100 ms. Check the cable.* 115200 baud, 8N1"),
        (b"\xf8\x80\x00", {"baud": 9600}, "Only noise comes. Check baud and parity: we use 9600 baud"),
        (b"Marlin 2.1\n", HELLO, "lacks 'TCLab'.*Marlin"),
    ],
)
@in_lock_step
async def test_a_failure_names_its_likely_cause(answer, keys, words):
    async with line("serial", lambda _: answer) as peer:
        lab = await peer.client(TEMPS, **keys)
        with pytest.raises(Silence, match=words):
            await lab.read()


@in_lock_step
async def test_binary_frames_are_asked_for_and_checked():
    replies = {b"\xaa\x01\xab": b"\x00\xaa\x81\xff\xff\x2b", b"\xaa\x02\x2c\x01\x85": b"\xaa\x82\x28"}
    async with line("serial", replies.get) as peer:
        board = await peer.client(
            {"t": {"ask": "AA 01", "reply": "AA 81 {value}", "type": "int16"}},
            {"q": {"send": "AA 02 {value:uint16}", "reply": "AA 82"}},
            frames="binary",
            checksum="xor8",
        )
        assert await board.read() == [-1]
        await board.write(q=300)
        peer.script = lambda _: b"\xaa\x81\xff\xfe\x2b"
        with pytest.raises(Silence, match="no frame with a right checksum"):
            await board.read()
