"""Writes the reference for settings from their models: `python -m hil.reference`."""

import inspect
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from controllers.execution import kinds
from controllers.execution.block import Block
from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import Expression
from drivers.protocols import SCHEMES, device_model
from hil.meanings import meaning
from hil.rig import sections
from hil.rig.habits import OrderSection
from hil.rig.part import part_kinds
from hil.rig.scenario import Expect, ScenarioSection
from hil.rig.step import Step, verbs
from hil.tuning.campaign import CampaignSection
from hil.tuning.plan import Bounds, Cost, Tune
from plant_emulators.plant import PLANTS, Plant

_WORDS = {float: "number", int: "whole number", str: "text", bool: "true or false", Any: "value"}
_RIG_FILE: tuple[type[BaseModel], ...] = (
    *(sections.RigSection, sections.DeviceSection, OrderSection, sections.InputSection, sections.OutputSection),
    *(sections.SetpointSection, sections.InterlockSection, sections.EmulatorSection),
)


class Reference:
    def __init__(self) -> None:
        self._described: set[type[BaseModel]] = set()
        self._nested: list[tuple[str, type[BaseModel]]] = []

    def lines(self) -> Iterator[str]:
        yield "# Reference\n\nEvery key of a rig file and of a scenario. `make docs` writes this page from the code."
        yield "\n## The rig file"
        for section in (*_RIG_FILE, *(model for kind in part_kinds() for model in kind.sections.values())):
            title, _, about = _prose(section.__doc__).partition(". ")
            yield from self._model(title, section, about)
        yield "\n## Protocols"
        for scheme in SCHEMES:
            device = device_model(scheme)
            yield from self._model(f"A `{scheme}://` device", device)
            yield from self._model(_prose(device.tag_keys.__doc__).rstrip("."), device.tag_keys)
        yield f"\n## Blocks\n\nEach also takes `every`. {meaning(Block, 'every')}"
        for name in kinds.shipped(kinds.BLOCKS):
            yield from self._kind(f'`kind = "{name}"`', kinds.shipped_kind(kinds.BLOCKS, name))
        yield "\n## Plants"
        for name in kinds.shipped(PLANTS):
            yield from self._kind(f'`plant = "{name}"`', kinds.shipped_kind(PLANTS, name))
        yield "\n## The scenario file"
        for model in (ScenarioSection, Step, Expect):
            yield from self._model(_prose(model.__doc__), model)
        for verb, command in verbs().items():
            yield from self._model(f"`{verb}` in a step", command, _prose(command.__doc__))
        yield "\n## Tuning and campaigns"
        for table in (Tune, Cost, Bounds, CampaignSection):
            yield from self._model(_prose(table.__doc__), table)

    def _kind(self, title: str, model: type[Block]) -> Iterator[str]:
        about = _prose(model.__doc__)
        if issubclass(model, Plant):
            about += f" It gives {_names(model.results)}, and is driven by {_names(model.driven)}."
        elif len(model.results) > 1:
            about += f" Its results are {_names(model.results)}."
        return self._model(title, model, about)

    def _model(self, title: str, model: type[BaseModel], about: str = "") -> Iterator[str]:
        if model in self._described:
            return
        self._described.add(model)
        yield f"\n### {title}\n" + (f"\n{about}\n" if about else "")
        yield "| key | is | default | meaning |\n|---|---|---|---|"
        for name, field in model.model_fields.items():
            if not (field.exclude or (name == "every" and issubclass(model, Block))):
                key = field.alias or name
                kind = self._words(Annotated[field.annotation, *field.metadata, None], key)
                yield f"| `{key}` | {kind} | {_default(field, kind)} | {_prose(meaning(model, name))} |"
        nested, self._nested = self._nested, []
        for key, inner in nested:
            yield from self._model(f"A table in `{key}`", inner)

    def _words(self, annotation: Any, key: str) -> str:
        origin, parts = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return next((mark for mark in parts[1:] if isinstance(mark, str)), None) or self._words(parts[0], key)
        if origin in (Union, UnionType):
            return ", or ".join(dict.fromkeys(self._words(part, key) for part in parts if part is not NoneType))
        if origin is Literal:
            return ", ".join(f"`{_toml(part)}`" for part in parts)
        if origin in (list, tuple, dict):
            inner = self._words(parts[-1] if origin is dict else parts[0], key)
            return ("table" if origin is dict else "list") + ("" if inner == "value" else f" ({inner})")
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            self._nested.append((key, annotation))
            return "table"
        return _WORDS.get(annotation, "value")


def _default(field: FieldInfo, kind: str) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default in (None, "", [], {}, ()) or isinstance(default, BaseModel):
        return ""
    return f"`{_toml(spell_duration(default) if kind.startswith('duration') else default)}`"


def _toml(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Expression):
        return _toml(value.text)
    if isinstance(value, str):
        return f'"{value.encode("unicode_escape").decode()}"'
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _names(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _prose(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split()).replace("|", "\\|")


def reference() -> str:
    return "\n".join(Reference().lines()) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
