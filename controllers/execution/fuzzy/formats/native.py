"""Reads a system in our own TOML, whether in a rig file or in a file of its own."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from pydantic import ValidationError

from controllers.execution.expressions.syntax import nearest
from controllers.execution.fuzzy.formats.faults import MOST_RULES, Faults, choose
from controllers.execution.fuzzy.formats.sections import (
    InputSection,
    OutputSection,
    SystemSection,
    VariableSection,
)
from controllers.execution.fuzzy.formulas import formula_set, linear_set
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.rules import AllOf, Is, Rule, clauses
from controllers.execution.fuzzy.sentences import KEYWORDS, SET_NAME, RuleTable, find, read_sentence
from controllers.execution.fuzzy.shapes import DIVISION, Shape
from controllers.execution.fuzzy.system import Convention, Defuzzifier, FuzzySet, Output, System, Variable
from controllers.execution.parsing import why_unparsed

Place: TypeAlias = tuple[tuple[str, ...], str]
"""The keys that lead to a value, and the line of that value's text which is meant, if any."""

_SHAPES = {shape.name.lower(): shape for shape in Shape if shape not in (Shape.FORMULA, *DIVISION)}


def read_toml(text: str, file: str) -> System:
    faults: Faults[Place] = Faults(lambda place: f"{file}, line {line_of(text, place)}, {described(place)}")
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file}: {why_unparsed(error)}.") from None
    if "blocks" in content or "rig" in content:
        raise ValueError(f"{file} is a rig file, not a fuzzy system.")
    return read_keys(content, file, faults)


