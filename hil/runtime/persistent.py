"""An output that the device keeps in EEPROM, which wears out, so it is written only when it has to be."""

import math

from drivers.device import DeviceError, LinkError
from hil.runtime.cell import Cell


class Persistent:
    """The limiter bounds how often the value changes. This bounds how often one value is sent again."""

    def __init__(self, cell: Cell, slot: int, every: float) -> None:
        self.cell, self.slot, self._every = cell, slot, every
        self._sent, self._sent_at = math.nan, -math.inf
        self._stored = math.nan
        """What the device showed after that write. It may have rounded or clamped it."""
        self.in_doubt = False
        """The link was lost since that write, so the device may have restarted."""

    async def keep(self, values: "memoryview[float]", safe: bool, now: float) -> None:
        held = await self._held()
        self._stored = held if math.isnan(self._stored) else self._stored
        if (wanted := await self.cell.as_stored(values[self.slot])) == held:
            return
        if wanted == self._sent:
            undone = safe and held != self._stored
            if (math.isnan(held) and not self.in_doubt) or (now - self._sent_at < self._every and not undone):
                return
        self._sent = self._stored = math.nan
        await self.cell.write(wanted)
        self._sent, self._sent_at, self.in_doubt = wanted, now, False
        # At once, or whatever overwrote it meanwhile would pass for the device's own rounding.
        self._stored = await self._held()

    def forget(self) -> None:
        """Something else may have written to it since we did."""
        self._sent = math.nan

    async def _held(self) -> float:
        try:
            return await self.cell.read() if self.cell.errand.place.can_be_read_back else math.nan
        except LinkError:
            raise
        except DeviceError:
            return math.nan
