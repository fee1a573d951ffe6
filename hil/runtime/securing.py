"""Getting safe values confirmed (safety rule 5), by a scan that is ending or by the supervisor after it."""

import asyncio
from array import array
from collections.abc import Collection, Mapping, Sequence

from drivers.tags import Image
from hil.rig.equipment import Equipment
from hil.rig.station import Harness
from hil.runtime.link import Link
from hil.runtime.writer import Duty

LOOK_EVERY = 0.02


async def secured(links: Sequence[Link], group: str) -> list[str]:
    """Wait until a group's safe values have settled, or its devices' time is up. Returns what is unconfirmed."""
    links = [link for link in links if link.duties.get(group) is Duty.SAFE]
    await asyncio.gather(*(_settled(link, group) for link in links if link.writer.unconfirmed(group, settled=True)))
    return [text for link in links if (text := link.writer.unconfirmed(group))]


async def _settled(link: Link, group: str) -> None:
    now, station = asyncio.get_running_loop().time, link.station
    # A device that is not ours yet may first need watching for a watchdog time.
    end = now() + station.patience + station.watchdog * (not (link.claimed or link.was_ours))
    # A stream confirms nothing before its next frame, and a slow one must not be flooded meanwhile.
    pause = max(LOOK_EVERY, 1.1 * station.period) if station.device.streams else LOOK_EVERY
    while link.writer.unconfirmed(group, settled=True) and now() < end:
        ended, _ = await asyncio.wait([link.cycle_end()], timeout=pause)
        if not ended:
            link.hurry()


async def left_alone(links: Sequence[Link], group: str) -> None:
    """Wait for the end of a repeat of the safe values that began before the group's duty ended (safety rule 1)."""
    while any(link.writer.securing == group and link.duties[group] is not Duty.SAFE for link in links):  # noqa: ASYNC110
        await asyncio.sleep(LOOK_EVERY)


async def rescue(
    equipment: Equipment, groups: Collection[str] | None, ours: Collection[str], urls: Mapping[str, str]
) -> list[str]:
    """Write safe values with no scan, and so with nothing compiled. Returns what is unconfirmed.

    `groups` is None for all of them. `ours` are the devices that a scan of this run had claimed.
    """
    links = []
    for name, station in equipment.stations.items():
        tags = [tag for tag in station.outputs if groups is None or tag.keys.group in groups]
        harness = Harness.of(station, {}, {}, {tag.name: slot for slot, tag in enumerate(tags)})
        raw = array("d", [tag.limits.safe_raw for tag in tags])
        if tags:
            links.append(Link(station, harness, Image(memoryview(raw)), urls.get(name)))
    tasks = [asyncio.create_task(link.run()) for link in links]
    for link in links:
        if link.name in ours:
            link.inherit()
        for group in link.duties:
            link.assign(group, Duty.SAFE)
    try:
        found = await asyncio.gather(*(secured(links, group) for group in {g for link in links for g in link.duties}))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return [text for texts in found for text in texts]
