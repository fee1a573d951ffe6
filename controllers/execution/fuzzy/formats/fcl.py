"""Reads the Fuzzy Control Language of IEC 61131-7, with the shapes that fuzzylite and jFuzzyLogic add."""

import re
from collections.abc import Iterator
from typing import Any

from controllers.execution.fuzzy.formats.draft import Declared, Draft, RuleBlock, Term, fuzzylite_term
from controllers.execution.fuzzy.formats.faults import choose, default, number
from controllers.execution.fuzzy.formats.fis import ORDER
from controllers.execution.fuzzy.formats.fll import enabled
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.sentences import NUMBER, find
from controllers.execution.fuzzy.shapes import Shape
from controllers.execution.fuzzy.system import CLASSIC, Convention, System

_AND = dict(zip(("MIN", "PROD", "EPROD", "HPROD", "BDIF", "DPROD", "NMIN"), And, strict=True))
_OR = dict(zip(("MAX", "ASUM", "ESUM", "HSUM", "BSUM", "DSUM", "NMAX", "SUM"), Or, strict=True))
_OR["PROBOR"] = Or.PROBABILISTIC
_DEFUZZIFIERS = dict(zip(("COG", "COA", "MM", "LM", "RM", "COGS", "COGSS"), CLASSIC, strict=True))
_JFUZZYLOGIC = {
    **{"trian": Shape.TRIANGLE, "trape": Shape.TRAPEZOID, "gauss": Shape.GAUSSIAN},
    **{"gbell": Shape.BELL, "sigm": Shape.SIGMOID},
}
_TYPES = dict.fromkeys(("REAL", "LREAL", "SINT", "INT", "DINT", "LINT", "USINT", "UINT", "UDINT", "ULINT"))

_COMMENT = re.compile(r"\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*", re.DOTALL)
_NAMED = "FUNCTION_BLOCK|FUZZIFY|DEFUZZIFY|RULEBLOCK"
_HEADINGS = rf"{_NAMED}|VAR_INPUT|VAR_OUTPUT|VAR|OPTIONS?|END_(?:{_NAMED}|VAR|OPTIONS?)"
# A statement ends at a semicolon or, since fuzzylite writes none after a rule, where the next part begins.
_BREAK = re.compile(rf";|\b(?:({_HEADINGS})\b|(?=RULE\b[ \t]*\w*[ \t]*:))", re.IGNORECASE)
_NAME = re.compile(rf"[ \t]+(?!(?:{_HEADINGS})\b)(\w[\w.]*+)(?![ \t]*:)", re.IGNORECASE)


