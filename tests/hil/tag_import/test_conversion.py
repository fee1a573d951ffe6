import csv
import io
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.tag_import.conversion import convert
from hil.tag_import.exports import read_export
from hil.tag_import.names import signal_names
from tests.support.rigs import Simulated, scenario_file

SAMPLES = Path(__file__).with_name("samples")
KEPWARE = (SAMPLES / "kepware.csv").read_text().splitlines()[0] + "\n"
CLICK = "Address,Data Type,Modbus Address,Function Code,Nickname\n"


def imported(folder, text, wire=None, **options):
    """The result, and the rig that it is."""
    (folder / "export.csv").write_text(text, encoding="utf-8", newline="")
    done = convert(read_export(folder / "export.csv", wire), **options)
    (folder / "rig.toml").write_text(done.text, encoding="utf-8")
    return done, Rig.load(folder / "rig.toml")


def places(rig):
    return {name: str(tag.place) for name, tag in rig.inputs.items()}


def test_click_coils_get_their_zero_back_and_its_words_are_low_first(tmp_path):
    assert places(imported(tmp_path, (SAMPLES / "click.csv").read_text())[1]) == {
        "Door_shut": "10001 (discrete:0) bool",
        "Fan": "08193 (coil:8192) bool",
        "Auto": "016385 (coil:16384) bool",
        "Step": "40001 (holding:0) int16",
        "DS2": "40002 (holding:1) int16",
        "Firings": "416385 (holding:16384) int32 CDAB",
        "Alarms": "424577 (holding:24576) uint16",
        "TT_101": "428673 (holding:28672) float32 CDAB",
    }


@pytest.mark.parametrize(
    ("row", "place"),
    [
        ('C1,BIT,4000h,"FC=01,05,15"', "016385 (coil:16384) bool"),
        ("X101,BIT,0020h,FC=02", "10033 (discrete:32) bool"),
        ("X001,BIT,10001,FC=02", "10001 (discrete:0) bool"),
        ('DF1,FLOAT,7000h,"FC=03,06,16"', "428673 (holding:28672) float32 CDAB"),
        ("SD1,INT,F000h,FC=04", "361441 (input:61440) int16"),
    ],
)
def test_the_function_code_decides_the_table_of_a_short_click_address(tmp_path, row, place):
    assert places(imported(tmp_path, f"## {CLICK}{row},x\n")[1]) == {"x": place}


def test_a_plain_list_keeps_each_of_its_keys(tmp_path):
    done, _ = imported(tmp_path, (SAMPLES / "plain.csv").read_text())
    assert tomllib.loads(done.text)["inputs"] == {
        "temp": {"address": "30001", "type": "int16", "scale": 0.1, "range": [-50, 1400]}
        | {"unit": "°C", "description": "Chamber"},
        "pressure": {"address": "input:1", "type": "uint16", "scale": 0.25, "offset": -12.5, "unit": "Pa"},
        "flow": {"address": "40001", "type": "float32", "order": "CDAB", "unit": "m³/h", "description": "Air"},
        "door": {"address": "40005", "bit": 3, "description": "Door open"},
        "fan": {"address": "coil:0"},
    }


def test_a_list_from_a_european_spreadsheet_gives_the_same_tags(tmp_path):
    text = "\ufeffKiln 2\r\n\r\nNAME;ADDRESS;TYPE;SCALE\r\ntemp;30001;INT16;0,1\r\n;;;\r\n"
    assert imported(tmp_path, text)[1].inputs["temp"].keys.scale == 0.1


@pytest.mark.parametrize(("fraction", "flow"), [(0.25, 500), (1, 900), (-0.01, 100)])
def test_square_root_scaling_becomes_a_block(tmp_path, fraction, flow):
    imported(tmp_path, KEPWARE + "flow,300001,Word,1,RO,100,Square Root,4000,20000,100,900,Double,0,0,,,0\n")
    scenario = scenario_file(tmp_path, "2 s", f"[override.inputs.flow_fraction]\nemulate = {fraction}")
    assert Simulated(scenario)["flow"][-1] == pytest.approx(flow)


def test_a_writable_tag_is_an_input_since_no_export_knows_a_safe_value(tmp_path):
    done, rig = imported(tmp_path, KEPWARE + "heat,400001,Word,1,R/W,100\ntemp,300001,Word,1,RO,100\n")
    assert list(rig.inputs) == ["heat", "temp"] and not rig.outputs
    assert "[inputs.heat]  # writable\n" in done.text and "[inputs.temp]\n" in done.text


def test_a_word_order_is_never_guessed(tmp_path):
    text = KEPWARE + "temp,300001,Word,1,RO,100\nflow,400001,Float,1,RO,100\n"
    with pytest.raises(Mistake, match=r"line 3: flow is a float32.*--order"):
        imported(tmp_path, text)
    assert places(imported(tmp_path, text, order="BADC")[1])["flow"].endswith("float32 BADC")
    assert list(imported(tmp_path, text, only=["TE*"])[1].inputs) == ["temp"]


