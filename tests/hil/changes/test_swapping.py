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
from hil.rig.rig import Rig
from hil.runtime.lockstep import LockStepLoop
from hil.runtime.shadow import Shadow
from hil.testing.stand import Stand
from tests.support.rigs import oven

WARM = "emulator.start = 198\nemulator.noise = 0\n"
FIRE = 'programs.fire = { setpoint = "target", ending = "disarm", segments = [%s] }\n'
TWO_SEGMENTS = FIRE % '{ to = 201 }, { to = 210, time = "1 h" }'
GAIN_RULE = 'rules.gentle = { when = "target < 205", set = { "loop.kp" = 1 } }\n'


class Swapped:
    def __init__(self, folder, runner, stand):
        self._folder, self.wait, self.stand, self.live = folder, runner.run, stand, stand.run.live

    def __getitem__(self, name):
        return self.live.panel.get(self.live.rig.program.signals[name])

    def obey(self, command):
        async def work():
            self.live.panel.obey(command)

        self.wait(work())

    def scans(self, count, name="heat"):
        return [self.wait(self.stand.advance(1)) or self[name] for _ in range(count)]

    def change(self, text, shadow=False):
        source = Rig.load(oven(self._folder, WARM + text)).source.packed()
        return self.live.swapping.obey({"source": source} | ({} if shadow else {"ring": self.live.scanner.ring.end}))

    def apply(self, text, shadow=False):
        """Returns the output at each scan from just before it."""
        seen, before = [self["heat"]], self.live.after_scan
        self.live.after_scan = lambda: seen.append(self["heat"])
        try:
            self.wait(self.change(text, shadow))
            self.wait(self.stand.advance(40))
        finally:
            self.live.after_scan = before
        return seen


@pytest.fixture
def start(tmp_path):
    with asyncio.Runner(loop_factory=LockStepLoop) as runner:
        stack = contextlib.AsyncExitStack()

        def started(text="", arm=True):
            stand = Stand(Rig.load(oven(tmp_path, WARM + text)), None, tmp_path)
            runner.run(stack.enter_async_context(stand.running()))
            # A stand records one version only.
            stand._recorder.journal = lambda *_: None
            rig = Swapped(tmp_path, runner, stand)
            if arm:
                rig.wait(stand.run.obey("arm"))
                rig.obey(Mode(loop="heat", mode="manual", output=40))
                rig.scans(3)
                rig.obey(Mode(loop="heat", mode="auto"))
            rig.scans(3)
            return rig

        yield started
        runner.run(stack.aclose())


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


def test_a_new_rule_that_holds_at_once_gives_its_gain_back(start):
    rig = start()
    rig.apply(GAIN_RULE + 'blocks.loop.ti = "100 s"')
    kp = rig.live.rig.circuit.blocks["loop"]["kp"]
    assert rig.live.panel.get(kp) == 1
    rig.obey(Set(name="target", value=210))
    rig.scans(3)
    assert rig.live.panel.get(kp) == 2


def test_a_shadow_of_the_same_rig_agrees_while_a_rule_holds(start):
    rig = start(rule := 'rules.fixed = { when = "target < 205", use = { heat = "35" } }\n')
    rig.apply(rule, shadow=True)
    assert rig.live.swapping.shadow._comparison.summary()["heat"]["largest_difference"] == 0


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


def holding(keys, name="held", when="temp > 100"):
    return f'rules.{name} = {{ when = "{when}", {keys} }}\n'


def watched(rig, text, name):
    """The values that a signal goes through during a live change."""
    seen, before = [], rig.live.after_scan
    rig.live.after_scan = lambda: seen.append(rig[name])
    rig.wait(rig.change(text))
    rig.wait(rig.stand.advance(5))
    rig.live.after_scan = before
    return list(dict.fromkeys(seen))


# A block sees what a rule has given at the start of a scan, and `target` itself is recorded at its end.
SEEN = 'blocks.seen = { kind = "expression", value = "%s" }\n'
LOWERED, FIXED = holding("set.target = 150"), holding('use.heat = "35"')


@pytest.mark.parametrize(
    ("old", "new", "signal", "values"),
    [
        (LOWERED, holding("set.target = 140"), "target", [150, 140]),
        (LOWERED, holding('set.target = "target - 60"'), "target", [150, 140]),
        (LOWERED, holding("set.target = 150, priority = 3"), "target", [150]),
        (LOWERED, holding("set.target = 9", "other", "temp < 0") + LOWERED, "target", [150]),
        (LOWERED, holding('set.target = "target - 50"', "renamed"), "target", [150]),
        (LOWERED, holding("set.target = 9", "other", "temp < 0"), "target", [150, 200]),
        (FIXED, holding('use.heat = "9"', "other", "temp < 0") + FIXED, "heat.choice", [1, 2]),
    ],
)
def test_an_edit_of_the_rules_does_not_release_what_they_hold(start, old, new, signal, values):
    seen = SEEN % signal
    assert watched(start(old + seen), new + seen, "seen") == values


def test_a_rule_whose_condition_is_bad_holds_on_when_another_is_added(start):
    rule = "setpoints.x.value = 1\n" + holding("set.target = 150", when="sqrt(x) > 0")
    rig = start(rule)
    rig.obey(Set(name="x", value=-1))
    assert watched(rig, holding('alarm = "hot"', "other", "temp < 0") + rule, "target") == [150]


def test_an_operator_who_has_overruled_a_rule_keeps_the_setpoint(start):
    rig = start(LOWERED)
    rig.obey(Set(name="target", value=180))
    rig.scans(2)
    assert watched(rig, holding("set.target = 140"), "target") == [180]


def test_an_operator_who_has_overruled_a_rule_keeps_the_mode(start):
    rig = start(rule := holding("output.heat = 20", when="target < 190"))
    rig.obey(Set(name="target", value=180))
    assert rig.scans(3)[-1] == 20
    rig.obey(Mode(loop="heat", output=60))
    rig.scans(2)
    assert [watched(rig, f"{rule}blocks.loop.kp = {kp}", "heat") for kp in (3, 4)] == [[60], [60]]


@pytest.mark.parametrize("kp", [3, 1])
def test_a_gain_that_is_edited_while_a_rule_holds_it_is_the_one_given_back(start, kp):
    rig = start(GAIN_RULE)
    rig.apply(f"{GAIN_RULE}blocks.loop.kp = {kp}")
    rig.obey(Set(name="target", value=210))
    rig.scans(3)
    assert rig.live.panel.get(rig.live.rig.circuit.blocks["loop"]["kp"]) == kp


def test_what_a_rule_has_changed_for_good_stays_so(start):
    rig = start(rule := holding('use.heat = "35", set.loop.kp = 1, keep = true', when="target < 205"))
    rig.obey(Set(name="target", value=210))
    rig.scans(20)
    assert set(rig.apply(rule + "setpoints.target.range = [0, 900]")) == {35}
    assert rig.live.panel.get(rig.live.rig.circuit.blocks["loop"]["kp"]) == 1


def test_a_shadow_without_a_rule_has_the_setpoint_back(start):
    rig = start(LOWERED + 'outputs.heat.source = "target / 10"')
    rig.apply('outputs.heat.source = "target / 10"', shadow=True)
    assert rig.live.swapping.shadow._comparison.summary()["heat"]["asked"] == 20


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
