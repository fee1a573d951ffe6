"""Rules as people write them: sentences, and tables."""

import re
from collections.abc import Collection, Iterable

from controllers.execution.expressions.syntax import nearest
from controllers.execution.fuzzy.norms import Hedge
from controllers.execution.fuzzy.rules import AllOf, AnyOf, Conclusion, Given, Hedged, Is, Premise, Rule
from controllers.execution.fuzzy.system import System, identifier

HEDGES = {hedge.name.lower(): hedge for hedge in Hedge}
KEYWORDS = {"if", "then", "else", "is", "and", "or", "with", "any", *HEDGES}
SET_NAME = r"[\w.+-]*\w"
DEEPEST = 30
MOST_HEDGES = 8
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def find(word: str, known: Collection[str], missing: str) -> str:
    """A name as it was declared. Letter case matters only between names that differ in nothing else."""
    if word in known:
        return word
    alike = [name for name in known if name.casefold() in (word.casefold(), identifier(word).casefold())]
    if len(alike) != 1:
        raise ValueError(f"{missing} {word[:60]!r}. {nearest(word[:60], known)}")
    return alike[0]


def checked_rule(system: System, premise: Premise, conclusions: Iterable[Conclusion], weight: float) -> Rule:
    rule = Rule(premise, tuple(conclusions), weight)
    outputs = [system.outputs[conclusion.output] for conclusion in rule.conclusions]
    if not 0 <= weight <= (1e100 if all(o.weighted and o.aggregation.name == "SUM" for o in outputs) else 1):
        raise ValueError(f"the weight is {weight:g}. Write one from 0 to 1.")
    for conclusion, output in zip(rule.conclusions, outputs, strict=True):
        if conclusion.hedges and (output.weighted or output.singletons):
            raise ValueError(f"a hedge changes a set's shape, and {output.name} takes no account of shapes.")
    return rule


def read_sentence(text: str, system: System) -> list[Rule]:
    """The rules in one sentence: more than one where it has an `else`, or several weights."""
    return _Sentence(text, system).rules()


class _Sentence:
    def __init__(self, text: str, system: System) -> None:
        self._system = system
        self._words = re.findall(r"[(),]|[^\s(),]+", text.strip().rstrip(";."))[::-1]

    def rules(self) -> list[Rule]:
        self._expect("if")
        premise = self._any_of(0)
        self._take(",")
        self._expect("then", "`and`, `or` or `then`")
        rules = self._conclusions(premise)
        if self._take("else"):
            rules += self._conclusions(Hedged(Hedge.NOT, premise))
        if self._words:
            self._expect("", "`and`, `with`, `else` or the end")
        return rules

    def _any_of(self, depth: int) -> Premise:
        parts = [self._all_of(depth)]
        while self._take("or"):
            parts.append(self._all_of(depth))
        return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))

    def _all_of(self, depth: int) -> Premise:
        parts = [self._clause(depth)]
        while self._take("and"):
            parts.append(self._clause(depth))
        return parts[0] if len(parts) == 1 else AllOf(tuple(parts))

    def _clause(self, depth: int) -> Premise:
        if depth > DEEPEST:
            raise ValueError(f"brackets are nested deeper than {DEEPEST}.")
        hedges = self._hedges()
        if self._take("("):
            premise = self._any_of(depth + 1)
            self._expect(")")
        elif self._words and re.fullmatch(NUMBER, self._words[-1]):
            premise = Given(float(self._words.pop()))
            if not 0 <= premise.degree <= 1:
                raise ValueError(f"the degree is {premise.degree:g}. Write one from 0 to 1.")
        else:
            variable = find(self._word("an input"), self._system.inputs, "there is no input")
            self._expect("is")
            hedges += self._hedges()
            sets = self._system.inputs[variable].sets
            if self._take("any"):
                premise = AllOf()
            else:
                premise = Is(variable, find(self._word("a set"), sets, f"{variable} has no set"))
        for hedge in reversed(hedges):
            premise = Hedged(hedge, premise)
        return premise

    def _conclusions(self, premise: Premise) -> list[Rule]:
        """As in IEC 61131-7, a comma ends the reach of a `with`."""
        rules = []
        while True:
            groups: list[dict[str, Conclusion]] = [{}]
            while not groups[0] or self._take("and"):
                conclusion = self._conclusion()
                if conclusion.output in groups[-1]:
                    groups.append({})
                groups[-1][conclusion.output] = conclusion
            weight = self._word("a weight") if self._take("with") else "1"
            if not re.fullmatch(NUMBER, weight):
                raise ValueError(f"the weight {weight[:60]!r} is not a number.")
            if self._words[-1:] == [","] and "".join(self._words[-2:-1]).isdigit():
                raise ValueError(f"write the weight with a point for decimals: {weight}.{self._words[-2][:60]}.")
            rules += [checked_rule(self._system, premise, g.values(), float(weight)) for g in groups]
            if not self._take(",") or (self._words and self._words[-1].lower() == "else"):
                return rules

    def _conclusion(self) -> Conclusion:
        output = find(self._word("an output"), self._system.outputs, "there is no output")
        self._expect("is")
        hedges = self._hedges()
        name = find(self._word("a set"), self._system.outputs[output].sets, f"{output} has no set")
        return Conclusion(output, name, tuple(hedges))

    def _hedges(self) -> list[Hedge]:
        hedges = []
        while self._words and self._words[-1].lower() in HEDGES:
            hedges.append(HEDGES[self._words.pop().lower()])
        if len(hedges) > MOST_HEDGES:
            raise ValueError(f"more than {MOST_HEDGES} hedges stand in a row.")
        return hedges

    def _take(self, keyword: str) -> bool:
        return bool(self._words and self._words[-1].lower() == keyword and self._words.pop())

    def _expect(self, keyword: str, wanted: str = "") -> None:
        if not self._take(keyword):
            wanted = wanted or f"`{keyword}`"
            raise ValueError(
                f"{self._word(wanted)[:60]!r} stands where {wanted} should. "
                "A rule reads: if error is low and rate is high then heat is up."
            )

    def _word(self, wanted: str) -> str:
        if not self._words:
            raise ValueError(f"the rule ends where {wanted} should follow.")
        return self._words.pop()


