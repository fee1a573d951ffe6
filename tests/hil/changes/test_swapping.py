"""Swaps inside the scan, in lock-step, while the upper tiers and operators are at work."""

import asyncio
import contextlib

import pytest

from hil.changes.edition import Edition
from hil.commands.mode import Mode
from hil.commands.program import Program
from hil.commands.setpoint import Set
from hil.desks.loops import LoopDesk
from hil.errors import Failure
from hil.runtime.shadow import Shadow

FIRE = 'programs.fire = { setpoint = "target", ending = "disarm", segments = [%s] }\n'
TWO_SEGMENTS = FIRE % '{ to = 201 }, { to = 210, time = "1 h" }'


PID = 'blocks.loop.td = "10 s"\n'
TRIMMED = PID + 'blocks.loop.pv = "trimmed"\nblocks.trimmed = { kind = "expression", value = "temp + %d" }\n'


@pytest.mark.parametrize(("old", "new"), [(PID, PID + "inputs.temp.scale = 0.102"), (TRIMMED % 0, TRIMMED % 4)])
def test_a_recalibrated_measurement_gives_no_bump_and_no_derivative_kick(start, old, new):
    heat = start(old).apply(new)
    assert 30 < heat[0] < 50 and max(heat) - min(heat) < 3


def test_a_shorter_transfer_does_not_scale_up_a_fade(start):
    source = 'outputs.heat.source = "30"\noutputs.heat.transfer = "%d s"\n'
    heat = start(source % 60).apply(source % 1)
    assert 39 < heat[0] == max(heat) and heat[-1] == 30


def test_a_program_keeps_its_setpoint_though_the_value_is_edited(start):
    rig = start(TWO_SEGMENTS)
    rig.obey(Program(action="start"))
    rig.scans(5)
    heat = rig.apply(TWO_SEGMENTS + "setpoints.target.value = 0")
    assert heat[0] > 30 and max(heat) - min(heat) < 3


@pytest.mark.parametrize(("text", "cause"), [("", "no longer drive target"), (FIRE % "{ to = 201 }", "in segment 2")])
def test_a_program_that_is_under_way_cannot_be_cut_off(start, text, cause):
    rig = start(TWO_SEGMENTS)
    rig.obey(Program(action="start", segment=2))
    with pytest.raises(Failure, match=cause):
        rig.apply(text)
    assert rig.scans(2, "fire") == [2, 2]


def test_a_setpoint_is_never_given_back_outside_its_new_range(start):
    rig = start(TWO_SEGMENTS)
    rig.obey(Set(name="target", value=900))
    rig.obey(Program(action="start"))
    rig.apply(TWO_SEGMENTS + "setpoints.target.range = [0, 500]")
    rig.obey(Program(action="abort"))
    assert rig.scans(2, "target") == [200, 200]


def test_an_added_held_does_not_restart_an_interlocks(start):
    slow = "interlocks.too_hot.when = \"held(armed and temp > 100, '9 s')\"\n"
    rig = start(slow)
    rig.scans(60)
    rig.apply(slow + "blocks.also = { kind = 'expression', value = \"held(armed and temp > 100, '9 s')\" }")
    assert rig["tripped"]


OTHER = 'blocks.loop = false\nblocks.other = { kind = "pid", pv = "temp", sp = "target", kp = 2, ti = "9 s" }\n'
BEHIND_A_LAG = 'outputs.heat.source = "soft"\nblocks.soft = { kind = "lag", input = "%s", time_constant = "1 s" }\n'


@pytest.mark.parametrize(
    ("old", "new"), [("", 'loops.heat.modes = ["auto"]'), (BEHIND_A_LAG % "loop", OTHER + BEHIND_A_LAG % "other")]
)
def test_a_loop_never_leaves_manual_by_a_swap(start, old, new):
    rig = start(old)
    rig.obey(Mode(loop="loop", mode="manual"))
    with pytest.raises(Failure, match="loop is in manual"):
        rig.apply(new)


