"""Reads MATLAB's .fis files, and fuzzylite's wider kind of them."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from controllers.execution.fuzzy.formats.draft import Declared, Draft, RuleBlock, Term, set_name
from controllers.execution.fuzzy.formats.faults import choose, default, number, whole
from controllers.execution.fuzzy.norms import And, Hedge, Or
from controllers.execution.fuzzy.rules import AllOf, AnyOf, Conclusion, Hedged, Is, Premise, Rule
from controllers.execution.fuzzy.sentences import checked_rule
from controllers.execution.fuzzy.shapes import PARAMETERS, Shape
from controllers.execution.fuzzy.system import CLASSIC, Convention, System, Variable

AND = {
    **{"min": And.MIN, "prod": And.PRODUCT, "algebraic_product": And.PRODUCT},
    **{"bounded_difference": And.BOUNDED, "nilpotent_minimum": And.NILPOTENT},
    **{f"{m.name.lower()}_product": m for m in (And.EINSTEIN, And.HAMACHER, And.DRASTIC)},
}
OR = {
    **{"max": Or.MAX, "probor": Or.PROBABILISTIC, "algebraic_sum": Or.PROBABILISTIC, "sum": Or.SUM},
    **{f"{m.name.lower()}_sum": m for m in (Or.EINSTEIN, Or.HAMACHER, Or.DRASTIC, Or.BOUNDED)},
    **{"normalized_sum": Or.BOUNDED, "nilpotent_maximum": Or.NILPOTENT},
}
DEFUZZIFIERS = dict(zip(("centroid", "bisector", "mom", "som", "lom", "wtaver", "wtsum"), CLASSIC, strict=True))
SHAPES = {
    **{"trimf": Shape.TRIANGLE, "trapmf": Shape.TRAPEZOID, "gaussmf": Shape.GAUSSIAN, "gbellmf": Shape.BELL},
    **{"sigmf": Shape.SIGMOID, "smf": Shape.S, "zmf": Shape.Z, "pimf": Shape.PI},
    **{"gauss2mf": Shape.GAUSSIAN_PRODUCT, "psigmf": Shape.SIGMOID_PRODUCT},
    **{"dsigmf": Shape.SIGMOID_DIFFERENCE, "constant": Shape.SINGLETON, "linear": Shape.LINEAR},
}
FUZZYLITE_SHAPES = {
    **{"rampmf": Shape.RAMP, "rectmf": Shape.RECTANGLE, "discretemf": Shape.POINTS, "cosinemf": Shape.COSINE},
    **{"spikemf": Shape.SPIKE, "concavemf": Shape.CONCAVE, "function": Shape.FORMULA},
}
ORDER = {
    **dict.fromkeys((Shape.GAUSSIAN, Shape.SIGMOID), (1, 0)),
    **dict.fromkeys((Shape.GAUSSIAN_PRODUCT, Shape.SIGMOID_PRODUCT, Shape.SIGMOID_DIFFERENCE), (1, 0, 3, 2)),
    Shape.BELL: (2, 0, 1),
}
"""Where each of our parameters stands in the file."""
HEDGES = {0: (), 5: (Hedge.SOMEWHAT,), 20: (Hedge.VERY,), 40: (Hedge.VERY, Hedge.VERY)}
"""By the hundredths of a set's number in a rule."""
FUZZYLITE_HEDGES = {1: (Hedge.SELDOM,), 30: (Hedge.EXTREMELY,)}
ANY = 99

_COUNTS = ("NumInputs", "NumOutputs", "NumRules")
_METHODS = {"AndMethod": "and", "OrMethod": "or", "ImpMethod": "implication", "AggMethod": "aggregation"}
_SYSTEM = ("Name", "Type", "Version", "DefuzzMethod", "DisableStructuralChecks", *_COUNTS, *_METHODS)
_INPUT = ("Name", "Range", "NumMFs", "Enabled", "LockRange")
_OUTPUT = (*_INPUT, "Default", "LockPrevious")
_FLAG = {"0": False, "1": True, "false": False, "true": True}


@dataclass
class _Section:
    line: int
    entries: dict[str, tuple[int, str]] = field(default_factory=dict)


