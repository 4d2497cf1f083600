"""Starting evaluations, and exporting their predictions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import polars as pl
from pydantic import model_validator
from sqlalchemy.exc import IntegrityError

from app.service.access.audit_log import AuditLog
from app.service.access.callers import Caller, Role
from app.service.admission import Admission
from app.service.idempotency import Replay, validation_key
from app.service.jobs import Jobs
from app.service.names import Name
from app.service.resolver import ModelResolver
from bedside.errors import BadInput
from bedside.evaluation.plan import PUBLISHING_CHECK, Design, count_trials
from bedside.methods.catalogue import read_method
from bedside.patients import translate
from models.job import Job, Kind
from models.store import Store
from worker.model_cache import ModelCache

_EXPORT_ROWS = 50_000


class EvaluationRequest(Design):
    """Cross-validate methods on a cohort or, with `model`, validate that model on a second cohort."""

    cohort: Name
    model: Name | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.model and (extra := sorted(self.model_fields_set - {"cohort", "model"})):
            raise ValueError(f"a stored model is validated as it is, so leave out {', '.join(extra)}")
        return self


class Evaluations:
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

    async def start(
        self, request: EvaluationRequest, caller: Caller, idempotency_key: str | None = None
    ) -> Job:
        caller.require(Role.MODEL)
        target = await self._resolver.resolve(request.model, caller) if request.model else None

        def start(replay: Replay) -> Job:
            job = Job(
                kind=Kind.EVALUATION, caller=caller.id, cohort=request.cohort, request={}, **replay._asdict()
            )
            if target is None:
                return self._admission.queue_long(job, caller, self._plan(job, request))
            # Say now if the two cohorts do not match.
            translate(self._model_cache.cohort(request.cohort), self._store.cohorts.schema(target.cohort))
            job.model = target.model
            return self._admission.queue_long(job, caller)

        return await self._admission.accept_long(Kind.EVALUATION, caller, idempotency_key, request, start)

    def validate_once(self, model: Job, caller: Caller) -> None:
        """Cross-validate a model's method on its cohort, unless that has been done. Never refused."""
        key = validation_key(model.id)
        if self._store.jobs.replayed(key):
            return
        design = Design.model_validate(
            {"methods": [read_method(model.request["method"])], **PUBLISHING_CHECK}
        )
        job = Job(kind=Kind.EVALUATION, caller=caller.id, cohort=model.cohort, model=model.id, request={})
        job.replay_key, trials = key, []
        try:
            trials = self._plan(job, design)
        except BadInput as error:
            job.status, job.error, job.finished_at = "failed", str(error), job.created_at
        with suppress(IntegrityError):
            self._admission.queue_long(job, caller, trials)

    def predictions(self, evaluation_id: str, caller: Caller) -> Iterator[pl.DataFrame]:
        """Each held-out patient's outcome and probabilities, in slices."""
        self._jobs.find_done(Kind.EVALUATION, evaluation_id, caller)
        frame = pl.DataFrame(dict(self._store.jobs.arrays(evaluation_id, "predictions")))
        self._audit_log.record(caller, "evaluation.export", evaluation_id)
        return frame.cast({pl.Binary: pl.String}).iter_slices(_EXPORT_ROWS)

    def _plan(self, job: Job, design: Design) -> list[Job]:
        job.request = design.model_dump(mode="json", include=set(Design.model_fields))
        return job.split(Kind.TRIAL, count_trials(self._model_cache.cohort(str(job.cohort)), design))
