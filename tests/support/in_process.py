"""The `hil` command in the test's own process, which saves a start for each call."""

import contextlib
import io
import json

from hil.cli.main import app


def command(*arguments):
    """Its JSON. A refusal is raised."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = app([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(printed.getvalue()) | {"status": status or 0}
