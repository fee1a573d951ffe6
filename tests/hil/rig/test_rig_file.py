import pytest

from hil.errors import Mistake
from hil.rig.emulation import Emulation
from hil.rig.rig import Rig
from tests.support.rigs import OVEN, oven, scenario_file

SECOND = 'outputs.fan = { type = "uint16", range = [0, 9], safe = 0, source = "1", address = '


def mistakes(path, *overrides):
    with pytest.raises(Mistake) as caught:
        Emulation(Rig.load(path, overrides))
    return caught.value.messages


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("outputs.heat.safe = 120", "[outputs.heat] safe: 120 is outside the range [0, 100]"),
        ("outputs.heat.range = [0, 700]", "[outputs.heat] range: [0, 700] does not fit a uint16 at scale 0.01"),
        ("outputs.heat.range = [-1, 100]", "which holds 0 to 655.35"),
        ("outputs.heat.range = [100, 0]", "range: [100, 0] does not rise"),
        ("outputs.heat.range = 100", "range: 100 is not a range"),
        ("outputs.heat.scale = 0", "scale: must not be zero"),
        ("outputs.heat.scale = 1000", "scale: 1000 is too coarse"),
        ("outputs.heat.safe = nan", "safe: nan is not a finite number"),
        (SECOND + '"holding:0" }', "[outputs.fan]: 40001 (holding:0) uint16 is also written by [outputs.heat]"),
        ('outputs.heat.type = "float32"\n' + SECOND + '"40002" }', "is also written by [outputs.heat]"),
        (SECOND + '"40100" }', "is also written by the heartbeat of [devices.plc]"),
        ('outputs.heat.address = "30002"', "[outputs.heat] address: 30002 (input:1) is in a read-only table"),
        ('outputs.heat.source = "lop"', "[outputs.heat] source: there is no signal 'lop'. Did you mean 'loop'?"),
        ('interlocks.too_hot.when = "Temp > 5"', "when: there is no signal 'Temp'. Did you mean 'temp'?"),
        ('interlocks.too_hot.group = "mian"', "[interlocks.too_hot] group: no output is in it"),
        ('blocks.loop.sp = "b"\nblocks.b = { kind = "expression", value = "loop" }', "a cycle: loop -> b -> loop"),
        ("blocks.loop.ti = 120", '[blocks.loop] ti: 120 has no unit. Write "120 s"'),
        ('blocks.loop.ti = "120"', "ti: 120 has no unit"),
        ('blocks.loop.ti = "2 m"', "ti: '2 m' is not a duration"),
        ('blocks.loop.every = "250 ms"', "every = 250 ms is not a whole number of periods of 100 ms"),
        ("blocks.loop.kp = -2", 'action = "cooling"'),
        ('blocks.loop.kp = "2,5"', "Write decimals with a point"),
        ("blocks.loop.ki = 2", "[blocks.loop] ki: unknown key. This PID is in standard form: write ti"),
        ("blocks.loop.Kd = 2", "write td, which is kd / kp"),
        ('rig.extends = "oven.toml"', "[rig] extends: unknown key. Move it above the file's first table."),
        ("inputs.temp.invalid = [3276.7]", "invalid: the type int16 cannot hold 3276.7. Write the raw number"),
        ("inputs.temp.invalid = [[-3000, -999.9]]", "cannot hold -999.9"),
        ('blocks.loop.kind = "pdi"', "kind: there is no 'pdi'. Did you mean 'pid'?"),
        ('blocks.loop.kind = "gone.py"', "gone.py: No such file"),
        ("inputs.temp.address = 40001", 'could be wire address 0 or 40001. Write "40001" or "holding:40001"'),
        ("inputs.temp.scael = 1", "[inputs.temp] scael: unknown key. Did you mean 'scale'?"),
        ('inputs.temp.type = "word"', "type: 'word' is not one of bool, int16"),
        ('inputs.temp.device = "plx"', "there is no [devices.plx]. Did you mean 'plc'?"),
        ("inputs.temp.invalid = [0x10000]", "invalid: the type int16 cannot hold 65536"),
        ('inputs.b = { address = "30005" }', "[inputs.b] type: missing"),
        ("setpoints.target.value = 2000", "[setpoints.target] value: 2000 is outside the range"),
        ("setpoints.temp.value = 1", "[setpoints.temp]: the name is taken by [inputs.temp]"),
        ("setpoints.armed.value = 1", "'armed' has a meaning in expressions"),
        ('setpoints."a b".value = 1', "a name has only letters"),
        ('devices.plc.heartbeat = "30002"', "heartbeat: 30002 (input:1) cannot hold a counter"),
        ('devices.plc.url = "modbus://127.0.0.1"', "url: 'modbus://127.0.0.1' is unknown"),
        ('devices.plc.url = "modbus-tcp://127.0.0.1:99999"', "is not a host and a port"),
        ('devices.plc.grace = "100 ms"', "grace: it is shorter than two of its periods"),
        ('rig.name = "../up"', "[rig] name: it names a folder"),
        ("rig.period = 0.1", "[rig] period: 0.1 has no unit"),
        ("[interlock.x]", "interlock: unknown key. Did you mean 'interlocks'?"),
        ("emulator.powre = 1", "[emulator] powre: unknown key. Did you mean 'power'?"),
        ('inputs.temp.emulate = "tmp"', "the plant has no signal 'tmp' to read. Did you mean 'temp'?"),
    ],
)
def test_a_mistake_is_named_once_with_its_file_section_and_key(tmp_path, change, message):
    [found] = mistakes(oven(tmp_path, change))
    assert message in found
    assert found.startswith(("rig.toml, ", "oven.toml, "))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("setpoints.targt.value=250", "nothing reads it. The rig file has no [setpoints.targt]. Did you mean 'target'"),
        ("setpoints.target=250", "a setpoint is a table. Write target.value = 250."),
        ("blocks.lop.kp=3", "The rig file has no [blocks.lop]. Did you mean 'loop'?"),
        ("inputs.Temp.scale=1", "Did you mean 'temp'?"),
    ],
)
def test_an_override_that_misses_its_table_is_refused(tmp_path, override, message):
    assert message in mistakes(oven(tmp_path), override)[0]


