"""Files that a release wrote, which every later one must open. Add to tests/fixtures, and change nothing there."""

import csv
import json
import math
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from controllers.execution.fuzzy.formats.trained import Trained, read_trained
from controllers.execution.model_file import Model, read_model
from controllers.execution.networks.kohonen import Map
from controllers.execution.networks.model import Network
from hil.api.tokens import Tokens
from hil.changes.versions import Versions
from hil.records.history import History
from hil.records.record import Record, find_record
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.runtime import saved_state
from hil.runtime.kept_file import KeptFile
from tests.support.command import hil, hil_json
from tests.support.outside import ROOT
from tests.support.records import signals_of

MODELS = sorted((ROOT / "tests" / "fixtures" / "models-1").glob("*.json"))
KINDS = {kind.kind: kind for kind in (Network, Map, Trained)}
TRIP = "temp is bad (invalid code -32768 (0x8000)), and interlock too_hot needs it"
SCANS = 278


@pytest.fixture
def data(tmp_path):
    """Of a live oven: armed, a new setpoint, a live change, manual, and then a broken sensor."""
    return shutil.copytree(ROOT / "tests" / "fixtures" / "data-1", tmp_path / "data")


def test_a_record_opens_whole(data):
    with Record(find_record("last", data)) as record:
        signals = signals_of(record)
        assert (record.summary()["outcome"], record.summary()["trip"]) == ("tripped", TRIP)
        assert [Rig(Source.unpacked(facts["source"])).name for facts in record.segments] == ["oven", "oven"]
        assert [{entry.kind for entry in record.journal(n)} for n in (0, 1)] == [{"snapshot", "put"}] * 2
        assert [event.kind for event in record.events() if event.who == "owner"] == ["set", "apply", "mode", "set"]
    assert signals["time"].tolist() == [n / 10 for n in range(SCANS)]
    assert (signals["temp"][0], signals["target"][-1], signals["heat"][240], signals["heat"][-1]) == (190, 210, 12, 0)
    assert np.isnan(signals["smooth"][:190]).all() and 190 < signals["smooth"][240] < 195.5


def test_a_record_exports_reports_and_gives_history(data):
    found = hil_json("export", "last", "--data", data, "--csv", "x.csv", "--parquet", "x.parquet", cwd=data)
    rows = list(csv.DictReader((data / "x.csv").read_text().splitlines()))
    assert found["rows"] == len(rows) == pq.read_table(data / "x.parquet").num_rows == SCANS
    assert (rows[240]["temp"], rows[-1]["temp"]) == ("195.5", "")
    hil("report", "last", "--data", data, "--out", data / "x.html")
    assert TRIP in (data / "x.html").read_text()
    for points in (10, 600):
        temp = History(data).of_rig("oven", "live", ["temp"], (), -math.inf, math.inf, points)["signals"]["temp"]
        assert (np.nanmin(temp["low"]), np.nanmax(temp["high"])) == (190, 195.5) and math.isnan(temp["low"][-1])


def test_what_a_rig_saved_for_its_next_start_opens(data):
    owed = saved_state.load(data)
    assert owed.causes == {"main": TRIP} and list(owed.equipment().outputs) == ["heat"]
    kept = KeptFile(data).kept
    assert (kept["setpoints"]["target"]["value"], kept["desks"]["loops"]["loop"]["mode"]) == (210, "manual")
    assert Tokens(data).holders() == [("ann", "operator")]
    latest = json.loads((data / "versions.json").read_text())["versions"][-1]["source"]
    versions = Versions(data, Source.unpacked(latest))
    assert (versions.running.number, versions.running.who, versions.before().number) == (2, "owner", 1)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_file_opens_whole(path):
    stored = json.loads(text := path.read_text())
    read = read_model(text, path.name, KINDS[stored["kind"]]).model_dump(mode="json", exclude_none=True)
    assert all(read[key] == value for key, value in stored.items() if key not in ("format", "kind", "checksum"))
    if stored["kind"] == Trained.kind:
        assert read_trained(text, path.name)[0].rules


def test_each_kind_of_model_has_a_fixture():
    assert {json.loads(path.read_text())["kind"] for path in MODELS} == {kind.kind for kind in Model.__subclasses__()}
