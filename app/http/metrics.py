"""Prometheus metrics. Labels are routes, statuses and services' names, never anything of a patient."""

import os
import time
from collections.abc import Iterator

from prometheus_client import REGISTRY, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.service.access.callers import Caller
from models.jobs import QUEUES
from models.store import Store

REQUESTS = Histogram(
    "bedside_request_seconds",
    "Time to answer an HTTP request.",
    ["method", "route", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30),
)


def exposition(store: Store, caller: Caller) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Jobs(store))
    registry.register(_Alarms(store, caller))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    return generate_latest(registry)


class _Jobs(Collector):
    """Read from the database, so every server reports the whole deployment."""

    def __init__(self, store: Store) -> None:
        self._claims = store.claims

    def collect(self) -> Iterator[GaugeMetricFamily]:
        waiting = GaugeMetricFamily("bedside_jobs_waiting", "Jobs that wait for a runner.", labels=["lane"])
        oldest = GaugeMetricFamily(
            "bedside_oldest_wait_seconds", "How long the first has waited.", labels=["lane"]
        )
        for queue in QUEUES:
            backlog = self._claims.backlog(queue)
            waiting.add_metric([queue], backlog.waiting)
            oldest.add_metric([queue], time.time() - backlog.oldest if backlog.oldest else 0)
        yield waiting
        yield oldest
        yield GaugeMetricFamily(
            "bedside_jobs_running", "Jobs that a runner holds.", self._claims.count_running()
        )


class _Alarms(Collector):
    """Of the services that the key may use."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._monitors = store.monitors
        self._caller = caller

    def collect(self) -> Iterator[GaugeMetricFamily]:
        alarms = GaugeMetricFamily(
            "bedside_service_alarms", "A service's monitoring alarms that stand.", labels=["service", "kind"]
        )
        for service in self._monitors.monitored():
            if self._caller.may_use(service.name):
                kinds = [alarm["kind"] for alarm in service.standing["alarms"]] if service.standing else []
                for kind in ("calibration", "inputs"):
                    alarms.add_metric([service.name, kind], kinds.count(kind))
        yield alarms
