"""Ramp and soak programs, on the emulated oven."""

import json
import math

import numpy as np
import pytest

from hil.desks.programs import ProgramDesk
from hil.errors import Mistake
from hil.keeping import Keeping
from hil.records.firings import firings
from hil.runtime.kept_file import KeptFile
from tests.support.rigs import simulate, step

OVEN = 'rig.period = "1 s"\nemulator.noise = 0\nblocks.loop = { kp = 4.0, ti = "70 s" }\nsetpoints.target.value = 0\n'
SEGMENTS = '{ to = 320, rate = "600 °C/h", soak = "10 min" }, { to = 260, time = "20 min" }, { soak = "5 min" }'
BAND = 'band = 5\nholdback_limit = "30 min"\n'
RAMP, LENGTH = 1800, 1800 + 600 + 1200 + 300


def program(segments=SEGMENTS, more=BAND, ending="disarm", name="fire"):
    return f'[programs.{name}]\nsetpoint = "target"\nending = "{ending}"\nsegments = [{segments}]\n{more}'


def order(at, action, more=""):
    return step(at, program=f'action = "{action}"{more}')


def fire(folder, duration, steps="", changes="", **keys):
    return simulate(folder, duration, OVEN + changes + program(**keys), order(0, "start") + steps)


def status(run):
    return json.loads(json.dumps(run.panel.tiers.status()["programs"]["fire"], allow_nan=False))


def said(run):
    return [(time, text) for time, kind, text in run.simulation.events if kind == "program"]


def ended(run, how="complete"):
    return np.flatnonzero(run[f"fire.{how}"])[0]


def test_with_no_band_it_keeps_to_the_clock_and_then_disarms(tmp_path):
    run = fire(tmp_path, "2 h", more="")
    times = np.arange(1, LENGTH)
    ideal = np.interp(times, [0, RAMP, RAMP + 600, RAMP + 1800], [20, 320, 320, 260])
    assert np.abs(run["target"][times] - ideal).max() < 0.06
    assert ended(run) == LENGTH + 1
    assert np.abs(run["fire.left"][times] - (LENGTH - times)).max() <= 1.01
    assert not run["armed"][ended(run) + 1 :].any()
    assert (run["heat"][-1], run["target"][-1]) == (0, 0)
    assert firings(text for _, text in said(run)) == [
        {"program": "fire", "outcome": "complete", "detail": "all segments run"}
    ]


def test_it_starts_from_the_present_temperature_and_may_end_by_holding(tmp_path):
    run = fire(tmp_path, "2 h", step(7000, set="target = 250"), "emulator.start = 200.0\n", ending="hold")
    assert run.at("target", 1) == pytest.approx(200, abs=0.5)
    assert (run.at("target", 6999), run["target"][-1], run["armed"][-1]) == (260, 250, 1)


def test_a_ramp_that_is_too_fast_waits_for_the_oven(tmp_path):
    run = fire(
        tmp_path, "1 h", segments='{ to = 900, rate = "300 /min", soak = "1 min" }', more=BAND.replace("5", "30")
    )
    active = run["fire.running"] > 0
    assert (run["target"] - run["temp"])[active].max() <= 30 + 5
    assert run["fire.holdback"].sum() > 600
    assert status(run)["state"] == "complete"


def test_a_soak_counts_only_while_it_is_in_band(tmp_path):
    door = step(RAMP + 200, plant="door = 1") + step(RAMP + 300, plant="door = 0")
    run = fire(tmp_path, "2 h", door, more=BAND.replace("5", "2"))
    soak = (run["fire"] == 1) & (run["target"] == 320)
    in_band = np.abs(run["temp"] - 320) <= 2
    assert (soak & ~in_band).sum() > 50
    assert (soak & in_band).sum() == pytest.approx(600, abs=1)


@pytest.mark.parametrize(
    ("action", "state", "armed"), [("abort", "aborted", 0), ("hold", "held", 1), ("wait", "running", 1)]
)
def test_an_oven_that_cannot_follow_meets_the_holdback_limit(tmp_path, action, state, armed):
    run = fire(tmp_path, "3 h", changes="emulator.power = 500.0\n", more=BAND + f'on_holdback_limit = "{action}"\n')
    assert (status(run)["state"], run["armed"][-1]) == (state, armed)
    assert not run["fire.complete"].any()
    assert run["fire.holdback"].sum() == 1800 or action == "wait"
    assert "it has waited 30 min for temp" in run.alarms[0]


def test_hold_stops_the_clock_and_resume_goes_on_from_there(tmp_path):
    steps = order(600, "hold") + order(900, "resume") + order(2400, "hold") + order(2500, "resume")
    run = fire(tmp_path, "2 h", steps, more="")
    assert len(set(run["target"][599:900])) == 1
    assert ended(run) == LENGTH + 1 + 400


