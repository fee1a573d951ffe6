"""`python -m benchmarks [--write] [NAME ...]` runs each module here that has a `rows()`, and prints its table.

With `--write`, each table takes the place of the one below `<!-- NAME -->` in docs/performance.md.
"""

import compileall
import importlib
import pkgutil
import re
import sys
from pathlib import Path

import benchmarks
from benchmarks.measure import show

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"

# As pip does when it installs. Otherwise, where Python may not write bytecode, each start would compile our source.
for package in ("hil", "controllers", "drivers", "plant_emulators"):
    compileall.compile_dir(PAGE.parent.parent / package, quiet=1)
chosen = [argument for argument in sys.argv[1:] if argument != "--write"]
for name in chosen or [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]:
    if rows := getattr(importlib.import_module(f"benchmarks.{name}"), "rows", None):
        table = show(rows())
        if "--write" in sys.argv:
            page = PAGE.read_text()
            if not (old := re.search(rf"<!-- {name} -->\n\n?((?:\|.*\n)*)", page)):
                sys.exit(f"{PAGE.name} has no line <!-- {name} -->.")
            PAGE.write_text(page[: old.start(1)] + table + page[old.end(1) :])
