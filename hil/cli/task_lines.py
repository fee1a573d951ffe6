"""Plans and tasks as text, and the watching of a task."""

import time
from collections.abc import Iterator
from typing import Any

from controllers.execution.durations import spell_duration
from hil.api.client import Client
from hil.cli.options import aligned
from hil.errors import Failure, Mistake

Json = dict[str, Any]
LOOK_EVERY = 0.2
_TIERS = ("organization", "coordination", "execution")


def plan(found: Json) -> Iterator[str]:
    if not found["steps"]:
        yield f"{found['task']} has nothing to do: its goal holds already."
    else:
        takes = f" in {spell_duration(found['takes'])}" if found["takes"] else ""
        yield f"{found['task']} is expected to cost {found['cost']:.4g}{takes}:"
        rows = [
            (s["operation"], s["coordinator"], spell_duration(s["start"]), _time(s["takes"]), f"{s['cost']:.4g}")
            for s in found["steps"]
        ]
        yield from aligned([("step", "coordinator", "from", "for", "cost"), *rows], "  ")
    for choice in found["choices"]:
        chances = ", ".join(f"{name} {chance:.0%}" for name, chance in choice["chances"].items())
        yield f"{choice['chosen']} was chosen. In exploring, the chances are: {chances}."
    if found["choices"]:
        yield f"The entropy of the choice is {found['entropy']:.2f} bits."
    if not found["cheapest"]:
        yield "There were too many plans to try them all, so a cheaper one may exist."
    if unknown := found.get("unknown"):
        yield f"Nothing is known of {', '.join(unknown)}. Facts that need them were taken as false: see --assume."


def caveat(status: Json) -> list[str]:
    is_armed = all(group["state"] == "armed" for group in status["groups"].values())
    return [] if is_armed else ["It waits until the rig is armed."]


def standing(status: Json) -> Json:
    """The tier's status, with the signals that belong to it."""
    if "tasks" not in status["tiers"]:
        raise Mistake(f"{status['rig']} has no tasks. Declare them in its rig file, with [tasks.NAME].")
    if not (found := status["tiers"]["tasks"]):
        raise Failure(*[text for text in status["alarms"] if "tasks" in text] or ["the tier for tasks has failed."])
    value = {name: signal["value"] for name, signal in status["signals"].items()}
    return dict(found) | {
        "task": found["task"] and found["task"] | {"time": value["task.time"], "cost": value["task.cost"]},
        "coordinators": {n: c | {"progress": value[f"{n}.progress"]} for n, c in found["coordinators"].items()},
        "facts": {name: None if value[name] is None else bool(value[name]) for name in found["facts"]},
        "entropy": {tier: value[f"entropy.{tier}"] for tier in _TIERS} | {"sum": value["entropy"]},
    }


def overview(found: Json) -> Iterator[str]:
    if task := found["task"]:
        yield _headline(task)
        yield from aligned(((s["operation"], s["coordinator"], _fate(s, found)) for s in task["steps"]), "  ")
    else:
        yield "No task has been given."
    words = {True: "", False: "not ", None: "unknown: "}
    yield "Facts: " + ", ".join(words[value] + name for name, value in found["facts"].items())
    learned = [
        (name, f"{o['runs']} runs", f"{o['failures']} failed", f"cost {o['cost']:.4g} in {spell_duration(o['takes'])}")
        if o["cost"] is not None
        else (name, f"{o['runs']} runs", f"{o['failures']} failed", "")
        for coordinator in found["coordinators"].values()
        for name, o in coordinator["operations"].items()
        if o["runs"]
    ]
    yield from ["Learned:", *aligned(learned, "  ")] if learned else ()
    yield _entropies(found)
    yield "Tasks:"
    usages = (" ".join([name, *(f"{p}=..." for p in keys["parameters"])]) for name, keys in found["tasks"].items())
    yield from aligned(zip(usages, (keys["description"] for keys in found["tasks"].values()), strict=True), "  ")


def ending(found: Json) -> list[str]:
    return [_headline(found["task"]), _entropies(found)]


def watched(client: Client, number: int | None, quiet: bool) -> Json:
    """Print each step as it begins and ends, until the task has reached its goal, ended or been held."""
    told: set[tuple[object, ...]] = set()
    while True:
        found = standing(client.status())
        if not (task := found["task"]):
            raise Failure("no task has been given.")
        number = number or task["number"]
        if task["number"] != number:
            past = next((entry for entry in found["history"] if entry["number"] == number), None)
            if past and past["state"] == "done":
                return found | {"task": past}
            raise Failure((past and past["why"]) or f"{task['name']} has taken the task's place.")
        for step in task["steps"]:
            if step["state"] != "pending" and (key := (step["operation"], step["began"], step["state"])) not in told:
                told.add(key)
                if not quiet:
                    at = spell_duration(step["began"] + (step["took"] or 0))
                    print(f"{at:>10}  {step['operation']}: {_fate(step, None)}", flush=True)
        if task["state"] not in ("planning", "waiting", "running"):
            return found
        time.sleep(LOOK_EVERY)


def _headline(task: Json) -> str:
    so_far = f", after {spell_duration(task['time'])} and a cost of {task['cost']:.4g}" if task["time"] else ""
    return f"{task['name']} is {task['state'].upper()}{so_far}" + (f": {task['why']}" if task["why"] else "")


def _fate(step: Json, found: Json | None) -> str:
    if step["state"] == "running" and found and step["takes"]:
        return f"running, {found['coordinators'][step['coordinator']]['progress']:.0%} of {_time(step['takes'])}"
    if step["state"] == "done":
        cost = "" if step["spent"] is None else f", at a cost of {step['spent']:.4g}"
        return f"done in {spell_duration(step['took'])}{cost}"
    return str(step["state"]) + (f": {step['why']}" if step["why"] else "")


def _entropies(found: Json) -> str:
    bits = found["entropy"]
    return f"Entropy: {' + '.join(f'{tier} {bits[tier]:.2f}' for tier in _TIERS)} = {bits['sum']:.2f} bits"


def _time(seconds: float) -> str:
    return spell_duration(seconds) if seconds else "-"
