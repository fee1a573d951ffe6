import math
import zlib

import numpy as np
import pytest

from hil.errors import Mistake
from hil.records.history import History
from hil.records.record import Record
from tests.support.records import START, rows_of, write, writer_of

SPIKE, BAD, GAP = 123_457, 200_003, range(250_000, 250_020)


def drawn(folder, start=-math.inf, end=math.inf, points=600, name="a", run="one"):
    history, asked = History(folder), ([name], (), start, end, points)
    found = history.of_run(run, *asked) if run else history.of_rig("oven", "live", *asked)
    assert len(found["time"]) <= points and (np.diff(found["time"]) >= 0).all()
    return map(np.array, (found["time"], found["signals"][name]["low"], found["signals"][name]["high"]))


@pytest.fixture(scope="module", params=["finish", "close"])
def long_run(request, tmp_path_factory):
    """One that has ended, and one that was killed with its last scans yet to be summarised."""
    writer, ticks = writer_of(folder := tmp_path_factory.mktemp("long")), np.delete(np.arange(300_333), GAP)
    write(
        writer,
        ticks,
        np.select([ticks == SPIKE, ticks == BAD, ticks == BAD + 1, ticks == 300_332], [99, np.nan, -7, 5], 1),
    )
    getattr(writer, request.param)()
    return folder


@pytest.mark.parametrize("span", [3, 100, 2000, 20_000, 1e6])
def test_one_spike_one_bad_scan_a_gap_and_the_last_scan_show_at_every_zoom(long_run, span):
    def around(tick):
        return drawn(long_run, tick / 10 - span / 3, tick / 10 + span / 2)

    time, low, high = around(SPIKE)
    assert np.nanmax(high) == 99 and abs(time[np.nanargmax(high)] - SPIKE / 10) <= span / 300
    for tick in (BAD, GAP[10]):
        time, low, high = around(tick)
        assert np.abs(time[np.isnan(low)] - tick / 10).min() <= max(span / 150, 1)
        assert np.isnan(low[time >= 0]).sum() <= 2
    assert np.nanmin(list(around(BAD))[1]) == -7
    assert list(around(300_332))[2][-1] == 5


def test_a_close_look_gives_the_scans_themselves(long_run):
    time, low, high = drawn(long_run, 12345.5, 12345.9)
    assert time.tolist() == [12345.5, 12345.6, 12345.7, 12345.8, 12345.9]
    assert low.tolist() == high.tolist() == [1, 1, 99, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_scans_committed_in_any_pieces_come_back_whole_and_bound_their_trend(tmp_path, seed):
    random = np.random.default_rng(seed)
    writer, values, rows = writer_of(tmp_path), random.normal(size=30_000).cumsum(), []
    for ticks in np.split(np.arange(30_000), np.unique(np.r_[1:140, random.integers(1, 30_000, 20)])):
        rows.append(write(writer, ticks, values[ticks]))
    with Record(tmp_path / "runs" / "one.sqlite") as record:
        write(writer, np.arange(30_000, 40_000), np.zeros(10_000))
        assert np.array_equal(rows_of(record), np.concatenate(rows))
    writer.close()
    time, low, high = drawn(tmp_path, 0, 2999.9, 100)
    assert len(time) == 100 and (low.min(), high.max()) == (min(values.min(), low[-1]), max(values.max(), high[-1]))
    for at, least, most in list(zip(time, low, high, strict=True))[:-2]:
        near = values[max(round(at * 10) - 450, 0) : round(at * 10) + 450]
        assert near.min() <= least <= values[round(at * 10)] <= most <= near.max()


def test_a_trend_crosses_runs_and_live_changes_but_no_line_crosses_a_stop(tmp_path):
    ticks = np.arange(1000)
    for run, offset, facts in [("1", 0, {}), ("2", 101, {}), ("3", 0, {"mode": "emulated"}), ("4", 0, {"rig": "kiln"})]:
        write(writer := writer_of(tmp_path, run, started=START + offset, **facts), ticks, ticks * 0 + int(run))
        if run == "2":
            writer.commit({"segment 1": {"columns": ["time", "b", "a"]}}, (), None)
            write(writer, ticks + 1000, ticks * 0 + 8, ticks * 0 + 9, segment=1)
        writer.finish()
    (tmp_path / "runs" / "5.sqlite").write_text("damaged")
    time, low, _ = drawn(tmp_path, run=None, points=60)
    steps = np.nan_to_num(low)
    assert steps[np.diff(steps, prepend=-1) != 0].tolist() == [1, 0, 2, 9]
    assert time[np.isnan(low)] - START == pytest.approx([100], abs=5)
    time, low, _ = drawn(tmp_path, name="b", run=None)
    assert np.isnan(low[time < START + 200]).all() and (low[time > START + 202] == 8).all()
    assert History(tmp_path).of_rig("oven", "live", ["a"], ["a"], 0, 1, 9)["time"] == []
    with pytest.raises(Mistake, match="no signal 'c'"):
        drawn(tmp_path, name="c", run=None)


def test_a_trend_unpacks_little_of_a_wide_or_long_record(tmp_path, long_run, monkeypatch):
    writer = writer_of(tmp_path, names=[f"s{n}" for n in range(2000)])
    rows = write(writer, np.arange(1000), *np.arange(2000.0)[:, None].repeat(1000, axis=1))
    writer.close()
    sizes, decompress = [], zlib.decompress
    monkeypatch.setattr(zlib, "decompress", lambda data: sizes.append(len(found := decompress(data))) or found)
    assert set(list(drawn(tmp_path, name="s1234"))[1]) == {1234}
    assert 0 < sum(sizes) < rows.nbytes / 50
    for span in ((0, 30_000), (15_000, 15_005)):
        sizes.clear()
        drawn(long_run, *span)
        assert 0 < sum(sizes) < 300_000 * 16 / 20
