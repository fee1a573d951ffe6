"""A network as a plant model, for a plant whose gain or speed changes with where it works."""

from dataclasses import dataclass

import numpy as np

from controllers.design.identification.arx import Orders
from controllers.design.identification.trace import Array, Trace, Unfit
from controllers.design.networks.jobs import misses, plant_model
from controllers.design.networks.samples import Samples
from controllers.design.networks.training import Recipe
from controllers.execution.networks.model import Network

TRAINED = 50_000
"""The most samples that it learns from."""


@dataclass(frozen=True)
class NetworkModel:
    network: Network

    def simulate(self, trace: Trace, known: int | None = None) -> Array:
        """The free run, from the first few outputs of each stretch."""
        rows, miss = misses(self.network, _samples(trace, [signal.name for signal in self.network.signals]))
        result = np.full(len(trace), np.nan)
        result[rows] = trace.output[rows] + miss[0]
        return result


def _samples(trace: Trace, names: list[str]) -> Samples:
    return Samples(dict(zip(names, [*trace.inputs, trace.output], strict=True)), trace.stretches, trace.period)


def fit_network(trace: Trace, names: list[str], orders: Orders, hidden: int, seed: int) -> NetworkModel:
    """`names` are the inputs' and then the output's."""
    samples, lags = _samples(trace.liveliest(TRAINED), names), dict(zip(names, orders.ages, strict=False))
    try:
        return NetworkModel(plant_model(samples, lags, names[-1], orders.poles, Recipe((hidden,), seed=seed)).network)
    except ValueError as error:
        raise Unfit(str(error)) from None