def test_an_override_may_add_a_setpoint_that_is_read(tmp_path):
    rig = Rig.load(oven(tmp_path), ["setpoints.target2.value=250", "blocks.loop.sp=target2"])
    assert list(rig.setpoints) == ["target", "target2"]


def test_a_scenario_given_as_a_rig_is_recognised(tmp_path):
    [found] = mistakes(scenario_file(tmp_path, "1 s"))
    assert found.startswith("scenario.toml is a scenario, not a rig file.")


def test_every_mistake_is_reported_together(tmp_path):
    changes = """
        inputs.temp.scael = 1
        blocks.loop = { ti = 5, pv = "tmp" }
        blocks.a = { kind = "lag", input = "a", time_constant = "1 s" }
        outputs.heat = { safe = -1, range = [0, 1000], source = "nothing" }
        interlocks.too_hot.when = "temp >"
    """
    found = mistakes(oven(tmp_path, changes + SECOND + '"30009" }'))
    expected = [
        "scael",
        "no unit",
        "'tmp'",
        "a -> a",
        "outside",
        "does not fit",
        "'nothing'",
        "cannot read",
        "read-only",
    ]
    assert [sum(word in message for message in found) for word in expected] == [1] * len(expected) == [1] * len(found)


@pytest.mark.parametrize(
    ("meant", "written"),
    [
        *((f"[{section}s.", f"[{section}.") for section in ("device", "input", "setpoint", "block", "output")),
        ("[devices.", "[Devices."),
        ("[rig]", "[Rig]"),
    ],
)
def test_a_misspelt_section_is_one_mistake_and_hides_no_other(tmp_path, meant, written):
    (tmp_path / "rig.toml").write_text(OVEN.replace(meant, written).replace("temp > 1250", "tmp > 1250"))
    assert mistakes(tmp_path / "rig.toml") == (
        f"rig.toml, {written[1:-1]}: unknown key. Did you mean {meant[1:-1]!r}?",
        "rig.toml, [interlocks.too_hot] when: there is no signal 'tmp'. Did you mean 'temp'?",
    )


def test_a_missing_key_is_given_its_meaning_even_in_a_users_block(tmp_path):
    (tmp_path / "mine.py").write_text(
        'from hil import Block\nclass Settings(Block):\n    gain: float\n    """Per °C."""\ndef step(b, dt): b.out = 1'
    )
    assert mistakes(oven(tmp_path, 'blocks.mine.kind = "mine.py"\ninterlocks.door = {}')) == (
        "rig.toml, [blocks.mine] gain: missing. Per °C.",
        "rig.toml, [interlocks.door] when: missing. The condition that trips.",
    )


