"""The relay's faults, as a client sees them on a real socket."""

import asyncio
import math

import pytest

from plant_emulators.fault import Fault, Spell
from plant_emulators.relay import Relay
from tests.support.lock_step import lock_step


class Shouter(asyncio.Protocol):
    def __init__(self, heard):
        self.heard = heard

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.heard.append(data)
        self.transport.write(data.upper())


class Listener(asyncio.Protocol):
    def __init__(self):
        self.got = []

    def data_received(self, data):
        self.got.append((round(asyncio.get_running_loop().time(), 6), data))

    def connection_lost(self, error):
        self.data_received(None)


def exchange(requests, header=None, **keys):
    """One request a second. Returns what the client got and when, and what the server heard.

    A frame's first letter is its device, and the fault strikes device "a".
    """

    async def talk():
        loop, heard = asyncio.get_running_loop(), []
        relay = Relay(lambda frame: frame[:1].decode().lower(), header)
        async with await loop.create_server(relay.wrap(lambda: Shouter(heard)), "127.0.0.1", 0) as server:
            transport, client = await loop.create_connection(Listener, *server.sockets[0].getsockname())
            relay.begin(Spell(Fault(device="a", **keys), 0, math.inf))
            for request in requests:
                transport.write(request)
                await asyncio.sleep(1)
            await asyncio.sleep(10)
            got = list(client.got)
            transport.abort()
            await asyncio.sleep(1)
        return got, heard

    with lock_step() as runner:
        return runner.run(talk())


def test_delay_holds_each_reply_for_its_time():
    assert exchange([b"a1", b"a2"], kind="delay", by="250 ms")[0] == [(0.25, b"A1"), (1.25, b"A2")]


def test_late_reply_holds_up_its_own_device_and_no_other():
    got, _ = exchange([b"a1", b"b1", b"a2", b"a3"], kind="late", by="2.5 s", count=1)
    assert b"".join(data for _, data in got) == b"B1A1A2A3"
    assert sorted({time for time, _ in got}) == [1, 2.5, 3]


def test_jitter_is_within_its_bound_and_follows_its_seed():
    first, again, other = (exchange([b"a"] * 30, kind="jitter", by="0.5 s", seed=seed)[0] for seed in (1, 1, 2))
    delays = [time % 1 for time, _ in first]
    assert 0 <= min(delays) < 0.1 and 0.4 < max(delays) <= 0.5
    assert first == again != other


def test_dropped_replies_were_carried_out_and_the_count_ends_it():
    assert exchange([b"a1", b"a2", b"a3"], kind="drop", count=2) == ([(2, b"A3")], [b"a1", b"a2", b"a3"])


def test_chance_strikes_its_share_of_replies():
    assert 270 < len(exchange([b"a"] * 400, kind="drop", chance=0.25)[0]) < 330


def test_split_reply_comes_whole_in_two_pieces():
    (first, head), (second, tail) = exchange([b"abcdef"], kind="split", by="16 ms")[0]
    assert (first, second, head + tail) == (0, 0.016, b"ABCDEF")


def test_echo_comes_before_the_reply():
    assert b"".join(data for _, data in exchange([b"a1"], kind="echo")[0]) == b"a1A1"


def flipped_bytes(reply):
    assert (int.from_bytes(reply) ^ int.from_bytes(b"ABCDEFGH"[: len(reply)])).bit_count() == (len(reply) == 8)
    return {at for at, byte in enumerate(reply) if byte != b"ABCDEFGH"[at]}


def test_noise_on_a_serial_line_flips_any_bit():
    got, _ = exchange([b"abcdefgh"] * 100, kind="corrupt")
    assert set().union(*(flipped_bytes(reply) for _, reply in got)) == set(range(8))


def test_tcp_lets_through_a_wrong_header_or_a_short_reply_but_no_wrong_payload():
    got, _ = exchange([b"abcdefgh"] * 100, header=3, kind="corrupt")
    assert set().union(*(flipped_bytes(reply) for _, reply in got)) == {0, 1, 2}
    assert {len(reply) for _, reply in got} == set(range(1, 9))


@pytest.mark.parametrize(
    ("kind", "got", "heard"), [("dead", [(1, b"B")], [b"b"]), ("silence", [], []), ("disconnect", [(0, None)], [])]
)
def test_dead_device_spares_its_neighbour_and_a_lost_link_does_not(kind, got, heard):
    assert exchange([b"a", b"b"], kind=kind) == (got, heard)
