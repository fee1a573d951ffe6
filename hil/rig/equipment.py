"""Reads a rig's devices and tags. This much is enough to read a rig, or to make it safe."""

import difflib
from collections.abc import Hashable
from functools import partial

from controllers.execution.expressions.syntax import nearest
from controllers.execution.safety import limiter
from controllers.execution.safety.scaling import to_value
from drivers.device import Device, SettingError
from drivers.protocols import SCHEMES, device_model, scheme_of
from drivers.tags import Format, Place
from hil.rig.buses import check_buses
from hil.rig.habits import read_habits
from hil.rig.profiled import lay_profiles
from hil.rig.review import Review
from hil.rig.sections import NONE, DeviceSection, InputSection, OutputSection, RigSection, TagSection
from hil.rig.source import Table, Where
from hil.rig.station import LEAST_PATIENCE, InputTag, OutputTag, Station, storage_of
from hil.rig.timing import check_clock, timing_of


def _raw_limits(limits: limiter.Settings, form: Format) -> tuple[float, float, float]:
    stored = limits.model_copy(update={"storage": storage_of(form)})
    return *stored.raw_span, stored.safe_raw


class Equipment:
    """What could not be read is noted in the review and left out."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self.header = review.read(RigSection, ("rig",), review.tables.get("rig", {}))
        self.name = self.header.name if self.header else ""
        self.period = self.header.period if self.header else 1.0
        self.stations: dict[str, Station] = {}
        self.inputs: dict[str, InputTag] = {}
        self.outputs: dict[str, OutputTag] = {}
        self._devices: dict[str, Device | None] = {}
        self._named: dict[Hashable, str] = {}
        self._written: dict[Hashable, str] = {}
        self.cautions = lay_profiles(review)
        for entry in review.entries("devices"):
            self._add_device(*entry)
        for entry in review.entries("inputs"):
            self._add_input(*entry)
        for entry in review.entries("outputs"):
            self._add_output(*entry)
        if self.header and self.header.clock is not None:
            check_clock(self.header.clock, self._devices, review)
        if not review.mistakes:
            self._check_together()

    @property
    def patience(self) -> float:
        """How long a process may be silent before it counts as hung."""
        stations = [s for s in self.stations.values() if s.outputs] or self.stations.values()
        return min((station.patience for station in stations), default=LEAST_PATIENCE)

    def _check_together(self) -> None:
        for name, station in self.stations.items():
            places = {tag.name: tag.place for tags in (station.inputs, station.outputs) for tag in tags}
            for error in station.device.mistakes_among(places, {tag.name: tag.keys.group for tag in station.outputs}):
                self._review.note(("devices", name), error.key or None, str(error))
            if station.habits.request and len({tag.keys.group for tag in station.outputs}) > 1:
                self._review.note(("devices", name), "handover", "it hands over all outputs at once. Use one group.")
            if station.is_clock and not station.inputs:
                self._review.note(("rig",), "clock", f"{name} has no input. Add one that its stream names.")
        if not self._review.mistakes:
            check_buses(self.stations.values(), self.period, self._review)

    def _add_device(self, name: str, where: Where, table: Table) -> None:
        review, self._devices[name] = self._review, None
        url = table.get("url")
        if not isinstance(url, str) or scheme_of(url) not in SCHEMES:
            starts = ", ".join(f"{scheme}://" for scheme in SCHEMES)
            typo = difflib.get_close_matches("url", [key for key in table if key != "url"], n=1)
            found = f"missing{f' (there is {typo[0]!r})' if typo else ''}" if url is None else f"{url!r} is unknown"
            review.note(where, "url", f"{found}. It starts with one of {starts}")
            review.read_own(DeviceSection, where, table)
            return
        model = device_model(scheme_of(url))
        keys = review.read(DeviceSection, where, table, beside=model.model_fields)
        device = review.read_own(model, where, table)
        if device is None and not model.places_tags_itself:
            # Tags can still be checked when only the device's other keys are wrong.
            device = review.read_own(model, where, {"url": url})
        for error in (mistakes := list(device.mistakes() if device else ())):
            review.note(where, error.key, str(error))
        if device is None or mistakes:
            return
        if (twin := self._named.setdefault(device.key, name)) != name:
            review.note(where, "url", f"this is the same device as [devices.{twin}]. Give all its tags to one.")
        self._devices[name] = device
        fallback = DeviceSection(heartbeat=NONE) if keys is None else keys
        timing = timing_of(name, device, fallback, self.header, review)
        is_clock = self.header is not None and self.header.clock == name
        station = self.stations[name] = Station(name, device, fallback, *timing, is_clock=is_clock)
        if keys and keys.heartbeat is not None and str(keys.heartbeat).lower() != NONE and not station.watches_commands:
            try:
                station.heartbeat = device.heartbeat_place(keys.heartbeat)
                self._claim(station, station.heartbeat, f"the heartbeat of [devices.{name}]")
            except ValueError as error:
                review.note(where, "heartbeat", str(error))
        station.habits = read_habits(review, where, device, fallback)
        if station.habits.request and (other := self._claim(station, station.habits.request, "the handover")):
            review.note(where, "handover", f"its request is also {other}. Give each its own address.")

    def _located(
        self, where: Where, table: Table, model: type[TagSection], writing: bool
    ) -> tuple[Station, Place] | None:
        review = self._review
        name = table.get("device", next(iter(self._devices)) if len(self._devices) == 1 else None)
        if not isinstance(name, str) or name not in self._devices:
            found = "missing" if name is None else f"there is no [devices.{name}]"
            review.note(where, "device", f"{found}. {nearest(str(name or ''), self._devices)}")
            return None
        if (device := self._devices[name]) is None or "point" in table:
            return None
        keys = review.read(device.tag_keys, where, table, beside=model.model_fields)
        try:
            return (self.stations[name], device.named_place(where[-1], keys, writing)) if keys else None
        except SettingError as error:
            review.note(where, error.key, str(error))
            return None

    def _add_input(self, name: str, where: Where, table: Table) -> None:
        located = self._located(where, table, InputSection, writing=False)
        keys = self._review.read_own(InputSection, where, table)
        if not (keys and located):
            return
        station, place = located
        for first, last in keys.invalid:
            if not place.format.numbers_for(first, last):
                self._review.note(where, "invalid", f"the type {place.format.name} cannot hold {first:g}.")
            elif place.format.whole and (fraction := next((code for code in (first, last) if code % 1 > 0), None)):
                advice = "Write the raw number that the device sends, before scale and offset."
                self._review.note(where, "invalid", f"the type {place.format.name} cannot hold {fraction:g}. {advice}")
        self.inputs[name] = InputTag(name, keys, station, place.as_input(keys.invalid))
        station.inputs.append(self.inputs[name])

    def _add_output(self, name: str, where: Where, table: Table) -> None:
        review = self._review
        located = self._located(where, table, OutputSection, writing=True)
        keys = review.read_own(OutputSection, where, table)
        is_bool = located is not None and located[1].format.name == "bool"
        span = keys and (keys.range or ((0.0, 1.0) if is_bool else None))
        if located and not is_bool and "range" not in table:
            review.note(where, "range", "missing. Write the lowest and highest value, such as [0, 100].")
        if keys and span and not span[0] <= keys.safe <= span[1]:
            review.note(where, "safe", f"{keys.safe:g} is outside the range [{span[0]:g}, {span[1]:g}].")
        if not located:
            return
        station, place = located
        if other := self._claim(station, place, f"[outputs.{name}]"):
            review.note(where, None, f"{place} is also written by {other}. Give each its own address.")
        if station.keys.heartbeat is None:
            watched = (
                'Write heartbeat = "command" if it stops by itself when commands cease'
                if station.device.can_watch_commands
                else "Name the register that it watches"
            )
            review.note(
                ("devices", station.name),
                "heartbeat",
                "missing. If this computer or the link dies, only a watchdog in the device can make its outputs "
                f'safe. {watched}, or write heartbeat = "none" to go without.',
            )
        if not (keys and span):
            return
        at_once = is_bool or keys.persistent or (self.header is not None and self.header.clock is not None)
        if "write_every" in table and not keys.persistent:
            review.note(where, "write_every", "it applies only with persistent = true.")
        if place.decimals:
            keys = keys.model_copy(update={"scale": keys.scale / 10**place.decimals})
        limits = limiter.Settings(
            low=span[0],
            high=span[1],
            safe=keys.safe,
            scale=keys.scale,
            offset=keys.offset,
            storage=storage_of(place.format),
            rate=keys.rate,
            transfer=keys.transfer if keys.transfer is not None else 0.0 if at_once else 10 * station.period,
            dwell=keys.write_every * keys.persistent,
        )
        self._check_fit(where, limits, place.format)
        self.outputs[name] = OutputTag(name, keys, station, place.as_output(partial(_raw_limits, limits)), limits)
        station.outputs.append(self.outputs[name])

    def _check_fit(self, where: Where, limits: limiter.Settings, form: Format) -> None:
        lowest, highest = limits.raw_span
        span = f"[{limits.low:g}, {limits.high:g}]"
        if lowest < form.lowest or highest > form.highest:
            ends = sorted(to_value(raw, limits.scale, limits.offset) for raw in (form.lowest, form.highest))
            self._review.note(
                where,
                "range",
                f"{span} does not fit a {form.name} at scale {limits.scale:g}, which holds {ends[0]:g} to "
                f"{ends[1]:g}. Change the range, the scale or the type.",
            )
        elif lowest >= highest:
            self._review.note(where, "scale", f"{limits.scale:g} is too coarse: {span} has no two steps in it.")

    def _claim(self, station: Station, place: Place, writer: str) -> str | None:
        """Note who writes a place, and return whoever did so already."""
        others = {self._written.setdefault((station.name, cell), writer) for cell in place.cells}
        return min(others - {writer}, default=None)
