"""How large a rig may be. It is counted before anything is built, so that a refusal is quick."""

from hil.rig.review import Review
from hil.rig.sections import MAIN_GROUP

MOST_TABLES = {"devices": 400} | dict.fromkeys(
    ("inputs", "outputs", "setpoints", "blocks", "alarms", "interlocks"), 50_000
)
"""An armed device takes two of the 1,024 files that a process may usually have open."""
MOST_GROUPS = 400
MOST_GUARDS = 100_000
"""An interlock that names no group is a guard in each."""
MOST_ZONES = 400
"""Of one shared limit or prediction. Each rests on all the others, so the work grows with their square."""
MOST_SLOTS = 20_000_000


def check_size(review: Review) -> None:
    """Raises Mistake."""
    tables = {name: found if isinstance(found := review.tables.get(name), dict) else {} for name in MOST_TABLES}
    outputs, interlocks = ([t for t in tables[n].values() if isinstance(t, dict)] for n in ("outputs", "interlocks"))
    groups = len({str(table.get("group", MAIN_GROUP)) for table in outputs})
    guards = sum(1 if "group" in table else groups for table in interlocks)
    counts = [
        *((name, len(tables[name]), most, "", "Split it into several rigs") for name, most in MOST_TABLES.items()),
        ("outputs", groups, MOST_GROUPS, " groups", "Put outputs that trip together in one"),
        ("interlocks", guards, MOST_GUARDS, ", counted once in each group", "Give each the group that it protects"),
    ]
    for section, count, most, what, advice in counts:
        if count > most:
            review.note((), section, f"there are {count:,}{what}, and a rig may have {most:,}. {advice}.")
            review.conclude()
