"""Keeping every published service's report up to date, whether or not anyone reads it."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

import numpy as np

from app.service.access.callers import Caller, Role
from app.service.errors import Busy
from app.service.monitoring import report as reports
from app.service.monitoring.ingestion import Charts, Ingestion
from app.service.monitoring.report import Performance, Report
from app.service.publishing.services import current_version, retention_warnings
from app.service.runtime.context import Context, UseCases
from app.service.runtime.resolver import ResolvedModel
from app.service.runtime.ttl_cache import TtlCache
from bedside.data import Schema, horizon_seconds
from bedside.methods import method_spec
from bedside.monitoring import InputMonitor
from models.errors import UNREACHABLE, Conflict, NotFound
from models.fitted_models import FittedModel
from models.monitors import Alarm, Monitored, MonitorLease, MonitorStatus
from models.services import ServiceVersion
from worker.background import Periodic
from worker.logs import fields

log = logging.getLogger("bedside.monitoring")

_LOOK_SECONDS = 1.0
_RENEW_SECONDS = 0.75
# A backlog is taken in over many turns, so that the report moves meanwhile.
_INGESTION_SECONDS = 1.5
# An idle service is still looked at now and then, since the settings may have changed.
_IDLE_SECONDS = 600
# With no more than this, the figures take only a moment to work out.
_FEW_OUTCOMES = 5000
_WAIT_SECONDS = 5.0
_RETRY_SECONDS = 60.0


class Monitoring(UseCases):
    """Every server process runs this. They take turns at each service."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._standings = TtlCache(self._store.monitors.status, seconds=_LOOK_SECONDS)
        self._charts: defaultdict[str, Charts] = defaultdict(Charts)
        self._failed_at: dict[str, float] = {}
        self._looking = Periodic("monitor", _LOOK_SECONDS, self.look)

    def read(self, name: str, caller: Caller) -> Report:
        caller.require(Role.MODEL)
        service = current_version(self._store, name, caller)
        started = time.monotonic()
        while True:
            is_outdated = any(each.is_outdated for each in self._store.monitors.monitored(name))
            report: Report | None = self._store.monitors.report(name)
            waited = time.monotonic() - started
            # Whoever has just published, or recorded a few outcomes, should see it.
            if report and not (is_outdated and waited < _patience(report, service)):
                # The service's other pages must not lag behind what this reader has seen.
                self._standings.forget(name)
                return report
            if waited > _WAIT_SECONDS:
                raise Busy("The first figures are being worked out. Try again shortly.", retry_after=5)
            if not self._take_turn(name, 0):
                time.sleep(0.05)

    async def alarms(self, target: ResolvedModel) -> list[Alarm]:
        """For anyone who may use the service. Only the model that is published now has any."""
        standing = await self._standings.get(target.service.name) if target.service else None
        return standing["alarms"] if standing and standing["model"] == target.model else []

    def alarmed(self) -> set[str]:
        """The names of the services that have an alarm."""
        return {
            each.name for each in self._store.monitors.monitored() if each.status and each.status["alarms"]
        }

    def look(self) -> None:
        """Take a turn at each service that has changed."""
        for each in self._store.monitors.monitored():
            if _is_behind(each) and self._failed_at.get(each.name, -inf) < time.monotonic() - _RETRY_SECONDS:
                try:
                    self._take_turn(each.name, _INGESTION_SECONDS)
                except UNREACHABLE:
                    raise
                except Exception:
                    # One service's trouble must not stop the others from being watched.
                    log.exception("A service could not be monitored", extra=fields(service=each.name))
                    self._failed_at[each.name] = time.monotonic()

    def close(self) -> None:
        self._looking.stop()

    def _take_turn(self, name: str, ingestion_seconds: float) -> bool:
        """False if another process or thread has the turn."""
        if not (turn := self._store.monitors.acquire(name)):
            return False
        found: dict[str, Any] = {}
        renewing = Periodic("monitor's lease", _RENEW_SECONDS, partial(self._renew, turn))
        try:
            # Either error means that the service has just been withdrawn or taken over.
            with suppress(NotFound, Conflict):
                if service := self._store.services.find(name):
                    standing, report = self._work(turn, service, ingestion_seconds)
                    found = {"status": standing, "report": report}
                    _log_changes(name, turn.status["alarms"] if turn.status else [], standing["alarms"])
        finally:
            renewing.stop()
            with suppress(Conflict):
                self._store.monitors.release(turn, **found)
        return True

    def _renew(self, turn: MonitorLease) -> None:
        with suppress(Conflict):
            self._store.monitors.renew(turn)

    def _work(
        self, turn: MonitorLease, service: ServiceVersion, ingestion_seconds: float
    ) -> tuple[MonitorStatus, Report]:
        store = self._store
        name = service.name
        smallest = self._settings.smallest_group
        schema = store.models.schema(service.model)
        family, models = self._family(service)
        if "family" in turn.state and str(turn.state["family"]) == family:
            watch = InputMonitor.from_arrays(turn.state)
        else:
            watch = InputMonitor.of(self._model_cache.model(service.model).predictor, max(smallest, 1))
            turn = turn._replace(state={"family": np.array(family)})
        ingestion = Ingestion(store, service, schema, watch, models, self._charts[name])
        deadline = time.monotonic() + ingestion_seconds
        while ingestion.step(turn) and time.monotonic() < deadline:
            pass

        # Read before the outcomes are, so that a change meanwhile is never missed.
        changes = store.monitors.changes(name)
        until = reports.due_now(store, name, schema.outcome)
        due = store.outcomes.count(name, until)
        owed = max(0, store.monitors.count_episodes(name, until) - due)
        basis = [service.version, changes, due, smallest]
        last = turn.status
        if last and last["basis"] == basis:
            found: Performance = turn.report
            alarms = [alarm for alarm in last["alarms"] if alarm["kind"] == "calibration"]
            watched = last["watched"]
        else:
            judged = reports.read_due(store, name, schema.outcome, until, reports.MAX_JUDGED)
            found = reports.performance(store, name, schema, judged, models, smallest)
            to_come = owed + store.monitors.count_unseen(name)
            own = judged.of_models({service.model}).watched(to_come)
            alarms = reports.calibration_alarms(own, smallest)
            watched = len(own)
        alarms += reports.input_alarms(watch, schema)
        expires_at = self._expiry(name, schema, until)
        standing = MonitorStatus(
            model=service.model, basis=basis, expires_at=expires_at, alarms=alarms, watched=watched
        )
        predictions = store.monitors.count_predictions(name)
        counts = store.monitors.counts(name)
        return standing, {
            **found,
            "summary": reports.summary(alarms, predictions, found, watched),
            "version": service.version,
            "predictions": predictions,
            "owed": owed,
            "refused": sum(count for _, kind, count in counts if kind == "refused"),
            "overridden": sum(count for _, kind, count in counts if kind == "overridden"),
            "alarms": alarms,
            "warnings": retention_warnings(schema.outcome, self._settings)
            + reports.unwatched_warnings(counts),
            "use": reports.use_by_day(counts),
            "inputs": reports.input_rates(watch, schema, smallest),
        }

    def _expiry(self, name: str, schema: Schema, until: float) -> float:
        """When the next horizon passes, which changes the report with nothing else happening."""
        horizon = horizon_seconds(schema.outcome)
        latest = time.time() + _IDLE_SECONDS
        asked_at = horizon and self._store.monitors.next_episode(name, until)
        return min(latest, asked_at + horizon) if horizon and asked_at else latest

    def _family(self, service: ServiceVersion) -> tuple[str, set[str]]:
        """A model and its recalibrations take the same inputs, so they share one watch on them."""

        def family(model: FittedModel | None) -> str:
            return f"{model.cohort} {method_spec(model.method)}" if model else ""

        own = family(self._store.models.get(service.model))
        versions = self._store.services.versions(service.name)
        models = {each.model for each in versions if each.cohort == service.cohort}
        return own, {model for model in models if family(self._store.models.find(model)) == own}


def _patience(report: Report, service: ServiceVersion) -> float:
    """How many seconds a reader would wait for a newer report than this."""
    if report["version"] < service.version:
        return _WAIT_SECONDS
    is_small = report["outcomes"] <= _FEW_OUTCOMES and report["predictions"] <= 10 * _FEW_OUTCOMES
    return _LOOK_SECONDS / 2 if is_small else 0


def _is_behind(monitored: Monitored) -> bool:
    has_expired = not monitored.status or monitored.status["expires_at"] < time.time()
    return monitored.has_news or monitored.is_outdated or has_expired


def _log_changes(service: str, before: Sequence[Alarm], after: Sequence[Alarm]) -> None:
    was, now = ({(alarm["kind"], alarm.get("variable")) for alarm in alarms} for alarms in (before, after))
    for kind, variable in now - was:
        log.warning(
            "A monitoring alarm was raised", extra=fields(service=service, kind=kind, variable=variable)
        )
    for kind, variable in was - now:
        log.info("A monitoring alarm has ended", extra=fields(service=service, kind=kind, variable=variable))