def read_fis(text: str, file: str) -> System:
    draft = Draft(file, Convention.MATLAB)
    draft.blocks.append(RuleBlock())
    lines = text.split("\n")
    sections = _sections(lines, draft)
    if "system" not in sections:
        draft.faults.add(1, "there is no [System] section.")
    draft.faults.check()
    kinds = {kind: [name for name in sections if name.startswith(kind)] for kind in ("input", "output")}
    counts = dict(zip(_COUNTS, [*map(len, kinds.values()), len(draft.blocks[0].rules)], strict=True))
    shared = _system(sections["system"], draft, counts)
    for kind, names in kinds.items():
        for count, name in enumerate(sorted(names, key=lambda name: (len(name), name)), 1):
            if name != f"{kind}{count}":
                draft.faults.add(sections[name].line, f"there is no [{kind.title()}{count}] before this.")
            variable = draft.declare(sections[name].line, name, kind == "output")
            _variable(sections[name], variable, draft)
            if variable.is_output:
                variable.settings |= shared
                if draft.convention == Convention.MATLAB and variable.settings.get("range"):
                    variable.settings.setdefault("default", sum(variable.settings["range"]) / 2)
    return draft.finish(len(lines))


def _sections(lines: list[str], draft: Draft) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    name = ""
    for line, content in enumerate((content.strip() for content in lines), 1):
        if not content or content.startswith(("#", "%", "//")):
            continue
        with draft.faults.at(line):
            if heading := re.fullmatch(r"\[\s*(system|rules|(?:in|out)put\d+)\s*\]", content.lower()):
                if (name := heading[1]) in sections:
                    raise ValueError(f"{content} is there twice.")
                sections[name] = _Section(line)
            elif name == "rules":
                draft.blocks[0].rules.append((line, partial(_rule, content)))
            elif name and (entry := re.fullmatch(r"(\w+)\s*=\s*(.*)", content)):
                if entry[1].lower() in sections[name].entries:
                    raise ValueError(f"{entry[1]} is given twice.")
                sections[name].entries[entry[1].lower()] = line, entry[2].removesuffix(";")
            else:
                raise ValueError(f"{content[:60]!r} is neither a known section nor a key and value in one.")
    return sections


def _system(section: _Section, draft: Draft, counts: dict[str, int]) -> dict[str, Any]:
    """Returns the settings that all outputs share."""
    shared = {}
    for word, (line, quoted) in section.entries.items():
        with draft.faults.at(line):
            key, value = choose(word, {key: key for key in _SYSTEM}, "key here called"), quoted.strip("'")
            if key == "Name":
                draft.name = value or draft.name
            elif key == "Type":
                kinds = ("mamdani", "sugeno", "larsen", "takagi-sugeno", "hybrid", "unknown")
                choose(value, dict.fromkeys(kinds), "type of system")
            elif key == "Version" and number(value) >= 4:
                # MATLAB writes 2.0 or 3.0 here, and fuzzylite its own version.
                draft.convention = Convention.FUZZYLITE
            elif key == "DefuzzMethod":
                shared["defuzzifier"] = choose(value, DEFUZZIFIERS, "defuzzifier")
            elif key in _METHODS and value:
                methods: dict[str, Any] = AND if key in ("AndMethod", "ImpMethod") else OR
                draft.blocks[0].methods[_METHODS[key]] = line, choose(value, methods, key)
            elif key in counts and whole(value) != counts[key]:
                raise ValueError(f"{key} is {value}, but the file holds {counts[key]}.")
    return shared


def _variable(section: _Section, variable: Declared, draft: Draft) -> None:
    sets = [word for word in section.entries if re.fullmatch(r"mf\d+", word)]
    names: set[str] = set()
    for count, word in enumerate(sorted(sets, key=lambda word: (len(word), word)), 1):
        line, value = section.entries.pop(word)
        with draft.faults.at(line):
            if word != f"mf{count}":
                raise ValueError(f"there is no MF{count} before this.")
            term = _term(line, value)
            # Rules go by number, so MATLAB lets sets share a name.
            while set_name(term.name) in names:
                term.name += f"_{count}"
            names.add(set_name(term.name))
            variable.terms.append(term)
    for word, (line, value) in section.entries.items():
        with draft.faults.at(line):
            key = choose(word, {k: k for k in (_OUTPUT if variable.is_output else _INPUT)}, "key here called")
            if key == "Name":
                variable.name = value.strip("'") or variable.name
            elif key == "Range":
                variable.set_range(_words(value))
            elif key == "NumMFs":
                if whole(value) != len(sets):
                    raise ValueError(f"NumMFs is {value}, but the section holds {len(sets)}.")
            elif key == "Default":
                variable.settings["default"] = default(value)
            elif key != "Enabled":
                variable.settings["clip" if key == "LockRange" else "hold"] = choose(value, _FLAG, "flag")
            elif not choose(value, _FLAG, "flag"):
                raise ValueError("hil has no disabled parts. Enable this one, or take it out.")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,\[\]]+", text)


