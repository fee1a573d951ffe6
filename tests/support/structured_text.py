"""Runs the part of IEC 61131-3 Structured Text that deploy/plc is written in, and refuses the rest.

It is as strict as the standard: names are declared, letter case does not count, no type converts by itself, an INT has
16 bits and a REAL 32. Each expression becomes its type and a function of the instance that it is in.
"""

import operator
import re
import struct
from typing import Any, NamedTuple

TOKEN = re.compile(r"T#\d+M?S|\d+\.\d+|\w+|:=|<>|<=|>=|\S")
ZERO = {"BOOL": False, "INT": 0, "REAL": 0.0, "TIME": 0}
SECTIONS = ("VAR", "VAR_INPUT", "VAR_OUTPUT", "VAR_IN_OUT")
# From the loosest to the tightest.
OPERATORS = (
    {"OR": operator.or_},
    {"AND": operator.and_},
    {"=": operator.eq, "<>": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.truediv},
)
FUNCTIONS = {
    ("INT_TO_REAL", "INT"): ("REAL", float),
    ("REAL_TO_INT", "REAL"): ("INT", round),
    **{("LIMIT", kind, kind, kind): (kind, lambda low, x, high: min(max(x, low), high)) for kind in ("INT", "REAL")},
}


class Variable(NamedTuple):
    section: str
    kind: str
    initial: Any = None


class Unit(NamedTuple):
    variables: dict
    body: Any


def on_delay(timer, now):
    if not timer["IN"] or timer["SINCE"] is None:
        timer["SINCE"] = now if timer["IN"] else None
    timer["Q"] = timer["IN"] and now - timer["SINCE"] >= timer["PT"]


TON = Unit(
    {
        "IN": Variable("VAR_INPUT", "BOOL", False),
        "PT": Variable("VAR_INPUT", "TIME", 0),
        "Q": Variable("VAR_OUTPUT", "BOOL", False),
        "SINCE": Variable("VAR", "TIME"),
    },
    on_delay,
)


def require(condition, complaint):
    if not condition:
        raise SyntaxError(complaint)


def fit(kind, value):
    if kind == "INT" and not -32768 <= value <= 32767:
        raise OverflowError(f"{value} is not an INT")
    return struct.unpack("f", struct.pack("f", value))[0] if kind == "REAL" else value


