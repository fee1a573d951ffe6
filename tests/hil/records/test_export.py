import csv
import io
import json
import urllib.error
import urllib.request

import numpy as np
import pyarrow.parquet as pq
import pytest

from hil import Client
from hil.errors import Mistake
from hil.records.export import write_csv
from hil.records.record import Event
from tests.support.command import Running, hil, hil_json, until
from tests.support.records import START, write, writer_of
from tests.support.rigs import oven

TEXTS = ["=1+1", " @SUM(A1)", "-2", "+3", "\tx", 'a "b",\n=c', "<img src=x>温度"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    writer = writer_of(folder := tmp_path_factory.mktemp("export"), names=["z1", "z2", "=a,b"], units={"z1": "<b>°C"})
    ticks = np.arange(9000)
    write(writer, ticks, ticks / 7, np.where(ticks == 601, np.nan, -1e-300), ticks)
    writer.commit({}, [Event(60.0 + n, 0.0, "alarm", text, text) for n, text in enumerate(TEXTS)], None)
    writer.finish()
    return folder


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_stretch_of_some_signals_is_the_same_in_csv_and_parquet(data, tmp_path):
    files = ("--csv", "x.csv", "--parquet", "x.parquet", "--events", "events.parquet", "--utc")
    part = ("--from", "1 min", "--to", "2027-01-15T09:01:03.2+01:00", "--signal", "z*")
    found = hil_json("export", "last", "--data", data, *files, *part, cwd=tmp_path)
    assert (found["rows"], found["event_rows"]) == (33, 4)
    header, *rows = table(tmp_path / "x.csv")
    assert header == ["time", "z1", "z2", "utc"]
    assert rows[1] == ["60.1", repr(601 / 7), "", "2027-01-15T08:01:00.100000Z"]
    scans = pq.read_table(tmp_path / "x.parquet")
    for place, name in enumerate(header[:3]):
        assert scans[name].to_pylist() == [float(row[place]) if row[place] else None for row in rows]
    assert scans["utc"][0].value == (START + 60) * 1e6
    assert scans.schema.field("z1").metadata == {b"unit": "<b>°C".encode()}
    assert pq.read_table(tmp_path / "events.parquet")["text"].to_pylist() == TEXTS[:4]


def test_names_units_and_messages_stay_text_in_the_csv_and_the_report(data, tmp_path):
    hil("export", "last", "--data", data, "--csv", "x.csv", "--events", "events.csv", cwd=tmp_path)
    assert table(tmp_path / "x.csv")[0] == ["time", "z1", "z2", "'=a,b"]
    safe = [f"'{text}" for text in TEXTS[:5]] + TEXTS[5:]
    assert [row[3:] for row in table(tmp_path / "events.csv")[1:]] == [[text, text] for text in safe]
    hil("report", "last", "--data", data, "--out", tmp_path / "x.html")
    body = (tmp_path / "x.html").read_text().partition("</head><body><h1>")[2]
    assert "&lt;img src=x&gt;温度" in body and "&lt;b&gt;" in body and "<img" not in body and "<b>" not in body


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--signal z3", "no signal 'z3'"),
        ("--from 5", "--from: 5 has no unit"),
        ("--from 2s --to 1s", "later than --to"),
        ("--from 1h", "It holds 0 s to 899.9 s"),
        ("--to 2027-10-31T02:30", "summer time"),
        ("--events x.csv", "one file"),
    ],
)
def test_a_wrong_export_says_why_and_writes_nothing(data, tmp_path, monkeypatch, options, message):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    done = hil("export", "last", "--data", data, "--csv", "x.csv", *options.split(), status=2, cwd=tmp_path)
    assert message in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.long
def test_the_api_gives_trends_and_two_downloads_at_a_time_from_its_own_folder_alone(data, tmp_path):
    ticks = np.arange(1_000_000)
    write(writer := writer_of(tmp_path / "data", "0-big", mode="emulated"), ticks, ticks / 7)
    writer.finish()
    with Running(oven(tmp_path, "inputs.temp.emulate = 150"), tmp_path / "data", "--emulate") as run:
        status, rig = run.until(lambda status: status["scans"] > 20), Client(run.data)

        def download(query):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{rig.url}/export?{query}")

        def refusal(query):
            try:
                download(query).close()
            except urllib.error.HTTPError as error:
                with error:
                    return error.code, json.load(error)["errors"][0]
            return None

        span = {"from": status["started"] + 1, "to": status["started"] + status["time"]}
        found = until(lambda: (found := rig.get("/history", signal="temp", **span))["time"] and found)
        assert set(found["signals"]["temp"]["high"]) == {150} and span["from"] <= found["time"][0] <= span["to"]
        assert rig.get("/history", signal="a", run="0-big", points=2)["signals"]["a"]["high"][-1] == 999_999 / 7
        assert [listed["outcome"] for listed in rig.get("/runs")["runs"]] == ["interrupted", "running"]
        for wrong in ({"signal": "tmp"}, {"run": data / "runs" / "one.sqlite"}, {"from": "nan"}, {"points": 10**6}):
            with pytest.raises(Mistake):
                rig.get("/history", **{"signal": "temp"} | wrong)
        with download("run=0-big&format=parquet") as response:
            assert np.array_equal(pq.read_table(io.BytesIO(response.read()))["a"], ticks / 7)
        until(lambda: not refusal("to=0"), "the first download's end")
        assert "no run" in until(lambda: (found := refusal(f"run={data}/runs/one.sqlite"))[0] == 422 and found[1])
        with download("run=0-big&utc=true") as first, download("run=0-big&utc=true"):
            assert refusal("")[0] == 409
            assert run.status()["state"] == "monitoring"
            assert first.read().count(b"\n") == 1_000_001
        until(lambda: not refusal("table=events"), "a place that an abandoned download has left")


def test_an_export_keeps_every_digit_and_an_old_file_survives_a_failed_one(tmp_path):
    rows = np.random.default_rng(0).normal(size=(100, 3)) * [1e-300, 1, 1e300]
    write_csv(path := tmp_path / "x.csv", "abc", [rows[:1], rows[1:]])

    def failing():
        yield rows[:5]
        raise Mistake("damaged")

    with pytest.raises(Mistake):
        write_csv(path, "abc", failing())
    assert (np.loadtxt(path, delimiter=",", skiprows=1) == rows).all()
    assert list(tmp_path.iterdir()) == [path]
