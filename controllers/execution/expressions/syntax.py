"""Parses an expression with `ast` and holds it to an allow-list. Nothing here is ever evaluated."""

import ast
import bisect
import difflib
import keyword
import math
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from controllers.execution.durations import parse_duration
from controllers.execution.parsing import why_unparsed

LONGEST = 20_000
DEEPEST = 200
_MOST_COMPARED = 1000
CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0}

_MANY = 1000
# The fewest and the most arguments, and how a call is written.
FUNCTIONS = {
    **{name: (1, 1, f"{name}(x)") for name in ("abs", "sign", "sqrt", "sin", "cos", "tanh", "exp", "log")},
    **{name: (1, 1, f"{name}(x)") for name in ("wrap", "bad", "rate", "previous")},
    **{name: (2, _MANY, f"{name}(a, b, ...)") for name in ("min", "max", "median")},
    "clip": (3, 3, "clip(x, low, high)"),
    "atan2": (2, 2, "atan2(y, x)"),
    "held": (2, 2, 'held(condition, "5 s")'),
    "sample": (2, 2, "sample(x, when)"),
}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Mod, ast.Pow, ast.UAdd, ast.USub, ast.Not, ast.And, ast.Or),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_Op = TypeVar("_Op", bound=ast.AST)
_INSTEAD: dict[type, str] = {
    ast.BitXor: "** for a power",
    ast.BitAnd: "`and`",
    ast.BitOr: "`or`",
    ast.Invert: "`not`",
}


