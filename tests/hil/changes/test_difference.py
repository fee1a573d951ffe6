"""What counts as a change, and what a request can bring with it."""

import os

import pytest

from hil.changes.difference import Difference
from hil.changes.sealed import Sealed
from hil.changes.versions import Versions, version_line
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.source import Source
from tests.support.networks import lag_model
from tests.support.rigs import oven

PROFILE = 'title = "mine"\nprotocol = "modbus"\n[points.pv]\naddress = "30002"\ntype = "int16"\nscale = %s\n'
PROFILED = 'devices.plc.profile = "mine.toml"\ninputs.other = { point = "pv" }\n'


def between(folder, old, new):
    return Difference.between(Rig.load(oven(folder, old)), Rig.load(oven(folder, new)), False)


def test_the_order_of_rules_is_a_change_and_that_of_keys_is_not(tmp_path):
    a, b = (f'rules.{name} = {{ when = "temp > 1" }}\n' for name in "ab")
    found = between(tmp_path, a + b, b + a)
    assert (found.lines, found.role) == (['rules: in the order ["a", "b"] -> ["b", "a"]'], "engineer")
    one, other = ('when = "temp > 1"', "priority = 1")
    assert not between(tmp_path, f"[rules.a]\n{one}\n{other}", f"[rules.a]\n{other}\n{one}").lines


def test_keys_that_only_an_emulator_reads_do_not_bury_a_live_rigs_changes(tmp_path):
    found = between(tmp_path, "", 'emulator.start = 50\ninputs.temp.emulate = "temp"\nblocks.loop.kp = 5')
    assert found.lines == ["blocks.loop.kp: 2.0 -> 5", "2 keys of the emulator, which this run does not use"]


def test_a_version_from_another_file_is_not_called_unapplied(tmp_path):
    versions = Versions(tmp_path, Source(oven(tmp_path)))
    (tuned := tmp_path / "tuned.toml").write_text('extends = "rig.toml"\nblocks.loop.kp = 5')
    versions.choose(versions.draft(Source(tuned), "ann"))
    line = version_line(versions.facts())
    assert line == f"version 2 runs, which is {tuned}; a restart will run it too, in place of rig.toml"


def test_a_model_that_takes_the_contents_of_its_namesake_is_a_change(tmp_path):
    text = ""
    for gain, name in enumerate("ab", 1):
        (tmp_path / name).mkdir()
        lag_model(tmp_path / name, gain, 0.5)
        text += f'blocks.{name} = {{ kind = "network", file = "{name}/plant.json", every = "1 s" }}\n'
    old = Rig.load(oven(tmp_path, text))
    lag_model(tmp_path / "b", 1, 0.5)
    found = Difference.between(old, Rig.load(oven(tmp_path, text)), False)
    assert (found.lines, found.role) == (["b/plant.json: new contents"], "engineer")


def test_a_profiles_base_is_a_change_and_is_never_read_from_the_disk(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "base.toml"')
    (base := tmp_path / "base.toml").write_text(PROFILE % 0.1)
    old = Rig.load(oven(tmp_path, PROFILED))
    packed = old.source.packed()
    new = Rig(Sealed(packed | {"files": packed["files"] | {str(base): PROFILE % 0.01}}, (), ""))
    assert Difference.between(old, new, False).role == "engineer"
    with pytest.raises(Mistake, match="not among the files"):
        Rig(Sealed(packed | {"files": {k: v for k, v in packed["files"].items() if k != str(base)}}, (), ""))


@pytest.mark.parametrize(("within", "role"), [(5, "operator"), (6, "engineer")])
def test_only_an_engineer_lets_a_rig_arm_itself_after_a_longer_outage(tmp_path, within, role):
    program = '[programs.%s]\nsetpoint = "target"\nending = "hold"\nsegments = [{ to = 1 }]\n'
    program += 'power_fail.resume_within = "%d s"\n'
    assert between(tmp_path, program % ("a", 5), program % ("a", 5) + program % ("b", within)).role == role


def test_code_that_comes_along_unused_is_not_kept(tmp_path):
    packed = Source(oven(tmp_path)).packed()
    sent = packed | {"files": packed["files"] | {str(tmp_path / "mine.py"): "pass"}}
    assert Rig(Sealed(sent, (), "")).source.packed() == packed


def test_the_rig_file_is_known_by_any_path_to_it(tmp_path):
    (folder := tmp_path / "rigs").mkdir()
    (tmp_path / "link").symlink_to(folder)
    versions = Versions(tmp_path, Source(oven(folder)))
    for path in (tmp_path / "link" / "rig.toml", folder / ".." / "rigs" / "rig.toml"):
        versions.choose(versions.draft(Source(path), "ann"))
        assert versions.facts()["file_is_applied"]


def test_a_pipe_among_a_requests_names_is_not_opened(tmp_path):
    versions = Versions(tmp_path, source := Source(oven(tmp_path)))
    os.mkfifo(pipe := tmp_path / "pipe.toml")
    versions.choose(versions.draft(Source(source.path, files={str(pipe): ""}), "ann"))
    assert not versions.facts()["file_is_applied"]


@pytest.mark.parametrize("path", ["/a\0", "/\ud800"])
def test_a_path_that_no_file_can_have_is_refused(path):
    with pytest.raises(Mistake, match="cannot be a file's path"):
        Sealed({"path": path, "files": {path: ""}, "overrides": []}, (), "")
