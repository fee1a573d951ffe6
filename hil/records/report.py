"""A run as one self-contained HTML page."""

from pathlib import Path

from controllers.execution.durations import spell_duration
from hil import pages
from hil.files import write_text
from hil.records.record import Record, deleted_line
from hil.records.trends import MOST_MARKS, trends

MOST_EVENTS = 2000


def write_report(record: Record, path: Path) -> None:
    summary, facts = record.summary(), record.facts
    result = facts.get("result") or {}
    overview = [
        ("Outcome", summary["outcome"] + (f": {result['why']}" if result else "")),
        *([("First trip", summary["trip"])] if summary["trip"] else []),
        *((f"Program {p['program']}", f"{p['outcome']} ({p['detail']})") for p in summary["programs"]),
        ("Started", summary["started"]),
        ("Lasted", spell_duration(summary["duration"])),
        *([("Deleted", deleted_line(summary["deleted"]))] if summary["deleted"] else []),
        ("Mode", summary["mode"]),
        ("Scans", f"{summary['scans']:,} recorded, one each {spell_duration(facts['period'])}"),
    ]
    if result and summary["mode"] != "lock-step":
        overview.append(("Missed", f"{result['missed']:,}"))
        for title, key in (("Tick lateness", "lateness_us"), ("Tick to last reply", "latency_us")):
            if times := result["timing"][key]:
                overview.append((title, ", ".join(f"{name} {value:,.0f} µs" for name, value in times.items())))
    parts = [pages.table(overview, abnormal=[] if summary["outcome"] in ("ended", "running") else [0])]
    parts += [pages.paragraph(problem, abnormal=True) for problem in result.get("problems", ())]
    marks = [event.time for event in record.events_of("trip", MOST_MARKS)]
    marks += [
        verdict["time"] for verdict in result.get("expectations", ()) if not verdict["passed"] and verdict["time"]
    ]
    parts.append(trends(record, marks))
    if verdicts := result.get("expectations"):
        rows = [("passed" if v["passed"] else "failed", v["expectation"], v["detail"]) for v in verdicts]
        failed = [number for number, verdict in enumerate(verdicts) if not verdict["passed"]]
        parts += [pages.heading("Expectations"), pages.table(rows, abnormal=failed)]
    shown, count = record.outer_events(MOST_EVENTS // 2)
    abnormal = [number for number, event in enumerate(shown) if event.kind in ("trip", "gap")]
    parts += [
        pages.heading("Events" if len(shown) == count else f"The first and last {MOST_EVENTS // 2} of {count} events"),
        pages.table(
            [(f"{e.time:.10g} s", e.kind, e.text, e.who) for e in shown], ("time", "kind", "what", "who"), abnormal
        ),
        pages.heading("Files, as they were"),
    ]
    files = facts["source"]["files"] | (facts["scenario"] or {}).get("files", {})
    parts += [pages.listing(Path(name).name, text) for name, text in files.items()]
    parts += [pages.paragraph(f"--set {override}") for override in facts["source"]["overrides"]]
    write_text(path, pages.page(f"{summary['rig']}: run {record.id}", parts))
