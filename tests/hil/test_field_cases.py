"""Values that go wrong in the field, through a whole rig and a real socket."""

import math
import struct

import numpy as np
import pytest

from tests.support.command import Running, hil_json, until
from tests.support.records import recorded
from tests.support.rigs import oven
from tests.support.watched_plc import HEAT, WatchedPlc


def test_invalid_codes_and_far_addresses_are_read_as_their_manuals_mean_them(tmp_path):
    tags = {"a": "40110", "b": "415001", "c": "holding:15001"}
    text = "".join(f'inputs.{n} = {{ address = "{a}", type = "int16", invalid = [0x8000] }}\n' for n, a in tags.items())
    with WatchedPlc() as plc:
        plc.holding.update({109: 0x0035, 15000: 0x0038, 15001: 0x8000})
        inputs = hil_json("read", oven(tmp_path, f'devices.plc.url = "{plc.url}"\n{text}'), status=1)["inputs"]
    assert [inputs[name]["value"] for name in tags] == [53, 56, None]


def test_a_write_is_rounded_and_a_nan_between_readings_leaves_the_integral_alone(tmp_path):
    changes = """
        inputs.temp = { type = "float32", scale = 1, invalid = [] }
        blocks.loop.sp = 20
        outputs.trim = { address = "40003", type = "int16", scale = 0.1, range = [-9, 9], safe = 0, source = 2.3 }
    """
    with WatchedPlc(heat=3000) as plc:
        readings = [20.0] * 4 + [math.nan]

        def answer(pdu):
            return pdu[0] == 4 and b"\x04\x04" + struct.pack(">f", readings.pop(0) if readings else 20.0)

        plc.before = answer
        rig = oven(tmp_path, f'devices.plc = {{ url = "{plc.url}", grace = "1 min" }}\n{changes}')
        with Running(rig, tmp_path / "data", "--arm") as run:
            until(lambda: plc.written(2).count(23) > 1, "the trim")
            readings.append(math.nan)
            plc.sees_requests(25)
            held = plc.written(HEAT)
            run.stop()
        assert (set(held), max(plc.written(2))) == ({3000}, 23)
    signals = recorded(run.data)
    assert np.isnan(signals["temp"][signals["armed"] == 1]).any()
    assert signals["loop"][-1] == pytest.approx(30)