def test_a_device_with_outputs_needs_a_heartbeat_or_to_say_that_it_has_none(tmp_path):
    (path := tmp_path / "rig.toml").write_text(OVEN.replace('heartbeat = "40100"', ""))
    assert "[devices.plc] heartbeat: missing" in mistakes(path)[0]
    assert "outputs stay where they are" in Rig.load(path, ["devices.plc.heartbeat=none"]).warnings[0]


def test_a_rig_with_only_inputs_is_a_logger(tmp_path):
    assert not Rig.load(oven(tmp_path, "outputs.heat = false\nblocks.loop = false")).outputs


@pytest.mark.parametrize(
    ("period", "grace", "watchdog"), [("1 ms", 0.25, 1), ("100 ms", 3, 6), ("1 s", 5, 10), ("10 s", 30, 60)]
)
def test_grace_timeout_and_watchdog_follow_from_the_period(tmp_path, period, grace, watchdog):
    station = Rig.load(oven(tmp_path), [f"rig.period={period}"]).equipment.stations["plc"]
    assert (station.grace, station.timeout, station.watchdog) == pytest.approx((grace, grace / 3, watchdog))


def test_the_command_line_lies_over_the_file_which_lies_over_its_base(tmp_path):
    rig = Rig.load(
        oven(tmp_path, 'blocks.loop = { kp = 5, td = "2 s" }'), ["blocks.loop.kp=3", "inputs.temp.address=30007"]
    )
    loop = rig.circuit.blocks["loop"].block
    assert (loop.kp, loop.td, loop.ti, rig.inputs["temp"].place.wire) == (3, 2, 120, 6)


def test_a_mistake_names_the_layer_that_holds_it(tmp_path):
    path = oven(tmp_path, "inputs.temp.a = 1")
    (tmp_path / "oven.toml").write_text(OVEN.replace("kp =", "b = 1\nkp ="))
    assert [message.split(",")[0] for message in mistakes(path, "outputs.heat.c=1")] == [
        "rig.toml",
        "--set",
        "oven.toml",
    ]


def test_another_kind_inherits_no_settings(tmp_path):
    changes = 'blocks.loop = { kind = "on_off", pv = "temp", sp = "target", hysteresis = 2 }'
    assert Rig.load(oven(tmp_path, changes)).circuit.blocks["loop"].block.hysteresis == 2


def test_a_path_is_relative_to_the_file_that_names_it(tmp_path):
    (base := tmp_path / "base").mkdir()
    (base / "mine.py").write_text("from hil import Block\nclass Settings(Block): ...\ndef step(b, dt): b.out = 1")
    oven(base, 'blocks.mine.kind = "mine.py"')
    (tmp_path / "rig.toml").write_text('extends = "base/rig.toml"')
    assert str(base / "mine.py") in Rig.load(tmp_path / "rig.toml").source.files


def test_a_file_as_windows_saves_it_and_people_type_it_is_the_same_rig(tmp_path):
    (tmp_path / "clean.toml").write_text(OVEN)
    typed = (
        OVEN.replace('"int16"', '"INT16"')
        .replace('"pid"', '"PID"')
        .replace("100 ms", "100MS")
        .replace("modbus", "Modbus")
    )
    (tmp_path / "typed.toml").write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    assert repr(Rig.load(tmp_path / "typed.toml").program.values) == repr(
        Rig.load(tmp_path / "clean.toml").program.values
    )


def test_names_may_be_in_any_script(tmp_path):
    (tmp_path / "rig.toml").write_text(
        OVEN.replace("setpoints.target", 'setpoints."温度µ"').replace('"target"', '"温度µ"')
    )
    assert "温度µ" in Rig.load(tmp_path / "rig.toml").program.columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OVEN.encode("cp1252"), "not UTF-8"),
        (OVEN.encode("utf-16"), "not UTF-8"),
        (OVEN.replace("0.01", "0,01").encode(), "scale = 0,01"),
        (b'extends = "rig.toml"', "extending itself"),
        (b'extends = "gone.toml"', "No such file"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested too deeply"),
        (b"", "[rig] name: missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "rig.toml").write_bytes(content)
    assert message in mistakes(tmp_path / "rig.toml")[0]


@pytest.mark.parametrize("line", ["[inputs.температура]", "setpoints.Höhe.value = 1"])
def test_a_name_in_another_script_is_told_to_take_quotes(line, tmp_path):
    assert "goes in quotes" in mistakes(oven(tmp_path, line))[-1]
