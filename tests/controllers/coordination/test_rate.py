import pytest

from controllers.coordination.rate import parse_rate


@pytest.mark.parametrize("text", ["150 °C/h", "150/h", "2.5 / min", "150 degC per hour", "2.5K/min", " 150 C/hr "])
def test_a_rate_is_read_as_people_write_it(text):
    assert parse_rate(text) == pytest.approx(150 / 3600)
    assert parse_rate(text).misfit("°C") is None
