"""A trained model as a data file: JSON with a format version, a kind and a checksum. Reading one runs nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ValidationError, ValidationInfo

from controllers.execution.block import Section
from controllers.execution.parsing import why_unparsed

_AGAIN = "Restore it from a copy, or train it again."


class Model(Section):
    """What a model file holds, beside its heading. Each kind is a subclass, with fields that JSON can hold."""

    kind: ClassVar[str]
    format: ClassVar[int] = 1
    """Rises when an older hil would misread the kind's fields."""

    def text(self) -> str:
        contents = {"format": self.format, "kind": self.kind, **self.model_dump(mode="json", exclude_none=True)}
        return _laid_out(contents | {"checksum": _checksum(contents)}, "") + "\n"


Kind = TypeVar("Kind", bound=Model)


def read_model(text: str, name: str, kind: type[Kind]) -> Kind:
    """The model in the text of the file `name`. Raises ValueError."""
    try:
        contents = json.loads(text)
    except (ValueError, RecursionError) as error:
        if not text.lstrip().startswith("{"):
            raise ValueError(f"{name} is not a model file. `hil train` writes one.") from None
        raise ValueError(f"{name} is damaged or cut short: {why_unparsed(error)}. {_AGAIN}") from None
    if not isinstance(contents, dict) or type(contents.get("format")) is not int or "kind" not in contents:
        raise ValueError(f"{name} is not a model file: it has no format and kind. `hil train` writes one.")
    if contents["kind"] != kind.kind:
        raise ValueError(f"{name} holds a model of the kind {contents['kind']!r}, and {kind.kind!r} is needed here.")
    if contents["format"] != kind.format:
        cure = "Upgrade hil, or train" if contents["format"] > kind.format else "Train"
        raise ValueError(f"{name} has format {contents['format']}, and this hil reads {kind.format}. {cure} it again.")
    stated = contents.pop("checksum", None)
    try:
        model = kind.model_validate_json(json.dumps({k: v for k, v in contents.items() if k not in ("format", "kind")}))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        raise ValueError(f"{name} is damaged: {place + ': ' if place else ''}{cause}. {_AGAIN}") from None
    if stated is not None and stated != _checksum(contents):
        raise ValueError(
            f"{name} has changed since it was trained. {_AGAIN} If you edited it on purpose, delete its checksum."
        )
    return model


def model_in(file: Path, info: ValidationInfo, kind: type[Kind]) -> Kind:
    """For a block's validator: the model that its `File` setting names, as the rig's loader read and recorded it."""
    source = (info.context or {}).get("source")
    return read_model(source.text(file) if source else file.read_text(encoding="utf-8-sig"), file.name, kind)


def _checksum(contents: dict[str, Any]) -> str:
    """Of the values, so that an editor's line ends, indents and 1 for 1.0 do not count."""
    values = json.loads(json.dumps(contents), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _laid_out(value: Any, indent: str) -> str:
    """JSON with a line for each row of numbers, so that two trainings can be compared with diff."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not any(isinstance(item, dict | list) for item in items):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    keys = [f"{json.dumps(key, ensure_ascii=False)}: " for key in value] if isinstance(value, dict) else None
    lines = [f"{indent}  {keys[i] if keys else ''}{_laid_out(item, indent + '  ')}" for i, item in enumerate(items)]
    opening, closing = "{}" if keys else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{indent}{closing}"
