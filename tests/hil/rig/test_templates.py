import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.source import Source
from tests.support.command import EXAMPLES
from tests.support.zones import rig_file

ZONES = """
templates.zone = { most = 100, reading = "{zone}_temp" }
templates.fired = { like = "zone", most = 1300 }
zones.top.like = "fired"
zones.floor = { like = "fired", most = 900 }
zones.flue.like = "zone"
"""


def tables(folder, text, *overrides):
    return Source(rig_file(folder, ZONES + text), overrides).tables


def test_a_table_is_made_for_each_zone_with_inherited_keys_filled_in(tmp_path):
    found = tables(tmp_path, 'x."{zone}_hot" = { when = "{zone.reading} > {zone.most}", range = [0, "{zone.most}"] }')
    assert found["x"] == {
        "top_hot": {"when": "top_temp > 1300", "range": [0, 1300]},
        "floor_hot": {"when": "floor_temp > 900", "range": [0, 900]},
        "flue_hot": {"when": "flue_temp > 100", "range": [0, 100]},
    }


def test_only_picks_zones_by_name_or_by_template(tmp_path):
    found = tables(tmp_path, 'x."{zone}".only = "fired"\ny."{zone}".only = ["flue"]\nz."{zone}".only = "zone"')
    assert [list(found[name]) for name in "xyz"] == [["top", "floor"], ["flue"], ["top", "floor", "flue"]]


def test_one_zones_table_can_be_changed_or_left_out(tmp_path):
    text = 'x."{zone}" = { a = 1, b = "{zone.most}" }\nx.top.a = 2\nx.flue = false'
    assert tables(tmp_path, text, "zones.floor.most=5")["x"] == {"top": {"a": 2, "b": 1300}, "floor": {"a": 1, "b": 5}}


def test_a_tables_own_keys_win_and_then_the_first_templates(tmp_path):
    text = 'templates.slow = { most = 1, period = "2 s" }\nx.y = { like = ["fired", "slow"], reading = "own" }'
    assert tables(tmp_path, text)["x"]["y"] == {"reading": "own", "most": 1300, "period": "2 s"}


def test_a_setting_from_the_command_line_reaches_a_zones_block():
    blocks = Rig.load(EXAMPLES / "shared-limit" / "rig.toml", ["blocks.dry_loop.kp=7"]).circuit.blocks
    assert (blocks["dry_loop"].block.kp, blocks["bake_loop"].block.kp) == (7, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x.y.like = "fird"', r"rig.toml, \[x.y\] like: there is no template 'fird'. Did you mean 'fired'"),
        ('x."{zone}".a = "{zone.mots}"', r"\[zones.top\] has no 'mots'. Did you mean 'most'"),
        ('templates.a.like = "b"\ntemplates.b.like = "a"', "inheriting from itself: a -> b -> a"),
        ('x."{zone}".only = "roof"', "there is no zone or template 'roof'"),
        ("templates.c = 3", "a table of its own"),
        ("x.y.like = 3", "there is no template 3"),
    ],
)
def test_a_wrong_frame_is_named(tmp_path, text, message):
    with pytest.raises(Mistake, match=message):
        tables(tmp_path, text)


def test_what_a_later_file_says_of_every_zone_wins_over_an_earlier_one(tmp_path):
    rig_file(tmp_path, ZONES + 'x.top = { a = 1, b = 1 }\nx.floor.a = 1\ny.top = { kind = "p", c = 1 }\nz.top.a = 1')
    later = 'extends = "rig.toml"\nx."{zone}".a = 2\ny."{zone}".kind = "q"\ny.flue.kind = "r"\nz."{zone}" = false'
    (tmp_path / "later.toml").write_text(later)
    found = Source(tmp_path / "later.toml", ["x.floor.a=3"]).tables
    assert found["x"] == {"top": {"a": 2, "b": 1}, "floor": {"a": 3}, "flue": {"a": 2}}
    assert found["y"] == {"top": {"kind": "q"}, "floor": {"kind": "q"}, "flue": {"kind": "r"}}
    assert found["z"] == {}
