"""Grows the tree of reasons, nearest first, as far as a reader could follow it."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import nearest
from controllers.execution.safety import guard
from hil.consulting import Thought
from hil.errors import Mistake
from hil.rig.assembly import Group, Watch
from hil.rig.parts.rules import Rules
from hil.why.reasons import ALARM, INTERLOCK, RULE, SIGNAL, Reason, Reasons, Subject, signals

if TYPE_CHECKING:
    from hil.panel import Panel

Node = dict[str, Any]
MOST_NODES = 150
DEEPEST = 30
TRIP, STATE = "trip", "state"


def why(panel: "Panel", name: str | None) -> Thought:
    """With no name, the reasons are those of a trip, or of what stands in the way of arming."""
    root: Node = {"because": []}
    subjects = _named(panel, name) if name else [(STATE, group) for group in panel.groups]
    time, now = panel.time, memoryview(bytes(panel.image.values)).cast("d")
    waiting = deque((root, subject, now, 0) for subject in subjects)
    told: set[tuple[Subject, int]] = set()
    # A live change leaves no arena from before it.
    lanes = {group: memoryview(arena).cast("d") for group, arena in panel.before_trip.items()}
    for _ in range(MOST_NODES):
        if not waiting:
            break
        yield
        parent, subject, lane, depth = waiting.popleft()
        kind, own = subject
        if kind in (TRIP, STATE) and own in panel.trips:
            lane = lanes.get(own, lane)
            reason = _trip(panel, panel.groups[own], lane)
        else:
            reason = _state(panel, panel.groups[own]) if kind in (TRIP, STATE) else Reasons(panel, lane).of(kind, own)
        is_repeat = (subject, id(lane)) in told and bool(reason.rests_on)
        told.add((subject, id(lane)))
        node: Node = {"name": own, "kind": reason.kind, "value": reason.value, "text": reason.text, "because": []}
        parent["because"].append(
            node := node | {"repeat": is_repeat, "more": bool(reason.rests_on) and depth == DEEPEST}
        )
        if not is_repeat and depth < DEEPEST:
            waiting += [(node, cause, lane, depth + 1) for cause in list(dict.fromkeys(reason.rests_on))[:MOST_NODES]]
    for parent, _, _, _ in waiting:
        parent["more"] = True
    return {"name": name, "time": time, "because": root["because"], "more": root.get("more", False)}


def _named(panel: "Panel", name: str) -> list[Subject]:
    rig, rules = panel.rig, panel.rig.part(Rules)
    state, _, group = name.replace(" ", ".").partition(".")
    if state in ("armed", "tripped") and (not group or group in panel.groups):
        return [(STATE, own) for own in ([group] if group else panel.groups)]
    found: list[Subject] = [(ALARM, name)] * (name in panel.annunciator.entries)
    about = name.removeprefix("interlock ").removeprefix("source ").removesuffix(".restless")
    if about in rig.interlocks:
        found.append((INTERLOCK, about))
    if about in rig.program.signals or about in rig.circuit.blocks:
        found.append((SIGNAL, about))
    if about in rules.by_name and rules.facts.get(about) not in rules.by_name[about].concludes:
        found.append((RULE, about))
    if target := rules.targets.all.get(("set", name)) if not found else None:
        found.append((SIGNAL, target.name.rpartition(".")[0]))
    if not found:
        known = [*rig.program.columns, *rig.interlocks, *rules.by_name, *panel.annunciator.entries]
        raise Mistake(f"there is no signal, rule, interlock or alarm {name!r}. {nearest(name, known)}")
    return found


def _trip(panel: "Panel", group: Group, lane: "memoryview[float]") -> Reason:
    trip = panel.trips[group.name]
    if not trip.scan:
        return Reason(TRIP, f"{_title(panel, group)} started tripped: {trip.cause}")
    by_guard = group.name in panel.before_trip and lane[group.latch["tripped"]]
    watch = group.watches[int(lane[group.latch["cause"]])] if by_guard else None
    when = spell_duration(trip.scan * panel.rig.period)
    text = f"{_title(panel, group)} tripped {when} into the run: {trip.cause}"
    causes = _behind(panel, watch) if watch else []
    return Reason(TRIP, text + ". At that moment" * bool(causes), causes)


def _state(panel: "Panel", group: Group) -> Reason:
    title = _title(panel, group)
    if panel.get(group.armed):
        alarms = [(ALARM, name) for name, entry in panel.annunciator.entries.items() if entry.active]
        return Reason(STATE, f"{title} is armed, and has not tripped", alarms)
    if obstacles := panel.obstacles(group):
        watches = [w for w in group.watches if w.kind != "frozen" and panel.get(w.placed["finding"]) != guard.CLEAR]
        causes = [cause for watch in watches for cause in _behind(panel, watch)]
        return Reason(STATE, f"{title} cannot arm: {'; '.join(obstacles[:5])}", causes)
    if panel.arming_refused:
        return Reason(STATE, f"{title} is monitoring. Arming was last refused: {'; '.join(panel.arming_refused[:5])}")
    return Reason(STATE, f"{title} is monitoring. No reading or interlock stands in the way of arming")


def _behind(panel: "Panel", watch: Watch) -> list[Subject]:
    if watch.kind == "interlock":
        return [(INTERLOCK, watch.name)]
    names: Sequence[str] = panel.rig.outputs[watch.name].keys.source.reads if watch.kind == "source" else watch.sensors
    return signals(names)


def _title(panel: "Panel", group: Group) -> str:
    return f"group {group.name}" if len(panel.groups) > 1 else "the rig"
