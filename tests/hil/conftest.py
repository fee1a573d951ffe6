import pytest

from tests.support.watched_plc import WatchedPlc


@pytest.fixture
def plc():
    """At 100 °C, with something else holding the heater at 30 %."""
    with WatchedPlc(temp=1000, heat=3000) as plc:
        yield plc
