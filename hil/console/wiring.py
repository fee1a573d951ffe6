"""A rig's wiring as a graph: each tag, setpoint, block, fact and interlock, with those that it reads."""

from collections.abc import Iterable
from typing import Any

from hil.rig.rig import Rig


def wiring_of(rig: Rig) -> list[dict[str, Any]]:
    circuit, columns = rig.circuit, rig.program.columns
    parts: dict[str, tuple[str, Iterable[str]]] = dict.fromkeys(rig.inputs, ("input", ()))
    parts |= dict.fromkeys(rig.setpoints, ("setpoint", ()))
    for name, placed in circuit.blocks.items():
        kind = rig.source.tables.get("blocks", {}).get(name, {}).get("kind") or type(placed.block).__module__
        reads = [read for _, _, wire in placed.inputs for read in wire.reads]
        parts[name] = kind.removesuffix(".py").rpartition(".")[2].replace("_", " "), reads
    parts |= {name: ("fact", reads) for name, reads in circuit.derived.items() if name in columns}
    parts |= {name: ("output", tag.keys.source.reads) for name, tag in rig.outputs.items()}
    # An interlock's name is no signal's, so it may be the same as one.
    parts |= {f"interlock {name}": ("interlock", keys.when.reads) for name, keys in rig.interlocks.items()}
    return [
        {
            "id": name,
            "name": name.removeprefix("interlock "),
            "kind": kind,
            "signal": name if name in columns else None,
            "reads": [n for n in dict.fromkeys(circuit.owner(r) or circuit.spelled(r) for r in reads) if n in parts],
        }
        for name, (kind, reads) in parts.items()
    ]
