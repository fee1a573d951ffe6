"""How a run has ended, and what makes that a failure."""

from typing import Any

from hil.records.firings import UNFINISHED
from hil.records.recorder import Recorder
from hil.runtime.status import Status


def wind_up(summary: dict[str, Any], status: Status, recorder: Recorder, judged: bool, timed: bool) -> dict[str, Any]:
    """Record a run's result, and return it. Only a `timed` run is complete or not."""
    result = status.brief() | {key: summary[key] for key in ("why", "unconfirmed", "expectations")}
    result["complete"] = summary.get("complete", False) if timed else None
    result["programs"] = {
        name: UNFINISHED if program["state"] in ("running", "held") else program["state"]
        for name, program in _programs(status).items()
        if program["state"] != "idle"
    }
    result["problems"] = _problems(status, summary, judged)
    if judged and not (result["complete"] or result["problems"]):
        result["problems"] = [f"the scenario was cut short: {summary['why']}"]
    recorder.result = result
    recorder.event("end", f"{summary['why']}, after {result['scans']} scans")
    return result


def _programs(status: Status) -> dict[str, Any]:
    return status.tiers.get("programs") or {}


def _problems(status: Status, summary: dict[str, Any], judged: bool) -> list[str]:
    groups, devices = status.state["groups"], status.state["devices"]
    expected = judged and summary["expectations"]
    trips = [] if expected else [g["trip"] for g in groups.values() if g["trip"]]
    task = (status.tiers.get("tasks") or {}).get("task")
    # A scenario may end with its virtual link down, on purpose.
    unconfirmed = [] if judged and status.mode == "lock-step" else summary["unconfirmed"]
    return [
        *(f"tripped: {cause}" for cause in dict.fromkeys(trips)),
        *(f"{name} was aborted {p['reason']}" for name, p in _programs(status).items() if p["failed"] and not expected),
        *(
            f"the task {t['name']} has failed: {t['why']}"
            for t in [task]
            if t and t["state"] == "failed" and not expected
        ),
        *summary["refusals"],
        *(f"not confirmed safe: {text}" for text in unconfirmed),
        *(f"{name} was never reached: {d['fault']}" for name, d in devices.items() if not d["reached"]),
        *(f"{v['expectation']}: {v['detail']}" for v in summary["expectations"] if not v["passed"]),
    ]
