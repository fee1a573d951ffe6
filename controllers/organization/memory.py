"""The tier's long-term memory: what the coordinators have learned, and a Boltzmann machine for each situation."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from controllers.coordination.experience import Experience
from controllers.organization.boltzmann import Machine

MOST_SITUATIONS = 64


class Memory:
    def __init__(self, likenesses: Mapping[str, str]) -> None:
        """What has been learned of an operation holds as long as its likeness does."""
        self._likenesses = likenesses
        self.experiences: defaultdict[str, Experience] = defaultdict(Experience)
        self.machines: dict[str, Machine] = {}

    def weights(self, situation: str) -> dict[str, float]:
        return dict(self.machines[situation].weights) if situation in self.machines else {}

    def machine(self, situation: str) -> Machine:
        """The one that has gone unused for longest makes room for a new one."""
        machine = self.machines[situation] = self.machines.pop(situation, Machine())
        if len(self.machines) > MOST_SITUATIONS:
            del self.machines[next(iter(self.machines))]
        return machine

    def forget(self) -> None:
        self.experiences.clear()
        self.machines.clear()

    def kept(self) -> dict[str, Any]:
        tried = {name: experience for name, experience in self.experiences.items() if experience.runs}
        return {
            "likenesses": self._likenesses,
            "experiences": {name: vars(experience) for name, experience in tried.items()},
            "machines": {situation: vars(machine) for situation, machine in self.machines.items()},
        }

    def restore(self, kept: dict[str, Any]) -> list[str]:
        """Returns the operations that must be learned anew."""
        changed = {name for name, likeness in kept["likenesses"].items() if self._likenesses.get(name) != likeness}
        self.experiences.update({n: Experience(**e) for n, e in kept["experiences"].items() if n not in changed})
        for situation, fields in kept["machines"].items():
            if not any(changed.intersection(choice.split()) for choice in fields["costs"]):
                self.machines[situation] = Machine(**fields)
        return [name for name in kept["experiences"] if name in changed and name in self._likenesses]
