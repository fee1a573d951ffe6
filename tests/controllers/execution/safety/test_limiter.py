import math
import struct

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from controllers.execution.engine import Engine
from controllers.execution.program import Program
from controllers.execution.safety import limiter
from controllers.execution.safety.scaling import DOUBLE, SINGLE, WHOLE, to_raw

ANYTHING = st.floats() | st.floats(-200, 200)
SCANS = st.lists(st.tuples(ANYTHING, ANYTHING, st.sampled_from(["armed"] * 6 + ["tripped", None])), max_size=30)


@st.composite
def limiters(draw):
    low, safe, high = sorted(draw(st.tuples(*[st.floats(-1e4, 1e4)] * 3)))
    found = limiter.Settings(
        low=low,
        high=high,
        safe=safe,
        scale=draw(st.sampled_from([1, 0.1, 0.01, -0.3, 7, 100 / 27648])),
        offset=draw(st.floats(-300, 300)),
        storage=draw(st.sampled_from([WHOLE, SINGLE, DOUBLE])),
        rate=draw(st.none() | st.floats(0.01, 1e3)),
        transfer=draw(st.sampled_from([0.0, 1.0])),
    )
    assume(found.raw_span[0] < found.raw_span[1])
    return found


@given(limiters(), SCANS)
@settings(max_examples=400)
def test_no_input_whatever_gives_an_output_that_is_not_finite_and_in_range(keys, scans):
    program = Program(0.1)
    placed = program.add("scan", keys)
    engine = Engine(program)
    sequence, slots = engine.sequence("scan"), engine.slots
    margin = 1e-6 * abs(keys.scale) + 1e-9
    for source, present, state in scans:
        before = slots[placed["level"]]
        slots[placed["source"]], slots[placed["present"]] = source, present
        slots[placed["armed"]], slots[placed["tripped"]] = state == "armed", state == "tripped"
        sequence.run()
        raw = slots[placed["raw"]]
        assert keys.low <= slots[placed["value"]] <= keys.high
        assert keys.low - margin <= raw * keys.scale + keys.offset <= keys.high + margin
        assert (
            raw == {WHOLE: round(raw), SINGLE: struct.unpack("f", struct.pack("f", raw))[0], DOUBLE: raw}[keys.storage]
        )
        if state != "armed":
            assert raw == keys.safe_raw
        elif not math.isfinite(source):
            assert slots[placed["level"]] == before
        elif keys.rate:
            assert abs(slots[placed["level"]] - before) <= keys.rate * 0.1 + 1e-9


def test_encoding_rounds_and_never_wraps():
    assert to_raw(2.3, 0.1, 0, WHOLE, -32768, 32767) == 23
    assert to_raw(1e9, 0.1, 0, WHOLE, -32768, 32767) == 32767
    assert to_raw(-1, 0.1, 0, WHOLE, 0, 65535) == 0