def read_fcl(text: str, file: str) -> System:
    stamped = re.match(r"\s*//.*generated with fuzzylite", text)
    reader = _Reader(Draft(file, Convention.FUZZYLITE if stamped else Convention.HIL))
    for line, heading, content in _statements(_COMMENT.sub(lambda m: " " + "\n" * m[0].count("\n"), text)):
        with reader.draft.faults.at(line):
            if heading:
                reader.enter(line, heading, content)
            else:
                reader.read(line, content)
    last_line = text.rstrip().count("\n") + 1
    if reader.within:
        reader.draft.faults.add(last_line, f"the file ends inside {reader.within[-1]}.")
    return reader.draft.finish(last_line)


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """The line of each part, and then a heading with its name, or nothing and a statement."""
    line, at = 1, 0
    for found in _BREAK.finditer(text + ";"):
        before = text[at : found.start()]
        if statement := before.strip():
            yield line + before[: before.index(statement[0])].count("\n"), "", " ".join(statement.split())
        line, at = line + before.count("\n"), max(at, found.end())
        if heading := (found[1] or "").upper():
            name = _NAME.match(text, at) if heading in _NAMED.split("|") else None
            yield line, heading, name[1] if name else ""
            at = name.end() if name else at


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.within: list[str] = []
        self._variable = Declared(0, "", False)
        self._done: set[str] = set()
        self._seen: set[str] = set()
        # The standard divides the sum by its peak, which moves no defuzzifier. fuzzylite cuts it off at 1.
        self._or = _OR | {"NSUM": Or.BOUNDED if draft.convention == Convention.FUZZYLITE else Or.SUM}

    def enter(self, line: int, heading: str, name: str) -> None:
        if heading.startswith("END_"):
            if not self.within or not self.within.pop().startswith(heading[4:].removesuffix("S")):
                raise ValueError(f"{heading} ends nothing that has begun.")
            return
        outer, wanted = self.within, [] if heading == "FUNCTION_BLOCK" else ["FUNCTION_BLOCK"]
        self.within, self._seen, self._variable = [*wanted, heading], set(), Declared(line, name, True)
        if heading == "RULEBLOCK":
            self.draft.blocks.append(RuleBlock())
        if outer != wanted:
            raise ValueError(f"END_{outer[-1]} is missing." if outer else "FUNCTION_BLOCK must come first.")
        if heading == "FUNCTION_BLOCK":
            if self.draft.variables:
                raise ValueError("hil reads one function block from a file.")
            self.draft.name = name or self.draft.name
        elif heading.endswith("FUZZIFY"):
            is_output = heading == "DEFUZZIFY"
            declared = {v.name: v for v in self.draft.variables if v.is_output == is_output}
            name = find(name, declared, f"VAR_{'OUTPUT' if is_output else 'INPUT'} does not declare")
            if name in self._done:
                raise ValueError(f"{heading} {name} is there twice.")
            self._done.add(name)
            self._variable = declared[name]
            self._variable.line = line

    def read(self, line: int, statement: str) -> None:
        part = self.within[-1] if self.within else ""
        parts = re.fullmatch(r"([^:]+):=?(.*)", statement) or re.fullmatch(r"(?i)(RANGE) ?(\(.*)", statement)
        if not parts or part not in ("VAR_INPUT", "VAR_OUTPUT", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK"):
            raise ValueError(f"hil cannot read {statement[:60]!r} in {part or 'this place'}.")
        left, value = parts[1].strip(), parts[2].strip()
        if part.startswith("VAR"):
            choose(value, _TYPES, "type")
            for name in left.split(","):
                self.draft.declare(line, name.strip(), part == "VAR_OUTPUT")
            return
        word, _, name = left.partition(" ")
        keys = ["RULE", "AND", "OR", "ACT", "ACCU"] if part == "RULEBLOCK" else ["TERM", "RANGE", "LOCK"]
        keys += ["ENABLED", *["METHOD", "DEFAULT", "ACCU"] * (part == "DEFUZZIFY")]
        key = choose(word if word.upper() in ("TERM", "RULE") else left, {k: k for k in keys}, f"{part} key")
        if key in self._seen - {"TERM", "RULE"}:
            raise ValueError(f"{key} is given twice.")
        self._seen.add(key)
        if key == "ENABLED":
            enabled(value)
        elif key == "TERM":
            self._variable.terms.append(_term(line, name, value))
        elif key == "RULE":
            self.draft.blocks[-1].add_sentence(line, value)
        elif part == "RULEBLOCK":
            methods: dict[str, Any] = _AND if key in ("AND", "ACT") else self._or
            role = {"ACT": "implication", "ACCU": "aggregation"}.get(key, key.lower())
            self.draft.blocks[-1].methods[role] = line, choose(value, methods, f"{key} method")
        else:
            self._set(key, value)

    def _set(self, key: str, value: str) -> None:
        settings = self._variable.settings
        if key == "RANGE":
            self._variable.set_range(value.removeprefix("(").removesuffix(")").split(".."))
        elif key == "METHOD":
            settings["defuzzifier"] = choose(value, _DEFUZZIFIERS, "defuzzifier")
        elif key == "ACCU":
            settings["aggregation"] = choose(value, self._or, "ACCU method")
        elif key == "LOCK":
            locks = {"RANGE": "clip"} | ({"PREVIOUS": "hold"} if self._variable.is_output else {})
            settings |= {choose(word, locks, "lock"): True for word in value.split("|")}
        else:
            for word in value.split("|"):
                settings |= {"hold": True} if word.strip().upper() == "NC" else {"default": default(word)}


def _term(line: int, name: str, text: str) -> Term:
    if not name or " " in name:
        raise ValueError("a term reads TERM cold := (3, 1) (27, 0);")
    kind, _, rest = text.partition(" ")
    if re.fullmatch(NUMBER, text):
        return Term(line, name, Shape.SINGLETON, (float(text),))
    if text.startswith("("):
        point = r"\(([^(),]*),([^(),]*)\)"
        if stray := re.sub(point, "", text).strip(", "):
            raise ValueError(f"{stray[:60]!r} is not a point. Is a semicolon missing?")
        return Term(line, name, Shape.POINTS, tuple(number(x) for p in re.findall(point, text) for x in p))
    if (shape := _JFUZZYLOGIC.get(kind.lower())) is None:
        return fuzzylite_term(line, name, text)
    numbers = [number(word) for word in rest.split()]
    if shape != Shape.GAUSSIAN and len(ORDER.get(shape, ())) == len(numbers) > 0:
        numbers = [numbers[i] for i in ORDER[shape]]
    return Term(line, name, shape, tuple(numbers))
