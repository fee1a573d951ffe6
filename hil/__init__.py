"""hil: hardware-in-the-loop controller deployment.

The names here are what a user's own block, plant, test or script is written against. They load on first use, so
`import hil` is quick and never touches a `controllers` or `drivers` package of the user's.
"""

import importlib
from typing import Any

_HOMES = {
    "controllers.execution.block": (
        "Block Duration Fields File Fixed Input Learned Memory Period Results Span State clip "
        "FREE SLOWED LIMITED OVERRIDDEN OFF"
    ),
    "plant_emulators.plant": "Instrument Plant",
    "hil.api.client": "Client",
    "hil.errors": "Failure Mistake",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'hil' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOME_OF[name]), name)