def test_skip_goes_on_from_the_present_setpoint_and_is_told_at_the_end(tmp_path):
    run = fire(tmp_path, "2 h", order(600, "skip"))
    assert np.abs(np.diff(run["target"][1:1800])).max() < 0.17
    assert run["target"].max() == 260
    assert said(run)[-1][1] == "fire complete: segment 1 skipped"


def test_an_abort_carries_out_the_ending_and_is_never_complete(tmp_path):
    run = fire(tmp_path, "2 h", order(600, "abort") + order(700, "resume"))
    assert not (run["fire.complete"].any() or run["armed"][601:].any() or run["target"][600:].any())
    assert (status(run)["state"], status(run)["reason"]) == ("aborted", "in segment 1 of 3, on command")
    assert run.refusals == ["fire is aborted, and not held."]


def test_a_trip_holds_it_and_it_resumes_at_its_rate_from_where_the_oven_has_cooled_to(tmp_path):
    steps = step(RAMP + 300, fault='kind = "broken", tag = "temp", for = "1 min"') + order(2500, "resume")
    steps += step(3000, command="reset") + step(3001, command="arm") + order(3100, "resume")
    run = fire(tmp_path, "3 h", steps)
    assert "Reset it first" in run.refusals[0]
    assert run["fire.held"][2110:3100].all()
    assert run.at("target", 3099) == pytest.approx(run.at("temp", 3002), abs=0.2)
    assert run.at("target", 3099) < 250
    assert np.diff(run["target"][3003:]).max() <= 600 / 3600 + 1e-9
    in_soak = (run["fire"] == 1) & (run["fire.running"] > 0) & (run["target"] == 320) & (np.abs(run["temp"] - 320) <= 5)
    assert in_soak.sum() == pytest.approx(600, abs=1)
    assert status(run)["state"] == "complete"
    assert any(text.startswith("fire held: the rig has tripped (temp is bad") for _, text in said(run))


def test_its_setpoint_cannot_be_set_or_taken_by_another_program_while_it_is_under_way(tmp_path):
    steps = order(0, "start", ', name = "fire"') + step(10, set="target = 50") + order(20, "hold")
    steps += order(30, "start", ', name = "other"') + order(40, "abort") + step(50, set="target = 50")
    run = simulate(tmp_path, "1 min", OVEN + program() + program(name="other"), steps)
    assert run.refusals == ["target is driven by the program fire. Abort that first."] * 2
    assert run["target"][-1] == 50


def test_its_ending_disarms_only_its_own_group(tmp_path):
    fan = '[outputs.fan]\naddress = "00002"\nsafe = 0\nsource = 1\ngroup = "air"\nemulate = 0\n'
    run = fire(tmp_path, "1 min", order(30, "abort"), fan)
    assert (run["armed.main"][-1], run["armed.air"][-1]) == (0, 1)


def restarted(folder, outage, steps="", policy='resume_within = "10 min", hold_within = "1 h"', edit=SEGMENTS):
    more = BAND + f"power_fail = {{ {policy} }}\n"
    kept = json.loads(json.dumps(Keeping(fire(folder, "35 min", steps, more=more).panel).taken()))
    panel = simulate(folder, "1 s", OVEN + program(edit, more)).panel
    Keeping(panel).restore(kept, outage)
    assert not panel.tiers.failures
    return panel.tiers.desks["programs"]


@pytest.mark.parametrize(
    ("outage", "keys", "state"),
    [
        (500, {}, "running"),
        (700, {}, "held"),
        (3700, {}, "aborted"),
        (math.inf, {}, "aborted"),
        (0.001, {"policy": ""}, "aborted"),
        (5, {"steps": order(2000, "hold")}, "held"),
        (5, {"steps": order(2000, "abort")}, "aborted"),
        (5, {"edit": SEGMENTS.replace("320", "330")}, "aborted"),
    ],
)
def test_the_length_of_an_outage_decides_what_a_restart_does(tmp_path, outage, keys, state):
    desk = restarted(tmp_path, outage, **keys)
    assert (desk.status()["fire"]["state"], bool(desk.recovering)) == (state, state == "running")
    assert ("target" in desk.panel.drivers) == (state != "aborted")
    json.dumps(desk.kept(), allow_nan=False)


