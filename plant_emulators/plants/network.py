"""A network that has learned a plant from its log."""

from typing import Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from controllers.execution.block import Fields, File, Memory
from controllers.execution.model_file import model_in
from controllers.execution.networks.model import Network
from controllers.execution.networks.running import after, fill, network_memory, predict
from plant_emulators.sampled import Sampled, sample_is_due


class Settings(Sampled):
    """A plant model of `hil identify --model network` or `hil train plant`. Its inputs are in the order of the file.
    It knows nothing beyond what its log showed."""

    file: File
    """The model file."""

    _network: Network = PrivateAttr()

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        self._network = model_in(self.file, info, Network)
        if self._network.job != "plant":
            raise ValueError(f"{self.file.name} is no plant model. `hil identify --model network` writes one.")
        return self

    def memory(self, period: float) -> Memory:
        network = self._network
        return network_memory(network) | self.sampling(len(network.inputs), network.sample_time or period, period)


def step(b: Fields, dt: float) -> None:
    count = len(b.signals) - 1
    if b.first:
        for signal in range(count):
            fill(b, signal, b.means[signal])
        fill(b, count, b.y_rest)
    elif sample_is_due(b):
        now = after(b, int(b.head))
        for signal in range(count):
            b.past[signal, now] = b.means[signal]
        predict(b, now)
        b.head = now
    b.y = b.past[count, int(b.head)]
