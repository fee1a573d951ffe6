import contextlib
import json
import os
import signal
import subprocess
from unittest import mock

import numpy as np
import pytest

from controllers.design.identification.gains import Gains, margins
from controllers.design.identification.process import Process
from controllers.execution.blocks import experiment
from hil.api.client import Client
from hil.changes.versions import Versions
from hil.errors import Mistake
from hil.identification.loop_test import Bounds, LoopTest
from hil.identification.proposal import propose
from hil.records.export import write_csv
from hil.records.record import find_record
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.runtime import service
from tests.support.command import HIL, PATIENCE, emulating, hil, hil_json, started, until
from tests.support.rigs import Simulated, oven, scenario_file, step

LAG = Process(2, 2, 20)


def rig_of(folder, plant=LAG, more="", kp=1.0, ti=20.0, period=0.2):
    action = "heating" if plant.gain > 0 else "cooling"
    text = f"""
        rig.period = "{period} s"
        inputs.temp.emulate = "y"
        outputs.heat.emulate = "u"
        blocks.loop.kp = {kp}  # a guess
        blocks.loop.ti = "{ti} s"
        blocks.loop.action = "{action}"
        {more}
        [emulator]
        plant = "transfer_function"
        numerator = [{plant.gain}]
        denominator = {plant.denominator}
        dead_time = "{plant.dead_time} s"
        u_rest = 40
        u = 40
        y_rest = 199.5
        noise = 0.1
    """
    return oven(folder, text)


class Tried(Simulated):
    """A test in simulation, which goes on after it."""

    def __init__(self, rig, bounds, steps="", loop=None):
        self.plan = LoopTest(Rig.load(rig), loop, bounds)
        super().__init__(scenario_file(rig.parent, "15 min", steps), overrides=self.plan.overrides)
        rows = np.column_stack(list(self.signals.values()))
        self.ending, self.testing = self["autotune.ending"][-1], self["autotune.phase"] == experiment.TESTING
        self.back = int(self["autotune.over"].argmax())
        write_csv(path := rig.parent / "run.csv", list(self.signals), [rows[: self.back + 1]])
        self.proposal = lambda: propose(path, self.plan, False)


@pytest.mark.parametrize("test", ["relay", "step"])
@pytest.mark.parametrize(
    ("plant", "kp", "ti"),
    [(LAG, 1, 20), (Process(-2, 2, 20), 1, 20), (Process(0.05, 2), 2, 25), (Process(2, 1, 25, 100), 0.8, 30)],
)
def test_a_test_keeps_its_limits_hands_back_smoothly_and_proposes_sound_gains(test, plant, kp, ti, tmp_path):
    tried = Tried(rig_of(tmp_path, plant, kp=kp, ti=ti), Bounds(test, 8.0))
    heat, temp = tried["heat"], tried["temp"]
    assert tried.ending == experiment.DONE
    assert 4 < np.abs(heat[tried.testing] - heat[tried.back - 1]).max() <= 10.01
    assert np.abs(temp - 200).max() < 8
    # No more than the gain makes of the noise.
    assert abs(heat[tried.back] - heat[tried.back - 1]) < 0.6 * kp
    assert temp[-200:].mean() == pytest.approx(200, abs=0.1)
    proposal = tried.proposal()
    assert proposal.study.model.process.gain == pytest.approx(plant.gain, rel=0.1)
    assert margins(plant, proposal.gains, 0.2).ms == pytest.approx(1.62, abs=0.15)


def test_the_outputs_own_limits_and_rate_hold_during_a_test(tmp_path):
    tried = Tried(rig_of(tmp_path, more="outputs.heat.rate = 4"), Bounds("relay", 8.0, 20.0, highest=46.0))
    assert tried["heat"].max() == pytest.approx(46, abs=0.01)
    assert np.abs(np.diff(tried["heat"])).max() <= 0.81
    assert tried.proposal().study.model.process.dead_time == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("bounds", "steps", "ending"),
    [
        (Bounds("relay", 4.0), step(40, plant="load = 25"), experiment.TOO_FAR),
        (Bounds("relay", 8.0, within=50.0), "", experiment.OUT_OF_TIME),
        (Bounds("relay", 8.0, within=30.0), step(1, set="target = 260"), experiment.NEVER_STEADY),
        (Bounds("relay", 0.5), "", experiment.TOO_NOISY),
        (Bounds("relay", 8.0, highest=40.5), "", experiment.NO_ROOM),
        (
            Bounds("relay", 8.0),
            step(40, mode='loop = "heat", mode = "manual"') + step(50, mode='loop = "heat", mode = "auto"'),
            experiment.INTERRUPTED,
        ),
    ],
)
def test_at_a_limit_the_test_gives_up_for_good_and_the_pid_takes_over(bounds, steps, ending, tmp_path):
    tried = Tried(rig_of(tmp_path), bounds, steps)
    assert tried.ending == ending
    assert not tried.testing[tried.back :].any()
    assert np.count_nonzero(np.abs(tried["temp"][tried.testing] - 200) > bounds.excursion + 0.6) == 0
    assert (tried["temp"] - tried["target"])[-200:].mean() == pytest.approx(0, abs=0.1)


