"""Each limit in docs/rig-file.md. Most of these files would take hours or all the memory, were they not refused."""

import pytest

from controllers.execution.expressions.syntax import nearest
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.rig.step import Venue

HEAD = 'rig = { name = "large", period = "1 ms" }\n'


def each(count, line):
    return "".join(line.replace("#", str(n)).replace("@", str(n + 1)) + "\n" for n in range(count))


def numbers(count):
    return f"[{'0,' * count}]"


def load(folder, text):
    (folder / "rig.toml").write_text(HEAD + text)
    return Rig.load(folder / "rig.toml")


ZONES = each(1000, "zones.z# = {}")
TOO_MUCH = "may make 1,000,000 values and 20 MB of text at most"
SLOW = ("memory", "fuzzy rules", "templates that double")
BEYOND = {
    "file": (lambda: " " * 20_000_000, "rig.toml is larger than 20 MB"),
    "nesting": (lambda: "a." * 20 + "a = 1", "nested too deeply"),
    "devices": (lambda: each(401, "devices.d# = {}"), "devices: there are 401, and a rig may have 400"),
    "groups": (lambda: each(401, 'outputs.u#.group = "g#"'), "401 groups, and a rig may have 400"),
    "guards": (
        lambda: each(400, 'outputs.u#.group = "g#"') + each(251, "interlocks.i# = {}"),
        "100,400, counted once in each group, and a rig may have 100,000",
    ),
    "coupled zones": (lambda: each(401, "shared_limits.gas.zones.z# = {}"), "there are 401, and it may have 400"),
    "tasks": (lambda: each(501, "tasks.t# = {}"), "tasks: there may be 500 at most"),
    "expression": (lambda: f'interlocks.i.when = "{"time + " * 3000}1"', "longer than 20000 characters"),
    "deep expression": (lambda: f'interlocks.i.when = "{"-" * 202}time"', "nested deeper than 200"),
    "fuzzy rules": (
        lambda: (
            'blocks.f = { kind = "fuzzy", inputs.time = { range = [0, 1], sets = ["a", "b"] }, '
            'outputs.u = { range = [0, 1], sets = ["a", "b"] }, rules = \'\'\''
            + each(100_001, "if time is a then u is b")
            + "''' }"
        ),
        "100,000",
    ),
    "array": (lambda: 'blocks.b = { kind = "dead_time", input = "time", delay = "6000 s" }', "5,000,000"),
    "memory": (
        lambda: each(1000, 'blocks.b# = { kind = "dead_time", input = "time", delay = "4000 s" }'),
        r"blocks.b4\]: with this block the rig holds over 20,000,000 numbers",
    ),
    "tables from zones": (lambda: ZONES + each(1000, 'x."{zone}_#" = {}'), "may make 100,000 tables at most"),
    "a list for each zone": (lambda: ZONES + f'x."{{zone}}".a = {numbers(20_000)}', TOO_MUCH),
    "a list for each heir": (lambda: f"templates.t.a = {numbers(20_000)}\n" + each(1000, 'x.a#.like = "t"'), TOO_MUCH),
    "a zone's list in a list": (
        lambda: f'zones.z.a = {numbers(20_000)}\nx."{{zone}}".a = {["{zone.a}"] * 10_000}',
        TOO_MUCH,
    ),
    "a zone's text in a text": (
        lambda: f'zones.z.a = "{"a" * 500_000}"\nx."{{zone}}".a = "{"{zone.a}" * 50_000}"',
        TOO_MUCH,
    ),
    "templates that double": (
        lambda: "templates.t0.a = 1\n" + each(18, 'templates.t@ = { a.like = "t#", b.like = "t#" }'),
        "templates and zones may make",
    ),
    "templates that deepen": (
        lambda: "templates.t0.a = 1\n" + each(2000, 'templates.t@.a.like = "t#"'),
        "nest tables 40 deep at most",
    ),
    "a zone that holds itself": (
        lambda: 'zones.z.a."{zone}" = "{zone.a}"\nx."{zone}" = "{zone.a}"',
        "nest tables 40 deep at most",
    ),
}


@pytest.mark.parametrize("case", [pytest.param(c, marks=[pytest.mark.long] * (c in SLOW)) for c in BEYOND])
def test_a_rig_beyond_a_limit_is_told_the_limit(tmp_path, case):
    text, message = BEYOND[case]
    with pytest.raises(Mistake, match=message):
        load(tmp_path, text())


@pytest.mark.parametrize("section", ["inputs", "outputs", "setpoints", "blocks", "alarms", "interlocks", "rules"])
def test_too_many_tables_of_one_section_are_refused_before_any_is_read(tmp_path, section):
    source = load(tmp_path, "").source
    source.tables[section] = {f"n{n}": {} for n in range(50_001)}
    with pytest.raises(Mistake, match=f"{section}: there are 50,001, and a rig may have 50,000") as refusal:
        Rig(source)
    assert len(refusal.value.messages) == 1


def test_templates_that_inherit_one_another_twice_over_stay_small(tmp_path):
    chain = "templates.t0.value = 7\n" + each(100, 'templates.t@.like = ["t#", "t#"]')
    assert load(tmp_path, chain + 'setpoints.s.like = "t100"').setpoints["s"][0].value == 7


def test_a_file_may_extend_twenty_others_and_no_more(tmp_path):
    (tmp_path / "0.toml").write_text(HEAD)
    for n in range(21):
        (tmp_path / f"{n + 1}.toml").write_text(f'extends = "{n}.toml"')
    assert Rig.load(tmp_path / "20.toml").name == "large"
    with pytest.raises(Mistake, match="may extend 20 others at most"):
        Rig.load(tmp_path / "21.toml")


def test_ramps_that_make_too_many_stairs_are_refused_before_they_are_made(tmp_path):
    rig, ends = load(tmp_path, each(100, "setpoints.s#.value = 0")), each(100, "set.s# = 1")
    (tmp_path / "s.toml").write_text('duration = "1 h"\n' + each(42, f'[[step]]\nat = "# s"\nover = "1 s"\n{ends}'))
    with pytest.raises(Mistake, match="the ramps make 504,000 stairs, and a scenario may have 500,000"):
        Scenario(Source(tmp_path / "s.toml")).bind(Venue(rig, None))


@pytest.mark.parametrize("slip", ["zone_12345_tmep", "xone_12345_temp"])
def test_a_slip_is_recognised_among_very_many_names(slip):
    assert nearest(slip, [f"zone_{n}_temp" for n in range(30_000)]) == "Did you mean 'zone_12345_temp'?"
