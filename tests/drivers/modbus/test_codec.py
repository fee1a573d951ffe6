import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.modbus.address import Register, Table, parse_address
from drivers.modbus.tcp import Settings
from drivers.modbus.unit import Tag
from drivers.tags import FORMATS, Point

ORDERS = st.sampled_from(["ABCD", "CDAB", "BADC", "DCBA"])


@pytest.mark.parametrize(
    ("text", "table", "wire"),
    [
        ("40110", Table.HOLDING, 109),
        ("415001", Table.HOLDING, 15000),
        ("465536", Table.HOLDING, 65535),
        ("30001", Table.INPUT, 0),
        ("00006", Table.COIL, 5),
        ("100006", Table.DISCRETE, 5),
        (" Input: 0x2000", Table.INPUT, 8192),
        ("coil:05", Table.COIL, 5),
    ],
)
def test_both_spellings_of_an_address(text, table, wire):
    assert parse_address(text) == (table, wire)


def test_messages_show_both_spellings():
    assert Table.HOLDING.spell(15000) == "415001 (holding:15000)"


@pytest.mark.parametrize(
    "text", [40001, 5, "5", "4001", "40000", "20001", "465537", "holding:65536", "holding:-1", "４０００１"]
)
def test_an_ambiguous_or_impossible_address_is_refused(text):
    with pytest.raises(ValueError, match=r"Write|first address|last wire"):
        parse_address(text)


@given(st.text() | st.text("01349:xholding ") | st.integers())
def test_any_text_is_an_address_or_a_clear_error(text):
    try:
        assert 0 <= parse_address(text)[1] <= 0xFFFF
    except ValueError as error:
        assert str(error).endswith(".")


@given(st.sampled_from([form for form in FORMATS.values() if form.name != "bool"]), ORDERS, st.data())
def test_the_letters_of_an_order_say_where_each_byte_goes(form, order, data):
    whole = st.integers(int(form.lowest), int(form.highest))
    number = data.draw(whole if form.whole else st.floats(allow_nan=False, width=8 * form.size))
    big = struct.pack(f">{form.code}", number)
    words = [big[i : i + 2][:: -1 if order in ("BADC", "DCBA") else 1] for i in range(0, len(big), 2)]
    wire = b"".join(reversed(words) if order in ("CDAB", "DCBA") else words)
    register = Register(Table.HOLDING, 0, form, order)
    assert register.encode(float(number)) == wire
    assert register.decode(wire) == number


def points(*addresses, **device):
    settings = Settings(url="modbus-tcp://127.0.0.1", **device)
    tags = [Tag(address=a, type=t) for a, t in (x if isinstance(x, tuple) else (x, None) for x in addresses)]
    return settings, [Point("", settings.place(tag, False), slot) for slot, tag in enumerate(tags)]


@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(list(FORMATS))), max_size=80), st.integers(0, 20))
def test_merged_reads_cover_each_tag_whole_within_the_limits(tags, gap):
    settings, wanted = points(*((f"holding:{wire}", name) for wire, name in tags), max_gap=gap)
    reads = settings.reads(wanted)
    assert sorted(point.slot for read in reads for point in read.points) == list(range(len(tags)))
    for read in reads:
        used = sorted({p.place.wire + i for p in read.points for i in range(p.place.count)})
        assert (used[0], used[-1]) == (read.start, read.start + read.count - 1)
        assert read.count <= 125
        assert all(after - before <= gap + 1 for before, after in zip(used, used[1:], strict=False))  # noqa: RUF007


def test_neighbours_share_a_request_and_tables_do_not():
    settings, wanted = points(("40001", "float32"), ("40003", "int16"), ("30004", "int16"), "00001", "00002")
    assert [(read.function, read.start, read.count) for read in settings.reads(wanted)] == [
        (1, 0, 2),
        (4, 3, 1),
        (3, 0, 3),
    ]