def test_a_loop_behind_an_expression_is_tested_within_stated_limits(tmp_path):
    rig = rig_of(tmp_path, more='outputs.heat.source = "10 + 2 * loop"', kp=0.5)
    with pytest.raises(Mistake, match="Give --lowest and --highest"):
        LoopTest(Rig.load(rig), None, Bounds("relay", 8.0))
    tried = Tried(rig, Bounds("relay", 8.0, lowest=0.0, highest=45.0))
    assert tried.proposal().study.model.process.gain == pytest.approx(4, rel=0.1)


def test_a_loop_with_a_micro_sign_in_its_name_is_tested(tmp_path):
    more = 'blocks."µ" = { kind = "pid", pv = "temp", sp = "target", kp = 1, ti = "20 s" }\noutputs.heat.source = "µ"'
    assert Tried(rig_of(tmp_path, more=more), Bounds("relay", 8.0), loop="heat").ending == experiment.DONE


CASCADE = """
    blocks.far = { kind = "lag", input = "temp", time_constant = "40 s" }
    blocks.outer = { kind = "pid", pv = "far", sp = "target", kp = 0.5, ti = "40 s", limits = [150, 250] }
    blocks.loop.sp = "outer"
"""


def test_a_cascades_inner_loop_is_tested_while_the_outer_one_waits(tmp_path):
    rig = rig_of(tmp_path, more=CASCADE)
    with pytest.raises(Mistake, match="Choose one with --loop: "):
        LoopTest(Rig.load(rig), None, Bounds("relay", 8.0))
    tried = Tried(rig, Bounds("relay", 8.0), loop="heat")
    assert abs(tried["heat"][tried.back] - tried["heat"][tried.back - 1]) < 0.6
    assert np.abs(tried["far"][tried.back :] - 200).max() < 2
    assert tried.proposal().study.model.process.gain == pytest.approx(2, rel=0.1)


def test_a_cascades_outer_loop_is_tested_through_the_inner_one(tmp_path):
    tried = Tried(rig_of(tmp_path, more=CASCADE, kp=2.5, ti=16), Bounds("step", 8.0, amplitude=4.0), loop="outer")
    assert np.ptp(tried["autotune.moved"][tried.testing]) == pytest.approx(4)
    process = tried.proposal().study.model.process
    assert (process.gain, process.time_scale) == pytest.approx((1, 43), rel=0.1)


@pytest.mark.long
def test_late_replies_do_not_bias_the_model(tmp_path):
    rig = rig_of(tmp_path, Process(2, 0.3, 3), 'devices.plc.grace = "5 s"', ti=3.0, period=0.05)
    plan = LoopTest(Rig.load(rig), None, Bounds("relay", 8.0))
    scenario = scenario_file(tmp_path, "40 s", step(5, fault='kind = "delay", by = "0.4 s", chance = 0.008'))
    request = service.Request(None, plan.overrides, scenario, emulate=True, speed=np.inf, data=tmp_path)
    ran = service.run(request, mock.Mock())
    process = propose(find_record(ran["run"], tmp_path), plan, False).study.model.process
    assert (process.gain, process.lag, process.dead_time) == pytest.approx((2, 3, 0.3), rel=0.2)


def test_missed_scans_at_the_turns_do_not_bias_the_model(tmp_path):
    tried = Tried(rig_of(tmp_path, Process(2, 0.3, 3), ti=3.0, period=0.05), Bounds("relay", 8.0))
    lines, turns = (tmp_path / "run.csv").read_text().splitlines(), np.abs(np.diff(tried["heat"][: tried.back])) > 15
    missed = np.convolve(turns, [0] * 5 + [1] * 8)
    (tmp_path / "run.csv").write_text("\n".join(line for n, line in enumerate(lines) if not missed[n]))
    process = tried.proposal().study.model.process
    assert (process.gain, process.time_scale) == pytest.approx((2, 3.3), rel=0.1)


def test_a_file_that_another_version_has_replaced_is_not_armed(tmp_path):
    rig = rig_of(tmp_path)
    (tuned := tmp_path / "tuned.toml").write_text('extends = "rig.toml"\nblocks.loop.kp = 3')
    versions = Versions(tmp_path, Source(rig))
    versions.choose(versions.draft(Source(tuned), "an engineer"))
    refusal = hil("autotune", rig, "--excursion", 8, "--arm", "--data", tmp_path, status=2).stderr
    assert "version 2 was applied in its place" in refusal
    assert f"name {tuned} here" in refusal


def test_a_real_plant_is_not_moved_without_arm(tmp_path):
    assert "Give --arm" in hil("autotune", rig_of(tmp_path), "--excursion", 8, status=2).stderr


def emulated(rig, *options, status=0):
    fast = ("--emulate", "--speed", "max", "--data", rig.parent)
    return hil_json("autotune", rig, "--excursion", 8, *fast, *options, status=status)


