"""A rig's status as text, for `hil status` and for the live view of a run."""

from typing import Any

from controllers.execution.durations import spell_duration
from hil.changes.versions import version_line
from hil.cli.options import aligned
from hil.text import with_unit

_PROGRESS = ("left", "soak_left", "holdback")


def headline(status: dict[str, Any]) -> str:
    return f"{status['rig']} is {status['state'].upper()}" + (f": {status['trip']}" if status["trip"] else "")


def reading(signal: dict[str, Any]) -> str:
    return "bad" if signal["value"] is None else with_unit(signal["value"], signal["unit"])


def loop_rows(status: dict[str, Any]) -> list[tuple[str, str]]:
    """Those that are not in their normal mode come first."""
    loops, rows = status["tiers"].get("loops") or {}, []
    for name, loop in sorted(loops.items(), key=lambda entry: entry[1]["mode"] == entry[1]["normal"]):
        signals = {key: (loop[key] or {}).get("signal") for key in ("value", "setpoint", "output")}
        shown = [f"{key} {reading(status['signals'][s])}" for key, s in signals.items() if s in status["signals"]]
        mode = loop["mode"] if loop["mode"] == loop["normal"] else loop["mode"].upper()
        rows.append((f"loop {name}", f"{mode}: {', '.join(shown)}"))
    return rows


def alarm_rows(status: dict[str, Any]) -> list[tuple[str, str]]:
    """The most urgent first. One that is active shows even if the desk that lists them is late or has failed."""
    desk = status["tiers"].get("alarms") or {"list": [], "shelved": [], "suppressed": []}
    listed = {entry["text"] for entry in desk["list"] if entry["active"]}
    rows = [("ALARM", text) for text in status["alarms"] if text not in listed]
    for entry in desk["list"]:
        state = "gone, unacknowledged" if entry["state"] == "returned" else entry["state"]
        marks = [entry["priority"], state, *["first out"] * entry["first_out"]]
        marks += [f"{entry['count']} times"] * (entry["count"] > 1)
        rows.append(("ALARM" if entry["active"] else "alarm", f"{entry['text']} [{entry['name']}: {', '.join(marks)}]"))
    for shelf in desk["shelved"]:
        left, reason = spell_duration(max(shelf["until"] - status["time"], 0.0)), shelf["reason"]
        state = "active" if shelf["active"] else "not active"
        rows.append(("shelved", f"{shelf['name']}, {state}, for another {left}" + (f": {reason}" if reason else "")))
    return rows + [("suppressed", ", ".join(desk["suppressed"]))] * bool(desk["suppressed"])


def program_rows(status: dict[str, Any], idle_too: bool = False) -> list[tuple[str, str]]:
    rows = []
    for name, program in (status["tiers"].get("programs") or {}).items():
        state, count = program["state"], len(program["segments"])
        words = [program["reason"] or (f"{count} segments. {program['description']}" if state == "idle" else "")]
        if program["phase"]:
            left, soak_left, holdback = (status["signals"][f"{name}.{key}"]["value"] for key in _PROGRESS)
            level = with_unit(program["segments"][program["segment"] - 1]["to"], program["unit"])
            soak = f"soak at {level} for another {spell_duration(soak_left or 0.0)}"
            phase = soak if program["phase"] == "soak" else f"ramp to {level}"
            words += [
                f"segment {program['segment']} of {count}, {phase}",
                "waiting to be armed" if program["waiting"] else "in holdback" if holdback else "",
                f"at least {spell_duration(left or 0.0)} left",
            ]
        if state != "idle" or idle_too:
            shown = state.upper() if state in ("held", "aborted") else state
            rows.append((f"program {name}", f"{shown}: {'; '.join(filter(None, words))}"))
    return rows


def task_rows(status: dict[str, Any]) -> list[tuple[str, str]]:
    if not (task := (status["tiers"].get("tasks") or {}).get("task")):
        return []
    running = ", ".join(step["operation"] for step in task["steps"] if step["state"] == "running")
    state = task["state"].upper() if task["state"] in ("held", "failed") else task["state"]
    return [(f"task {task['name']}", ": ".join(filter(None, [state, task["why"] or running])))]


def details(status: dict[str, Any], most: int | None = None) -> list[str]:
    """`most` bounds each list, so that a large rig fits a screen."""
    groups, timing = status["groups"], status["timing"]
    programs = status["tiers"].get("programs") or {}
    tasks = status["tiers"].get("tasks")
    told = {*programs, *(("task", "entropy", *tasks["coordinators"]) if tasks else ())}
    rows = [(name, reading(s)) for name, s in status["signals"].items() if name.partition(".")[0] not in told]
    rows = [*rows[:most], ("...", f"{len(rows) - most} more")] if most and len(rows) > most else rows
    rows += [(name, f"{d['url']}  {d['fault'] or 'connected'}") for name, d in list(status["devices"].items())[:most]]
    rows += loop_rows(status)[:most] + program_rows(status)[:most] + task_rows(status)
    if len(groups) > 1:
        rows += [
            (f"group {n}", g["state"] + (f": {g['trip']}" if g["trip"] else "")) for n, g in list(groups.items())[:most]
        ]
    scans = f"{status['scans']} in {spell_duration(status['time'])} ({status['mode']}), {status['missed']} missed"
    if status["mode"] != "lock-step" and timing["lateness_us"]:
        priority = "real-time" if timing["real_time_priority"] else "ordinary"
        scans += f", 99 % within {timing['lateness_us']['p99']:.0f} µs of their tick, at {priority} priority"
    if status["version"]:
        rows.append(("rig file", version_line(status["version"])))
    if shadow := status["shadow"]:
        rows.append(("shadow", f"{shadow['from']}, for {spell_duration(shadow['seconds'])}. See hil shadow"))
    return aligned([*rows, ("scans", scans), *alarm_rows(status)[:most]], "  ")
