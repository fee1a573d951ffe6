import csv
import signal
import sqlite3
import zlib

import numpy as np
import pytest

from hil.records.blocks import packed
from hil.records.record import Record
from tests.support.command import EXAMPLES, Running, hil, hil_json
from tests.support.rigs import oven, scenario_file, step
from tests.support.stands import Played

EVENTFUL = (
    step(5, set="target = 230")
    + step(10, mode='loop = "loop", mode = "manual", output = 12')
    + step(20, mode='loop = "loop", mode = "auto"')
    + step(30, fault='kind = "disconnect", for = "1 s"')
    + step(70, fault='kind = "broken", tag = "temp", for = "10 s"')
    + step(90, command="reset")
    + step(95, command="arm")
    + '[[expect]]\ntrip = "temp"\n'
)


def played(path, folder):
    run = Played(path, folder=folder)
    assert not run.result["problems"]
    return run.record


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    oven(folder, "emulator.start = 190")
    return played(scenario_file(folder, "150 s", EVENTFUL), folder)


def edited(record, folder, *statements):
    (copy := folder / "copy.sqlite").write_bytes(record.read_bytes())
    database = sqlite3.connect(copy)
    for statement in statements:
        database.execute(*statement)
    database.commit()
    database.close()
    return copy


def test_commands_faults_a_trip_and_a_reset_replay_bit_for_bit(eventful):
    assert "All 1,501 scans are the same" in hil("replay", eventful).stdout


def test_a_record_that_lacks_a_command_differs_from_that_scan_on(eventful, tmp_path):
    copy = edited(eventful, tmp_path, ["DELETE FROM journal WHERE kind = 'put' AND tick = 49"])
    found = hil_json("replay", copy, status=1)["first_difference"]
    assert found == {"time": 5.0, "signal": "target", "recorded": 230, "replayed": 200}


def test_after_a_gap_it_goes_on_from_the_next_snapshot(eventful, tmp_path):
    with Record(eventful) as record:
        rows = np.concatenate(list(record.raw_blocks(0)))
    rest = np.delete(rows, range(400, 500), axis=0)
    copy = edited(
        eventful,
        tmp_path,
        ["DELETE FROM blocks"],
        ["INSERT INTO blocks VALUES (0, 0, 0, 150, ?, ?)", (len(rest), packed(rest.T))],
        ["DELETE FROM journal WHERE tick BETWEEN 400 AND 598"],
        ["UPDATE journal SET rowid = rowid + 100000 WHERE tick > 400"],
        [
            "INSERT INTO journal (rowid, segment, tick, kind, data) VALUES (99999, 0, 400, 'gap', ?)",
            (zlib.compress(b""),),
        ],
    )
    found = hil_json("replay", copy)
    assert (found["scans"], found["skipped"]) == (1300, 101)


def test_another_rig_shows_what_it_would_have_asked_for(eventful, tmp_path):
    assert hil_json(
        "replay",
        eventful,
        "--rig",
        oven(tmp_path, 'blocks.extra = { kind = "lag", input = "temp", time_constant = "1 s" }'),
    )["same"]
    other = oven(tmp_path, 'blocks.loop.kp = 1\ninterlocks.late.when = "time > 120"')
    found = hil_json("replay", eventful, "--rig", other, "--csv", tmp_path / "asked.csv", status=1)
    assert found["trip"].startswith("at 120.1 s, interlock late")
    with (tmp_path / "asked.csv").open() as file:
        rows = {float(row["time"]): (float(row["heat"]), float(row["heat.asked"])) for row in csv.DictReader(file)}
    jumps = np.subtract(rows[5.0], rows[4.9])
    assert jumps == pytest.approx([60, 30], abs=1.5)
    assert rows[15.0] == (12, 12)
    unknown = oven(tmp_path, 'inputs.more = { address = "30002", type = "int16" }')
    assert "did not record: more" in hil("replay", eventful, "--rig", unknown, status=2).stderr


@pytest.mark.long
def test_code_in_a_record_runs_only_if_it_is_the_file_on_the_disk(tmp_path):
    text = (EXAMPLES.parent.parent / "controllers/execution/blocks/derivative.py").read_text()
    (tmp_path / "mine.py").write_text(text)
    oven(tmp_path, 'blocks.mine = { kind = "mine.py", input = "temp", filter = "1 s" }')
    record = played(scenario_file(tmp_path, "5 s"), tmp_path)
    hil("replay", record)
    (tmp_path / "mine.py").write_text("")
    assert "--run-code" in hil("replay", record, status=2).stderr
    hil("replay", record, "--run-code")


@pytest.mark.long
def test_a_real_time_run_that_missed_scans_and_was_killed_replays(tmp_path):
    rig, data = oven(tmp_path, 'rig.period = "5 ms"\ndevices.plc.grace = "20 s"'), tmp_path / "data"
    with Running(rig, data, "--emulate", "--arm") as run:
        run.reaches("armed")
        run.signal("scan", signal.SIGSTOP)
        run.until(lambda status: status["stale"])
        run.signal("scan", signal.SIGCONT)
        now = run.until(lambda status: status["missed"] > 100)["time"]
        run.command("set", name="target", value=25)
        run.until(lambda status: status["time"] > now + 2)
    assert hil_json("replay", "last", "--data", data)["scans"] > 200


@pytest.mark.long
@pytest.mark.parametrize("example", ["kiln", "pendulum", "reheating-furnace"])
def test_the_upper_tiers_replay_bit_for_bit(example, tmp_path):
    assert hil_json("replay", played(EXAMPLES / example / "scenario.toml", tmp_path))["same"]
