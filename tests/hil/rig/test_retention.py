import pytest

from hil.rig.retention import parse_retention


def test_keep_is_an_age_a_size_or_both():
    assert parse_retention(["90 d", "1.5 GB"]) == (90 * 86400, 1.5e9)


@pytest.mark.parametrize("wrong", [90, "90", "1 s", "0 GB", "-1 GB", "20 Gbit", [], ["1 d", "2 d"], True])
def test_anything_else_is_refused(wrong):
    with pytest.raises(ValueError, match='such as "90 d"'):
        parse_retention(wrong)
