"""A task that has been given, and the steps of its plan."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Stage = Literal["under way", "held", "done", "failed", "cancelled"]
MOST_PAST_STEPS = 30


@dataclass
class Step:
    operation: str
    coordinator: str
    start: float
    """When it is expected to begin, in seconds of the task."""
    cost: float
    takes: float
    declared_cost: float
    declared_takes: float
    state: Literal["pending", "running", "done", "failed", "stopped"] = "pending"
    why: str | None = None
    began: float | None = None
    spent: float | None = None
    took: float | None = None


@dataclass
class Assignment:
    name: str
    number: int
    parameters: dict[str, float]
    explore: bool
    who: str
    situation: str
    """The key of its Boltzmann machine."""
    plan: Json
    """The first plan, which is the one that is learned from."""
    stage: Stage = "under way"
    why: str | None = None
    steps: list[Step] = field(default_factory=list)
    """As the dispatcher has them."""
    past: list[Step] = field(default_factory=list)
    """Those that ended under earlier plans."""
    failures: dict[str, list[str]] = field(default_factory=dict)
    """Why each operation has failed, since the goal was last reached."""
    programs: list[str] = field(default_factory=list)
    """Those that its steps have started, and that have not ended."""
    replans: int = 0
    setbacks: int = 0
    """The replans since the goal was last reached."""
    has_reached: bool = False
    is_telling: bool = True
    """Whether its cost says something of its choice. It does not after an interruption."""
    time: float = 0.0
    cost: float = 0.0

    @property
    def is_open(self) -> bool:
        return self.stage in ("under way", "held")

    def having(self, state: str) -> list[Step]:
        return [step for step in self.steps if step.state == state]

    def go_on_with(self, steps: list[Step]) -> None:
        ended = [step for step in self.steps if step.state not in ("pending", "running")]
        self.past, self.steps = [*self.past, *ended][-MOST_PAST_STEPS:], steps

    def kept(self) -> Json:
        return vars(self) | {key: [vars(step) for step in getattr(self, key)] for key in ("steps", "past")}

    @classmethod
    def restored(cls, kept: Json) -> "Assignment":
        steps: Json = {key: [Step(**step) for step in kept[key]] for key in ("steps", "past")}
        return cls(**kept | steps)
