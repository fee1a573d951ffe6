"""The console's files, and what it asks about the version that runs."""

from functools import lru_cache
from pathlib import Path

from fastapi import HTTPException, Response

from hil import console
from hil.api.access import Json, Routes
from hil.api.door import Door
from hil.console.layout import layout_of
from hil.console.wiring import wiring_of

PAGE = Path(console.__file__).parent / "page"
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def routes(door: Door) -> list[Routes]:
    page, facts, status = Routes(None), Routes("viewer"), door.status
    # Read once, so that an upgrade on the disk cannot give this service the next one's page.
    files = {path.name: (path.read_bytes(), _MEDIA[path.suffix]) for path in PAGE.iterdir() if path.suffix in _MEDIA}
    layout, wiring = lru_cache(1)(layout_of), lru_cache(1)(wiring_of)

    @page.get("/console/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "the console has no such file")
        return Response(files[name][0], media_type=files[name][1])

    @page.get("/", include_in_schema=False)
    async def index() -> Response:
        return await page_file("index.html")

    @facts.get("/layout")
    async def read_layout() -> Response:
        """The ranges, descriptions and limits of the signals, and the picture. They change only with the version."""
        # The number is read first, since a swap changes it last.
        return Json({"run": status.run, "version": status.version and status.version["running"]} | layout(status.rig))

    @facts.get("/wiring")
    async def read_wiring() -> Response:
        """Each tag, setpoint, block, fact and interlock, with those that it reads."""
        return Json({"parts": wiring(status.rig)})

    return [page, facts]
