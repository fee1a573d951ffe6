"""Finds the cheapest plan by A*. Where that would take too long, or its plan breaks a limit, depth first."""

import heapq
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from controllers.coordination.dispatcher import MOST_STEPS
from controllers.organization.problem import Claims, Operation, Problem, denial, useful

EFFORT = 150_000
"""The operations that each search may consider, which bounds its time and memory."""
MOST_REASONS = 4
Steps = tuple[Operation, ...]


@dataclass(frozen=True)
class Found:
    steps: Steps | None
    method: str = "A*"
    is_certain: bool = True
    """That it is the cheapest, or that there is none."""
    over_limit: Steps | None = None
    """The cheapest plan, if it breaks a limit."""


def search(problem: Problem, effort: int = EFFORT) -> Found:
    allowed = [operation for operation in problem.operations if not operation.makes & problem.avoid]
    reached = reachable(problem.start, allowed)
    if not problem.goal <= reached:
        return Found(None)
    problem = replace(problem, operations=useful(problem.goal, [o for o in allowed if o.needs <= reached]))
    rounds, estimate = effort // max(len(problem.operations), 1) + 1, _estimator(problem)
    best = _a_star(problem, estimate, rounds)
    if best.is_certain and (best.steps is None or problem.is_within_limits(best.steps)):
        return best
    if best.steps is not None and problem.cost(best.steps) > problem.budget:
        return Found(None, over_limit=best.steps)
    return replace(_depth_first(problem, estimate, rounds), over_limit=best.steps)


def reachable(start: Claims, operations: list[Operation]) -> Claims:
    """All that could come to hold if no step undid anything."""
    while more := {claim for o in operations if o.needs <= start for claim in o.makes} - start:
        start |= more
    return start


def obstacles(problem: Problem, barred: Mapping[str, str]) -> list[str]:
    """Why the goal is out of reach, traced back to its roots. `barred` says why some operations are not to be had."""
    reasons = dict(barred)
    for operation in problem.operations:
        if avoided := sorted(operation.makes & problem.avoid):
            reasons[operation.name] = f"would make {avoided[0]}, which the task avoids"
    reached = reachable(problem.start, [o for o in problem.operations if o.name not in reasons])
    wanted, found = [("the goal", claim) for claim in sorted(problem.goal - reached)], []
    asked = {claim for _, claim in wanted}
    for asker, claim in wanted:
        ways = []
        for maker in (operation for operation in problem.operations if claim in operation.makes):
            missing = sorted(maker.needs - reached) if maker.name not in reasons else []
            ways.append(f"{maker.name} {reasons.get(maker.name) or 'needs ' + ' and '.join(missing)}")
            wanted += [(maker.name, need) for need in missing if need not in asked]
            asked.update(missing)
        unknown = "" if denial(claim) in problem.start else ", which cannot be told now"
        found.append(f"{asker} needs {claim}{unknown}, " + (f"but {', and '.join(ways)}" if ways else NO_MAKER))
    return found if len(found) <= MOST_REASONS else [found[0], "...", *found[2 - MOST_REASONS :]]


NO_MAKER = "and no operation makes that"


def _estimator(problem: Problem) -> Callable[[Claims], float]:
    """Never too high: each landmark that is missing, at its share of the cheapest step that makes it.

    A landmark is a part of the goal, or something that every way of making a missing landmark needs.
    """
    makers: dict[str, list[Operation]] = {}
    before: dict[str, list[str]] = {}
    for claim in (landmarks := sorted(problem.goal)):
        makers[claim] = [operation for operation in problem.operations if claim in operation.makes]
        before[claim] = sorted(frozenset.intersection(*(o.needs for o in makers[claim]))) if makers[claim] else []
        landmarks += [need for need in before[claim] if need not in landmarks]
    goal, every = sorted(problem.goal), frozenset(landmarks)
    least = {c: min((o.cost / len(o.makes & every) for o in ways), default=math.inf) for c, ways in makers.items()}

    def estimate(state: Claims) -> float:
        missing = [claim for claim in goal if claim not in state]
        seen = set(missing)
        for claim in missing:
            for need in before[claim]:
                if need not in state and need not in seen:
                    seen.add(need)
                    missing.append(need)
        return sum(map(least.__getitem__, missing))

    return estimate


def _next_steps(problem: Problem, state: Claims) -> Iterator[tuple[Operation, Claims]]:
    return ((o, o.after(state)) for o in problem.operations if o.needs <= state and not o.makes <= state)


def _a_star(problem: Problem, estimate: Callable[[Claims], float], rounds: int) -> Found:
    """Of equal plans it finds the one whose operations are declared first."""
    frontier: list[tuple[float, float, int, Claims, Steps]] = [(0.0, 0.0, 0, problem.start, ())]
    cheapest, count = {problem.start: 0.0}, 0
    while frontier and rounds:
        _, spent, _, state, steps = heapq.heappop(frontier)
        if problem.goal <= state:
            return Found(steps) if len(steps) + len(problem.under_way) <= MOST_STEPS else Found(None, is_certain=False)
        if -spent > cheapest[state]:
            continue
        rounds -= 1
        for operation, then in _next_steps(problem, state):
            cost = operation.cost - spent
            if cost < cheapest.get(then, math.inf) * (1 - 1e-12) and (left := estimate(then)) < math.inf:
                cheapest[then], count = cost, count + 1
                # The deepest of equals goes first, or independent steps would be tried in every order.
                heapq.heappush(frontier, (float(f"{cost + left:.12g}"), -cost, count, then, (*steps, operation)))
    return Found(None, is_certain=not frontier)


def _depth_first(problem: Problem, estimate: Callable[[Claims], float], rounds: int) -> Found:
    """Branch and bound. It goes first where the plant gets somewhere new, and keeps the best plan that it has met."""
    stack: list[tuple[Claims, Steps, Claims]] = [(problem.start, (), problem.start)]
    seen: set[tuple[Claims, frozenset[str]]] = set()
    best, least, complete = None, math.inf, True
    while stack and rounds:
        state, steps, been = stack.pop()
        key = state, frozenset(step.name for step in steps)
        if key in seen or problem.cost(steps) + estimate(state) >= least:
            continue
        rounds -= 1
        if not problem.is_within_limits(steps):
            continue
        seen.add(key)
        if problem.goal <= state:
            best = _trimmed(problem, steps)
            least = problem.cost(best)
        elif len(steps) + len(problem.under_way) >= MOST_STEPS:
            complete = False
        else:
            onward = sorted(
                _next_steps(problem, state),
                key=lambda way: (way[0].makes <= been, bool(way[0].undoes & state - problem.start), way[0].cost),
            )
            stack += [(then, (*steps, operation), been | then) for operation, then in reversed(onward)]
    return Found(best, "depth-first", complete and not stack)


def _trimmed(problem: Problem, steps: Steps) -> Steps:
    for i in reversed(range(len(steps))):
        if problem.reaches_goal(fewer := steps[:i] + steps[i + 1 :]):
            steps = fewer
    return steps
