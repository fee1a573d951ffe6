"""The organization tier's slow thinking, from JSON to JSON: search for a plan, then choose between rival operations."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from controllers.coordination.dispatcher import MOST_STEPS
from controllers.coordination.experience import entropy
from controllers.execution.durations import spell_duration
from controllers.organization.boltzmann import MOST_CHOICES, Machine, leanings
from controllers.organization.problem import Operation, Problem, starts
from controllers.organization.search import Found, Steps, obstacles, search

Json = dict[str, Any]


def plan(question: Json) -> Json:
    """The steps that follow those under way, or `why` there are none.

    The question has the fields of a `Problem`, why some operations are `barred`, the machine's `weights`, and a `seed`
    if it may explore.
    """
    whole, barred = _problem(question), question["barred"]
    problem = replace(whole, operations=[o for o in whole.operations if o.name not in barred])
    found = search(problem)
    if found.steps is None:
        return {"why": why_not(whole, barred, found)}
    steps, choices, bits = _chosen(problem, found.steps, Machine(question["weights"]), question["seed"])
    every = [*problem.under_way, *steps]
    return {
        "steps": [
            {"operation": step.name, "start": start, "awaits": [j for j in range(i) if step.follows(every[j])]}
            for i, (step, start) in enumerate(zip(every, starts(every), strict=True))
        ],
        "cost": problem.cost(steps),
        "takes": problem.takes(steps),
        "search": found.method,
        "cheapest": found.is_certain,
        "choices": choices,
        "entropy": bits,
    }


def ready(_: None) -> None:
    """A worker that has answered this has the planner loaded."""


def why_not(problem: Problem, barred: Mapping[str, str], found: Found) -> str:
    if found.over_limit is not None:
        names = ", ".join(step.name for step in found.over_limit)
        if (cost := problem.cost(found.over_limit)) > problem.budget:
            return f"the cheapest plan ({names}) would cost {cost:.4g}, and the budget leaves {problem.budget:.4g}"
        takes, left = spell_duration(problem.takes(found.over_limit)), spell_duration(max(problem.within, 0))
        quicker = "none is quick enough" if found.is_certain else "no quicker one was found"
        return f"the cheapest plan ({names}) would take {takes}, with {left} left, and {quicker} within the limits"
    if not found.is_certain:
        return f"the search found none of {MOST_STEPS} steps or fewer before it gave up. Split the task"
    if reasons := obstacles(problem, barred):
        return "; ".join(reasons)
    left_out = "".join(f"; {name} {reason}" for name, reason in barred.items())
    return f"in any order, a step undoes what the goal or a later step needs{left_out}"


def _problem(question: Json) -> Problem:
    def operations(key: str) -> list[Operation]:
        return [
            Operation(**o | {part: frozenset(o[part]) for part in ("needs", "makes", "uses")}) for o in question[key]
        ]

    return Problem(
        frozenset(question["start"]),
        frozenset(question["goal"]),
        operations("operations"),
        frozenset(question["avoid"]),
        operations("under_way"),
        *(math.inf if question[key] is None else question[key] for key in ("within", "budget")),
    )


def _chosen(problem: Problem, steps: Steps, machine: Machine, seed: int | None) -> tuple[Steps, list[Json], float]:
    """The plan with the machine's choice in it, each of the choices, and their entropy."""
    rivals = _rivals(problem, steps)
    groups = [leanings({name: rival.cost for name, rival in group.items()}) for group in rivals.values()]
    searched = tuple(steps[i].name for i in rivals)
    choice = machine.settle(groups, searched) if seed is None else machine.anneal(groups, searched, random.Random(seed))
    changed = {i: rivals[i][name] for i, name in zip(rivals, choice, strict=True)}
    # Each rival can serve alone, but several together may break a limit.
    if _serves(problem, trial := tuple(changed.get(i, step) for i, step in enumerate(steps))):
        steps = trial
    chances = machine.chances(groups)
    choices = [
        {
            "chosen": steps[i].name,
            "leanings": group,
            "chances": {name: sum(p for units, p in chances.items() if units[n] == name) for name in group},
        }
        for n, (i, group) in enumerate(zip(rivals, groups, strict=True))
    ]
    return steps, choices, entropy(chances.values())


def _rivals(problem: Problem, steps: Steps) -> dict[int, dict[str, Operation]]:
    """For each step that has any, the operations with the same effects that could take its place."""
    found, choices = {}, 1
    for i, step in enumerate(steps):
        alike = (operation for operation in problem.operations if operation.makes == step.makes)
        group = {o.name: o for o in alike if _serves(problem, (*steps[:i], o, *steps[i + 1 :]))}
        if len(group) > 1 and choices * len(group) <= MOST_CHOICES:
            found[i], choices = group, choices * len(group)
    return found


def _serves(problem: Problem, steps: Sequence[Operation]) -> bool:
    return problem.reaches_goal(steps) and problem.is_within_limits(steps)
