"""What the readers of other tools' files have in common: a system, put together line by line."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from controllers.execution.fuzzy.formats.faults import MOST_RULES, Faults, choose, number
from controllers.execution.fuzzy.formulas import formula_set, linear_set
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.rules import Rule
from controllers.execution.fuzzy.sentences import KEYWORDS, SET_NAME, read_sentence
from controllers.execution.fuzzy.shapes import PARAMETERS, Shape
from controllers.execution.fuzzy.system import Convention, Defuzzifier, FuzzySet, Output, System, Variable, identifier

FUZZYLITE_RESOLUTION = 100

FUZZYLITE_SHAPES = {
    **{shape.name.title().replace("_", ""): shape for shape in Shape if len(shape.name) > 2 and shape <= Shape.CONCAVE},
    **{"SShape": Shape.S, "ZShape": Shape.Z, "PiShape": Shape.PI, "Discrete": Shape.POINTS},
    **{"Constant": Shape.SINGLETON, "Linear": Shape.LINEAR, "Function": Shape.FORMULA},
}


def fuzzylite_order(shape: Shape, numbers: Sequence[float]) -> tuple[float, ...]:
    """From fuzzylite's order of parameters to ours, or back."""
    swapped = shape in (Shape.SIGMOID_PRODUCT, Shape.SIGMOID_DIFFERENCE) and len(numbers) == 4
    return (numbers[0], numbers[1], numbers[3], numbers[2]) if swapped else tuple(numbers)


@dataclass
class Term:
    line: int
    name: str
    shape: Shape
    numbers: tuple[float, ...] = ()
    height: float = 1.0
    formula: str = ""


def fuzzylite_term(line: int, name: str, text: str) -> Term:
    """A term such as `Triangle 0 1 2`. One number more than the shape takes is its height."""
    kind, rest = [*text.split(maxsplit=1), "", ""][:2]
    shape = choose(kind, FUZZYLITE_SHAPES, "shape")
    if shape == Shape.FORMULA:
        return Term(line, name, shape, formula=rest)
    numbers = [number(word) for word in rest.split()]
    spare = len(numbers) % 2 if shape == Shape.POINTS else len(numbers) - len(PARAMETERS.get(shape, numbers))
    height = numbers.pop() if spare == 1 and shape != Shape.SINGLETON else 1.0
    return Term(line, name, shape, fuzzylite_order(shape, numbers), height)


@dataclass
class Declared:
    line: int
    name: str
    is_output: bool
    settings: dict[str, Any] = field(default_factory=dict)
    terms: list[Term] = field(default_factory=list)

    def set_range(self, words: Sequence[str]) -> None:
        if len(words) != 2:
            raise ValueError("a range is two numbers, the lowest first.")
        low, high = map(number, words)
        span = None if (low, high) == (-math.inf, math.inf) else (low, high)
        self.settings["range"] = Variable(name=self.name, range=span).range


@dataclass
class RuleBlock:
    methods: dict[str, tuple[int, Any]] = field(default_factory=dict)
    """The line and the value of `and`, `or`, `implication` and `aggregation`, where they are given."""
    rules: list[tuple[int, Callable[[System], list[Rule]]]] = field(default_factory=list)

    def add_sentence(self, line: int, text: str) -> None:
        self.rules.append((line, lambda system: read_sentence(text, system)))


