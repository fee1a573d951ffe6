"""What is known of some makes of device."""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import Json, aligned, answer


def profiles(
    name: Annotated[str | None, typer.Argument(help="A profile to show, or the path of your own.")] = None,
    as_json: Json = False,
) -> None:
    """List the device profiles, or show one with its points."""
    from hil.rig.profile import UNTRIED, read_profile, shipped, shipped_path
    from hil.rig.source import Source

    if name is None:
        titles = {known: read_profile(Source(shipped_path(known))).title for known in shipped()}
        lines = [*aligned(titles.items()), f"\nAll are {UNTRIED}. `hil profiles NAME` shows one."]
        return answer(as_json, {"profiles": titles, "status": UNTRIED}, lines)
    own = name.endswith(".toml")
    profile = read_profile(Source(path := Path(name) if own else shipped_path(name)))
    status, rows = "your own" if own else UNTRIED, []
    for point, known in profile.points.items():
        uses = {s[:-1]: keys for s in ("inputs", "outputs") if (keys := known.tag_keys(s)) is not None}
        places = (str(keys.get(key, "")) for keys in uses.values() for key in ("address", "ask", "send", "node"))
        keys = next(iter(uses.values()), {})
        needs = "".join(f"; needs {key}" for key in keys.get("must_give", ()))
        place = ", ".join(dict.fromkeys(filter(None, places))) + (f" bit {keys['bit']}" if "bit" in keys else "")
        rows.append((point, ", ".join(uses), place, str(keys.get("unit", "")), f"{keys.get('description', '')}{needs}"))
    lines = [f"{profile.title}: {status}", "", *aligned(rows, "  "), "", *profile.notes]
    lines += [f"Caution, for {point}: {known.caution}." for point, known in profile.points.items() if known.caution]
    lines += ["", *(f"Source: {source}" for source in profile.sources), f"Every key is in {path}"]
    return answer(as_json, profile.model_dump() | {"status": status, "file": str(path)}, lines)


def register(app: typer.Typer) -> None:
    app.command()(profiles)