def test_accepted_gains_go_into_the_rig_file_beside_its_comments(tmp_path):
    rig = rig_of(tmp_path)
    before = rig.read_text()
    result = emulated(rig, "--accept")
    assert [result["model"][key] for key in ("gain", "time_constant", "dead_time")] == pytest.approx(
        [2, 20, 2], rel=0.1
    )
    assert f"kp = {result['proposed']['kp']}  # a guess" in rig.read_text()
    assert (tmp_path / "rig.toml.1.bak").read_text() == before
    assert "autotune" not in rig.read_text()


@pytest.mark.long
def test_nothing_changes_until_the_gains_are_accepted(tmp_path):
    rig = rig_of(tmp_path)
    before, result = rig.read_text(), emulated(rig, "--test", "step")
    assert (result["accepted"], rig.read_text(), result["state"]) == (False, before, "monitoring")
    changed = Rig.load(rig, result["overrides"]).circuit.blocks["loop"].block
    assert (changed.kp, changed.ti) == (result["proposed"]["kp"], result["proposed"]["ti"])


@pytest.mark.long
@pytest.mark.parametrize(("typed", "written"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_it_asks_before_it_writes(typed, written, tmp_path):
    rig, (ours, theirs) = rig_of(tmp_path), os.openpty()
    call = [*HIL, "autotune", rig, "--excursion", "8", "--emulate", "--speed", "max", "--data", tmp_path]
    with os.fdopen(ours, "r+b", 0) as terminal, subprocess.Popen(call, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        # Reading fails once the command has closed its end.
        with contextlib.suppress(OSError):
            while b"Write them into" not in shown:
                shown += terminal.read(4096)
            terminal.write(typed)
            while True:
                shown += terminal.read(4096)
    assert (process.returncode, "kp = 1.0 " not in rig.read_text()) == (0, written)
    assert (b"Wrote them" if written else b"To try them: --set blocks.loop.kp=") in shown


@pytest.mark.long
def test_with_stay_it_goes_on_controlling_and_proposes_at_ctrl_c(tmp_path):
    log, fast = tmp_path / "log", ("--emulate", "--speed", "200", "--data", tmp_path, "--json")
    call = [*HIL, "autotune", rig_of(tmp_path), "--excursion", "8", "--stay", *fast]
    with log.open("w") as errors, started(*call, stdout=subprocess.PIPE, stderr=errors) as process:
        until(lambda: "the test is done" in log.read_text(), "the test to end")
        then = Client(tmp_path).status()["scans"]
        status = until(lambda: (now := Client(tmp_path).status())["scans"] > then + 500 and now)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (status["state"], process.returncode, result["model"]["gain"]) == ("armed", 0, pytest.approx(2, rel=0.1))


@pytest.mark.long
@pytest.mark.parametrize(
    ("more", "options", "words"),
    [('interlocks.too_hot.when = "temp > 203"', (), "tripped: "), ("", ("--for", "50 s"), "the time was up")],
)
def test_a_trip_or_a_limit_proposes_nothing(more, options, words, tmp_path):
    rig = rig_of(tmp_path, more=more)
    before, result = rig.read_text(), emulated(rig, "--accept", *options, status=1)
    assert (result["proposed"], rig.read_text()) == (None, before)
    assert words in result["problems"][0]


@pytest.mark.long
@pytest.mark.parametrize("ending", ["done", "ctrl-c", "trip"])
def test_in_real_time_on_another_processs_plc_each_ending_leaves_the_output_safe(ending, tmp_path):
    more = 'devices.plc.grace = "5 s"\ninputs.written = { address = "40001", type = "uint16" }\n'
    more += 'interlocks.too_hot.when = "heat > 44"' * (ending == "trip")
    rig, log = rig_of(tmp_path, Process(2, 0.3, 3), more, ti=3.0, period=0.05), tmp_path / "log"
    before = rig.read_text()
    with emulating(rig, "--no-watchdog") as (_, urls), log.open("w") as errors:
        url = ("--set", f"devices.plc.url={urls['plc']}")
        call = [*HIL, "autotune", rig, "--excursion", "8", "--arm", "--accept", "--json", "--data", tmp_path, *url]
        with started(*call, stdout=subprocess.PIPE, stderr=errors) as process:
            if ending == "ctrl-c":
                until(lambda: "autotune: testing" in log.read_text(), "the test to start")
                process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=PATIENCE)[0])
        assert hil_json("read", rig, *url)["inputs"]["written"]["value"] == 0
    assert "autotune: testing" in log.read_text()
    if ending == "done":
        assert result["model"]["gain"] == pytest.approx(2, rel=0.2)
        left = margins(Process(2, 0.3, 3), Gains(result["proposed"]["kp"], result["proposed"]["ti"]), 0.05)
        assert (process.returncode, left.stable, left.ms) == (0, True, pytest.approx(1.6, abs=0.4))
    else:
        assert (process.returncode, result["proposed"], rig.read_text()) == (1, None, before)
        assert (result["trip"] is not None) == (ending == "trip")