class Project:
    """Function blocks and programs, each after those that it uses. An instance is a dict, by names in capitals."""

    def __init__(self, text):
        self._tokens = TOKEN.findall(re.sub(r"(?s)\(\*.*?\*\)", " ", text).upper())[::-1]
        self._units = {"TON": TON}
        while self._tokens:
            kind, name, self._variables = self._take("FUNCTION_BLOCK", "PROGRAM"), self._take(), {}
            while section := self._accept(*SECTIONS):
                self._declarations(self._accept("CONSTANT") or section)
            self._units[name] = Unit(self._variables, self._statements())
            self._take(f"END_{kind}")

    def instance(self, unit):
        variables = self._units[unit.upper()].variables.items()
        return {name: v.initial if v.kind in ZERO else self.instance(v.kind) for name, v in variables}

    def scan(self, unit, instance, milliseconds):
        self._units[unit.upper()].body(instance, milliseconds)

    def _accept(self, *words):
        return self._tokens.pop() if self._tokens and self._tokens[-1] in words else None

    def _take(self, *words):
        require(self._tokens and (not words or self._tokens[-1] in words), f"expected {words}, not {self._tokens[-1:]}")
        return self._tokens.pop()

    def _declarations(self, section):
        while not self._accept("END_VAR"):
            name, _, kind = self._take(), self._take(":"), self._take(*ZERO, *self._units)
            require(name not in self._variables, f"{name} is declared twice")
            initial = self._typed(kind)({}) if self._accept(":=") else ZERO.get(kind)
            self._variables[name] = Variable(section, kind, initial)
            self._take(";")

    def _declared(self, name):
        require(name in self._variables, f"{name} is not declared")
        return self._variables[name]

    def _statements(self):
        statements = []
        while self._tokens and not self._tokens[-1].startswith(("END_", "ELSE")):
            word = self._take()
            statements.append(self._if() if word == "IF" else (self._call if self._accept("(") else self._assign)(word))
            self._take(";")

        def run(instance, now):
            for statement in statements:
                statement(instance, now)

        return run

    def _if(self):
        condition, _, then = self._typed("BOOL"), self._take("THEN"), self._statements()
        otherwise = self._statements() if self._accept("ELSE") else lambda *_: None
        self._take("END_IF")
        return lambda instance, now: (then if condition(instance) else otherwise)(instance, now)

    def _assign(self, name):
        require(self._declared(name).section not in ("CONSTANT", "VAR_INPUT"), f"{name} cannot be written")
        self._take(":=")
        value = self._typed(self._declared(name).kind)
        return lambda instance, _: instance.__setitem__(name, value(instance))

    def _call(self, name):
        unit, given, shared = self._units[self._declared(name).kind], {}, {}
        while not given or self._take(",", ")") == ",":
            key = self._take(*(key for key, v in unit.variables.items() if v.section in ("VAR_INPUT", "VAR_IN_OUT")))
            self._take(":=")
            if unit.variables[key].section == "VAR_IN_OUT":
                shared[key] = self._tokens[-1]
            given[key] = self._typed(unit.variables[key].kind)
        owed = {key for key, variable in unit.variables.items() if variable.section == "VAR_IN_OUT"}
        require(owed == set(shared), f"{name} needs {owed}")

        def run(instance, now):
            instance[name].update({key: value(instance) for key, value in given.items()})
            unit.body(instance[name], now)
            instance.update({ours: instance[name][key] for key, ours in shared.items()})

        return run

    def _typed(self, wanted):
        kind, value = self._expression()
        require(kind == wanted, f"{kind} where {wanted} is needed")
        return value

    def _expression(self, level=0):
        if level == len(OPERATORS):
            return self._operand()
        left = self._expression(level + 1)
        while sign := self._accept(*OPERATORS[level]):
            right = self._expression(level + 1)
            allowed = ("BOOL",) if level < 2 else ZERO if level < 4 else ("REAL",) if sign == "/" else ("INT", "REAL")
            require(left[0] == right[0] and left[0] in allowed, f"{left[0]} {sign} {right[0]}")
            left = self._applied("BOOL" if level < 4 else left[0], OPERATORS[level][sign], left, right)
        return left

    @staticmethod
    def _applied(kind, function, *operands):
        return kind, lambda instance: fit(kind, function(*(value(instance) for _, value in operands)))

    def _operand(self):
        word = self._take()
        if word == "(":
            inner, _ = self._expression(), self._take(")")
            return inner
        if word in ("NOT", "-"):
            inner = self._operand()
            require((inner[0] == "BOOL") == (word == "NOT"), f"{word} {inner[0]}")
            return self._applied(inner[0], operator.not_ if word == "NOT" else operator.neg, inner)
        if word in ("TRUE", "FALSE"):
            return "BOOL", lambda _: word == "TRUE"
        if word.startswith("T#"):
            return "TIME", lambda _: int(word[2:].rstrip("MS")) * (1 if word.endswith("MS") else 1000)
        if word[0].isdigit():
            return self._applied(*(("REAL", lambda: float(word)) if "." in word else ("INT", lambda: int(word))))
        if self._accept("("):
            operands = [self._expression()]
            while self._take(",", ")") == ",":
                operands.append(self._expression())
            require((signature := (word, *(kind for kind, _ in operands))) in FUNCTIONS, f"no function {signature}")
            return self._applied(*FUNCTIONS[signature], *operands)
        kind = self._declared(word).kind
        if self._accept("."):
            variables = self._units[kind].variables
            key = self._take(*(key for key, variable in variables.items() if variable.section == "VAR_OUTPUT"))
            return variables[key].kind, lambda instance: instance[word][key]
        return kind, lambda instance: instance[word]
