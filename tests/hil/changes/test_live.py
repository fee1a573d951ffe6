"""Live changes through the command, on real processes."""

import http.client
import json

import numpy as np
import pytest

from hil import Client
from hil.api.tokens import Tokens
from hil.errors import Failure, Mistake
from hil.records.record import Record, find_record
from hil.rig.source import Source
from tests.support.command import EXAMPLES, Running, emulating, hil, hil_json
from tests.support.records import signals_of
from tests.support.rigs import oven

WARM = "emulator.start = 190\n"
OTHER_PID = """
[blocks]
loop = false
smooth = { kind = "lag", input = "temp", time_constant = "1 s" }
better = { kind = "pid", pv = "smooth", sp = "target", kp = 3.5, ti = "60 s", feedforward = "0.02 * target" }
[outputs.heat]
source = "better"
"""


def story_of(data):
    with Record(find_record("last", data)) as record:
        signals = signals_of(record)
        starts = np.cumsum([sum(map(len, record.raw_blocks(n))) for n in range(len(record.segments))])[:-1]
        return signals, starts, record.events()


def test_swaps_move_the_output_no_more_than_a_scan_does_and_replay_bit_for_bit(tmp_path):
    rig, data = oven(tmp_path, WARM), tmp_path / "data"
    with Running(rig, data, "--emulate", "--arm", "--speed", "100") as run:
        run.reaches("armed")
        run.command("set", name="target", value=215)
        run.later(30)
        found = hil_json("apply", oven(tmp_path, WARM + "blocks.loop.kp = 3"), "--data", data)
        assert found["changes"] == ["blocks.loop.kp: 2.0 -> 3"]
        assert (found["version"]["running"], found["version"]["file_is_applied"]) == (2, True)
        run.later(10)
        hil("apply", oven(tmp_path, WARM + OTHER_PID, "other.toml"), "--data", data)
        assert "better" in run.later(10)["signals"]
        run.command("mode", loop="heat", mode="manual")
        run.later(5)
        assert "version 2 runs, which is rig.toml" in hil("rollback", "--data", data).stdout
        assert run.later(5)["tiers"]["loops"]["loop"]["mode"] == "manual"
        run.command("mode", loop="heat", mode="auto")
        status = run.later(5)
        assert (status["state"], status["signals"]["target"]["value"]) == ("armed", 215)
        run.stop()
    signals, starts, events = story_of(data)
    moves = np.abs(np.diff(signals["heat"]))
    assert len(starts) == 3
    assert 5 < signals["heat"][starts[0]] < 95
    for start in starts[:2]:
        assert moves[start - 1] <= moves[start - 50 : start - 1].max()
        assert abs(signals["heat"][start + 5 : start + 20].mean() - signals["heat"][start - 15 : start].mean()) < 1
    assert np.isfinite(signals["plant.temp"]).all()
    assert ("apply", "version 1 -> 2: blocks.loop.kp: 2.0 -> 3", "owner") in [event[2:] for event in events]
    again = hil_json("replay", "last", "--data", data)
    assert (again["same"], again["scans"]) == (True, len(signals["time"]))
    assert (
        hil_json("replay", "last", "--data", data, "--rig", tmp_path / "other.toml", status=1)["scans"]
        == len(moves) + 1
    )


@pytest.fixture(scope="module")
def armed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    with Running(oven(folder, WARM), folder / "data", "--emulate", "--arm", "--speed", "10") as run:
        run.reaches("armed")
        yield run


def files(folder, change):
    packed = Source(oven(folder, WARM + change)).packed()
    return {key: packed[key] for key in ("path", "files")}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("blocks.loop.kpp = 1", "unknown key"),
        ('inputs.temp.address = "30002"', "the place of .inputs.temp., which needs a disarm"),
        ("outputs.heat.safe = 1", "the safe value of .outputs.heat., which needs a disarm"),
        ("outputs.heat.range = [0, 120]", "wider range"),
        ("devices.plc.unit_id = 2", "devices.plc., which needs a disarm"),
        ('interlocks.too_hot.when = "temp > 100"', "it would trip at once: interlock too_hot"),
        ('outputs.heat.source = "loop + sqrt(-temp)"', "it would trip at once: the source of heat"),
        ('rig.name = "another"', "names its data folder"),
    ],
)
def test_a_refused_file_changes_nothing(armed, tmp_path, change, cause):
    before = armed.until()["version"]
    with pytest.raises((Mistake, Failure), match=cause):
        armed.command("apply", **files(tmp_path, change))
    status = armed.later(0.5)
    assert (status["state"], status["version"], status["alarms"]) == ("armed", before, [])