def _term(line: int, text: str) -> Term:
    parts = re.fullmatch(r"'(.*?)'\s*:\s*'([^']*)'\s*,\s*\[([^\]]*)\]", text)
    if not parts:
        raise ValueError("a set reads MF1='low':'trimf',[0 1 2]. hil has no type-2 sets.")
    name, kind = parts[1], parts[2].lower()
    shape = choose(kind, SHAPES | FUZZYLITE_SHAPES | dict.fromkeys(("linsmf", "linzmf"), Shape.RAMP), "shape")
    if shape == Shape.FORMULA:
        return Term(line, name, shape, formula=parts[3])
    numbers = [number(word) for word in _words(parts[3])]
    # Early versions of MATLAB pad the parameters to four.
    if shape in PARAMETERS and len(numbers) == 4 and not any(numbers[len(PARAMETERS[shape]) :]):
        numbers = numbers[: len(PARAMETERS[shape])]
    if len(ORDER.get(shape, ())) == len(numbers) > 0:
        numbers = [numbers[i] for i in ORDER[shape]]
    if kind in ("linsmf", "linzmf") and len(numbers) == 2:
        far = [float("inf")] * 2
        shape, numbers = Shape.TRAPEZOID, numbers + far if kind == "linsmf" else [-x for x in far] + numbers
    return Term(line, name, shape, tuple(numbers))


def _rule(text: str, system: System) -> list[Rule]:
    parts = re.fullmatch(r"([^(]*)\(([^)]*)\)\s*:\s*([12])(?:\.0*)?", text)
    words = _words(parts[1]) if parts else []
    inputs, outputs = list(system.inputs.values()), list(system.outputs.values())
    if not parts or len(words) != len(inputs) + len(outputs):
        example = f"{' '.join('1' * len(inputs))}, {' '.join('1' * len(outputs))} (1) : 1"
        raise ValueError(f"a rule has a set for each variable, a weight, and 1 for and or 2 for or: {example}")
    clauses: list[Premise] = []
    for variable, word in zip(inputs, words, strict=False):
        name, hedges = _numbered(word, variable, system)
        if name is not None:
            clause: Premise = Is(variable.name, name) if name else AllOf()
            for hedge in reversed(hedges):
                clause = Hedged(hedge, clause)
            clauses.append(clause)
    numbered = [(o.name, *_numbered(w, o, system)) for o, w in zip(outputs, words[len(inputs) :], strict=True)]
    conclusions = [Conclusion(output, name, hedges) for output, name, hedges in numbered if name]
    if not clauses or not conclusions or any(name == "" for _, name, _ in numbered):
        raise ValueError("a rule needs a set of an input, and a set of an output.")
    joined = AllOf(tuple(clauses)) if parts[3] == "1" else AnyOf(tuple(clauses))
    return [checked_rule(system, clauses[0] if len(clauses) == 1 else joined, conclusions, number(parts[2]))]


def _numbered(word: str, variable: Variable, system: System) -> tuple[str | None, tuple[Hedge, ...]]:
    """The set that a number in a rule means, and its hedges. None for no set, and "" for any."""
    value = number(word)
    if not abs(value) < len(variable.sets) + 1:
        raise ValueError(f"{variable.name} has {len(variable.sets)} sets, so there is no set {word[:60]}.")
    count, code = divmod(round(abs(value) * 100), 100)
    negation = (Hedge.NOT,) * (value < 0)
    if count == 0 and code in (0, ANY):
        return "" if code else None, negation
    hedges = HEDGES | (FUZZYLITE_HEDGES if system.convention == Convention.FUZZYLITE else {})
    if code not in hedges or not 0 < count <= len(variable.sets):
        raise ValueError(f"hil lacks the hedge that the fraction of {word[:60]} stands for.")
    return list(variable.sets)[count - 1], negation + hedges[code]
