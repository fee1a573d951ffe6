"""A virtual PLC's own PID loops, and its side of a handover: whose value each actuator gets."""

from collections.abc import Mapping
from typing import NamedTuple

from controllers.execution.block import FREE, OFF
from controllers.execution.blocks import pid
from controllers.execution.expressions.lowering import Lowering, Term
from controllers.execution.expressions.operations import Op
from controllers.execution.expressions.syntax import nearest
from controllers.execution.program import Placed, Role, feeds_of
from hil.rig.review import Review
from hil.rig.rig import EmulatedPlant, Rig
from hil.rig.source import Table, Where
from hil.rig.station import OutputTag

OWN = "own"
"""The stage that they run in, which goes before the actuators."""


class Model(NamedTuple):
    """A plant with its place in the arena."""

    emulated: EmulatedPlant
    placed: Placed
    signals: dict[str, int]


class OwnLoops:
    def __init__(
        self, rig: Rig, review: Review, sensors: Mapping[str, Placed], actuators: Mapping[str, Placed]
    ) -> None:
        self._rig, self._program, self._review = rig, rig.program, review
        self._sensors, self._actuators = sensors, actuators
        stations = rig.equipment.stations
        self.remote = {name: rig.program.reserve([0.0], Role.STATE) for name, s in stations.items() if s.habits.request}
        """For each device with a handover, a slot that is true while its outputs are its client's."""
        self._driven: set[str] = set()

    def add(self, model: Model, drivers: Mapping[int, str]) -> None:
        """`drivers` names the output that drives each slot of a plant."""
        for signal, table in model.emulated.keys.loops.items():
            where = (*model.emulated.where, "loops", signal)
            if signal not in model.emulated.plant.driven:
                self._review.note(
                    where, None, f"the plant has no such input. {nearest(signal, model.emulated.plant.driven)}"
                )
                continue
            tag = self._rig.outputs.get(drivers.get(model.signals[signal], ""))
            if tag and tag.station.name not in self.remote:
                self._review.note(where, None, f"[outputs.{tag.name}] drives it too, so its device needs a handover.")
            elif loop := self._compute(where, table, model, tag):
                self._apply(loop, model.signals[signal], tag)

    def finish(self) -> None:
        """An output that is not granted, and that no loop drives, is safe."""
        for name, remote in self.remote.items():
            for tag in self._rig.equipment.stations[name].outputs:
                if tag.name not in self._driven:
                    self._choose(tag, remote, self._program.constant(tag.limits.safe_raw))

    def _compute(self, where: Where, table: Table, model: Model, tag: OutputTag | None) -> Placed | None:
        limits = {"limits": [tag.limits.low, tag.limits.high] if tag else [0, 100]}
        if not (settings := self._review.read(pid.Settings, where, limits | table)):
            return None
        try:
            placed = self._program.place(settings)
        except ValueError as error:
            self._review.note(where, None, str(error))
            return None
        known, spelled = [*self._sensors, *self._actuators, *model.signals, "time"], self._rig.circuit.spelled
        unknown = [(key, name) for key, _, x in placed.inputs for name in map(spelled, x.reads) if name not in known]
        for key, name in unknown:
            self._review.note(where, key, f"the PLC has no {name!r}. {nearest(name, known)}")
        if unknown:
            return None
        lowering = Lowering(self._program, OWN, lambda name: self._slot(spelled(name), model, lowering))
        self._program.call(
            OWN, placed, {slot: lowering.lower(expression).slot for _, slot, expression in placed.inputs}
        )
        if lowering.delays:
            self._review.note(where, None, "a PLC's own loop cannot use previous().")
        return placed

    def _slot(self, name: str, model: Model, lowering: Lowering) -> int:
        if sensor := self._sensors.get(name):
            keys = self._rig.inputs[name].keys
            return lowering.apply(
                Op.ADD, lowering.apply(Op.MULTIPLY, Term(sensor["raw"]), keys.scale), keys.offset
            ).slot
        if actuator := self._actuators.get(name):
            return actuator["out"]
        return model.signals.get(name) or self._program.signals[name]

    def _apply(self, loop: Placed, signal: int, tag: OutputTag | None) -> None:
        program, values = self._program, self._program.values
        if tag is None:
            values[loop["applied"]] = values[signal]
            bad = program.operate(OWN, Op.BAD, loop["out"])
            program.operate(OWN, Op.IF, bad, signal, loop["out"], into=signal)
            applied, control = signal, program.operate(OWN, Op.IF, bad, program.constant(OFF), program.constant(FREE))
        else:
            remote, position = self.remote[tag.station.name], self._actuators[tag.name]["out"]
            plain = tag.limits.model_copy(update={"rate": None, "transfer": 0.0, "dwell": 0.0})
            limiter = program.add(
                OWN,
                plain,
                source=loop["out"],
                present=position,
                armed=program.operate(OWN, Op.NOT, remote),
                tripped=program.constant(0),
            )
            values[limiter["level"]] = values[self._actuators[tag.name]["raw"]] * plain.scale + plain.offset
            applied, control = limiter["applied"], limiter["control"]
            self._choose(tag, remote, limiter["raw"])
            self._driven.add(tag.name)
        program.call(
            OWN, loop, feeds_of(loop, applied=applied, control=control, back=applied, back_control=control), "track"
        )

    def _choose(self, tag: OutputTag, remote: int, own: int) -> None:
        raw = self._actuators[tag.name]["raw"]
        self._program.operate(OWN, Op.IF, remote, raw, own, into=raw)
