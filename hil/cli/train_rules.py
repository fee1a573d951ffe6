"""`hil train melt` and `extract`: from a rule base to a neuro-fuzzy network, and back."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hil.cli import train
from hil.cli.fuzzy import BlockName, load_system
from hil.cli.options import Json, aligned, answer, compiling, mistakes
from hil.files import read_text, write_text

if TYPE_CHECKING:
    from controllers.design.neuro_fuzzy.knobs import Layer
    from controllers.design.neuro_fuzzy.network import Network
    from controllers.execution.fuzzy.system import System

Rules = Annotated[
    Path, typer.Argument(metavar="RULES", help="A fuzzy system's file, a rig with a fuzzy block, or a network.")
]
Layers = Annotated[
    str | None, typer.Option("--only", metavar="WHAT", help="Train only some of: sets,certainties,conclusions.")
]


def register(app: typer.Typer) -> None:
    for command in (melt, extract):
        train.group.command()(command)


def melt(
    rules: Rules,
    out: train.Out,
    form: Annotated[
        Literal["expert", "anfis", "weighted"] | None,
        typer.Option(help="By default anfis for Sugeno rules, and otherwise expert."),
    ] = None,
    neurons: Annotated[
        bool, typer.Option("--neurons", help="Give each clause a weight, in AND and OR neurons.")
    ] = False,
    block: BlockName = None,
    force: train.Force = False,
    as_json: Json = False,
) -> None:
    """Turn a rule base into a network that can be trained, and say how far that changes its results."""
    from controllers.design.neuro_fuzzy import melting
    from controllers.design.neuro_fuzzy.network import Network

    train.vacant(out, force)
    with mistakes(), compiling():
        before = rules_of(rules, block).system
        system = melting.melt(before, form, neurons)
        differences, lines = _differences(before, system, "the rule base")
        write_text(out, Network(system, system).text())
    result = {"file": str(out), "form": form or melting.form_of(before), "rules": len(system.rules)}
    lines.append("Wrote {file}: {rules} rules, in the {form} form".format(**result))
    answer(as_json, result | {"differences": differences}, lines)


def extract(
    network: Annotated[Path, typer.Argument(metavar="NETWORK", help="A .json file from `hil train`.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Also write them, as a .toml rule base.")
    ] = None,
    weakest: Annotated[float, typer.Option(metavar="X", min=0, help="Drop the rules no more certain than this.")] = 0,
    force: train.Force = False,
    as_json: Json = False,
) -> None:
    """Show a network's rules with their certainties, and its sets, beside those that went in."""
    from controllers.design.fuzzy.native import write_toml
    from controllers.design.neuro_fuzzy import extraction
    from controllers.design.neuro_fuzzy.network import Network

    if out:
        train.vacant(out, force, ".toml")
    with mistakes(), compiling():
        trained = Network.read(read_text(network), network.name)
        system = extraction.extract(trained.system, weakest)
        facts, lines = listing(system, trained.origin)
        if weakest:
            facts["differences"], notes = _differences(trained.system, system, "the network")
            lines += ["", *notes] * bool(notes)
    if out:
        write_text(out, write_toml(system, [], as_table=False))
        facts["file"], lines = str(out), [*lines, "", f"Wrote {out}"]
    answer(as_json, facts, lines)


def rules_of(path: Path, block: str | None) -> "Network":
    """As they stand, with their history if they have one."""
    from controllers.design.neuro_fuzzy.network import Network

    if path.suffix.lower() == ".json" and not block:
        return Network.read(read_text(path), path.name)
    system = load_system(path, block, None)
    return Network(system, system)


def load_network(path: Path, block: str | None) -> "Network":
    from controllers.design.neuro_fuzzy import melting

    network = rules_of(path, block)
    system = melting.melt(network.system)
    return replace(network, system=system, origin=system if network.origin is network.system else network.origin)


def layers_in(text: str | None) -> "list[Layer]":
    from controllers.design.neuro_fuzzy.knobs import LAYERS
    from controllers.execution.fuzzy.sentences import find

    wanted = LAYERS if text is None else [find(x.strip(), LAYERS, "--only: a network has no") for x in text.split(",")]
    return [layer for layer in LAYERS if layer in wanted]


def listing(system: "System", origin: "System | None") -> tuple[dict[str, Any], list[str]]:
    """The rules and the sets, for JSON and for people."""
    from controllers.design.neuro_fuzzy.extraction import rule_changes, set_changes

    rules, sets = rule_changes(system, origin), set_changes(system, origin)

    def table(rows: Iterable[tuple[str, ...]], before: int) -> list[str]:
        return aligned(row if origin else row[:before] + row[before + 1 :] for row in rows)

    rows: list[tuple[str, ...]] = [("went in", "certainty", "rule")]
    for rule, earlier in zip(rules, [None, *(rule.block for rule in rules)], strict=False):
        rows += [("", "", f"while {system.recogniser} is {rule.block}:")] * (rule.block != earlier)
        before = "new" if rule.before is None else f"{rule.before:.3f}"
        now = "dropped" if rule.certainty is None else f"{rule.certainty:.3f}"
        rows.append((before, now, "  " * bool(rule.block) + rule.rule))
    shapes = [("set", "went in", "now"), *((f"{s.variable} {s.set}", s.before or "", s.now) for s in sets)]
    facts = {"rules": [asdict(rule) for rule in rules], "sets": [asdict(s) for s in sets]}
    return facts, [*table(rows, 0), "", *table(shapes, 1)]


def _differences(before: "System", after: "System", what: str) -> tuple[dict[str, float], list[str]]:
    from controllers.design.fuzzy.conversion import TRIALS, differences

    largest = differences(before, after)
    return largest, [
        f"{name} differs from {what}'s by up to {difference:.3g}, in the units of its sets, on {TRIALS} random inputs"
        for name, difference in largest.items()
        if difference > 1e-12
    ]
