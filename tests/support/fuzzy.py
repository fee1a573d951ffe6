"""Fuzzy systems for tests: the manual's examples, random ones, and fuzzylite's results."""

import io
import subprocess
import tomllib

import numpy as np

from controllers.design.fuzzy.evaluation import evaluate
from controllers.execution.fuzzy.formats import read_system
from tests.support.bench import block
from tests.support.command import EXAMPLES
from tests.support.manual import shown
from tests.support.outside import needs

PUBLIC = ["SimpleDimmer", "approximation", "investment_portfolio", "mam22", "slbb", "slcp", "tank", "tanksg", "tipper"]
MANUAL = {"fan": shown("fuzzy.md", "[blocks.fan]"), "balance": shown("fuzzy.md", "[blocks.balance]")}


def ball_tracker():
    """The example's block, unwired and in the units of its universes."""
    keys = tomllib.loads((EXAMPLES / "ball-tracking/rig.toml").read_text())["blocks"]["follow"]
    for variable in (*keys["inputs"].values(), *keys["outputs"].values()):
        del variable["scale"]
        variable.pop("source", None)
    return block(**keys)


def from_manual(name):
    return block(**tomllib.loads(MANUAL[name])["blocks"][name])


def results(text, *rows, file="system.toml"):
    """The first output for each row of inputs."""
    return evaluate(read_system(text, file), np.array(rows, dtype=float).reshape(len(rows), -1))[:, 0].tolist()


def fuzzylite(path, inputs):
    np.savetxt(table := path.with_suffix(".in"), inputs, fmt="%.17f")
    options = {"i": path, "if": path.suffix[1:], "of": "fld", "d": table, "decimals": 12}
    options |= {"dheader": "false", "dinputs": "false"}
    command = [needs("fuzzylite"), *(word for key, value in options.items() for word in (f"-{key}", str(value)))]
    return np.loadtxt(io.StringIO(subprocess.check_output(command, text=True)), ndmin=2)


def random_fll(random):
    """A system in fuzzylite's own words, drawn from all that both have."""

    def pick(words):
        return random.choice(words.split())

    def numbers(values):
        return " ".join(f"{x:.4f}" for x in values)

    def shape():
        a, b, c, d = np.sort(random.uniform(-6, 6, 4)) + np.arange(4) * 0.3
        width, slope = random.uniform(1, 4), random.uniform(0.5, 3) * random.choice([-1, 1])
        shapes = {
            **{"Triangle": (a, b, d), "Trapezoid": (a, b, c, d), "Rectangle": (a, d), "PiShape": (a, b, c, d)},
            **{"Ramp": random.permutation([b, c]), "Concave": random.permutation([b, c]), "SShape": (a, c)},
            **{"ZShape": (b, d), "Gaussian": (b, width), "Bell": (b, width, abs(slope)), "Sigmoid": (b, slope)},
            **{"Cosine": (b, 3 * width), "Spike": (b, 3 * width), "GaussianProduct": (b, width, c, 1)},
            **{"SigmoidProduct": (a, 2, -width, d), "SigmoidDifference": (a, 2, width, d)},
            "Discrete": (a, 0, b, 0.9, c, 0.4, d, 0.1),
        }
        kind = random.choice(list(shapes))
        return f"{kind} {numbers(shapes[kind])}{' 0.8' * (random.random() < 0.1)}"

    def premise(depth):
        if depth == 0 or random.random() < 0.3:
            hedges = " ".join(pick("not very somewhat extremely seldom") for _ in range(random.poisson(0.4)))
            return f"x{random.integers(inputs)} is {hedges} s{random.integers(3)}"
        text = f"{premise(depth - 1)} {pick('and and or')} {premise(depth - 1)}"
        return f"({text})" if random.random() < 0.5 else text

    ands = "Minimum AlgebraicProduct " * 3 + "BoundedDifference EinsteinProduct HamacherProduct NilpotentMinimum"
    ors = "Maximum " * 4 + "AlgebraicSum BoundedSum EinsteinSum HamacherSum NilpotentMaximum NormalizedSum"
    inputs, outputs = random.integers(1, 4), random.integers(1, 3)
    lines = ["Engine: random"]
    for i in range(inputs):
        lines += [f"InputVariable: x{i}", "range: -5 5", f"lock-range: {pick('true false')}"]
        lines += [f"term: s{s} {shape()}" for s in range(3)]
    for o in range(outputs):
        lines += [f"OutputVariable: y{o}", "range: -6 7", f"default: {pick('nan 1.5')}"]
        lines += [f"lock-previous: {pick('true false false')}", f"lock-range: {pick('true false')}"]
        lines.append(f"aggregation: {pick(ors + ' UnboundedSum')}")
        if random.random() < 0.3:
            lines += [f"defuzzifier: {pick('WeightedAverage WeightedSum')} Automatic"]
            lines += [f"term: s0 Constant {random.normal():.3f}", "term: s1 Function x0^2/4-cos(x0)"]
            lines += [f"term: s2 Linear {numbers(random.normal(size=inputs + 1))}"]
        else:
            method = pick("Centroid Centroid Bisector MeanOfMaximum SmallestOfMaximum LargestOfMaximum")
            lines += [f"defuzzifier: {method} {random.integers(50, 300)}"]
            lines += [f"term: s{s} {shape()}" for s in range(3)]
    lines += ["RuleBlock:", f"conjunction: {pick(ands + ' DrasticProduct')}", f"implication: {pick(ands)}"]
    lines += [f"disjunction: {pick(ors + ' DrasticSum')}"]
    for _ in range(random.integers(3, 9)):
        conclusions = " and ".join(f"y{o} is s{random.integers(3)}" for o in range(outputs))
        lines.append(
            f"rule: if {premise(2)} then {conclusions}{f' with 0.{random.integers(1, 99)}' * (random.random() < 0.3)}"
        )
    return "\n".join(lines), inputs