def test_no_request_loads_code_or_reads_a_file(armed, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    (tmp_path / "mine.py").write_text(code)
    for key in ("blocks.mine.kind", "emulator.plant"):
        change = files(tmp_path, f'{key} = "mine.py"')
        with pytest.raises(Mistake, match="not among the files"):
            armed.command("apply", **change)
        with pytest.raises(Mistake, match="no request may load code"):
            armed.command("apply", path=change["path"], files=change["files"] | {str(tmp_path / "mine.py"): code})
    assert not (tmp_path / "ran").exists()


def test_an_operator_may_apply_a_setpoints_value_and_nothing_else(armed, tmp_path):
    url, token = Client(armed.data).url, Tokens(armed.data).add("olga", "operator")
    for change in ("blocks.loop.kp = 3", "setpoints.target.range = [0, 1300]"):
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("POST", "/apply", json.dumps(files(tmp_path, change)), headers)
        assert connection.getresponse().status == 403
        connection.close()
    armed.command("set", name="target", value=220)
    Client(url=url, token=token).command("apply", **files(tmp_path, "setpoints.target.value = 205"))
    assert armed.later(0.2)["signals"]["target"]["value"] == 205
    Client(url=url, token=token).command("rollback")


def test_a_shadow_is_compared_and_writes_nothing(armed, tmp_path):
    before = armed.until()["version"]
    hil("apply", oven(tmp_path, WARM), "--shadow", "--data", armed.data)
    armed.command("set", name="target", value=212)
    same = armed.later(3)["shadow"]
    assert same["outputs"]["heat"]["largest_difference"] == 0 < same["outputs"]["heat"]["applied"]
    other = oven(tmp_path, WARM + 'outputs.heat.source = "100"')
    found = hil_json("apply", other, "--shadow", "--for", "3 s", "--data", armed.data)["shadow"]["outputs"]["heat"]
    assert found["asked"] == 100 > found["applied"] == pytest.approx(100 - found["largest_difference"], abs=10)
    status = armed.later(0.5)
    assert (status["version"], status["shadow"]) == (before, None)


@pytest.mark.long
def test_it_is_clear_what_runs_now_and_after_a_restart(tmp_path):
    rig, data = oven(tmp_path), tmp_path / "data"
    with emulating(rig) as (_, urls):
        options = ("--set", f"devices.plc.url={urls['plc']}")

        def version(run, **expected):
            return run.until(lambda status: status["version"] | expected == status["version"], str(expected))

        with Running(rig, data, *options) as run:
            version(run, running=1, file_is_applied=True, after_restart=1)
            run.command("set", name="target", value=250)
            oven(tmp_path, "blocks.loop.kp = 9")
            version(run, running=1, file_is_applied=False, after_restart=None)
            hil("apply", rig, "--data", data)
            version(run, running=2, file_is_applied=True, after_restart=2)
            hil("rollback", "--data", data)
            assert (
                "rig.toml differs, and is not applied; a restart will run version 1"
                in hil("status", "--data", data).stdout
            )
            assert "no version before 1" in hil("rollback", "--data", data, status=1).stderr
            run.stop()
        with Running(rig, data, *options) as run:
            first = version(run, running=1, file_is_applied=False, after_restart=1)
            assert first["signals"]["target"]["value"] == 250
            url, logger = Client(data).url, 'inputs.again = { address = "30001", type = "int16" }'
            assert "started again" in hil("apply", oven(tmp_path, logger), "--data", data).stdout
            status = version(run, running=3, file_is_applied=True)
            assert (status["state"], Client(data).url) == ("monitoring", url)
            assert status["run"] != first["run"]
            assert "again" in status["signals"]
            run.stop()
        oven(tmp_path, "blocks.loop.kp = 4")
        with Running(rig, data, *options) as run:
            assert version(run, running=4, before=3, file_is_applied=True)["signals"]["target"]["value"] == 250


@pytest.mark.long
def test_the_double_pendulum_stays_up_at_1_khz_through_a_swap_to_fuzzy_control_and_back(tmp_path):
    folder, data = EXAMPLES / "double-pendulum", tmp_path / "data"
    with Running(folder / "lqr.toml", data, "--emulate", "--arm", "--speed", "2") as run:
        run.reaches("armed")
        run.later(1)
        hil("apply", folder / "rig.toml", "--data", data)
        run.later(3)
        hil("rollback", "--data", data)
        assert run.later(3)["state"] == "armed"
        run.stop()
    signals, starts, _ = story_of(data)
    assert len(starts) == 2
    assert np.abs(signals["plant.th1"][starts[0] :]).max() < np.radians(3)
    assert hil_json("replay", "last", "--data", data)["same"]


BUSY = """
programs.fire = { setpoint = "target", ending = "hold", segments = [{ to = 260, time = "1 h" }] }
rules.gentle = { when = "temp > 100", set = { "loop.kp" = 1.5 } }
alarms.warm = { value = "temp", above = 100 }
"""


@pytest.mark.long
def test_a_program_a_rule_a_shelf_and_a_trip_go_on_through_swaps_and_replay_bit_for_bit(tmp_path):
    data = tmp_path / "data"
    with Running(oven(tmp_path, WARM + BUSY), data, "--emulate", "--arm", "--speed", "20") as run:
        run.reaches("armed")
        run.command("program", action="start")
        run.command("shelve", alarm="warm", duration="1 h")
        edits = BUSY + "setpoints.target.value = 0\ninterlocks.too_hot.when = \"held(temp > 100, '5 s')\"\n"
        run.command("apply", **files(tmp_path, edits))
        cause = run.reaches("tripped")["trip"]
        run.command("rollback")
        tiers = (status := run.later(2))["tiers"]
        assert (status["trip"], tiers["programs"]["fire"]["state"]) == (cause, "held")
        assert (tiers["alarms"]["shelved"][0]["name"], tiers["rules"]["held"][0]["name"]) == ("warm", "loop.kp")
        run.stop(1)
    signals, starts, _ = story_of(data)
    assert len(starts) == 2 and signals["target"].min() > 100
    assert hil_json("replay", "last", "--data", data)["same"]