def test_tags_for_a_device_that_exists_carry_their_own_order():
    tables = tomllib.loads(convert(read_export(SAMPLES / "click.csv"), only=["TT-*"], device="click").text)
    assert list(tables) == ["inputs"]
    assert tables["inputs"]["TT_101"].items() >= {"device": "click", "order": "CDAB"}.items()


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("400001,LLong,1,RO", "no type here for LLong"),
        ("400001,Byte,1,RO", "no type here for Byte"),
        ("400001 [4],Word,1,RO", "an array"),
        ("400001.16,Boolean,1,RO", "0 to 15"),
        ("400001.3,Word,1,RO", "names a bit"),
        ("465537,Word,1,RO", "past the last"),
        ("400000,Word,1,RO", "counts from one"),
        ("DB1.DBW0,Word,1,RO", "OPC UA"),
        ("1,Boolean,1,R/W", "leading zeros"),
        ("16385,Boolean,1,R/W", "coil 016385"),
        ("10001,Word,1,RO", "a single bit"),
        ("400001,Word,1,RO,100,Linear,5,5,0,1", "each pair apart"),
        ("400001,Word,1,RO,100,Linear,0,1,0,", "Scaled High"),
        ("400001,Word,1,RO,100,Cubic,0,1,0,1", "Cubic"),
        (",Word,1,RO", "not a Modbus address"),
    ],
)
def test_a_row_that_cannot_be_a_tag_is_named_with_its_line_and_reason(tmp_path, row, reason):
    done, rig = imported(tmp_path, f"{KEPWARE}good,300001,Word,1,RO\nodd,{row}\n")
    assert list(rig.inputs) == ["good"]
    assert done.notes[-1].startswith("export.csv, line 3: odd is left out: ") and reason in done.notes[-1]
    assert f"# {done.notes[-1]}\n" in done.text


def test_a_scale_that_a_spreadsheet_could_not_work_out_is_not_taken_for_one(tmp_path):
    (path := tmp_path / "tags.csv").write_text("name,address,type,scale\na,30001,int16,#DIV/0!\nb,30002,int16,n/a\n")
    done = convert(read_export(path))
    assert done.names == [("b", "b")]
    assert "line 2: a is left out: scale is #DIV/0!, a spreadsheet's error" in done.text


def test_once_a_spreadsheet_has_dropped_zeros_no_coil_is_taken_for_a_discrete_input(tmp_path):
    done, _ = imported(tmp_path, "name,address,type\ntemp,30001,int\nfan,1,bool\nauto,16385,bool\n")
    assert [entry.name for entry in done.left_out] == ["fan", "auto"]


def test_bare_numbers_are_wire_addresses_only_when_told(tmp_path):
    text = "name,register,type\na,0,u16\nb,0x2000,s16\nc,40001,u16\n"
    assert list(imported(tmp_path, text)[1].inputs) == ["c"]
    assert [tag.place.wire for tag in imported(tmp_path, text, wire="holding")[1].inputs.values()] == [0, 0x2000, 40001]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Name;Path;Data Type;Logical Address\nTemp;Table;Real;%MD100\n", r"TIA Portal.*%MD100.*not Modbus.*OPC UA"),
        ("name,address,type\ntemp,%MD100,Real\n", r"%MD100 is not a Modbus address.*OPC UA"),
        ("Address,Data Type,Nickname\nDS1,INT,Step\n", "without the columns Modbus Address"),
        ("name,type\ntemp,int16\n", "needs a column 'address'"),
        ("name,address,type\n", "no tag that can be imported"),
        ("name,address,type,scale\na,30001,int16,tenth\n", "line 2, column scale: 'tenth' is not a number"),
        ("name,address,type,gain\na,30001,int16,10\n", "column Gain"),
        ("name,address,type,slave id\na,30001,int16,1\nb,30001,int16,2\n", "several devices"),
    ],
)
def test_a_file_that_cannot_be_imported_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(Mistake, match=cause):
        imported(tmp_path, text)


def test_a_point_zero_names_a_bit_only_on_a_boolean_in_a_register(tmp_path):
    text = "name,address,type\na,40001.0,int16\nb,40002.0,bool\nc,100001.0,bool\n"
    assert list(places(imported(tmp_path, text)[1]).values()) == [
        *("40001 (holding:0) int16", "40002 (holding:1) uint16 bit 0", "10001 (discrete:0) bool")
    ]


def test_columns_that_were_not_used_are_named(tmp_path):
    assert imported(tmp_path, "name,address,cable\nfan,00001,W7\n")[0].notes[-1].endswith("not used: cable.")


def test_a_name_that_is_fit_is_kept_and_the_others_make_way():
    names = ["a.b", "a b", "a_b", "a_b_2", "a_b", "1st", "time", "if", "Öl (°C)", "µ", "μ", "?"]
    assert signal_names(names) == [
        *("a_b_3", "a_b_4", "a_b", "a_b_2", "a_b_5", "tag_1st", "tag_time", "tag_if", "Öl_C", "μ_2", "μ", "tag")
    ]


def test_ten_thousand_tags_of_one_name_all_arrive(tmp_path):
    rows = "".join(f"Zone.Temp,{400001 + i},Short,1,RO\n" for i in range(10_000))
    assert len({tag.place.wire for tag in imported(tmp_path, KEPWARE + rows)[1].inputs.values()}) == 10_000


@settings(max_examples=60)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=12), min_size=1, max_size=5))
def test_any_names_and_descriptions_stay_text(tmp_path, texts):
    file = io.StringIO()
    rows = [("00001", text, text) for text in (*texts, 'x"\n[outputs.heat]\\')]
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("address", "name", "description"), *rows])
    _, rig = imported(tmp_path, file.getvalue())
    assert [tag.keys.description for tag in rig.inputs.values()] == [row[2].strip() for row in rows]
    assert not rig.outputs
