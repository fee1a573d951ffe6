"""Writes a system as our own TOML, which holds all of it."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from enum import IntEnum
from typing import Any

from controllers.design.fuzzy.wording import in_its_block, numeral, sentence
from controllers.execution.fuzzy.rules import Is, clauses
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import Convention, FuzzySet, Output, System, Variable


def write_toml(system: System, losses: list[str], as_table: bool = True) -> str:
    """With `as_table`, rules that make up one table are written as that."""
    lines = [f"and_method = {_value(system.and_method)}", f"or_method = {_value(system.or_method)}"]
    if system.convention != Convention.HIL:
        lines.append(f"convention = {_value(system.convention)}")
    table = _table(system) if as_table else []
    if not table:
        lines += _sentences(system)
    for variable in system.inputs.values():
        lines += ["", f"[inputs.{_key(variable.name)}]", *_variable(variable)]
    for output in system.outputs.values():
        lines += ["", f"[outputs.{_key(output.name)}]", *_variable(output)]
    return "\n".join([*lines, *table, ""])


def _sentences(system: System) -> Iterator[str]:
    states = system.inputs[system.recogniser].sets if system.recogniser else {}
    blocks: dict[str | None, list[str]] = {state: [] for state in (None, *states)}
    for state, rule in (in_its_block(rule, system) for rule in system.rules):
        blocks[state].append(sentence(rule, system))
    if system.recogniser:
        yield f"recogniser = {_value(system.recogniser)}"
    for state, rules in blocks.items():
        if rules or state:
            yield from [(f"rule_blocks.{_key(state)}" if state else "rules") + ' = """', *rules, '"""']


def _variable(variable: Variable) -> Iterator[str]:
    usual = {field.name: field.default for field in fields(variable)}
    usual["range"] = None
    # These defaults depend on the sets, so they are always written.
    usual |= {"defuzzifier": None, "aggregation": None} if isinstance(variable, Output) else {"clip": True}
    for key, default in usual.items():
        if key not in ("name", "sets") and (value := getattr(variable, key)) != default:
            yield f"{key} = {_value(f'{numeral(value)} s' if key == 'per' else value)}"
    if variable.division:
        yield from (f"sets = {_value(tuple(variable.sets))}", f"division = {_value(variable.division)}")
        return
    if not variable.sets:
        yield "sets = {}"
    for name, fuzzy_set in variable.sets.items():
        yield f"sets.{_key(name)} = {_set(fuzzy_set, variable)}"


def _set(fuzzy_set: FuzzySet, variable: Variable) -> str:
    numbers: Any = fuzzy_set.parameters
    if fuzzy_set.formula:
        return _value(fuzzy_set.formula.text)
    if fuzzy_set.shape == Shape.SINGLETON:
        return _value(numbers[0])
    if fuzzy_set.shape == Shape.POINTS:
        if fuzzy_set.height == 1 and list(numbers[::2]) == variable.levels.tolist():
            return _value(numbers[1::2])
        numbers = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    height = "" if fuzzy_set.height == 1 else f", height = {_value(fuzzy_set.height)}"
    return f"{{ {fuzzy_set.shape.name.lower()} = {_value(numbers)}{height} }}"


def _table(system: System) -> list[str]:
    """The rules as a table, if each is one cell of the same one."""
    if len(system.inputs) != 2 or len(system.outputs) != 1 or system.recogniser:
        return []
    down, across = system.inputs.values()
    places = {(Is(down.name, a), Is(across.name, b)): "-" for a in down.sets for b in across.sets}
    for rule in system.rules:
        place: Any = clauses(rule.premise)
        if places.get(place) != "-" or rule.conclusions[0].hedges:
            return []
        places[place] = rule.conclusions[0].set + ("" if rule.weight == 1 else f"*{numeral(rule.weight)}")
    # Rows and columns keep the order of the rules.
    used: list[Any] = [*(clauses(rule.premise) for rule in system.rules), *places]
    sides, tops = (dict.fromkeys(pair[i] for pair in used) for i in (0, 1))
    rows = [[f"{down.name} / {across.name}", *(top.set for top in tops)]]
    rows += [[side.set, *(places[side, top] for top in tops)] for side in sides]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ['table = """', *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), '"""']


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, IntEnum):
        return f'"{value.name.lower()}"'
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    return numeral(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
