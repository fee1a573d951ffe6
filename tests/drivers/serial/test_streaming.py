import asyncio

import pytest

from drivers.device import DeviceError, Silence
from tests.support.lock_step import in_lock_step
from tests.support.serial_lines import line

CART = {"stream": "S {x} {th}", "command": "U {accel:.3f}", "stop": "X"}
TAGS = {"x": {}, "th": {}}, {"accel": {}}


@in_lock_step
async def test_the_newest_whole_frame_of_a_backlog_is_used():
    async with line("serial") as peer:
        cart = await peer.client(*TAGS, **CART)
        peer.send(b"".join(b"S %d 0.5\r\n" % i for i in range(900)) + b"# debug\nS 900 0.")
        assert await cart.read() == [899, 0.5]
        peer.send(b"25\n")
        assert await cart.read() == [900, 0.25]


@in_lock_step
async def test_a_line_that_we_joined_in_the_middle_is_not_a_value():
    async with line("serial") as peer:
        peer.send(b"99\n12")
        scale = await peer.client({"kg": {}}, stream="{kg}")
        peer.send(b"3.4\n")
        peer.send(b"123.5\n", after=0.05)
        assert await scale.read() == [123.5]


@in_lock_step
async def test_a_frame_is_good_for_one_timeout():
    async with line("serial") as peer:
        cart = await peer.client(*TAGS, **CART)
        peer.send(b"S 1 2\n")
        await asyncio.sleep(0.09)
        assert await cart.read() == [1, 2]
        peer.send(b"S 1;2\n")
        await asyncio.sleep(0.02)
        with pytest.raises(Silence, match=r"The device sends 'S 1;2'\. Check the pattern"):
            await cart.read()


@pytest.mark.parametrize(
    ("tag", "counts", "value"),
    [
        ({"type": "int16", "wrap": True}, [30000, -32768, -5000, 20000], 85536),
        ({"type": "uint16", "wrap": True}, [65535, 40000, 10000, 50000], -81072),
        ({"wrap": 2400}, [1000, 2000, 600, 2399], 2399),
    ],
)
@in_lock_step
async def test_a_counter_is_followed_through_its_wraps_even_in_a_backlog(tag, counts, value):
    async with line("serial") as peer:
        encoder = await peer.client({"n": tag}, stream="N {n}")
        peer.send(b"N 0\n")
        await encoder.read()
        peer.send(b"".join(b"N %d\n" % count for count in counts))
        assert await encoder.read() == [value]


@in_lock_step
async def test_stop_goes_in_place_of_the_safe_values_and_counts_only_while_frames_come():
    async with line("serial") as peer:
        cart = await peer.client(*TAGS, **CART)
        peer.send(b"S 1 2\n")
        await cart.read()
        await cart.write(accel=-1.5)
        peer.send(b"S 1 2\n")
        for _ in range(2):
            await asyncio.sleep(0.01)
            with pytest.raises(DeviceError, match="no frame has come since"):
                await cart.write(safe=True, accel=0)
        peer.send(b"S 1 2\n", after=0.005)
        await asyncio.sleep(0.01)
        await cart.write(safe=True, accel=0)
        await asyncio.sleep(0.2)
        with pytest.raises(Silence):
            await cart.write(safe=True, accel=0)
        await asyncio.sleep(0.001)
        assert b"".join(peer.heard) == b"U -1.500\n" + b"X\n" * 4


@in_lock_step
async def test_a_full_buffer_is_an_error_at_once_and_stop_still_gets_through():
    async with line("serial") as peer:
        cart = await peer.client(*TAGS, **CART)
        peer.send(b"S 1 2\n")
        # The peer gets no turn meanwhile, so it takes nothing.
        with pytest.raises(DeviceError, match="backed up"):
            for _ in range(100_000):
                await cart.write(accel=12.345)
        with pytest.raises(DeviceError, match="no frame has come since"):
            await cart.write(safe=True, accel=0)
        await asyncio.sleep(0.001)
        assert b"".join(peer.heard).endswith(b"\nX\n")
