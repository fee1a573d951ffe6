import pytest

from hil.errors import Failure
from hil.formats import saved_in


def test_a_file_that_is_not_there_is_none_and_an_earlier_format_is_read(tmp_path):
    (tmp_path / "old.json").write_text('{"format": 1, "kept": 5}')
    with saved_in(tmp_path / "none.json", 2, "") as missing, saved_in(tmp_path / "old.json", 2, "") as old:
        assert (missing, old["kept"]) == (None, 5)


@pytest.mark.parametrize("text", ["", "null", "{}", "[1]", '{"format": 1', '{"format": 1}', '{"format": 2, "kept": 5}'])
def test_a_damaged_or_newer_file_is_refused_with_what_to_do(tmp_path, text):
    (path := tmp_path / "kept.json").write_text(text)
    with pytest.raises(Failure, match=r"kept\.json cannot be read: .*Move it"), saved_in(path, 1, "Move it.") as saved:
        print(saved["kept"])
