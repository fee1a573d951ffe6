"""An emulated plant as matrices, ready to paste into a state_feedback or an observer block."""

import json
import math
from typing import TYPE_CHECKING, Annotated

import typer

from hil.cli.options import Json, Overrides, RigFile, answer, compiling, parsed
from hil.errors import Mistake

if TYPE_CHECKING:
    from hil.rig.rig import Rig
    from plant_emulators.linearisation import Linearised
    from plant_emulators.plant import Plant


def linearise(
    rig_file: RigFile,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Move a state or an input from the operating point: th=3.14159."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="SIGNAL", help="An input of the model. By default, what the outputs drive."),
    ] = None,
    discrete: Annotated[bool, typer.Option("--discrete", help="Print the model from one period to the next.")] = False,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Take this device's own plant.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print an emulated plant's linear model, as keys to paste into a block."""
    import numpy as np

    from controllers.execution.expressions.syntax import nearest
    from controllers.execution.linear.riccati import spell_pole
    from hil.rig.rig import Rig

    rig = Rig.load(rig_file, overrides or ())
    plant, driven, read = _plant_of(rig, device)
    for name in inputs or ():
        if name not in plant.driven:
            raise Mistake(f"--input: the plant has no input {name!r}. {nearest(name, plant.driven)}")
    chosen = inputs or driven or list(plant.driven[:1])
    point = dict(filter(None, (parsed("--at", _assignment, text) for text in at or ())))
    with compiling():
        from plant_emulators import linearisation

        try:
            model = linearisation.linearise(plant, rig.period, list(dict.fromkeys(chosen)), read, point, discrete)
        except ValueError as error:
            raise Mistake(f"{rig_file.name}: {error}") from None
    poles = sorted(map(complex, np.linalg.eigvals(model.a)), key=lambda pole: (pole.real, pole.imag))
    sample_time = f"{rig.period * 1e3:.12g} ms" if discrete else None
    result = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in vars(model).items()}
    result |= {"poles": [[pole.real, pole.imag] for pole in poles], "sample_time": sample_time}
    answer(as_json, result, _lines(model, [spell_pole(pole) for pole in poles if pole.imag >= 0], sample_time))


def _assignment(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        if math.isfinite(value := float(number)):
            return name.strip(), value
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a name and a number. Write one such as th=3.14159.")


def _plant_of(rig: "Rig", device: str | None) -> tuple["Plant", list[str], list[str]]:
    """The plant, the signals of it that the rig drives, and those that the rig reads."""
    from controllers.execution.expressions.syntax import nearest

    if not rig.plants:
        raise Mistake(f'{rig.source.path.name} has no plant. Add [emulator], with a key such as plant = "pendulum".')
    if device is None and len(rig.plants) == 1:
        device = next(iter(rig.plants))
    if device not in rig.plants:
        owners = [name for name in rig.plants if name]
        raise Mistake(f"--device: name a device that has a plant of its own. {nearest(device or '', owners)}")
    plant = rig.plants[device].plant
    driven, read = (
        [
            str(tag.name if tag.keys.emulate is None else tag.keys.emulate)
            for tag in tags.values()
            if (tag.station.name if tag.station.name in rig.plants else None) == device
        ]
        for tags in (rig.outputs, rig.inputs)
    )
    return plant, [name for name in driven if name in plant.driven and name not in plant.rough], read


def _lines(model: "Linearised", poles: list[str], sample_time: str | None) -> list[str]:
    from controllers.execution.durations import spell_duration

    point = ", ".join(f"{name} = {value:g}" for name, value in (model.states | model.inputs).items())
    lines = [f"# Linearised at {point}.", f"# Poles: {', '.join(poles)}."]
    if model.moving:
        lines += [f"# The plant is not at rest there: {', '.join(model.moving)} would move. See --at."]
    if model.delay:
        lines += [f"# The model leaves out {spell_duration(model.delay)} of delay."]
    lines += [f"states = {json.dumps(list(model.states))}", *[f'sample_time = "{sample_time}"'] * bool(sample_time)]
    lines += [*_matrix("a", model.a.tolist()), *_matrix("b", model.b.tolist())]
    if model.measured:
        lines += ["", "# For an observer only:", f"inputs = {json.dumps(list(model.inputs))}"]
        lines += [f"measured = {json.dumps(model.measured)}", *_matrix("c", model.c.tolist())]
    return lines


def _matrix(key: str, rows: list[list[float]]) -> list[str]:
    cells = [[f"{x:.12g}" for x in row] for row in rows]
    if len(cells[0]) == 1:
        return [f"{key} = [{', '.join(row[0] for row in cells)}]"]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"{key} = [", *(f"  [{', '.join(map(str.rjust, row, widths))}]," for row in cells), "]"]


def register(app: typer.Typer) -> None:
    app.command()(linearise)
