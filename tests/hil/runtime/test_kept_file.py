import json

import pytest

from hil.errors import Failure
from hil.runtime.kept_file import KeptFile


def test_what_another_rig_file_has_no_place_for_stays(tmp_path):
    KeptFile(tmp_path).save({"setpoints": {}, "learned": {"a": 1}, "desks": {}})
    KeptFile(tmp_path).save({"setpoints": {}, "learned": {"b": 2}, "desks": {}})
    assert KeptFile(tmp_path).kept["learned"] == {"a": 1, "b": 2}


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"format": 2})])
def test_a_file_that_cannot_be_read_is_named_and_left(tmp_path, text):
    (tmp_path / "kept.json").write_text(text)
    with pytest.raises(Failure, match=r"kept\.json cannot be read"):
        KeptFile(tmp_path)
    assert (tmp_path / "kept.json").read_text() == text