@dataclass(frozen=True)
class Expression:
    """A checked expression. Its tree holds only numbers, names, allowed operators and allowed calls."""

    text: str
    tree: ast.expr
    reads: tuple[str, ...]
    """Every signal that it names."""
    needs: tuple[str, ...]
    """The signals that must be computed before it: those outside `previous()`."""

    @property
    def number(self) -> float | None:
        """Its value, if it is only a number."""
        return number_in(self.tree)

    @property
    def name(self) -> str | None:
        """The signal, if it is only a signal's name."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None


def number_in(node: ast.expr) -> float | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, float) else None


def canonical(name: str) -> str:
    """A name as Python's parser spells it, for which the two Unicode mus, say, are one."""
    return name if name.isascii() else unicodedata.normalize("NFKC", name)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known words or, if none is near, lists a few."""
    folded = {name.casefold(): name for name in known}
    word, likely = word.casefold(), list(folded)
    if len(likely) > _MOST_COMPARED:
        # A comparison takes 20 µs, and one slip spoils only the start of a name or its end.
        at, some = bisect.bisect(ordered := sorted(likely), word), _MOST_COMPARED // 4
        ending = word[len(word) // 2 :]
        likely = ordered[max(at - some, 0) : at + some] + [name for name in likely if name.endswith(ending)][: 2 * some]
    if close := difflib.get_close_matches(word, likely, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    names = list(folded.values())
    return f"Known: {', '.join(names[:24])}{', ...' if len(names) > 24 else ''}." if names else "There are none."


def parse(source: object) -> Expression:
    """Check a text or a number. Raises ValueError with the cause."""
    if not isinstance(source, str | int | float):
        raise ValueError(f'{source!r} is not an expression. Write a number, or a text such as "temp + 5".')
    text = " ".join(str(source).split())
    if len(text) > LONGEST:
        raise ValueError(f"the expression is longer than {LONGEST} characters. Split it into blocks.")
    if source == text and text.isascii() and text.isidentifier() and not (text in CONSTANTS or keyword.iskeyword(text)):
        # Most are one name, and the parser takes ten times as long.
        return Expression(text, ast.Name(text), (text,), (text,))
    try:
        with warnings.catch_warnings(action="ignore"):
            # Line by line, so that a comment in a long expression ends with its line.
            one_line = " ".join(line.partition("#")[0] for line in str(source).splitlines()).strip()
            tree = ast.parse(one_line, mode="eval").body if isinstance(source, str) else ast.Constant(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = (
            why_unparsed(ValueError(error.msg))
            if isinstance(error, SyntaxError)
            else "it is nested too deeply or is not text"
        )
        raise ValueError(
            f"cannot read {text[:80]!r}: {cause}. Comparisons are ==, !=, <, <=, > and >=; "
            "logic is `and`, `or` and `not`."
        ) from None
    checker = _Checker()
    return Expression(text, checker.check(tree, 0, now=True), tuple(checker.reads), tuple(checker.needs))


class _Checker:
    """Rebuilds a tree from allowed parts only, and notes the names in it."""

    def __init__(self) -> None:
        self.reads: dict[str, None] = {}
        self.needs: dict[str, None] = {}

    def check(self, node: ast.expr, depth: int, now: bool) -> ast.expr:
        if depth > DEEPEST:
            raise ValueError(f"the expression is nested deeper than {DEEPEST}. Split it into blocks.")

        def inner(child: ast.expr) -> ast.expr:
            return self.check(child, depth + 1, now)

        match node:
            case ast.Constant(value=int() | float() as value):
                if not abs(value) < 1e308:
                    raise ValueError("a number in it is not finite.")
                return ast.Constant(float(value))
            case ast.Name(id=name) if name in CONSTANTS:
                return ast.Constant(CONSTANTS[name])
            case ast.Name() | ast.Attribute():
                name = _dotted(node)
                self.reads[name] = None
                if now:
                    self.needs[name] = None
                return ast.Name(name)
            case ast.UnaryOp(op=op, operand=operand):
                operand = inner(operand)
                if isinstance(op, ast.USub) and (number := number_in(operand)) is not None:
                    return ast.Constant(-number)
                return operand if isinstance(op, ast.UAdd) else ast.UnaryOp(_allowed(op), operand)
            case ast.BinOp(left=left, op=op, right=right):
                return ast.BinOp(inner(left), _allowed(op), inner(right))
            case ast.BoolOp(op=op, values=values):
                return ast.BoolOp(op, [inner(value) for value in values])
            case ast.Compare(left=left, ops=ops, comparators=others):
                return ast.Compare(inner(left), [_allowed(op) for op in ops], [inner(o) for o in others])
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return ast.IfExp(inner(test), inner(body), inner(orelse))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                _check_call(name, arguments)
                if name == "held":
                    arguments = [arguments[0], ast.Constant(_held_for(arguments[1]))]
                now = now and name != "previous"
                return ast.Call(ast.Name(name), [inner(argument) for argument in arguments], [])
            case ast.Tuple():
                raise ValueError("a comma stands outside a function. Write decimals with a point: 1.5.")
        raise ValueError(f"{_PARTS.get(type(node), 'that syntax')} is not allowed in an expression.")


_PARTS: dict[type, str] = {
    ast.Constant: "quoted text",
    ast.Call: "a call of anything but a plain function",
    ast.Subscript: "an index",
    ast.List: "a list",
}


def _dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        raise ValueError("a dot may only follow a name, as in `block.result`.")
    return ".".join([node.id, *reversed(parts)])


def _allowed(op: _Op) -> _Op:
    if isinstance(op, _OPERATORS):
        return op
    if type(op) in _INSTEAD:
        raise ValueError(f"bitwise operators are not allowed. Write {_INSTEAD[type(op)]}.")
    raise ValueError("that operator is not allowed. There are + - * / % ** and the comparisons.")


def _check_call(name: str, arguments: list[ast.expr]) -> None:
    if name not in FUNCTIONS:
        raise ValueError(f"there is no function {name!r}. {nearest(name, FUNCTIONS)}")
    fewest, most, usage = FUNCTIONS[name]
    if not fewest <= len(arguments) <= most:
        raise ValueError(f"{name} cannot take {len(arguments)} arguments. Write {usage}.")


def _held_for(node: ast.expr) -> float:
    if not isinstance(node, ast.Constant):
        raise ValueError('held needs a fixed duration. Write held(condition, "5 s").')
    return parse_duration(node.value)