class Draft:
    def __init__(self, file: str, convention: Convention) -> None:
        self.faults: Faults[int] = Faults(lambda line: f"{file}, line {line}")
        self.name, self.convention = file.rpartition(".")[0], convention
        self.variables: list[Declared] = []
        self.blocks: list[RuleBlock] = []

    def declare(self, line: int, name: str, is_output: bool) -> Declared:
        self.variables.append(Declared(line, name, is_output))
        return self.variables[-1]

    def finish(self, last_line: int) -> System:
        self.faults.check()
        system = self._variables()
        self.faults.check()
        rules: list[Rule] = []
        methods: dict[tuple[str, str], Any] = {}
        for block in self.blocks:
            first = len(rules)
            for line, read in block.rules:
                with self.faults.at(line):
                    rules += self._within_reach(read(system), len(rules))
            outputs = sorted({c.output for rule in rules[first:] for c in rule.conclusions})
            for key, (line, method) in block.methods.items():
                owners = [""] if key in ("and", "or") else outputs
                if {methods.setdefault((key, owner), method) for owner in owners} - {method}:
                    self.faults.add(line, f"hil has one `{key}` method, and an earlier rule block has another.")
        if not (system.inputs and system.outputs and any(block.rules for block in self.blocks)):
            self.faults.add(last_line, "the file ends without having given an input, an output and a rule.")
        self.faults.check()
        and_method = methods.get(("and", ""), And(methods.get(("or", ""), 0) % Or.SUM))
        return replace(
            system,
            outputs={name: self._with_methods(output, methods) for name, output in system.outputs.items()},
            rules=tuple(rules),
            and_method=and_method,
            or_method=methods.get(("or", ""), Or(and_method)),
        )

    def _within_reach(self, rules: list[Rule], so_far: int) -> list[Rule]:
        if so_far >= MOST_RULES:
            raise ValueError(f"there are more than {MOST_RULES:,} rules.")
        if self.convention == Convention.FUZZYLITE and any(c.hedges for r in rules for c in r.conclusions):
            raise ValueError("hil lacks fuzzylite's hedges after `then`. Put the hedge on the premise.")
        return rules

    def _with_methods(self, output: Output, methods: dict[tuple[str, str], Any]) -> Output:
        if output.weighted and self.convention != Convention.HIL:
            # Both tools add up every rule, whatever the file says.
            return replace(output, aggregation=Or.SUM)
        implication = methods.get(("implication", output.name), And.MIN)
        aggregation = methods.get(("aggregation", output.name), output.aggregation)
        return replace(output, implication=implication, aggregation=aggregation)

    def _variables(self) -> System:
        system = System(self.name, {}, {}, convention=self.convention)
        for declared in sorted(self.variables, key=lambda declared: declared.is_output):
            name, sets = set_name(identifier(declared.name)), {}
            for term in declared.terms:
                with self.faults.at(term.line, f"{term.name[:60]} of {name[:60]}"):
                    if set_name(term.name) in sets:
                        raise ValueError("there is another set of that name.")
                    sets[set_name(term.name)] = self._set(term, declared, system)
            with self.faults.at(declared.line):
                if name in system.inputs or name in system.outputs:
                    raise ValueError(f"there is another variable called {name}.")
                settings: dict[str, Any] = {"name": name, "sets": sets, "range": None} | declared.settings
                if declared.is_output:
                    system.outputs[name] = self._output(settings)
                else:
                    system.inputs[name] = Variable(**settings)
        return system

    def _output(self, settings: dict[str, Any]) -> Output:
        if "defuzzifier" not in settings:
            raise ValueError(f"{settings['name']} has no defuzzifier.")
        if settings["defuzzifier"] >= Defuzzifier.WEIGHTED_AVERAGE:
            settings.setdefault("aggregation", Or.SUM)
        elif self.convention == Convention.FUZZYLITE:
            settings.setdefault("resolution", FUZZYLITE_RESOLUTION)
        elif not settings["range"] and self.convention == Convention.HIL:
            # In standard FCL the points of the sets are enough.
            settings["range"] = Variable(name="", range=None, sets=settings["sets"]).span
        return Output(**settings)

    def _set(self, term: Term, declared: Declared, system: System) -> FuzzySet:
        crisp, method = term.shape >= Shape.SINGLETON, declared.settings.get("defuzzifier")
        standard = self.convention == Convention.HIL and term.shape == Shape.SINGLETON
        if crisp and not declared.is_output and not standard:
            raise ValueError("hil takes constants and functions as conclusions only, not as sets of an input.")
        if method is not None and not standard and crisp != (method >= Defuzzifier.WEIGHTED_AVERAGE):
            raise ValueError(
                "a constant or a function needs a weighted defuzzifier."
                if crisp
                else "hil lacks Tsukamoto inference, a weighted defuzzifier on a shape."
            )
        if term.shape == Shape.FORMULA:
            # They bind and round otherwise than their likes in our expressions.
            if "%" in term.formula or ("~" in term.formula and "^" in term.formula):
                raise ValueError("hil lacks fuzzylite's %, and its ~ beside a ^. Write (0 - x) for ~x.")
            text = re.sub(r"\bfabs\b", "abs", term.formula).replace("^", "**").replace("~", "-")
            return formula_set(text, list(system.inputs), list(system.outputs))
        if term.shape == Shape.LINEAR:
            inputs = sum(not variable.is_output for variable in self.variables)
            # fuzzylite lets the constant be left out.
            short = self.convention == Convention.FUZZYLITE and len(term.numbers) == inputs
            return linear_set([*term.numbers, *[0.0] * short], inputs)
        return FuzzySet(term.shape, term.numbers, term.height)


def set_name(name: str) -> str:
    """A name that a rule can hold."""
    word = name if re.fullmatch(SET_NAME, name) else identifier(name)
    return f"{word}_" if word.lower() in KEYWORDS else word
