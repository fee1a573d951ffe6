import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.errors import Mistake
from hil.logs import Reading, read_log, sources
from hil.records.writer import RecordWriter

COUNT = 120
TIME = 2.0 * np.arange(COUNT)
HEAT = np.where(TIME < 61, 0.0, 37.5)
TEMP = 20 + TIME / 16
EVE = dt.datetime(2025, 2, 3, 23, 58)


def lines(spell=lambda t: f"{t:g}", header="time,heat,temp"):
    return [header, *(f"{spell(t)},{u},{y}" for t, u, y in zip(TIME, HEAT, TEMP, strict=True))]


def stamped(form, start=EVE, **more):
    return lines(lambda t: f"{start + dt.timedelta(seconds=t):{form}}", **more)


def changed(rows, **at):
    return [at.get(f"row{i}", row) for i, row in enumerate(rows)]


@pytest.fixture(params=["whole", "in pieces"])
def read(request, tmp_path, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(sources, "FIRST_PIECE", 400)
        monkeypatch.setattr(sources, "PIECE", 300)

    def read(rows, names=("heat", "temp"), **reading):
        (tmp_path / "log.csv").write_text("\n".join(rows) + "\n")
        return read_log(tmp_path / "log.csv", names, Reading(**reading), held=names[:1])

    return read


CLEAN = lines()
SAME = {
    "clean": CLEAN,
    "decimal commas": [row.replace(",", ";").replace(".", ",") for row in CLEAN],
    "aligned": [row.replace(",", "    ") for row in CLEAN],
    "title": ["Kiln 3", "Exported 2025-02-03 10:00", "", *CLEAN],
    "comments and empty rows": [*CLEAN[:70], "# door open", "", *CLEAN[70:]],
    "minutes": lines(lambda t: f"{t / 60:.4f}", "Time (min),heat,temp"),
    "milliseconds": lines(lambda t: f"{t * 1000:.0f}", "time_ms,heat,temp"),
    "a row of units": ["time,heat,temp", *lines(lambda t: f"{t * 1000:.0f}", "ms,%,°C")],
    "unix": lines(lambda t: f"{1.7e9 + t:.3f}"),
    "unix milliseconds": lines(lambda t: f"{1.7e12 + t * 1000:.0f}"),
    "clock": stamped("%H:%M:%S"),
    "clock without zeros": stamped("%-H:%-M:%-S.%f"),
    "am and pm": stamped("%I:%M:%S %p"),
    "spreadsheet's minutes": stamped("%M:%S.0"),
    "iso": stamped("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "iso over new year": stamped("%Y-%m-%d %H:%M:%SZ", dt.datetime(2024, 12, 31, 23, 59)),
    "german": stamped("%d.%m.%y %H:%M:%S"),
    "british": stamped("%d/%m/%Y %H:%M:%S"),
    "american": stamped("%-m/%-d/%Y %-I:%M:%S %p"),
    "month's name": stamped("%d-%b-%Y %H:%M:%S"),
    "spelled out": stamped('"%A, %B %-d, %Y %H:%M:%S"'),
    "date apart": stamped("%d/%m/%Y,%H:%M:%S", header="Date,Time,heat,temp"),
    "summer time": [*stamped("%F %T+01:00")[:50], *stamped("%F %T+02:00", EVE + dt.timedelta(hours=1))[50:]],
    "jitter": lines(lambda t: f"{t + 0.05 * np.sin(t):.3f}"),
    "missing rows": CLEAN[:50] + CLEAN[54:],
    "a doubled row": CLEAN[:51] + CLEAN[50:],
    "every row doubled": [CLEAN[0], *np.repeat(CLEAN[1:], 2)],
    "a corrected row": [*CLEAN[:51], "100,0,0", *CLEAN[51:]],
    "a repeated time": changed(CLEAN, row60=CLEAN[59]),
    "empty cells": changed(CLEAN, row51="100,,26.25", row61="120,37.5,", row71=",37.5,0", row81="160,NaN,inf"),
    "a historian's words": changed(CLEAN, row51="100,37.5,I/O Timeout", row61="120,Bad,#VALUE!"),
    "newest first": [CLEAN[0], *CLEAN[:0:-1]],
    "two rows swapped": changed(CLEAN, row50=CLEAN[51], row51=CLEAN[50]),
    "one row for each tag": [
        CLEAN[0],
        *(r for i in range(COUNT) for r in (f"{2 * i},{HEAT[i]},", f"{2 * i},,{TEMP[i]}")),
    ],
    "logged on change": [CLEAN[0], *(f"{2 * i},{HEAT[i] if i in (0, 31) else ''},{TEMP[i]}" for i in range(COUNT))],
    "a coarse clock": lines(lambda t: f"{(t + 4) // 10 * 10:g}"),
}


@pytest.mark.parametrize("form", SAME)
def test_each_way_of_logging_gives_the_clean_log(form, read):
    log = read(SAME[form])
    assert (log.period, log.timed, log.stretches) == (2, True, [slice(0, COUNT)])
    np.testing.assert_allclose([log.time, log["heat"], log["temp"]], [TIME, HEAT, TEMP], atol=1e-9)


@pytest.mark.parametrize("rows", [CLEAN, SAME["clock"], SAME["iso"], SAME["american"]])
def test_without_a_header_columns_go_by_number(rows, read):
    log = read(rows[1:], ("2", "3"), time="1")
    np.testing.assert_allclose(log.matrix(["2", "3"]), np.c_[HEAT, TEMP])


def test_without_times_the_rows_stand_as_they_are(read):
    rows = ["T,flow,note", *(f"{y},{u},fine" for u, y in zip(HEAT, TEMP, strict=True))]
    log = read(rows, ())
    assert (list(log.columns), log.timed, log.period) == (["T", "flow"], False, 1)
    assert read(rows, (), period=9.0).time[-1] == 9 * (COUNT - 1)


def test_without_times_a_row_with_an_empty_cell_is_left_out(read):
    log = read(["heat,temp", "1,5", "9,2", "4,", "3,8", "7,1"])
    assert (log["temp"].tolist(), log.stretches) == ([5, 2, 8, 1], [slice(0, 2), slice(2, 4)])


def test_uneven_sampling_keeps_a_ramp_and_the_timing_of_a_step(read):
    time = np.cumsum(np.random.default_rng(1).uniform(0.3, 1.7, 300))
    time -= time[0]
    log = read(["time,heat,temp", *(f"{t},{10 * (i >= 100)},{3 * t}" for i, t in enumerate(time))])
    np.testing.assert_allclose(log["temp"], 3 * log.time, atol=1e-9)
    assert (10 - log["heat"]).sum() / 10 * log.period == pytest.approx(time[100])


@pytest.mark.parametrize(
    "rows",
    [CLEAN[:41] + CLEAN[81:], [*CLEAN[:41], *(row.rpartition(",")[0] + "," for row in CLEAN[41:81]), *CLEAN[81:]]],
)
def test_a_long_gap_is_cut_out_and_not_invented(rows, read):
    log = read(rows)
    assert log.stretches == [slice(0, 40), slice(40, 80)]
    np.testing.assert_allclose(log["temp"], 20 + log.time / 16)
    assert "2 stretches" in log.notes[-1]


def test_a_slower_rate_is_no_gap(read):
    log = read(["time,heat,temp", *(f"{t},0,{t}" for t in [*range(100), *range(100, 700, 30)])])
    assert (len(log.stretches), log.time[-1]) == (1, 670)


DAILY = ["time,heat,temp", *(f"0{day}/01/2025 10:00,1,2" for day in range(1, 9))]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CLEAN[:1], "no rows"),
        (CLEAN[:2], "only one row"),
        (CLEAN + changed(CLEAN, row5="8,1,1")[1:], "line 122: the time goes back by 3.967 min"),
        (CLEAN + lines(lambda t: t + 1)[1:], "line 122: the time goes back"),
        (["tag,time,value", *(f"{tag},{t},1" for t in TIME for tag in ("heat", "temp"))], "a column for each tag"),
        (lines(lambda t: 5), "the time never changes"),
        (changed(CLEAN, row100="198,open,1"), "line 101, column heat: 'open' is not a number"),
        (changed(CLEAN, row100="198,37,5,1"), "line 101 has 4 cells"),
        (changed(SAME["clock"], row100="00:61:00,1,1"), "line 101: '00:61:00' is not a time"),
        (changed(SAME["iso"], row100="2025-02-30T00:00:00,1,1"), "line 101: .* is not a time"),
        (changed(SAME["iso"], row100="00:01:18,1,1"), "line 101 has no date"),
        (DAILY, "line 2: it is not clear whether the day or the month"),
        (lines(lambda t: f"{t // 60:02.0f}:{t % 60:02.0f}"), "hours and minutes, or minutes and seconds"),
        (lines(lambda t: 45000.5 + t / 86400), "seconds, or a spreadsheet's days"),
        ([CLEAN[0], *(f"{t},1," for t in TIME)], "temp has no values"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(rows, message, read):
    with pytest.raises(Mistake, match=message):
        read(rows)


def test_an_option_settles_each_doubt(read):
    assert read(DAILY, dates="dmy").period == 86400
    assert read(lines(lambda t: f"{t // 60:02.0f}:{t % 60:02.0f}"), time_unit="s").period == 2
    assert read(lines(lambda t: 45000.5 + t / 86400), time_unit="d").period == 2


def test_a_log_past_the_limit_is_refused(read, monkeypatch):
    with pytest.raises(Mistake, match="Give a longer --period"):
        read(CLEAN, period=1e-6)
    monkeypatch.setattr(sources, "MOST_ROWS", 100)
    with pytest.raises(Mistake, match="a log may have 100 rows"):
        read(CLEAN)


def test_a_recorded_run_is_read_with_its_units_and_its_bad_values_bridged(tmp_path):
    facts = {"columns": ["time", "heat", "temp"], "units": {"temp": "°C"}, "rig": "r", "mode": "live"}
    facts |= {"period": 1.0, "started": "2027-01-01T00:00:00+00:00"}
    writer = RecordWriter(tmp_path / "runs" / "one.sqlite", facts)
    rows = np.c_[TIME, HEAT, np.where(TIME == 50, np.nan, TEMP)]
    writer.commit({}, (), rows[:70])
    writer.commit({}, (), rows[72:])
    writer.close()
    log = read_log("last", ["temp"], Reading(data=tmp_path))
    np.testing.assert_allclose(log["temp"], TEMP)
    assert log.units == {"temp": "°C"}
    with pytest.raises(Mistake, match="Did you mean 'temp'"):
        read_log("one", ["tmp"], Reading(data=tmp_path))


CELLS = st.sampled_from(["", "0", "1", "2", "3", "4.5", "50", "1e9", "-1", "10:00", "10:00:01", "1/2/2025", "x", "inf"])


@settings(max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS) | st.tuples(st.integers(0, 40).map(str), st.just("1")), max_size=9))
def test_any_cells_give_an_even_log_or_a_mistake(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("time,a\n" + "\n".join(map(",".join, rows)))
    try:
        log = read_log(path, ["a"])
    except Mistake as mistake:
        assert "any.csv" in str(mistake)
    else:
        assert np.isfinite(log["a"]).all()
        for stretch in log.stretches:
            np.testing.assert_allclose(np.diff(log.time[stretch]), log.period, rtol=1e-5)


def test_a_workbook_is_named_as_one(tmp_path):
    (tmp_path / "log.xlsx").write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(Mistake, match="is a workbook"):
        read_log(tmp_path / "log.xlsx", ["heat"], Reading())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("last", ["", "# 20 °C"])
def test_a_log_in_another_encoding_is_refused_with_the_way_out(encoding, last, tmp_path):
    header = "time,heat,temp" if last or encoding != "cp1252" else "time,heat,temp (°C)"
    (tmp_path / "log.csv").write_text("\n".join([*lines(header=header), last]), encoding)
    with pytest.raises(Mistake, match=r"log.csv is not (UTF-8 )?text\. Save it .*with the encoding UTF-8"):
        read_log(tmp_path / "log.csv", ["heat", "temp"])