@pytest.mark.parametrize(("ago", "resumes"), [(3000, False), (3597, True)])
def test_it_resumes_by_itself_once_an_hour_at_most(tmp_path, ago, resumes):
    desk = restarted(tmp_path, 5)
    kept = desk.kept() | {"resumed_ago": ago}
    kept["firings"]["fire"]["fields"]["engaged"] = 1.0
    desk.recovering.clear()
    desk.restore(kept, 5)
    assert bool(desk.recovering) == resumes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"segments": "{ to = 100 }, { to = 1300 }"},
            r"\[programs.fire\] segments: segment 2: 1300 is outside the range",
        ),
        ({"segments": '{ to = 100, rate = "150 °F/h" }'}, "it is in °F, and the setpoint is in °C"),
        ({"segments": "{ to = 100, rate = 150 }"}, "150 is not a rate"),
        ({"segments": '{ to = 100, rate = "1,5 /min" }'}, "is not a rate"),
        ({"segments": '{ to = 100, rate = "0 /h" }'}, "is not a rate"),
        ({"segments": '{ to = 100, rate = "1 /h", time = "1 h" }'}, "both a rate and a time"),
        ({"segments": '{ soak = "1 h" }'}, "segment 1 starts from the present value"),
        ({"segments": '{ to = 9 }, { to = 9, time = "1 h" }'}, "Write its time as a soak"),
        ({"more": "band = 5"}, "could wait for ever"),
        ({"ending": "stop"}, "not one of hold, disarm"),
        ({"steps": order(1, "start", ", segment = 4")}, "there is no segment 4"),
        ({"steps": order(1, "hold", ', name = "fier"')}, "Did you mean 'fire'"),
    ],
)
def test_mistakes_are_named_at_load(tmp_path, keys, message):
    with pytest.raises(Mistake, match=message):
        fire(tmp_path, "5 s", **keys)


def test_a_band_needs_a_measurement_but_a_broken_loop_is_not_blamed_on_the_program(tmp_path):
    with pytest.raises(Mistake, match="No loop has the setpoint target, so say what it waits for"):
        simulate(tmp_path, "5 s", "blocks.loop.sp = 5\n" + program())
    with pytest.raises(Mistake) as refusal:
        simulate(tmp_path, "5 s", "blocks.loop.kp = -1\n" + program())
    assert len(refusal.value.messages) == 1


def test_if_its_desk_fails_the_setpoint_stays_where_it_is_and_is_the_operators_again(tmp_path, monkeypatch):
    notice = ProgramDesk.notice
    monkeypatch.setattr(ProgramDesk, "notice", lambda desk: notice(desk) if desk.panel.time < 60 else 1 / 0)
    run = fire(tmp_path, "2 h", step(7000, set="target = 100"))
    assert (run.at("target", 6999), run["target"][-1], run["fire.complete"].any()) == (320, 100, False)
    assert run.at("temp", 6999) == pytest.approx(320, abs=0.5)
    assert "the tier for programs has failed" in run.alarms[0]


RESUMES = BAND + 'power_fail = { resume_within = "10 min" }\n'


def test_it_never_arms_by_itself_with_an_edit_that_was_not_applied(tmp_path):
    kept = Keeping(fire(tmp_path, "1 min", more=RESUMES).panel).taken()
    panel = simulate(tmp_path, "1 s", OVEN.replace("4.0", "40.0") + program(more=RESUMES)).panel
    Keeping(panel).restore(kept, 5)
    desk = panel.tiers[ProgramDesk]
    assert not desk.recovering and "not applied" in desk.status()["fire"]["reason"]


def test_one_that_its_failed_tier_has_aborted_is_not_resumed_from_an_older_save(tmp_path):
    panel, file = fire(tmp_path, "1 min", more=RESUMES).panel, KeptFile(tmp_path)
    file.save(Keeping(panel).taken())
    panel.tiers.fail("programs", ZeroDivisionError())
    file.save(Keeping(panel).taken())
    panel = simulate(tmp_path, "1 s", OVEN + program(more=RESUMES)).panel
    Keeping(panel).restore(KeptFile(tmp_path).kept, 5)
    assert panel.tiers[ProgramDesk].status()["fire"]["state"] == "aborted"


def test_a_rule_that_fires_meanwhile_never_has_the_setpoint_and_leaves_no_trace_in_it(tmp_path):
    rule = '[rules.late]\nwhen = "time > 100"\nset = { target = 900 }\n'
    run = fire(tmp_path, "3 min", order(150, "abort"), more=BAND + rule)
    assert (run["target"].max() < 100, run["target"][-1]) == (True, 0)


def test_no_other_version_takes_over_while_it_is_being_resumed(tmp_path):
    desk = restarted(tmp_path, 5)
    assert list(desk.objections(desk.rig)) == ["fire is being resumed after an outage. Wait for that, or disarm."]
