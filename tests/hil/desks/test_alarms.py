"""The operator's one list of alarms."""

import json
import math

import numpy as np
import pytest

from hil.desks.alarms import AlarmDesk
from hil.errors import Mistake
from tests.support.rigs import simulate, step

BENCH = """
[rig]
period = "1 s"
[setpoints.x]
value = 0
[setpoints.y]
value = 0
[inputs.spare]
address = "30002"
type = "int16"
invalid = [0x8000]
emulate = "ambient"
"""
HIGH = '[alarms.high]\nvalue = "x"\nabove = 10\n'
BROKEN = 'kind = "broken", tag = "spare"'


def moves(**times):
    return "".join(step(at, set=f"{name} = {value}") for name, values in times.items() for at, value in values.items())


def told(run):
    return [(time, kind) for time, kind, _ in run.simulation.events if kind in ("alarm", "clear")]


def desk(run):
    return json.loads(json.dumps(run.panel.tiers.status()["alarms"], allow_nan=False))


def states(run):
    return {entry["name"]: entry["state"] for entry in desk(run)["list"]}


def test_a_deadband_keeps_a_value_at_its_limit_from_chattering(tmp_path):
    steps = moves(x={5: 10, 10: 10.5, 11: 9, 12: 11, 13: 8.1, 20: 8, 25: -6, 30: -4, 35: -3})
    run = simulate(tmp_path, "1 min", BENCH + HIGH + "below = -5\ndeadband = 2\n", steps)
    assert told(run) == [(10, "alarm"), (20, "clear"), (25, "alarm"), (35, "clear")]
    texts = [text for _, kind, text in run.simulation.events if kind == "alarm"]
    assert texts == ["high: x is above 10 (x = 10.5)", "high: x is below -5 (x = -6)"]
    assert desk(run)["list"][0]["count"] == 2


def test_delays_ignore_what_is_brief(tmp_path):
    steps = moves(x={5: 11, 9: 0, 10: 11, 20: 0, 22: 11, 30: 0})
    run = simulate(tmp_path, "1 min", BENCH + HIGH + 'on_delay = "5 s"\noff_delay = "3 s"\n', steps)
    assert told(run) == [(15, "alarm"), (33, "clear")]
    assert list(np.flatnonzero(run["high"])) == list(range(15, 33))


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        ("", "unacknowledged"),
        (step(6, ack=""), "acknowledged"),
        (moves(x={7: 0}), "returned"),
        (step(6, ack='alarm = "high"') + moves(x={7: 0}), None),
        (moves(x={7: 0}) + step(8, ack=""), None),
        (step(6, ack="") + moves(x={7: 0, 8: 11}), "unacknowledged"),
    ],
)
def test_an_alarm_leaves_the_list_once_it_has_gone_and_has_been_acknowledged(tmp_path, steps, state):
    assert states(simulate(tmp_path, "10 s", BENCH + HIGH, moves(x={5: 11}) + steps)).get("high") == state


def test_a_shelf_hides_an_alarm_until_it_expires_and_it_then_comes_anew(tmp_path):
    steps = moves(x={5: 11, 10: 0, 12: 11}) + step(6, ack="")
    steps += step(8, shelve='alarm = "high", duration = "30 s", reason = "being mended"')
    during = simulate(tmp_path, "20 s", BENCH + HIGH, steps)
    assert desk(during)["shelved"] == [{"name": "high", "until": 37, "reason": "being mended", "active": True}]
    assert (states(during), during.alarms, during["high"][-1]) == ({}, [], 1)
    after = simulate(tmp_path, "1 min", BENCH + HIGH, steps)
    assert (told(after), states(after)) == ([(5, "alarm"), (37, "alarm")], {"high": "unacknowledged"})


def test_shelves_that_end_in_successive_scans_all_end(tmp_path):
    steps = step(5, shelve='alarm = "high", duration = "10 s"') + step(6, shelve='alarm = "spare", duration = "10 s"')
    assert not desk(simulate(tmp_path, "20 s", BENCH + HIGH, steps))["shelved"]


def test_suppression_holds_an_alarm_off_and_a_bad_one_does_not(tmp_path):
    changes = BENCH + HIGH + 'suppress = "y and spare > 0"\n'
    steps = moves(y={2: 1}, x={5: 11})
    assert desk(simulate(tmp_path, "9 s", changes, steps)) == {"list": [], "shelved": [], "suppressed": ["high"]}
    assert "high" in states(simulate(tmp_path, "12 s", changes, steps + step(10, fault=BROKEN)))


