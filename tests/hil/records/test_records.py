import contextlib
import csv
import os
import re
import signal
import sqlite3

import numpy as np
import pytest

from hil.errors import Mistake
from hil.records.record import Record, find_record
from hil.records.writer import RecordWriter
from tests.support.command import Running, hil, hil_json
from tests.support.console import chromium
from tests.support.records import rows_of
from tests.support.rigs import OVEN, oven, scenario_file, step

MARKUP = "</script><img src=x onerror=document.title='ran'><b>"


@pytest.fixture(scope="module")
def tripped_run(tmp_path_factory):
    """A sensor that breaks at 20 s, in a rig whose texts look like markup."""
    folder = tmp_path_factory.mktemp("record")
    rig = oven(folder, f'inputs.temp = {{ emulate = 150, unit = "{MARKUP}" }}\nsetpoints.target.unit = "{MARKUP}"')
    steps = step(10, set="target = 250") + step(20, plant="temp = -3276.8")
    options = ("--emulate", "--speed", "max", "--scenario", scenario_file(folder, "30 s", steps), "--data", folder)
    run = hil_json("run", rig, *options, "--set", "blocks.loop.kp=3", status=1)["run"]
    (folder / "oven.toml").write_text("edited since")
    return folder, run


def test_a_record_holds_the_rig_as_it_was_and_every_event(tripped_run):
    folder, run = tripped_run
    with Record(find_record(run, folder)) as record:
        assert record.facts["source"]["files"][str(folder / "oven.toml")] == OVEN
        assert record.facts["source"]["overrides"] == ["blocks.loop.kp=3"]
        events = [(event.time, event.kind) for event in record.events() if event.kind not in ("note", "plant")]
    assert events == [(0, "start"), (0, "state"), (10, "set"), (20, "alarm"), (22.9, "trip"), (30, "end")]
    [listed] = hil_json("runs", "--data", folder)["runs"]
    assert (listed["run"], listed["outcome"], listed["scans"]) == (run, "tripped", 301)


def test_among_several_rigs_last_says_whose_run_it_took(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    told = []
    for rig, run in (("kiln", "20270102-000000-0000"), ("oven", "20270101-000000-0000")):
        (runs := tmp_path / "hil" / rig / "runs").mkdir(parents=True)
        (runs / f"{run}.sqlite").touch()
        assert find_record("last", None).stem == "20270102-000000-0000"
        told.append(capsys.readouterr().err)
    assert told == ["", "last is 20270102-000000-0000, of kiln. For another rig's, give --data.\n"]


def test_an_export_has_every_scan_and_is_empty_where_a_signal_was_bad(tripped_run):
    folder, run = tripped_run
    hil("export", run, "--data", folder, "--csv", folder / "run.csv")
    rows = list(csv.DictReader((folder / "run.csv").read_text().splitlines()))
    assert [row["time"] for row in rows] == [str(n / 10) for n in range(301)]
    assert [row["temp"] for row in rows] == ["150.0"] * 200 + [""] * 101
    assert "would be lost" in hil("export", run, "--data", folder, "--csv", find_record(run, folder), status=2).stderr


@pytest.mark.parametrize("command", [("export", "last", "--csv"), ("report", "last", "--out")])
def test_a_result_is_never_written_over_a_rig_file(tripped_run, command):
    folder, _ = tripped_run
    before = (folder / "rig.toml").read_text()
    assert "rig.toml would be lost" in hil(*command, "rig.toml", "--data", folder, status=2, cwd=folder).stderr
    assert (folder / "rig.toml").read_text() == before


@pytest.mark.long
def test_a_report_draws_its_plots_with_no_network_and_keeps_users_text_as_text(tripped_run):
    folder, run = tripped_run
    report, requests, errors = hil_json("report", run, "--data", folder)["report"], [], []
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"file://{report}")
        page.wait_for_selector(".scatterlayer .js-line", state="attached")
        assert {"temp", "target", "heat"} <= set(page.locator(".legendtext").all_text_contents())
        buttons = [button.get_attribute("data-title") for button in page.locator(".modebar-btn").all()]
        assert "Zoom" in buttons and not [title for title in buttons if re.search("cloud|share", title, re.I)]
        assert page.locator(".ytitle").text_content() == MARKUP
        assert f"200 -> 250 {MARKUP}" in page.inner_text("body")
        assert "temp is bad" in page.locator(".abnormal").all_inner_texts()[1]
        assert (page.title(), page.locator("img, b").count()) == (f"oven: run {run}", 0)
    assert (requests, errors) == ([f"file://{report}"], [])


@pytest.mark.long
def test_after_a_kill_the_record_opens_whole_up_to_its_last_commit_and_says_that_it_was_interrupted(tmp_path):
    with Running(oven(tmp_path), tmp_path / "data", "--emulate", "--arm") as run:
        run.until(lambda status: status["scans"] > 10)
        assert hil_json("runs", "--data", run.data)["runs"][0]["outcome"] == "running"
        run.until(lambda status: status["scans"] > 60)
        run.signal("supervisor", signal.SIGKILL)
        run.process.wait()
    with Record(find_record("last", run.data)) as record:
        summary, times = record.summary(), rows_of(record)[:, 0]
    assert summary["outcome"] == "interrupted"
    assert summary["scans"] == len(times) > 20 and (np.diff(times) > 0).all()


def test_a_record_from_a_later_release_or_that_is_no_record_is_refused(tmp_path):
    RecordWriter(path := tmp_path / "later.sqlite", {"columns": ["time"], "period": 1}).close()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(Mistake, match=r"has format 2.*Upgrade hil"):
        Record(path)
    path.write_bytes(os.urandom(5000))
    with pytest.raises(Mistake, match="not a record"):
        Record(path)
