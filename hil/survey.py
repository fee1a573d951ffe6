"""What a rig will ask of its devices, and one reading of its inputs. Nothing here writes or compiles."""

import asyncio
import math
from array import array
from types import SimpleNamespace
from typing import Any

import numpy as np

from controllers.execution.safety import reading
from drivers.device import LinkError
from drivers.tags import Image, Point
from hil.diagnosis import why_bad
from hil.rig.assembly import Assembly
from hil.rig.requests import Requests
from hil.rig.rig import Rig
from hil.rig.station import Station
from hil.rig.vouching import why_unvouched


def describe(assembly: Assembly, station: Station) -> dict[str, Any]:
    return {
        "url": station.device.url,
        **{key: getattr(station, key) for key in ("period", "timeout", "grace", "watchdog")},
        "heartbeat": station.heartbeat and str(station.heartbeat),
        "inputs": {tag.name: str(tag.place) for tag in station.inputs},
        "outputs": {tag.name: str(tag.place) for tag in station.outputs},
        "requests": [
            {"request": str(request), "when": when, "tags": [point.name for point in request.points]}
            for when, requests in Requests(station, assembly.harness(station)).listed()
            for request in requests
        ],
    }


def read_once(rig: Rig) -> dict[str, dict[str, Any]]:
    """Each input's value, or None, with "good" or the reason as its quality."""
    image = Image(memoryview(array("d", rig.program.values)))

    async def read_all() -> None:
        await asyncio.gather(*(_read(rig, s, image) for s in rig.equipment.stations.values() if s.inputs))

    asyncio.run(read_all())
    values = np.asarray(image.values)
    found: dict[str, dict[str, Any]] = {}
    for name, placed in rig.readings.items():
        # The scan's own step, as plain Python: one reading is not worth loading the compiler.
        fields = {key: values[f.slot : f.slots.stop].reshape(f.shape)[()] for key, f in placed.fields.items()}
        with np.errstate(all="ignore"):
            reading.step(b := SimpleNamespace(**fields), rig.period)
        tag, good = rig.inputs[name], b.quality == reading.GOOD
        found[name] = {
            "value": float(b.out) if good else None,
            "quality": "good" if good else why_bad(tag, b.quality, b.raw, image.faults.get(placed["raw"])),
            "unit": tag.keys.unit,
            "raw": float(b.raw) if math.isfinite(b.raw) else None,
        }
    for name, entry in found.items():
        if entry["value"] is not None and (why := why_unvouched(name, rig.inputs, lambda n: found[n]["value"])):
            entry |= {"value": None, "quality": why}
    return found


async def _read(rig: Rig, station: Station, image: Image) -> None:
    points = [Point(tag.name, tag.place, rig.readings[tag.name]["raw"]) for tag in station.inputs]
    driver = station.device.driver(max(station.timeout, 1.0))
    try:
        await driver.connect()
        await driver.read(station.device.reads(points), image)
    except LinkError as error:
        image.fail([point for point in points if math.isnan(image.values[point.slot])], str(error))
    finally:
        driver.close()
        await asyncio.sleep(0)
