from hypothesis import given
from hypothesis import strategies as st

from plant_emulators.modbus.tables import Tables


@given(
    st.binary(min_size=1, max_size=30)
    | st.builds(
        bytes.__add__, st.sampled_from([b"\x01", b"\x03", b"\x05", b"\x0f", b"\x10", b"\x16"]), st.binary(max_size=12)
    )
)
def test_the_virtual_plc_answers_any_request_with_its_function_or_an_exception(pdu):
    tables = Tables()
    tables.on_write = lambda: None
    reply = tables.answer(pdu)
    assert reply[0] & 0x7F == pdu[0] & 0x7F
    assert len(reply) <= 253
