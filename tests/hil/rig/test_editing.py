import tomllib

import pytest

from hil.rig.editing import duration_text, edit, extend, put, with_values
from hil.rig.rig import Rig
from tests.support.command import EXAMPLES

OVEN = EXAMPLES / "oven" / "rig.toml"
GAINS = {("blocks", "loop", "kp"): 2.5, ("blocks", "loop", "td"): duration_text(3.14159)}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_only_its_lines_and_keeps_each_earlier_text(tmp_path, newline):
    path, original = tmp_path / "rig.toml", OVEN.read_text().replace("\n", newline).encode()
    path.write_bytes(original)
    path.chmod(0o600)
    first = edit(path, GAINS)
    once = path.read_bytes()
    assert set(once.splitlines(True)) - set(original.splitlines(True)) == {
        f"kp = 2.5                  # % for each °C{newline}".encode(),
        f'td = "3.142 s"{newline}'.encode(),
    }
    second = edit(path, {("blocks", "loop", "kp"): 1.0})
    assert (first.read_bytes(), second.read_bytes()) == (original, once)
    assert {file.stat().st_mode & 0o777 for file in (path, first)} == {0o600}


@pytest.mark.parametrize(
    "text",
    [
        "",
        'extends = "base.toml"',
        "blocks.loop.kp = 1 # gain\nrig.name = 'x'\nblocks.loop.ti = '1 s'\n[emulator]\nseed = 1\n",
        "blocks.other.kp = 1\n[emulator]\nseed = 1\n",
        "blocks.other = { kp = 1 }\nrig.name = 'x'\n",
        "blocks = { other = { kp = 1 } }",
        "[blocks]\nloop = { kp = 1 }  # gain\nother.kp = 2\n",
        "[blocks]\nloop.kp = 1\nother.kp = 2\n",
        "[blocks.loop]\nkp = 1\n[rig]\nname = 'x'\n[blocks.other]\nkp = 2\n[blocks.loop.inputs.e]\nscale = 1\n",
    ],
)
def test_every_layout_of_tables_can_be_edited(text):
    values = GAINS | {("blocks", "loop", "outputs", "u", "table"): "e / d  A\nA      B\n"}
    wanted = tomllib.loads(text)
    for where, value in values.items():
        put(wanted, where, value)
    edited = with_values(text, values, "rig.toml")
    assert tomllib.loads(edited) == wanted
    assert edited.count("# gain") == text.count("# gain")


def test_a_list_keeps_its_layout():
    text = "a = [\n  [1, 2],  # first\n  [3, 4],\n]\n"
    assert with_values(text, {("a",): [[1, 2.5], [3.0, 4]]}, "rig.toml") == text.replace("2", "2.5")


def test_a_new_file_elsewhere_extends_the_old(tmp_path):
    extend(OVEN, tmp_path / "new.toml", GAINS, "Tuned.")
    loop = Rig.load(tmp_path / "new.toml").circuit.blocks["loop"].block
    assert (loop.kp, loop.ti, loop.td) == (2.5, 70, 3.142)
