"""Adds a rig's emulated plants to its program, with a sensor for each input and an actuator for each output."""

import hashlib
from dataclasses import replace
from functools import cached_property

from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import nearest
from controllers.execution.program import Placed, Role
from controllers.execution.safety.scaling import to_raw
from drivers.tags import Point
from hil.rig.own_loops import OWN, Model, OwnLoops
from hil.rig.review import Review
from hil.rig.rig import EmulatedPlant, Rig
from hil.rig.station import InputTag, OutputTag, storage_of
from hil.rig.stopping import stop_slot
from plant_emulators import actuator, drive, preset, sensor
from plant_emulators.plant import Instrument
from plant_emulators.server import Flags, Served

SENSE = "sense"
"""The stage that turns the plants' true values into raw numbers."""
MOVE = "move"
"""The stage that moves the plants on by one period, under what the devices hold."""
_PRESET = "preset"


class Emulation:
    """Its slots lie in the same arena as the scan's, but only a wire, or a simulation's copy, joins them."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._program, self._review = rig, rig.program, Review(rig.source)
        self.sensors: dict[str, Placed] = {}
        self.actuators: dict[str, Placed] = {}
        self.movable: dict[str, int] = {}
        """What a scenario may move: the plants' driven signals, and inputs that meet no signal."""
        self.truths: dict[str, int] = {}
        """The slot of the true value that each input reads."""
        self.drives: dict[str, EmulatedPlant] = {}
        """The plant of each output that meets one."""
        self.units: dict[str, str] = {}
        self.notes: list[str] = []
        self._drivers: dict[int, str] = {}
        self._models = {device: self._place(device, plant) for device, plant in rig.plants.items()}
        self._review.conclude()
        for output in rig.outputs.values():
            self._actuate(output)
        for model in self._models.values():
            self._program.call(MOVE, model.placed, {})
        self._program.stages[MOVE] += self._program.stages.pop(_PRESET, [])
        needed = set(rig.circuit.sensors_of(n for tag in rig.outputs.values() for n in tag.keys.source.reads))
        written = {(tag.station.name, tag.place): name for name, tag in rig.outputs.items()}
        for name, tag in rig.inputs.items():
            self._sense(tag, name in needed, written.get((tag.station.name, tag.place)))
        own = OwnLoops(rig, self._review, self.sensors, self.actuators)
        for model in self._models.values():
            own.add(model, self._drivers)
        own.finish()
        self.remote = own.remote
        self._program.stages[MOVE][:0] = self._program.stages.pop(OWN, [])
        driven = {
            *self._drivers,
            *(m.signals.get(name) for m in self._models.values() for name in m.emulated.keys.loops),
        }
        self.movable = {name: slot for name, slot in self.movable.items() if slot not in driven}
        self._review.conclude()

    @cached_property
    def sensed(self) -> set[str]:
        """The inputs that a virtual PLC fills. The others read back what is written."""
        names = set[str]()
        for station in self._rig.equipment.stations.values():
            flags = station.heartbeat, station.habits.request, station.habits.granted
            written = {cell for p in (*flags, *(tag.place for tag in station.outputs)) if p for cell in p.cells}
            names.update(tag.name for tag in station.inputs if written.isdisjoint(tag.place.cells))
        return names

    def served(self) -> list[Served]:
        """Each device as its virtual PLC needs it."""
        devices = []
        for name, station in self._rig.equipment.stations.items():
            habits, inputs = station.habits, [tag for tag in station.inputs if tag.name in self.sensed]
            sensors = [Point(tag.name, tag.place, self.sensors[tag.name]["raw"]) for tag in inputs]
            actuators = [Point(tag.name, tag.place, self.actuators[tag.name]["raw"]) for tag in station.outputs]
            safe = [tag.limits.safe_raw for tag in station.outputs]
            served = Served(name, station.device, sensors, actuators, safe, station.heartbeat, station.watchdog)
            orders = [order.place for order in (*habits.on_arm, *habits.on_reconnect, *habits.on_disarm)]
            served = replace(served, orders=orders)
            if habits.request and habits.granted:
                served = replace(served, handover=Flags(habits.request, habits.granted, self.remote[name]))
            stop = stop_slot(self._rig, station, self.movable)
            devices.append(replace(served, watches_commands=station.watches_commands, stop=stop))
        return devices

    def _place(self, device: str | None, emulated: EmulatedPlant) -> Model:
        try:
            placed = self._program.place(emulated.plant)
        except ValueError as error:
            self._review.note(emulated.where, None, str(error))
            self._review.conclude()
            raise
        for key, _, _ in placed.inputs:
            self._review.note(emulated.where, key, "write a number. An output or a scenario moves it from there.")
        driven = {name: placed[name] for name in emulated.plant.driven}
        prefix = f"{device}." if device else ""
        self.movable |= {prefix + name: slot for name, slot in driven.items()}
        signals = placed.results | driven
        for name, slot in signals.items():
            self._program.publish(f"plant.{prefix}{name}", slot)
        for key, table in (("noise", emulated.keys.noise), ("resolution", emulated.keys.resolution)):
            for name in table if isinstance(table, dict) else ():
                if name not in signals:
                    self._review.note(emulated.where, key, f"the plant has no {name!r}. {nearest(name, signals)}")
        for name in emulated.keys.drive_delay if isinstance(emulated.keys.drive_delay, dict) else ():
            if name not in (known := self._rig.outputs):
                self._review.note(emulated.where, "drive_delay", f"there is no output {name!r}. {nearest(name, known)}")
        return Model(emulated, placed, signals)

    def _meet(self, tag: InputTag | OutputTag, required: bool) -> tuple[Model, str] | None:
        """The plant and the signal that a tag meets, if any."""
        if isinstance(tag.keys.emulate, float):
            return None
        device = tag.station.name if tag.station.name in self._models else None
        model, signal = self._models.get(device), tag.keys.emulate or tag.name
        is_input = isinstance(tag, InputTag)
        offered = list(model.signals if is_input else model.emulated.plant.driven) if model else []
        if model and signal in offered:
            self.units[f"plant.{f'{device}.' if device else ''}{signal}"] = tag.keys.unit
            return model, signal
        if required or tag.keys.emulate:
            cause = (
                f"the plant has no signal {signal!r} to {'read' if is_input else 'drive'}. {nearest(signal, offered)}"
                if model
                else 'there is no plant. Add [emulator], with a key such as plant = "oven", or have hil identify '
                "--rig fit one to a log."
            )
            where = ("inputs" if is_input else "outputs", tag.name)
            self._review.note(where, "emulate", f'{cause} Write emulate = "SIGNAL", or a number for a fixed value.')
        elif model:
            self.notes.append(f"{tag.name} meets no signal of the plant, so it is a plain register")
        return None

    def _actuate(self, tag: OutputTag) -> None:
        limits, met = tag.limits, self._meet(tag, required=False)
        start = tag.keys.emulate if isinstance(tag.keys.emulate, float) else limits.safe
        if met and met[1] in met[0].emulated.plant.model_fields_set:
            start = self._program.values[met[0].signals[met[1]]]
        raw = to_raw(start, limits.scale, limits.offset, limits.storage, *limits.raw_span)
        settings = actuator.Settings(scale=limits.scale, offset=limits.offset, start=float(raw))
        placed = self.actuators[tag.name] = self._program.add(MOVE, settings)
        if met:
            slot, self.drives[tag.name] = met[0].signals[met[1]], met[0].emulated
            if (other := self._drivers.setdefault(slot, tag.name)) != tag.name:
                self._review.note(("outputs", tag.name), "emulate", f"[outputs.{other}] drives {met[1]!r} already.")
            self._program.operate(MOVE, Op.COPY, self._felt(tag, placed["out"], met[0].emulated), into=slot)
            if met[1] in {*met[0].emulated.plant.presets} - met[0].emulated.plant.model_fields_set:
                low, high = limits.raw_span
                card = preset.Settings(
                    scale=limits.scale, offset=limits.offset, storage=limits.storage, lowest=low, highest=high
                )
                held = self._program.add(_PRESET, card, value=slot, held=placed["raw"])["out"]
                self._program.operate(_PRESET, Op.COPY, held, into=placed["raw"])

    def _felt(self, tag: OutputTag, slot: int, emulated: EmulatedPlant) -> int:
        gain, delay = emulated.keys.drive_gain, emulated.keys.delay_of(tag.name)
        try:
            if gain != 1 or delay:
                return self._program.add(MOVE, drive.Settings(gain=gain, delay=delay), input=slot)["out"]
        except ValueError as error:
            self._review.note(emulated.where, "drive_delay", str(error))
        return slot

    def _sense(self, tag: InputTag, needed: bool, output: str | None) -> None:
        keys, form = tag.keys, tag.place.format
        instrument, seed, scale, offset = Instrument(), 0, keys.scale, keys.offset
        if output:
            truth, scale, offset = self.actuators[output]["raw"], 1.0, 0.0
        elif met := self._meet(tag, required=needed):
            model, signal = met
            truth, own = model.signals[signal], model.emulated.keys
            usual = model.emulated.plant.instruments.get(signal, instrument)
            for_all = own.noise if isinstance(own.noise, float) and signal in model.placed.results else usual.noise
            noise = own.noise.get(signal, usual.noise) if isinstance(own.noise, dict) else for_all
            instrument, seed = Instrument(noise, own.resolution.get(signal, usual.resolution)), own.seed
        else:
            start = keys.emulate if isinstance(keys.emulate, float) else 0.0
            truth = self.movable[tag.name] = self._program.reserve([start], Role.SETTING)
        settings = sensor.Settings(
            scale=scale,
            offset=offset,
            storage=storage_of(form),
            lowest=form.lowest,
            highest=form.highest,
            noise=instrument.noise,
            resolution=instrument.resolution,
            stream=int.from_bytes(hashlib.sha256(f"{seed} {tag.name}".encode()).digest()[:6]),
        )
        self.truths[tag.name] = truth
        self.sensors[tag.name] = self._program.add(SENSE, settings, truth=truth)