def test_a_loop_stays_in_manual_though_its_first_mode_is_edited(start):
    rig = start(BEHIND_A_LAG % "loop" + 'loops.loop.mode = "manual"')
    rig.apply(BEHIND_A_LAG % "loop")
    assert rig["loop.manual"]


@pytest.mark.parametrize(("owner", "method"), [(LoopDesk, "restore"), (Edition, "take_over"), (Shadow, "after_scan")])
def test_a_fault_in_the_swap_or_the_shadow_leaves_the_old_version_running(start, monkeypatch, owner, method):
    rig = start()
    old = rig.live.panel
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    with contextlib.nullcontext() if owner is Shadow else pytest.raises(Failure, match="the old one runs on"):
        rig.apply("blocks.loop.kp = 3", shadow=owner is Shadow)
    rig.obey(Set(name="target", value=300))
    assert (rig.scans(2)[-1], rig.live.panel, rig.live.swapping.shadow) == (100, old, None)


def test_a_rig_that_is_armed_meanwhile_is_tried_again(start):
    rig = start(arm=False)

    async def both():
        arming = asyncio.create_task(rig.stand.run.obey("arm"))
        await asyncio.gather(arming, rig.change('interlocks.too_hot.when = "temp > 100"'))

    with pytest.raises(Failure, match="would trip at once"):
        rig.wait(both())
    assert rig.scans(3, "armed") == [1, 1, 1]


def test_a_frozen_after_that_is_due_already_is_refused(start):
    rig = start(full := 'outputs.heat.source = "100"\noutputs.heat.controls = "temp"\noutputs.heat.emulate = 0\n')
    rig.scans(1)
    still = next(w for w in rig.live.panel.groups["main"].watches if w.kind == "frozen").placed["still"]
    rig.obey(Mode(loop="heat", mode="manual", output=100))
    rig.scans(1)
    rig.live.panel.image.values[still] = 300
    with pytest.raises(Failure, match="frozen_after"):
        rig.apply(full + 'outputs.heat.frozen_after = "1 min"')


def test_an_ending_whose_disarm_is_refused_does_not_end_the_run(start, monkeypatch):
    async def refuse(_):
        raise Failure("the safe values are not confirmed")

    rig = start(TWO_SEGMENTS)
    rig.obey(Program(action="start"))
    with monkeypatch.context() as patched:
        patched.setattr(rig.live.states, "disarm", refuse)
        rig.obey(Program(action="abort"))
        rig.scans(2)
    assert not rig.live.ended.done()


def test_a_shared_limit_that_is_lowered_is_kept_from_the_next_scan(start):
    shared = 'outputs.heat.source = "power.a"\nshared_limits.power = { limit = %d, zones.a.demand = "loop" }'
    heat = start(shared % 90).apply(shared % 10)
    assert heat[0] > 30 and not [value for value in heat if 10 < value < 30] and 9.9 < heat[-1] <= 10


def test_what_retuning_has_found_is_neither_told_again_nor_forgotten(start):
    rig = start(
        text := 'retuning.r = { loop = "loop", kp = [2, 8], ti = ["9 s", "5 min"], band = 1, settle = "1 s" }\n'
    )
    rig.obey(Set(name="target", value=205))
    rig.scans(15)
    rig.obey(Mode(loop="heat", mode="manual"))
    found = rig.live.panel.tiers.status()["retuning"]["r"]["recent"]
    rig.apply(text + "setpoints.target.range = [0, 900]")
    assert len(found) == 1 and rig.live.panel.tiers.status()["retuning"]["r"]["recent"] == found


def test_a_retuned_loop_has_its_new_gains_in_every_scan_of_a_live_change(start):
    rig = start(
        text := 'retuning.r = { loop = "loop", kp = [2, 8], ti = ["9 s", "5 min"], band = 1, settle = "1 s" }\n'
    )
    rig.obey(Set(name="target", value=205))
    rig.scans(15)
    used, panel = set(), lambda: rig.live.panel
    rig.live.after_scan = lambda: used.add(panel().get(panel().rig.circuit.blocks["loop"]["last_gain"]))
    rig.wait(rig.change(text + "setpoints.target.range = [0, 900]"))
    assert min(used) == 2.6
