"""What the coordinators learn of their operations: what each really costs, how long it takes, and how it ends."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

FADING = 0.75
"""The weight of the past at each new run."""
AS_EXPECTED = 1.25
"""A cost within this factor of its forecast is no surprise."""
CHEAPER, EXPECTED, DEARER, FAILED = range(4)
LEAST = 1e-9
LEAST_FACTOR = 1e-3
"""Steps that turn out to be free keep the order that the rig file gave them."""


def entropy(weights: Iterable[float]) -> float:
    """In bits."""
    positive = [weight for weight in weights if weight > 0]
    total = sum(positive)
    return sum(weight / total * math.log2(total / weight) for weight in positive)


@dataclass
class Experience:
    """A declared cost can depend on the task's parameters, so what is learned is a factor on it."""

    runs: int = 0
    failures: int = 0
    cost: float | None = None
    """What it really cost of late. None until it has been done."""
    takes: float | None = None
    declared_cost: float = 1.0
    declared_takes: float = 0.0
    """What the rig file said of the same runs."""
    outcomes: list[float] = field(default_factory=lambda: [0.0] * 4)

    @property
    def factor(self) -> float | None:
        return None if self.cost is None else max(self.cost / self.declared_cost, LEAST_FACTOR)

    @property
    def reliability(self) -> float:
        """It starts with the credit of one success."""
        return 1 - self.outcomes[FAILED] / (sum(self.outcomes) + 1)

    def duration(self, declared: float) -> float:
        if self.takes is None:
            return declared
        return declared * self.takes / self.declared_takes if self.declared_takes else self.takes

    def done(self, cost: float, takes: float, declared_cost: float, declared_takes: float, forecast: float) -> None:
        self._ended(CHEAPER if cost * AS_EXPECTED < forecast else DEARER if cost > forecast * AS_EXPECTED else EXPECTED)
        share = 1.0 if self.cost is None else max(1 / (self.runs - self.failures), 1 - FADING)
        self.cost, self.takes = _blend(self.cost, cost, share), _blend(self.takes, takes, share)
        self.declared_cost = _blend(self.declared_cost, max(declared_cost, LEAST), share)
        self.declared_takes = _blend(self.declared_takes, declared_takes, share)

    def failed(self) -> None:
        self.failures += 1
        self._ended(FAILED)

    def _ended(self, outcome: int) -> None:
        self.runs += 1
        self.outcomes = [FADING * weight + (i == outcome) for i, weight in enumerate(self.outcomes)]


def usual_factor(experiences: Iterable[Experience]) -> float | None:
    """The geometric mean, for an operation that has not been tried. Its being untried must not make it look cheap."""
    logs = [math.log(factor) for experience in experiences if (factor := experience.factor)]
    return math.exp(sum(logs) / len(logs)) if logs else None


def outcome_entropy(experiences: Iterable[Experience]) -> float:
    """How uncertain the end of one of these steps is, in bits."""
    tried = [(sum(experience.outcomes), entropy(experience.outcomes)) for experience in experiences]
    return sum(weight * bits for weight, bits in tried) / (sum(weight for weight, _ in tried) or 1)


def _blend(old: float | None, new: float, share: float) -> float:
    return new if old is None else old + share * (new - old)
