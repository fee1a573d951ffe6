"""Says what a test on a loop is doing."""

from typing import TYPE_CHECKING, ClassVar

from controllers.execution.blocks import experiment
from controllers.execution.program import Placed
from hil.desk import Desk

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

ENDINGS = {
    experiment.DONE: "the test is done",
    experiment.TOO_FAR: "the measurement passed the limit of its excursion",
    experiment.OUT_OF_TIME: "the time was up before the test was done",
    experiment.NEVER_STEADY: "the measurement did not settle near its setpoint in time",
    experiment.SWINGING: "the loop swings by itself, and did not settle in time",
    experiment.INTERRUPTED: "the test lost control of the output: to a trip, an operator or a selector",
    experiment.NO_ROOM: "the output rests at one of its limits, with no room to move",
    experiment.TOO_NOISY: "the measurement's noise is over an eighth of the excursion",
}


class ExperimentDesk(Desk):
    name: ClassVar = "experiments"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.circuit.of_kind(experiment.Settings))

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._tests, self._said = self.rig.circuit.of_kind(experiment.Settings), dict[str, str]()

    def flags(self) -> list[int]:
        return [placed["stage"] for placed in self._tests.values()]

    def notice(self) -> None:
        before, self._said = self._said, self.status()
        for name, text in self._said.items():
            if text != before.get(name):
                self.panel.event("test", f"{name}: {text}")

    def status(self) -> dict[str, str]:
        return {name: self._words(placed) for name, placed in self._tests.items()}

    def _words(self, placed: Placed) -> str:
        stage, cause, bias, centre = (self.panel.get(placed[key]) for key in ("stage", "cause", "bias", "centre"))
        if stage == experiment.TESTING:
            return f"testing, from an output of {bias:.4g} and a measurement of {centre:.4g}"
        if stage > experiment.TESTING:
            return ENDINGS[int(cause)]
        return "waiting for the loop to settle" if stage else "waiting for the loop to be armed, and in auto"
