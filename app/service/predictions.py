"""Asking about one patient."""

import time
from typing import Any

from anyio import to_thread
from cachetools import TTLCache

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller
from app.service.admission import Admission
from app.service.idempotency import Replay, once
from app.service.jobs import Jobs
from app.service.names import Name
from app.service.resolver import ModelResolver, ResolvedModel
from bedside.results import Result
from bedside.value import Value
from models.job import Job, Kind
from models.jobs import job_row
from models.store import Store
from worker.jobs.predictions import predict
from worker.model_cache import LoadedModel, ModelCache

# Up to here, the hop to a thread would be a large part of the cost.
_ON_THE_LOOP_SECONDS = 0.003
# Up to here, so would the trip through the queue.
_IN_THE_SERVER_SECONDS = 0.1


class PredictionRequest(Value):
    model: Name
    """A model's id or its published name."""
    patient: dict[str, Any]
    """Values by variable. One that is null or left out is unknown."""
    accept_extremes: bool = False
    """Score a value far outside the cohort's range at the range's edge, and take a new level as unknown."""
    ask_next: bool = False
    """Also say how far each unknown variable could move the risk."""


class Predictions:
    def __init__(
        self,
        store: Store,
        model_cache: ModelCache,
        resolver: ModelResolver,
        admission: Admission,
        jobs: Jobs,
        audit_log: AuditLog,
    ) -> None:
        self._store, self._model_cache, self._resolver = store, model_cache, resolver
        self._admission, self._jobs, self._audit_log = admission, jobs, audit_log
        # How long each model's answers have been taking. It expires, so that a slow one is tried again.
        self._costs: TTLCache[tuple[str, bool], float] = TTLCache(1024, 60)

    async def ask(
        self, request: PredictionRequest, caller: Caller, waiting: bool, idempotency_key: str | None = None
    ) -> Job:
        """A stored job: done if the caller is waiting and the model is quick, and otherwise queued."""

        async def create(replay: Replay) -> Job:
            target = await self._resolver.resolve(request.model, caller)
            job = _new_job(request, target, caller, replay)
            if waiting and self._costs.get((target.model, request.ask_next), 0) < _IN_THE_SERVER_SECONDS:
                return await self._answer_here(job, caller)
            (await self._resolver.check(target)).check(request.patient, request.accept_extremes)
            await self._admission.queue_prediction(job, caller)
            return job

        job = await once(Kind.PREDICTION, caller, idempotency_key, request, self._store.jobs.replayed, create)
        return self._jobs.shown(job, caller)

    async def answer(
        self, request: PredictionRequest, target: ResolvedModel, caller: Caller, **context: Any
    ) -> Job:
        """A stored job that is done, for a caller who cannot poll. `context` is kept with the request."""
        job = _new_job(request, target, caller, Replay())
        job.request |= context
        return self._jobs.shown(await self._answer_here(job, caller), caller)

    async def preview(self, request: PredictionRequest, target: ResolvedModel, caller: Caller) -> Job:
        """Like `answer`, but nothing of the patient is stored."""
        job = await self._compute(_new_job(request, target, caller, Replay()))
        await self._audit_log.commit(entry(caller, "prediction.preview", target.model))
        return self._jobs.shown(job, caller)

    async def _answer_here(self, job: Job, caller: Caller) -> Job:
        await self._compute(job)
        await self._audit_log.commit(job_row(job), entry(caller, "prediction.create", job.id))
        return job

    async def _compute(self, job: Job) -> Job:
        model_id = str(job.model)
        kind = model_id, job.request["ask_next"]
        model, usual = self._model_cache.loaded(model_id), self._costs.get(kind)
        if model and usual is not None and usual < _ON_THE_LOOP_SECONDS:
            job.result, cost = _timed(model, job)
        else:
            job.result, cost = await to_thread.run_sync(
                lambda: _timed(self._model_cache.model(model_id), job)
            )
        # A model's first answer also fills its caches, so it says little about the next.
        self._costs[kind] = min(cost, _ON_THE_LOOP_SECONDS) if usual is None else (3 * usual + cost) / 4
        job.status, job.finished_at = "done", time.time()
        return job


def _timed(model: LoadedModel, job: Job) -> tuple[Result, float]:
    start = time.thread_time()
    return predict(model, job.request), time.thread_time() - start


def _new_job(request: PredictionRequest, target: ResolvedModel, caller: Caller, replay: Replay) -> Job:
    asked = {
        "patient": request.patient,
        "accept_extremes": request.accept_extremes,
        "ask_next": request.ask_next,
    }
    return Job(
        kind=Kind.PREDICTION,
        caller=caller.id,
        model=target.model,
        request=asked | target.provenance,
        replay_key=replay.replay_key,
        fingerprint=replay.fingerprint,
    )
