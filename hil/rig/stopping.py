"""How a device that stops tells its plant: it drives the plant's `stop` signal, as a cart's drive brakes."""

from collections.abc import Mapping

from controllers.execution.durations import scans_until
from controllers.execution.expressions.operations import Op
from controllers.execution.program import Role
from hil.rig.assembly import Assembly
from hil.rig.rig import Rig
from hil.rig.station import Station


def stop_slot(rig: Rig, station: Station, movable: Mapping[str, int]) -> int | None:
    """The slot of that signal, if the device can stop and no output drives the signal."""
    name = f"{station.name}.stop" if station.name in rig.plants else "stop"
    can_stop = station.outputs and (station.device.has_stop or station.watches_commands)
    return movable.get(name) if can_stop and f"plant.{name}" in rig.program.signals else None


def simulate_stops(assembly: Assembly, movable: Mapping[str, int], stage: str) -> None:
    """Append to a simulation what each virtual device would do. It moves the signal only when it stops or starts."""
    rig, program = assembly.rig, assembly.rig.program
    zero, one = program.constant(0.0), program.constant(1.0)
    for station in rig.equipment.stations.values():
        if (signal := stop_slot(rig, station, movable)) is None:
            continue
        armed = written = zero
        for group in (assembly.groups[name] for name in dict.fromkeys(tag.keys.group for tag in station.outputs)):
            armed = program.operate(stage, Op.OR, armed, group.armed)
            written = program.operate(stage, Op.OR, program.operate(stage, Op.OR, written, group.tripped), armed)
        starts_stopped = float(bool(program.values[signal]))
        ever, was, quiet = (program.reserve([starts_stopped * x], Role.STATE) for x in (1, 1, 2**50))
        program.operate(stage, Op.OR, ever, written, into=ever)
        if station.device.has_stop:
            left = program.operate(stage, Op.NOT, armed)
        else:
            if station.device.streams:
                # A disarm's safe values go once more, after the frame that confirms them.
                was_armed = program.reserve([0.0], Role.STATE)
                written = program.operate(stage, Op.OR, written, was_armed)
                program.operate(stage, Op.COPY, armed, into=was_armed)
            program.operate(stage, Op.IF, written, zero, program.operate(stage, Op.ADD, quiet, one), into=quiet)
            limit = program.constant(scans_until(station.watchdog, rig.period))
            left = program.operate(stage, Op.AT_MOST, limit, quiet)
        stopped = program.operate(stage, Op.AND, ever, left)
        program.operate(stage, Op.IF, program.operate(stage, Op.UNEQUAL, stopped, was), stopped, signal, into=signal)
        program.operate(stage, Op.COPY, stopped, into=was)
