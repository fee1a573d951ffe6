import asyncio
import contextlib
import itertools
import os
import struct
import threading
import time

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st
from pymodbus.framer import FramerRTU

from drivers.device import DeviceError, LinkError, Silence
from drivers.modbus.rtu_frames import MOST_KEPT, is_sound, reply_size, request_size, split
from tests.support.lock_step import in_lock_step, now
from tests.support.serial_lines import Client, line

both_ways = pytest.mark.parametrize("scheme", ["modbus-rtu", "modbus-rtu-tcp"])
FOUR = {f"r{n}": {"address": f"holding:{n}", "type": "uint16"} for n in (100, 200, 300, 400)}
ONE = {"r100": FOUR["r100"]}
OUT = {"out": {"address": "holding:5", "type": "uint16"}}


def sealed(body):
    return body + FramerRTU.compute_CRC(body).to_bytes(2)


def unit(request):
    """Each holding register holds its own address. It has no other table."""
    number, function, start, count = struct.unpack_from(">BBHH", request)
    if function == 3:
        return sealed(struct.pack(f">BBB{count}H", number, 3, 2 * count, *range(start, start + count)))
    return sealed(request[:6] if function in (6, 16) else bytes([number, function | 0x80, 1]))


async def attempt(work):
    try:
        return await work
    except Silence:
        return None


@both_ways
@in_lock_step
async def test_the_frame_of_a_manual_is_sent_and_its_reply_accepted(scheme):
    outputs = {name: {"address": f"holding:{0x2105 + i}", "type": "int16"} for i, name in enumerate("ab")}
    reply = bytes.fromhex("01 10 21 05 00 02 5B F5")
    async with line(scheme, lambda request: reply if request[1] == 16 else unit(request)) as peer:
        await (await peer.client({}, outputs)).write(a=1000, b=-1000)
        assert peer.heard[-1] == bytes.fromhex("01 10 21 05 00 02 04 03 E8 FC 18 66 BB")


@both_ways
@in_lock_step
async def test_a_write_is_never_sent_again(scheme):
    async with line(scheme, lambda request: request[1] != 6 and unit(request)) as peer:
        client = await peer.client(ONE, OUT)
        with pytest.raises(Silence):
            await client.write(out=7)
        await asyncio.sleep(10)
        assert await client.read() == [100]
        assert [request[1] for request in peer.heard].count(6) == 1


@both_ways
@in_lock_step
async def test_a_unit_that_answers_one_request_behind_never_gives_shifted_values(scheme):
    async with line(scheme, unit) as peer:
        client = await peer.client(FOUR)
        await client.read()
        held = []
        peer.script = lambda request: held.append(unit(request)) or (len(held) > 1 and held[-2])
        assert [await attempt(client.read()) for _ in range(12)] == [None] * 12
        peer.script = unit
        assert [await attempt(client.read()) for _ in range(2)][-1] == [100, 200, 300, 400]


@settings(max_examples=60)
@given(st.lists(st.sampled_from([0, 0, 0, None, 0.05, 0.12, 0.2, 0.33, 1.5]), max_size=25), st.booleans())
@in_lock_step
async def test_no_pattern_of_late_and_lost_replies_gives_a_wrong_value(delays, refuses_in_silence):
    fates, due = iter(delays), 0.0

    def erratic(request):
        nonlocal due
        if (delay := next(fates, 0)) is not None and (request[1] in (3, 6) or not refuses_in_silence):
            due = max(due + 1e-4, now() + delay)
            peer.send(unit(request), due - now())

    async with line("modbus-rtu", erratic) as peer:
        client, seen = await peer.client(FOUR, OUT), None
        for scan in range(len(delays) + 24):
            if scan % 3 == 2:
                with contextlib.suppress(DeviceError):
                    await client.write(safe=True, out=0)
            seen = await attempt(client.read())
            assert seen in (None, [100, 200, 300, 400])
        assert seen


@both_ways
@in_lock_step
async def test_a_unit_is_back_in_the_first_scan_after_a_long_silence(scheme):
    async with line(scheme) as peer:
        client = await peer.client(FOUR)
        for _ in range(300):
            assert not await attempt(client.read())
        peer.script = unit
        assert await client.read() == [100, 200, 300, 400]
        assert len(set(peer.heard)) < 10


