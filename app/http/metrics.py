"""Prometheus metrics. Labels are routes, statuses and services' names, never anything of a patient."""

import os
import time
from collections.abc import Iterator

from prometheus_client import REGISTRY, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.service.access.callers import Caller
from app.service.runtime.gauges import Gauges

REQUESTS = Histogram(
    "bedside_request_seconds",
    "Time to answer an HTTP request.",
    ["method", "route", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30),
)


def exposition(gauges: Gauges, caller: Caller) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Jobs(gauges))
    registry.register(_Alarms(gauges, caller))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    return generate_latest(registry)


class _Jobs(Collector):
    """Read from the database, so every server reports the whole deployment."""

    def __init__(self, gauges: Gauges) -> None:
        self._gauges = gauges

    def collect(self) -> Iterator[GaugeMetricFamily]:
        waiting = GaugeMetricFamily("bedside_jobs_waiting", "Jobs that wait for a runner.", labels=["lane"])
        oldest = GaugeMetricFamily(
            "bedside_oldest_wait_seconds", "How long the first has waited.", labels=["lane"]
        )
        for queue, backlog in self._gauges.backlogs().items():
            waiting.add_metric([queue], backlog.waiting)
            oldest.add_metric([queue], time.time() - backlog.oldest if backlog.oldest else 0)
        yield waiting
        yield oldest
        yield GaugeMetricFamily(
            "bedside_jobs_running", "Jobs that a runner holds.", self._gauges.count_running()
        )


class _Alarms(Collector):
    """Of the services that the key may use."""

    def __init__(self, gauges: Gauges, caller: Caller) -> None:
        self._gauges = gauges
        self._caller = caller

    def collect(self) -> Iterator[GaugeMetricFamily]:
        alarms = GaugeMetricFamily(
            "bedside_service_alarms", "A service's monitoring alarms that stand.", labels=["service", "kind"]
        )
        for service, raised in self._gauges.alarms(self._caller).items():
            kinds = [alarm["kind"] for alarm in raised]
            for kind in ("calibration", "inputs"):
                alarms.add_metric([service, kind], kinds.count(kind))
        yield alarms
