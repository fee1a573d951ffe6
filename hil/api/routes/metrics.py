"""The rig in Prometheus's text format."""

import math
from collections.abc import Iterator
from typing import Any, get_args

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from hil.api.access import Routes
from hil.api.door import Door
from hil.panel import State

_QUANTILES = {"p50": "0.5", "p99": "0.99", "p99.9": "0.999", "max": "1"}


class Snapshot:
    def __init__(self, status: dict[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        signals, groups = status["signals"].items(), status["groups"].items()
        for key, about in (("scans", "Scans computed."), ("missed", "Scans skipped, because one was late.")):
            counter = CounterMetricFamily(f"hil_{key}", about, labels=["rig"])
            counter.add_metric([status["rig"]], status[key])
            yield counter
        yield self._gauge("scanning", "1 while the scans go on.", {(): not status["stale"]})
        states = {(name, state): group["state"] == state for name, group in groups for state in get_args(State)}
        yield self._gauge("state", "1 for the state that a group is in.", states, "group", "state")
        yield self._gauge("alarms", "Active alarms.", {(): len(status["alarms"])})
        links = {(name,): not device["fault"] for name, device in status["devices"].items()}
        yield self._gauge("device_up", "1 while a device answers.", links, "device")
        values = {(n, s["unit"]): math.nan if s["value"] is None or status["stale"] else s["value"] for n, s in signals}
        yield self._gauge("signal", "A signal's value. NaN while it is bad or stale.", values, "name", "unit")
        for key, about in (("lateness", "a tick to its scan"), ("latency", "a tick to a device's last reply")):
            times = {(_QUANTILES[name],): us / 1e6 for name, us in (status["timing"][f"{key}_us"] or {}).items()}
            yield self._gauge(f"{key}_seconds", f"From {about}, over the whole run.", times, "percentile")

    def _gauge(self, name: str, about: str, values: dict[Any, Any], *labels: str) -> Metric:
        gauge = GaugeMetricFamily(f"hil_{name}", about, labels=["rig", *labels])
        for key, value in values.items():
            gauge.add_metric([self._status["rig"], *key], float(value))
        return gauge


def routes(door: Door) -> list[Routes]:
    router = Routes("viewer")

    @router.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(Snapshot(door.status.full())), media_type=CONTENT_TYPE_LATEST)

    return [router]
