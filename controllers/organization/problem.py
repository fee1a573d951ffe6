"""What a plan must do, and the rules that any plan obeys.

A claim is a fact's name or "not" and the name. A state is the set of claims that hold, so an unknown fact is in it
neither way.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

Claims = frozenset[str]


def denial(claim: str) -> str:
    return claim.removeprefix("not ") if claim.startswith("not ") else f"not {claim}"


def fact_of(claim: str) -> str:
    return claim.removeprefix("not ")


@dataclass(frozen=True)
class Operation:
    name: str
    needs: Claims
    makes: Claims
    uses: frozenset[str] = frozenset()
    """Its coordinator and its setpoints, which it cannot share with another step."""
    cost: float = 1.0
    takes: float = 0.0

    @cached_property
    def undoes(self) -> Claims:
        return frozenset(map(denial, self.makes))

    def after(self, state: Claims) -> Claims:
        return state - self.undoes | self.makes

    def follows(self, earlier: "Operation") -> bool:
        """Whether the two cannot run side by side."""
        return bool(
            self.uses & earlier.uses
            or (earlier.makes | earlier.undoes) & (self.needs | self.makes)
            or self.undoes & earlier.needs
        )


@dataclass(frozen=True)
class Problem:
    start: Claims
    """The state once the steps under way are done."""
    goal: Claims
    operations: Sequence[Operation]
    avoid: Claims = frozenset()
    """What no step may bring about."""
    under_way: Sequence[Operation] = ()
    """With what is left of their cost and time."""
    within: float = math.inf
    budget: float = math.inf

    def reaches_goal(self, steps: Iterable[Operation]) -> bool:
        state = self.start
        for step in steps:
            if not step.needs <= state:
                return False
            state = step.after(state)
        return self.goal <= state

    def cost(self, steps: Iterable[Operation]) -> float:
        return sum(step.cost for step in (*self.under_way, *steps))

    def takes(self, steps: Iterable[Operation]) -> float:
        whole = [*self.under_way, *steps]
        return max((start + step.takes for start, step in zip(starts(whole), whole, strict=True)), default=0.0)

    def is_within_limits(self, steps: Sequence[Operation]) -> bool:
        return self.cost(steps) <= self.budget and (self.within == math.inf or self.takes(steps) <= self.within)

    def has_idle_step(self, steps: Iterable[Operation]) -> bool:
        """Whether the plant has done a step's work by itself."""
        state = self.start
        for step in steps:
            if step.makes <= state:
                return True
            state = step.after(state)
        return False


def starts(steps: Sequence[Operation]) -> list[float]:
    """When each step can begin, with those that do not depend on each other side by side."""
    found: list[float] = []
    for step in steps:
        before = zip(found, steps, strict=False)
        found.append(max((start + earlier.takes for start, earlier in before if step.follows(earlier)), default=0.0))
    return found


def useful(goal: Claims, operations: Sequence[Operation]) -> list[Operation]:
    """The operations that make the goal or, in turn, what those need."""
    makers: dict[str, list[Operation]] = {}
    for operation in operations:
        for claim in operation.makes:
            makers.setdefault(claim, []).append(operation)
    wanted, found = list(goal), set()
    for claim in wanted:
        for operation in makers.pop(claim, ()):
            found.add(operation.name)
            wanted += operation.needs
    return [operation for operation in operations if operation.name in found]