def test_first_out_marks_the_one_that_came_first_until_the_group_is_clear(tmp_path):
    changes = (
        BENCH + HIGH + 'first_out = "burner"\n[alarms.other]\nwhen = "y"\nfirst_out = "burner"\npriority = "high"\n'
    )

    def marks(steps):
        return [
            (entry["name"], entry["first_out"]) for entry in desk(simulate(tmp_path, "20 s", changes, steps))["list"]
        ]

    assert marks(moves(x={5: 11}, y={6: 1})) == [("other", False), ("high", True)]
    assert marks(moves(x={5: 11, 6: 0}, y={7: 1})) == [("other", False), ("high", True)]
    assert marks(moves(x={5: 11, 6: 0}, y={8: 1}) + step(7, ack="")) == [("other", True)]


def test_a_bad_value_never_reads_as_no_alarm(tmp_path):
    run = simulate(tmp_path, "20 s", BENCH + '[alarms.warm]\nvalue = "spare"\nabove = 30\n', step(10, fault=BROKEN))
    assert math.isnan(run["warm"][10])
    assert "warm cannot be judged, since spare is bad" in run.alarms
    run = simulate(tmp_path, "20 s", BENCH + '[alarms.warm]\nvalue = "spare"\nabove = 5\n', step(10, fault=BROKEN))
    assert run["warm"].all() and not np.isnan(run["warm"]).any()


def test_a_flickering_sensor_is_one_alarm(tmp_path):
    steps = "".join(step(at, fault=BROKEN + ', for = "1 s"') for at in range(10, 20, 2))
    run = simulate(tmp_path, "40 s", BENCH + '[alarms.warm]\nvalue = "spare"\nabove = 30\n', steps)
    assert told(run) == [(10, "alarm"), (10, "alarm"), (21, "clear"), (21, "clear")]


def test_trips_and_bad_readings_are_in_the_same_list_and_an_ack_resets_nothing(tmp_path):
    steps = moves(x={2: 11}) + step(5, fault='kind = "broken", tag = "temp"') + step(15, ack="")
    run = simulate(tmp_path, "20 s", BENCH + HIGH, steps + step(16, shelve='alarm = "tripped", duration = "1 h"'))
    found = [(entry["name"], entry["priority"], entry["state"]) for entry in desk(run)["list"]]
    assert found == [
        (*entry, "acknowledged") for entry in [("tripped", "critical"), ("temp", "high"), ("high", "medium")]
    ]
    assert run["tripped"][-1]
    assert run.simulation.verdicts()[0].detail == "tripped cannot be shelved."


def test_the_failure_of_the_alarms_desk_is_itself_an_alarm(tmp_path, monkeypatch):
    monkeypatch.setattr(AlarmDesk, "notice", lambda _: 1 / 0)
    assert "the tier for alarms has failed" in simulate(tmp_path, "1 s").alarms[0]


@pytest.mark.parametrize(
    ("changes", "steps", "message"),
    [
        ('[alarms.a]\nvalue = "x"', "", "it has no condition"),
        ('[alarms.a]\nwhen = "x"\nabove = 1', "", "when does not go with above"),
        (HIGH + "below = 20", "", "Swap the two"),
        (HIGH + "below = 8\ndeadband = 1", "", "could never clear"),
        ('[alarms.a]\nwhen = "tmp > 1"', "", r"\[alarms.a\] when: there is no signal 'tmp'"),
        ('[alarms.temp]\nwhen = "x"', "", "the name is taken"),
        (HIGH + "hysteresis = 1", "", "Write deadband"),
        (HIGH, step(1, shelve='alarm = "high", duration = "2 d"'), "for 12 h at most"),
        (HIGH + 'longest_shelf = "0 s"', step(1, shelve='alarm = "high", duration = "1 s"'), "cannot be shelved"),
        (HIGH, step(1, shelve='alarm = "high", duration = "5"'), "has no unit"),
    ],
)
def test_mistakes_are_named_at_load(tmp_path, changes, steps, message):
    with pytest.raises(Mistake, match=message):
        simulate(tmp_path, "2 s", BENCH + changes, steps)
