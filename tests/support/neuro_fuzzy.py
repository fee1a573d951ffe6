"""Rule bases to plant, and tables made from them."""

import itertools

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate
from controllers.execution.fuzzy.formats import read_system

SETS = ["low", "normal", "high"]


def planted(seed, inputs="ab"):
    """A Mamdani rule base with random conclusions: its sentences, and its whole text."""
    conclusions = np.random.default_rng(seed).permutation(SETS * 3 ** (len(inputs) - 1))
    rules = [
        f"if {' and '.join(f'{name} is {x}' for name, x in zip(inputs, sets, strict=True))} then y is {conclusion}"
        for sets, conclusion in zip(itertools.product(SETS, repeat=len(inputs)), conclusions, strict=True)
    ]
    return rules, rule_base(rules, inputs)


def rule_base(rules, inputs="ab"):
    variables = [*(f"inputs.{name}" for name in inputs), "outputs.y"]
    return f"rules = {rules}\n" + "".join(f"{v} = {{ range = [-1, 1], sets = {SETS} }}\n" for v in variables)


def table_of(path, text, rows=600):
    """Random inputs and what a rule base makes of them, as a CSV."""
    system, random = read_system(text, "planted.toml"), np.random.default_rng(0)
    inputs = np.column_stack([random.uniform(*variable.span, rows) for variable in system.inputs.values()])
    outputs = evaluate(system, inputs) + random.normal(0, 0.03, (rows, len(system.outputs)))
    return saved(path, [*system.inputs, *system.outputs], np.hstack([inputs, outputs]))


def saved(path, names, rows):
    np.savetxt(path, rows, delimiter=",", fmt="%.6f", header=",".join(names), comments="")
    return path
