"""A run as one self-contained HTML page."""

from pathlib import Path

from controllers.execution.durations import spell_duration
from hil import pages
from hil.files import replacing
from hil.records.record import Record
from hil.records.trends import trends

MOST_EVENTS = 2000


def write_report(record: Record, path: Path) -> None:
    summary, facts, events = record.summary(), record.facts, record.events()
    result = facts.get("result") or {}
    overview = [
        ("Outcome", summary["outcome"] + (f": {result['why']}" if result else "")),
        *([("First trip", summary["trip"])] if summary["trip"] else []),
        *((f"Program {p['program']}", f"{p['outcome']} ({p['detail']})") for p in summary["programs"]),
        ("Started", summary["started"]),
        ("Lasted", spell_duration(summary["duration"])),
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
    marks = [event.time for event in events if event.kind == "trip"]
    marks += [
        verdict["time"] for verdict in result.get("expectations", ()) if not verdict["passed"] and verdict["time"]
    ]
    parts.append(trends(record.columns, record.units, record.blocks(), summary["scans"], marks))
    if verdicts := result.get("expectations"):
        rows = [("passed" if v["passed"] else "failed", v["expectation"], v["detail"]) for v in verdicts]
        failed = [number for number, verdict in enumerate(verdicts) if not verdict["passed"]]
        parts += [pages.heading("Expectations"), pages.table(rows, abnormal=failed)]
    shown = events if len(events) <= MOST_EVENTS else events[: MOST_EVENTS // 2] + events[-MOST_EVENTS // 2 :]
    abnormal = [number for number, event in enumerate(shown) if event.kind in ("trip", "gap")]
    parts += [
        pages.heading(
            "Events" if shown is events else f"The first and last {MOST_EVENTS // 2} of {len(events)} events"
        ),
        pages.table(
            [(f"{e.time:.10g} s", e.kind, e.text, e.who) for e in shown], ("time", "kind", "what", "who"), abnormal
        ),
        pages.heading("Files, as they were"),
    ]
    files = facts["source"]["files"] | (facts["scenario"] or {}).get("files", {})
    parts += [pages.listing(Path(name).name, text) for name, text in files.items()]
    parts += [pages.paragraph(f"--set {override}") for override in facts["source"]["overrides"]]
    with replacing(path) as file:
        file.write(pages.page(f"{summary['rig']}: run {record.id}", parts))
