"""One place in a device that is read or written on its own, outside the scan's image."""

import math
from array import array

from drivers.device import DeviceError, Driver
from drivers.tags import Image
from hil.rig.requests import Errand


class Cell:
    def __init__(self, errand: Errand, driver: Driver) -> None:
        self.errand, self._driver = errand, driver
        self._image = Image(memoryview(array("d", [math.nan])))

    async def read(self) -> float:
        """Raises DeviceError if the device gives no number."""
        await self._driver.read(self.errand.reads, self._image)
        if math.isnan(raw := self._image.values[0]):
            raise DeviceError(f"{self.errand.name}: {self._image.faults.get(0, 'not a finite number')}")
        return raw

    async def as_stored(self, raw: float) -> float:
        return await self._driver.as_stored(self.errand.writes, raw)

    async def write(self, raw: float) -> None:
        self._image.values[0] = raw
        try:
            await self._driver.write(self.errand.writes, self._image)
        except DeviceError as error:
            raise type(error)(f"{self.errand.name}: {error}") from None