class RuleTable:
    """A table for one output. Its corner names the inputs of the rows, a slash, and that of the columns."""

    def __init__(self, heading: str, system: System, output: str) -> None:
        self._system, self._output = system, output
        corner = re.match(r"[\s|]*([^\\/]+)[\\/]\s*([^\s|]+)(.*)", heading)
        if not corner:
            example = " / ".join([*system.inputs, "rate"][:2])
            raise ValueError(f"a table starts with the inputs of its rows and its columns, as in {example}.")
        names = [find(word, system.inputs, "there is no input") for word in _cells(corner[1])]
        self._across = find(corner[2], system.inputs, "there is no input")
        self._down = names
        if not names or len({*names, self._across}) <= len(names):
            raise ValueError("a table needs different inputs for its rows and its columns.")
        self._columns = [self._is(self._across, word) for word in _cells(corner[3])]
        if not self._columns or len(set(self._columns)) < len(self._columns):
            raise ValueError(f"the columns must be sets of {self._across}, each named once.")
        self._rows: set[tuple[Is, ...]] = set()

    def row(self, text: str) -> list[Rule]:
        words, labels = _cells(text), len(self._down)
        if len(words) != labels + len(self._columns):
            raise ValueError(
                f"the row has {max(len(words) - labels, 0)} cells for {len(self._columns)} columns. "
                "Write - where there is no rule."
            )
        down = tuple(self._is(variable, word) for variable, word in zip(self._down, words, strict=False))
        if down in self._rows:
            raise ValueError(f"the row {' '.join(words[:labels])} is there twice.")
        self._rows.add(down)
        rules = []
        for across, cell in zip(self._columns, words[labels:], strict=True):
            if cell != "-":
                weighted = re.fullmatch(rf"(.+)\*({NUMBER})", cell)
                word, weight = (weighted[1], float(weighted[2])) if weighted else (cell, 1.0)
                name = find(word, self._system.outputs[self._output].sets, f"{self._output} has no set")
                premise = AllOf((*down, across))
                rules.append(checked_rule(self._system, premise, [Conclusion(self._output, name)], weight))
        return rules

    def _is(self, variable: str, word: str) -> Is:
        return Is(variable, find(word, self._system.inputs[variable].sets, f"{variable} has no set"))


def _cells(text: str) -> list[str]:
    return re.findall(r"[^\s|,]+", text)
