"""What the chaos run has found, each as a script."""

import asyncio

import pytest

from tests.chaos.lock_step import LockStep


def scripted(folder, link, script, period=0.1):
    episode = LockStep(folder, link, 0, period)

    async def once():
        await episode.restore()
        await asyncio.sleep(1)
        await script(episode)

    episode.round = once
    witness = episode.play(1).witness
    assert not witness.breaches, "\n".join(f"{time:.3f} {text}" for time, text in witness.trail)
    return episode


@pytest.mark.parametrize("commands", [["disarm"], ["disarm", "reset"]])
def test_no_safe_value_comes_after_the_answer_that_it_is_monitoring(tmp_path, commands):
    async def script(episode):
        if "reset" in commands:
            await episode.strike("broken", 40, tag="temp")
        slow = asyncio.create_task(episode.strike("delay", 80, by="370 ms"))
        await asyncio.sleep(0.5)
        (link,) = episode.stand.run.live.links
        # A reset is to come just as a repeat of the safe values has begun.
        for securing in (None, "main") if "reset" in commands else ():
            while link.writer.securing != securing:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        for command in commands:
            assert await episode.switch(command)
        await slow

    scripted(tmp_path, "modbus-tcp", script)


def test_a_link_that_fails_just_after_a_broken_reading_does_not_end_the_scan(tmp_path):
    async def script(episode):
        broken = asyncio.create_task(episode.strike("broken", 10, tag="temp"))
        await asyncio.sleep(0.55)
        live = episode.stand.run.live
        (link,) = live.links
        link.image.fail(link.harness.inputs, "the device closed the connection")
        assert live.panel.diagnosis.fault("temp") == "the device closed the connection"
        await broken

    scripted(tmp_path, "modbus-tcp", script)


def test_a_plc_that_leaves_stop_does_not_drive_its_outputs_with_old_values(tmp_path):
    async def script(episode):
        stop = asyncio.create_task(episode.strike("stop", 60))
        await asyncio.sleep(1)
        await episode.strike("silence", 90)
        await stop

    scripted(tmp_path, "modbus-tcp", script)


def test_a_scan_that_stands_still_between_its_writes_and_its_beat_does_not_beat(tmp_path):
    async def script(episode):
        plc, loop = episode.stand.run.virtual.cabinet.plcs["plc"], asyncio.get_running_loop()
        written, stamp = plc.store.on_write, plc.served.actuators[0].place
        before = plc.store.get(stamp)

        def standing_still():
            written()
            if plc.store.get(stamp) != before:
                plc.store.on_write = written
                loop._now += 60
                plc.watch()

        plc.store.on_write = standing_still
        await asyncio.sleep(70)
        assert await episode.state() == "tripped"
        episode.faults["both hung"] += 1

    scripted(tmp_path, "modbus-tcp", script)
