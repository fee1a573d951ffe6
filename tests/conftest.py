import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["HIL_CHECK_BOUNDS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    # With these, a command that names no data folder would steer the developer's own rig.
    for name in ("HIL_URL", "HIL_TOKEN"):
        monkeypatch.delenv(name, raising=False)
