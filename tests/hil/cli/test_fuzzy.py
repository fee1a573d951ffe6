import csv
import io

import numpy as np
import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.source import Source
from tests.support.command import EXAMPLES, hil, hil_json
from tests.support.console import chromium
from tests.support.fuzzy import MANUAL
from tests.support.outside import shared_data

HEAD = """[rig]
name = "cart"
period = "10 ms"

[setpoints.E]
value = 0

[setpoints.EC]
value = 0

"""
GAPPED = """rules = "if a is lo and b is lo then y is lo"
inputs.a = { range = [0, 2], sets = ["lo", "mid", "hi"] }
inputs.b = { range = [0, 2], sets = ["lo", "hi"] }
outputs.y = { range = [1, 2], sets = ["lo", "hi"] }
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "rig.toml").write_text(HEAD + MANUAL["balance"])
    (tmp_path / "gapped.toml").write_text(GAPPED)
    return tmp_path


def rows(done):
    return list(csv.reader(io.StringIO(done.stdout)))


def test_eval_prints_a_row_of_outputs_for_each_row_of_a_public_table():
    path = shared_data("fuzzy") / "mam22.fll"
    header, *values = rows(hil("fuzzy", "eval", path, path.with_suffix(".fld")))
    assert header == ["force", "force2"]
    expected = np.loadtxt(path.with_suffix(".fld"), skiprows=1)[:, 2:]
    np.testing.assert_allclose(np.array(values, dtype=float), expected, atol=1e-4)


def test_eval_takes_a_rigs_block_finds_columns_by_name_and_keeps_the_rows_of_bad_values(folder):
    (folder / "in.csv").write_text("Trial 3\nEC;note;e\n2,5;first;2,5\n;lost;1\n0;;5\n")
    printed = rows(hil("fuzzy", "eval", "rig.toml", "in.csv", cwd=folder))
    assert printed == [["u"], ["-6.52173913043"], [""], ["-5"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval gapped.toml named.csv", "named.csv has no column 'b'"),
        ("eval gapped.toml bare.csv", "3 columns and no header, for 2 inputs"),
        ("eval bare.csv gapped.toml", "must end in one of .toml, .fis, .fll, .fcl"),
        ("convert rig.toml gapped.toml", "gapped.toml exists"),
        ("view rig.toml -o gapped.toml", "gapped.toml would be lost"),
        ("view rig.toml -o named.csv", "named.csv would be lost"),
        ("table gapped.toml --set inputs.a.scale=2", "--set is for a rig file"),
        ("table rig.toml --block balnce", "Did you mean 'balance'"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_overwritten(arguments, message, folder):
    (folder / "named.csv").write_text("a,c\n1,2\n")
    (folder / "bare.csv").write_text("1,2,3\n")
    assert message in hil("fuzzy", *arguments.split(), status=2, cwd=folder).stderr
    assert (folder / "gapped.toml").read_text() == GAPPED


def test_a_rigs_block_takes_overrides(folder):
    (folder / "in.csv").write_text("e,ec\n5,0\n")
    doubled = hil("fuzzy", "eval", "rig.toml", "in.csv", "--set", "blocks.balance.outputs.u.scale=-20", cwd=folder)
    assert rows(doubled) == [["u"], ["-10"]]


def test_a_converted_system_gives_its_lookup_table_and_warns_of_its_gaps(folder):
    assert hil_json("fuzzy", "convert", "gapped.toml", "a.fll", cwd=folder)["differences"]["y"] < 1e-3
    done = hil("fuzzy", "table", "a.fll", "--points", 2, cwd=folder)
    table = rows(done)
    assert [row[:2] for row in table] == [["a", "b"], ["0", "0"], ["0", "2"], ["2", "0"], ["2", "2"]]
    assert (float(table[1][2]), table[2][2]) == (pytest.approx(1, abs=1e-4), "")
    assert "no rule sets y" in done.stderr


def test_the_view_draws_the_surface_the_gaps_and_the_sets_with_no_network(folder):
    (folder / "<img>.toml").write_text(GAPPED)
    result = hil_json("fuzzy", "view", "<img>.toml", "-o", "view.html", cwd=folder)
    assert len(result["gaps"]) == 2
    with chromium() as browser:
        page, trouble = browser.new_page(offline=True), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
        page.goto(f"file://{result['view']}")
        assert page.inner_text("h1") == "<img>"
        drawn = [
            page.locator(part).count() for part in (".heatmaplayer image", ".shapelayer path", ".scatterlayer .js-line")
        ]
    assert (drawn, trouble) == ([1, 2, 7], [])


def test_a_rig_warns_of_gaps_and_keeps_the_text_of_the_file_that_it_loaded(folder):
    wiring = '[blocks.f]\nkind = "fuzzy"\nfile = "gapped.toml"\ninputs = { a = "E", b = "EC" }'
    (folder / "rig.toml").write_text(HEAD + wiring)
    packed = Rig.load(folder / "rig.toml").source.packed()
    (folder / "gapped.toml").unlink()
    assert Rig(Source.unpacked(packed)).warnings == [
        "f: no rule sets y where b is 2, or where a is from 1 to 2 and b is from 0 to 2. There it is bad."
    ]


def test_a_fault_in_a_rig_files_table_is_named_with_its_line(folder):
    text = (folder / "rig.toml").read_text()
    (folder / "rig.toml").write_text(text := text.replace("PM      NS  ZE", "PM      NS  ZO"))
    line = text[: text.index("ZO")].count("\n") + 1
    with pytest.raises(Mistake, match=rf"line {line} of rig.toml, outputs.u.table .*u has no set 'ZO'"):
        Rig.load(folder / "rig.toml")


FUZZY_PI = """extends = "{oven}"
[blocks.loop]
kind = "fuzzy"
inputs.e = {{ source = "target - temp", scale = 0.02, range = [-1, 1], sets = ["N", "Z", "P"] }}
inputs.de = {{ source = "-rate(smooth)", scale = 1.4, range = [-1, 1], sets = ["N", "Z", "P"] }}

[blocks.loop.outputs.change]
range = [-2, 2]
sets = ["NB", "NS", "Z", "PS", "PB"]
incremental = true
per = "1 s"
table = '''
e / de  N   Z   P
N       NB  NS  Z
Z       NS  Z   PS
P       Z   PS  PB
'''

[blocks.smooth]
kind = "lag"
input = "temp"
time_constant = "2 s"
"""
TO_THE_LIMIT_AND_BACK = """rig = "rig.toml"
duration = "80 min"
step = [{ at = "20 min", set = { target = 1200 } }, { at = "40 min", set = { target = 900 } }]
expect = [
    { always = "abs(temp - 200) < 1", from = "15 min", until = "19 min" },
    { always = "heat == 100", from = "36 min", until = "39 min" },
    { always = "heat < 90", from = "2410 s", until = "2411 s" },
    { always = "abs(temp - 900) < 1", from = "70 min" },
]
"""


def test_an_incremental_controller_holds_an_oven_and_leaves_a_limit_at_once(tmp_path):
    (tmp_path / "rig.toml").write_text(FUZZY_PI.format(oven=EXAMPLES / "oven" / "rig.toml"))
    (tmp_path / "scenario.toml").write_text(TO_THE_LIMIT_AND_BACK)
    hil("sim", "scenario.toml", cwd=tmp_path)