@both_ways
@in_lock_step
async def test_safe_values_go_out_at_once_after_a_timeout_and_count_only_in_step(scheme):
    async with line(scheme) as peer:
        client = await peer.client(ONE, OUT)
        assert not await attempt(client.read())
        peer.script = unit
        with pytest.raises(DeviceError, match="could have been a late one"):
            await client.write(safe=True, out=0)
        assert peer.heard[1][1] == 6
        await client.write(safe=True, out=0)


@both_ways
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"", "no reply from unit 1 in 100 ms. Check unit_id, the wiring, and .*baud and parity"),
        (sealed(b"\x01\x03\x02\x00\x01"), "does not match"),
        (sealed(b"\x01\x04\x04\x00\x01\x00\x02"), "does not match"),
        (sealed(b"\x02\x03\x04\x00\x01\x00\x02"), "unit 2 answered a request to unit 1. Check unit_id"),
        (b"\x01\x03\x04\x00\x01\x00\x02\x00\x00", "bad CRC"),
        (b"\x01\x03\x04\x00", "half a reply"),
        (b"\xf8\x00\x80\xfe\x00\x78", "no frame with a right CRC. Check .*baud and parity"),
    ],
)
@in_lock_step
async def test_a_wrong_reply_to_a_read_is_refused_with_its_real_cause(scheme, reply, words):
    async with line(scheme, lambda _: reply) as peer:
        client = await peer.client({"wide": {"address": "40001", "type": "uint32"}})
        with pytest.raises(Silence, match=words):
            await client.read()


@both_ways
@pytest.mark.parametrize("reply", [b"\x01\x06\x00\x06\x00\x07", b"\x01\x06\x00\x05\x00\x08"], ids=["address", "value"])
@in_lock_step
async def test_a_write_is_confirmed_only_by_its_own_address_and_value(scheme, reply):
    async with line(scheme, lambda request: sealed(reply) if request[1] == 6 else unit(request)) as peer:
        client = await peer.client({}, OUT)
        with pytest.raises(DeviceError, match="does not match"):
            await client.write(out=7)


@both_ways
@in_lock_step
async def test_a_reply_in_pieces_after_noise_is_found(scheme):
    def stutter(request):
        for index, byte in enumerate(b"\x00\x01\xff" + unit(request)):
            peer.send(bytes([byte]), after=0.008 * (index + 1))

    async with line(scheme, stutter) as peer:
        assert await (await peer.client(ONE)).read() == [100]


@both_ways
@pytest.mark.parametrize("safe", [False, True])
@pytest.mark.parametrize(("echo", "words"), [(False, "the adapter echoes. Write echo = true"), (True, "no reply")])
@in_lock_step
async def test_an_echo_with_no_unit_behind_it_confirms_no_write(scheme, safe, echo, words):
    async with line(scheme, lambda request: request) as peer:
        client = await peer.client({}, OUT, echo=echo)
        for _ in range(3):
            with pytest.raises(Silence, match=words):
                await client.write(safe, out=7)


@both_ways
@in_lock_step
async def test_an_echo_is_stripped_when_declared_and_missed_when_it_is_not_there(scheme):
    async with line(scheme, lambda request: peer.send(request[3:] + unit(request), 0.01) or request[:3]) as peer:
        client = await peer.client(FOUR, OUT, echo=True)
        assert await client.read() == [100, 200, 300, 400]
        await client.write(out=7)
        peer.script = unit
        with pytest.raises(Silence, match="Leave echo = true out"):
            await client.read()


@pytest.mark.parametrize(("baud", "gap"), [(9600, 3.5 * 11 / 9600), (115200, 1.75e-3)])
@in_lock_step
async def test_frames_are_a_gap_apart(baud, gap):
    async with line("modbus-rtu", unit) as peer:
        await (await peer.client(FOUR, baud=baud, parity="E")).read()
        assert [b - a for a, b in itertools.pairwise(peer.times)] == pytest.approx([gap] * 3)


def test_no_gap_is_short_on_the_live_loop_whose_timers_wake_early():
    ours, theirs = os.openpty()
    gaps = []

    def answer():
        answered_at = -1.0
        for _ in range(100):
            request = os.read(ours, 8)
            gaps.append(time.monotonic() - answered_at)
            answered_at = time.monotonic()
            os.write(ours, unit(request))

    async def ask():
        client = Client(f"modbus-rtu://{os.ttyname(theirs)}", FOUR, timeout=30, baud=115200)
        await client.driver.connect()
        for _ in range(25):
            await client.read()
        client.driver.close()

    threading.Thread(target=answer, daemon=True).start()
    uvloop.run(ask())
    os.close(ours), os.close(theirs)
    assert min(gaps) >= 1.75e-3


