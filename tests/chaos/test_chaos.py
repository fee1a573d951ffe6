"""A short chaos run, and the proof that each of its checks can fail."""

import pytest

from hil.runtime.link import Link
from hil.runtime.states import States
from hil.runtime.writer import Duty, Writer
from tests.chaos import witness
from tests.chaos.lock_step import LockStep
from tests.chaos.processes import OF_DISKS, OF_PROCESSES, Processes
from tests.chaos.rigs import LINKS


def breaches(episode):
    print(*(f"{time:10.3f} {text}" for time, text in episode.witness.trail[-100:]), sep="\n")
    return [breach.check for breach in episode.witness.breaches]


@pytest.mark.parametrize("link", [pytest.param(k, marks=[pytest.mark.long] * (k != "modbus-tcp")) for k in LINKS])
def test_every_check_holds_under_random_faults(tmp_path, link):
    episode = LockStep(tmp_path, link, link, 0.1).play(60)
    assert not breaches(episode)
    assert len(episode.witness.times) > 3 and episode.witness.writes > 500 and episode.replayed > 1000


@pytest.mark.long
def test_the_same_seed_gives_the_same_run(tmp_path):
    first, again = (LockStep(tmp_path, "modbus-rtu", "again", 0.1).play(30).witness for _ in range(2))
    assert (first.times, first.writes) == (again.times, again.writes)


@pytest.mark.long
def test_every_check_holds_while_processes_and_disks_fail(tmp_path):
    episode = Processes(tmp_path, "modbus-tcp", "processes", 0.05).play(0, [*OF_PROCESSES, *OF_DISKS])
    assert not breaches(episode)
    assert len(episode.witness.times) > 3 and episode.commands["apply"] > 3 and episode.commands["rollback"] > 1


def keeps_writing_after_a_disarm(monkeypatch):
    assign = Link.assign

    def broken(link, group, duty, urgent=False):
        if not (duty is Duty.NONE and link.duties[group] is Duty.SAFE):
            assign(link, group, duty, urgent)

    monkeypatch.setattr(Link, "assign", broken)


def passes_by_the_limiter(monkeypatch):
    write = Writer.write_live

    def broken(writer):
        writer._image.values[writer._writes["main"][0].points[0].slot] += 1
        return write(writer)

    monkeypatch.setattr(Writer, "write_live", broken)


def leaves_the_safe_values_to_the_watchdog(monkeypatch):
    write = Writer._write_outputs

    async def broken(writer, group, image, safe):
        return None if safe else await write(writer, group, image, safe)

    async def never(_):
        pass

    # The tripping scan's own values are the safe ones too.
    monkeypatch.setattr(Link, "is_stopping", lambda link: link.listener.has_tripped("main"))
    monkeypatch.setattr(Writer, "_write_outputs", broken)
    monkeypatch.setattr(Writer, "rest", never)
    monkeypatch.setattr(LockStep, "meddle", never)


def beats_for_writes_that_were_refused(monkeypatch):
    write = Writer._write_outputs

    async def broken(writer, group, image, safe):
        fault = await write(writer, group, image, safe)
        return fault if safe else None

    monkeypatch.setattr(Writer, "_write_outputs", broken)


def writes_new_values_before_the_first_beat(monkeypatch):
    monkeypatch.setattr(Writer, "start_from", lambda *_: None)


def arms_again_after_a_trip(monkeypatch):
    tripped = States._tripped

    async def again(states):
        await states._secured(list(states.panel.groups.values()))
        for command in ("reset", "arm"):
            await states.obey(command)

    def broken(states, groups, urgent):
        tripped(states, groups, urgent)
        if groups:
            states._loop.create_task(again(states)).add_done_callback(lambda task: task.cancelled() or task.exception())

    monkeypatch.setattr(States, "_tripped", broken)


@pytest.mark.long
@pytest.mark.parametrize(
    ("check", "break_it"),
    [
        (witness.QUIET, keeps_writing_after_a_disarm),
        (witness.RANGE, passes_by_the_limiter),
        (witness.DEADLINE, leaves_the_safe_values_to_the_watchdog),
        (witness.HEARTBEAT, beats_for_writes_that_were_refused),
        (witness.WATCHED, writes_new_values_before_the_first_beat),
        (witness.REARMING, arms_again_after_a_trip),
    ],
)
def test_each_check_finds_a_product_that_is_broken_for_it(tmp_path, monkeypatch, check, break_it):
    break_it(monkeypatch)
    monkeypatch.setattr(LockStep, "replay", lambda *_: None)
    assert breaches(LockStep(tmp_path, "modbus-tcp", "broken", 0.1).play(300))[0] == check