def read_keys(content: dict[str, Any], file: str, faults: Faults[Place]) -> System:
    """The system in the parsed keys of a file of its own."""
    try:
        section = SystemSection.model_validate(content)
    except ValidationError as invalid:
        for fault in invalid.errors():
            keys, message = tuple(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                kind: Any = {"inputs": InputSection, "outputs": OutputSection}.get(keys[0], SystemSection)
                message = f"there is no such key. {nearest(keys[-1], kind.model_fields)}"
            faults.add((keys, ""), message)
        faults.check()
    for name, variable in section.inputs.items():
        if variable.source is not None:
            faults.add((("inputs", name, "source"), ""), "an input is wired in the rig file, not here.")
    return system_of(section, file.rpartition(".")[0], faults)


def described(place: Place) -> str:
    keys, text = place
    return ".".join(keys) + (f" `{text[:100]}`" if text else "")


def line_of(toml: str, place: Place) -> int:
    """tomllib keeps no positions, so each key is looked for after the one before."""
    toml, at = re.sub(r"(?m)^[ \t]*#.*", "", toml), 0
    keys = [rf"""(?m)(?:^|(?<=[\s.\[{{,"'])){re.escape(key)}["']?[ \t]*[.=\]]""" for key in place[0]]
    for pattern in [*keys, re.escape(place[1]) + r"""(?=[ \t]*(?:[#"'\r\n]|$))"""] if place[1] else keys:
        if found := re.compile(pattern).search(toml, at):
            at = found.end() - 1
    return toml.count("\n", 0, at) + 1


def system_of(section: SystemSection, name: str, faults: Faults[Place]) -> System:
    and_method = And[section.and_method.upper()]
    or_method = Or[section.or_method.upper()] if section.or_method else Or(and_method)
    system = System(name, {}, {}, (), and_method, or_method, Convention[section.convention.upper()])
    kinds: dict[str, dict[str, Any]] = {"inputs": section.inputs, "outputs": section.outputs}
    for kind, variables in kinds.items():
        if not variables:
            faults.add(((kind,), ""), f"there are none. Give each a table, such as [{kind}.level].")
        for key, variable in variables.items():
            with faults.at(((kind, key), "")):
                _add_variable(system, key, variable, list(section.inputs), faults)
    faults.check()
    if section.recogniser is not None or section.rule_blocks:
        with faults.at((("rule_blocks" if section.rule_blocks else "recogniser",), "")):
            system = replace(system, recogniser=_recogniser(section, system))
        faults.check()
    rules: list[Rule] = []
    for place, more in _rules(section, system, faults):
        rules += more
        if len(rules) > MOST_RULES:
            faults.add(place, f"there are more than {MOST_RULES:,} rules.")
            break
    faults.check()
    for key in system.outputs.keys() - {c.output for rule in rules for c in rule.conclusions}:
        if system.outputs[key].default is None:
            faults.add((("outputs", key), ""), "no rule sets it. Give it a `table` or `rules`.")
    faults.check()
    return replace(system, rules=tuple(rules))


def _recogniser(section: SystemSection, system: System) -> str:
    if section.recogniser is None:
        raise ValueError('nothing picks among them. Name the input that does, as in recogniser = "state".')
    name = find(section.recogniser, system.inputs, "the recogniser must be an input, and there is no input")
    states = system.inputs[name].sets
    given = {
        find(block, states, f"each is named for a set of {name}, which has no set") for block in section.rule_blocks
    }
    if missing := [state for state in states if state not in given]:
        raise ValueError(
            f'there is no block for {name} is {missing[0]}. For none, write rule_blocks.{missing[0]} = "".'
        )
    return name


def _add_variable(
    system: System, name: str, section: VariableSection, inputs: Sequence[str], faults: Faults[Place]
) -> None:
    if not name.isidentifier() or name.lower() in KEYWORDS or name in system.inputs:
        raise ValueError("a name must be one word of its own, and none that rules are built from.")
    # An input that only formulas read has `sets = {}`.
    if "sets" not in section.model_fields_set:
        raise ValueError('it has no sets. Write them, as in sets = ["low", "ok", "high"].')
    is_output = isinstance(section, OutputSection)
    variable = Variable(name=name, range=section.range, step=section.step)
    sets: dict[str, FuzzySet] = {}
    if isinstance(section, InputSection) and section.division is not None:
        if list(section.sets.values()) != [None] * 3:
            raise ValueError('a division makes three sets. Name them, as in sets = ["low", "normal", "high"].')
        parts = [FuzzySet(shape, tuple(section.division)) for shape in DIVISION]
        variable = replace(variable, sets=dict(zip(section.sets, parts, strict=True)))
    elif None in section.sets.values():
        variable = _evenly(variable, list(section.sets), is_output)
    for key, value in section.sets.items():
        with faults.at((("outputs" if is_output else "inputs", name, "sets", key), "")):
            if not re.fullmatch(SET_NAME, key) or key.lower() in KEYWORDS:
                raise ValueError("a set's name must be one word, and none that rules are built from.")
            fuzzy_set = variable.sets.get(key) or _set(value, variable, inputs, list(system.outputs))
            if fuzzy_set.shape > Shape.SINGLETON and not is_output:
                kind = "belief" if fuzzy_set.shape == Shape.BELIEF else "formula"
                raise ValueError(f"a {kind} can only be an output's set. Write {{ triangle = [0, 5, 10] }}.")
            sets[key] = fuzzy_set
    common: dict[str, Any] = {"name": name, "range": variable.range, "step": section.step, "sets": sets}
    if isinstance(section, InputSection):
        if section.range is None and section.clip:
            raise ValueError("it has no range. Write its lowest and highest value, as in range = [-3, 3].")
        system.inputs[name] = Variable(**common, scale=section.scale, clip=section.clip)
    elif isinstance(section, OutputSection):
        crisp = all(fuzzy_set.crisp for fuzzy_set in sets.values())
        believed = any(fuzzy_set.shape == Shape.BELIEF for fuzzy_set in sets.values())
        method = section.defuzzifier or ("belief" if believed else "weighted_average" if crisp else "centroid")
        added = Defuzzifier[method.upper()] >= Defuzzifier.WEIGHTED_AVERAGE
        system.outputs[name] = Output(
            **common,
            **section.model_dump(exclude={*common, "table", "rules", "defuzzifier", "implication", "aggregation"}),
            defuzzifier=Defuzzifier[method.upper()],
            implication=And[section.implication.upper()],
            aggregation=Or[(section.aggregation or ("sum" if added else "max")).upper()],
        )


def _evenly(variable: Variable, names: list[str], is_output: bool) -> Variable:
    """Triangles with their peaks from one end of the range to the other."""
    if not variable.range:
        raise ValueError("a list of sets is spread over the range. Write one, as in range = [-3, 3].")
    (low, high), gaps = variable.range, len(names) - 1
    peaks = [(low * (gaps - i) + high * i) / gaps for i in range(-1, gaps + 2)]
    peaks[1], peaks[-2] = low, high
    sets = {name: FuzzySet(Shape.TRIANGLE, tuple(peaks[i : i + 3])) for i, name in enumerate(names)}
    # With its outer triangles whole, a centroid can reach the ends of the range that was given.
    whole = is_output and not variable.step
    return replace(variable, sets=sets, range=(peaks[0], peaks[-1]) if whole else variable.range)


def _set(value: Any, variable: Variable, inputs: Sequence[str], earlier: Sequence[str]) -> FuzzySet:
    if isinstance(value, str):
        return formula_set(value, inputs, earlier)
    if isinstance(value, list):
        levels = variable.levels.tolist()
        if not levels:
            raise ValueError(f"name its shape, as in {{ triangle = {str(value)[:60]} }}.")
        if len(value) != len(levels):
            raise ValueError(f"there are {len(value)} grades for {len(levels)} levels.")
        return FuzzySet(Shape.POINTS, tuple(chain(*zip(levels, _numbers(value), strict=True))))
    if not isinstance(value, dict):
        return FuzzySet(Shape.SINGLETON, _numbers([value]))
    if len(kinds := value.keys() - {"height"}) != 1:
        raise ValueError("a set has one shape, as in { triangle = [0, 5, 10] }.")
    shape, given = choose(kind := kinds.pop(), _SHAPES, "shape"), value[kind]
    given = given if isinstance(given, list) else [given]
    if shape == Shape.POINTS:
        if not all(isinstance(point, list) and len(point) == 2 for point in given):
            raise ValueError("points are pairs of a value and its grade, as in [[0, 1], [5, 0]].")
        given = list(chain(*given))
    if shape == Shape.LINEAR and "height" not in value:
        return linear_set(_numbers(given), len(inputs))
    if shape >= Shape.SINGLETON and "height" in value:
        raise ValueError(f"a {kind} has no height. Give its rules a weight.")
    return FuzzySet(shape, _numbers(given), _numbers([value.get("height", 1)])[0])


def _numbers(values: list[Any]) -> tuple[float, ...]:
    for value in values:
        if not (type(value) is float or (type(value) is int and abs(value) <= np.iinfo(np.int64).max)):
            raise ValueError(f"{str(value)[:60]!r} is not a number.")
    return tuple(map(float, values))


def _rules(section: SystemSection, system: System, faults: Faults[Place]) -> Iterator[tuple[Place, list[Rule]]]:
    sentences: dict[tuple[str, ...], str] = {("rules",): section.rules}
    sentences |= {("outputs", name, "rules"): output.rules for name, output in section.outputs.items()}
    for keys, text in sentences.items():
        for line in _sentences(text):
            with faults.at(place := (keys, line[0])):
                yield place, read_sentence(" ".join(line), system)
    for block, text in section.rule_blocks.items():
        assert system.recogniser
        state = Is(system.recogniser, find(block, system.inputs[system.recogniser].sets, ""))
        for line in _sentences(text):
            with faults.at(place := (("rule_blocks", block), line[0])):
                rules = read_sentence(" ".join(line), system)
                yield place, [replace(rule, premise=AllOf((state, *clauses(rule.premise)))) for rule in rules]
    for name, output in section.outputs.items():
        table = None
        for row in _lines(output.table):
            if "--" in row and not row.strip("-|+:= "):
                continue
            with faults.at(place := (("outputs", name, "table"), row)):
                if table:
                    yield place, table.row(row)
                else:
                    table = RuleTable(row, system, name)
            if not table:
                break


def _lines(text: str) -> list[str]:
    return [line for raw in text.splitlines() if (line := raw.partition("#")[0].strip())]


def _sentences(text: str) -> list[list[str]]:
    """The lines of each sentence. One runs on until a line that starts with `if`, or has a second `then`."""
    sentences: list[list[str]] = []
    concluded = False
    for line in _lines(text):
        concludes = "then" in line.lower().split()
        if not sentences or re.match(r"if\b", line, re.IGNORECASE) or (concluded and concludes):
            sentences.append([])
            concluded = False
        sentences[-1].append(line)
        concluded |= concludes
    return sentences