@in_lock_step
async def test_a_timeout_counts_from_transmission_and_allows_for_the_wire():
    wire = (8 + 7) * 10 / 1200
    async with line("modbus-rtu", lambda request: peer.send(unit(request), 0.099 + wire)) as peer:
        clients = [await peer.client(ONE, unit_id=number, baud=1200) for number in (1, 2, 3)]
        assert await asyncio.gather(*(client.read() for client in clients)) == [[100]] * 3
        peer.script = lambda _: None
        assert not await attempt(clients[0].read())
        assert now() - peer.times[-1] == pytest.approx(0.1 + wire)


@both_ways
@in_lock_step
async def test_safe_values_go_first_and_a_queued_write_takes_the_newest_value(scheme):
    async with line(scheme, lambda request: peer.send(unit(request), 0.01)) as peer:
        reader, writer, tripped = [await peer.client(FOUR, OUT, unit_id=number) for number in (1, 2, 3)]
        for client in (reader, writer, tripped):
            await client.read()
        peer.heard.clear()
        work = asyncio.gather(reader.read(), writer.write(out=90), tripped.write(safe=True, out=0))
        await asyncio.sleep(0.005)
        writer.put(out=4)
        await work
        assert [(request[0], request[1], request[5]) for request in peer.heard[:3]] == [(1, 3, 1), (3, 6, 0), (2, 6, 4)]
        assert peer.connections == 1


@both_ways
@in_lock_step
async def test_dead_units_share_a_quarter_of_the_line_and_each_is_found_again(scheme):
    alive, waits, seen = {1}, [], {}

    async def scan(client, number):
        while True:
            started = now()
            seen[number] = await attempt(client.read())
            if number == 1 and now() > 2:
                waits.append(now() - started)
            await asyncio.sleep(0.02)

    async with line(scheme, lambda request: request[0] in alive and unit(request)) as peer:
        scans = [asyncio.create_task(scan(await peer.client(FOUR, unit_id=n), n)) for n in (1, 2, 3, 4)]
        await asyncio.sleep(12)
        tries = [request[0] for request, at in zip(peer.heard, peer.times, strict=True) if at > 2 and request[0] > 1]
        assert len(tries) * 0.1 <= 10 / 4 + 0.1
        assert min(map(tries.count, (2, 3, 4))) >= 6
        assert max(waits) < 0.13
        alive.update((2, 3, 4))
        await asyncio.sleep(2)
        assert list(seen.values()) == [[100, 200, 300, 400]] * 4
        assert peer.connections == 1
        for task in scans:
            task.cancel()


@in_lock_step
async def test_a_gateway_that_hangs_up_is_not_called_a_timeout():
    async with line("modbus-rtu-tcp", lambda _: peer.transport.close()) as peer:
        client = await peer.client(ONE)
        with pytest.raises(LinkError, match="closed the connection"):
            await client.read()
        peer.script = unit
        client.driver.close()
        await client.driver.connect()
        assert await client.read() == [100]


@in_lock_step
async def test_a_line_that_never_falls_quiet_is_named():
    async with line("modbus-rtu") as peer:
        client = await peer.client(ONE)
        for index in range(500):
            peer.send(b"\x55", after=index * 1e-3)
        with pytest.raises(Silence, match="never falls quiet"):
            await client.read()
        assert not peer.heard


@pytest.mark.parametrize("size_of", [reply_size, request_size])
@given(
    st.lists(st.binary(max_size=60) | st.sampled_from([b"\x01\x03\xfa", b"\x01\x10" * 600, sealed(b"\x01\x83\x02")]))
)
def test_any_bytes_give_only_sound_frames_and_a_bounded_buffer(size_of, pieces):
    rest, wanted = b"", sealed(b"\x01\x06\x00\x05\x00\x07")
    for piece in pieces:
        frames, rest = split(rest + piece, size_of, (b"\x01\x03",))
        assert all(is_sound(frame) and sealed(frame[:-2]) == frame for frame in frames)
        assert len(rest) <= MOST_KEPT
    assert split(rest + wanted, size_of, ())[0][-1] == wanted
