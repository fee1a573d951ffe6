"""Reads the FuzzyLite Language, versions 5 and 6."""

from controllers.execution.fuzzy.formats.draft import Declared, Draft, RuleBlock, fuzzylite_term
from controllers.execution.fuzzy.formats.faults import choose, default, whole
from controllers.execution.fuzzy.norms import And, Or
from controllers.execution.fuzzy.system import CLASSIC, Convention, Defuzzifier, System

AND = {
    "Minimum": And.MIN,
    "AlgebraicProduct": And.PRODUCT,
    "EinsteinProduct": And.EINSTEIN,
    "HamacherProduct": And.HAMACHER,
    "BoundedDifference": And.BOUNDED,
    "DrasticProduct": And.DRASTIC,
    "NilpotentMinimum": And.NILPOTENT,
}
OR = {
    "Maximum": Or.MAX,
    "AlgebraicSum": Or.PROBABILISTIC,
    "EinsteinSum": Or.EINSTEIN,
    "HamacherSum": Or.HAMACHER,
    "BoundedSum": Or.BOUNDED,
    "NormalizedSum": Or.BOUNDED,
    "DrasticSum": Or.DRASTIC,
    "NilpotentMaximum": Or.NILPOTENT,
    "UnboundedSum": Or.SUM,
}
DEFUZZIFIERS = {m.name.title().replace("_", "").replace("Maxima", "Maximum"): m for m in CLASSIC}
TRUTH = {"true": True, "false": False}

_SECTIONS = ("Engine", "InputVariable", "OutputVariable", "RuleBlock")
_EVERY = (*_SECTIONS, "description")
_INPUT = (*_EVERY, "enabled", "range", "lock-range", "term")
_OUTPUT = (*_INPUT, "aggregation", "accumulation", "defuzzifier", "default", "lock-previous", "lock-valid")
_BLOCK = (*_EVERY, "enabled", "conjunction", "disjunction", "implication", "activation", "rule")


def read_fll(text: str, file: str) -> System:
    draft = Draft(file, Convention.FUZZYLITE)
    section: Declared | RuleBlock | None = None
    keys: tuple[str, ...] = _EVERY
    seen: set[str] = set()
    lines = text.split("\n")
    for line, content in enumerate(lines, 1):
        word, colon, value = (part.strip() for part in content.partition("#")[0].partition(":"))
        if not (word or colon):
            continue
        with draft.faults.at(line):
            if not colon:
                raise ValueError("a line must be a key, a colon and a value, such as `range: 0 10`.")
            key = choose(word, {key: key for key in keys}, "key here called")
            if key in seen - {"term", "rule"}:
                raise ValueError(f"{key} is given twice.")
            seen = set() if key in _SECTIONS else seen | {key}
            if key == "Engine":
                if section:
                    raise ValueError("hil reads one engine from a file, and it comes first.")
                draft.name = value or draft.name
            elif key == "RuleBlock":
                section, keys = RuleBlock(), _BLOCK
                draft.blocks.append(section)
            elif key in _SECTIONS:
                section = draft.declare(line, value, key == "OutputVariable")
                keys = _OUTPUT if section.is_output else _INPUT
            elif key == "enabled":
                enabled(value)
            elif isinstance(section, Declared):
                _of_variable(section, line, key, value)
            elif section:
                _of_block(section, line, key, value)
    return draft.finish(len(lines))


def enabled(value: str) -> None:
    if not choose(value, TRUTH, "truth value"):
        raise ValueError("hil has no disabled parts. Enable this one, or take it out.")


def _of_variable(variable: Declared, line: int, key: str, value: str) -> None:
    first, rest = [*value.split(maxsplit=1), "", ""][:2]
    if key == "term":
        variable.terms.append(fuzzylite_term(line, first, rest))
    elif key == "range":
        variable.set_range(value.split())
    elif key.startswith("lock-"):
        variable.settings["clip" if key == "lock-range" else "hold"] = choose(value, TRUTH, "truth value")
    elif key == "default":
        variable.settings["default"] = default(value)
    elif key == "defuzzifier":
        method = variable.settings[key] = choose(first, DEFUZZIFIERS, key)
        if rest and method >= Defuzzifier.WEIGHTED_AVERAGE:
            choose(rest, dict.fromkeys(("Automatic", "TakagiSugeno")), "kind of inference")
        elif rest:
            variable.settings["resolution"] = whole(rest)
    elif key != "description" and value not in ("", "none"):
        variable.settings["aggregation"] = choose(value, OR, "aggregation")


def _of_block(block: RuleBlock, line: int, key: str, value: str) -> None:
    if key == "rule":
        block.add_sentence(line, value)
    elif key == "description" or value in ("", "none"):
        return
    elif key == "conjunction":
        block.methods["and"] = line, choose(value, AND, key)
    elif key == "disjunction":
        block.methods["or"] = line, choose(value, OR, key)
    elif key == "implication" or value in AND:
        # Version 5 calls the implication `activation`.
        block.methods["implication"] = line, choose(value, AND, key)
    else:
        choose(value, {"General": None}, key)
