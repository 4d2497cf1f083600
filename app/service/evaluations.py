"""Starting evaluations, and exporting their predictions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import polars as pl
from pydantic import model_validator
from sqlalchemy.exc import IntegrityError

from app.service.access.callers import Caller, Role
from app.service.idempotency import Idempotency
from app.service.records import JobRecords
from bedside.errors import BadInput
from bedside.evaluation.plan import PUBLISHING_CHECK, Design, count_trials
from bedside.patients import translate
from models.database import Write
from models.errors import Conflict
from models.evaluations import ExternalDesign, validation_removal
from models.fitted_models import FittedModel, validation_link
from models.job import EvaluationJob, Job, Part
from models.texts import Name
from models.work import Kind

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


class Evaluations(JobRecords[EvaluationJob]):
    kind = Kind.EVALUATION

    async def start(
        self, request: EvaluationRequest, caller: Caller, idempotency_key: str | None = None
    ) -> EvaluationJob:
        caller.require(Role.MODEL)
        target = await self._resolver.resolve(request.model, caller) if request.model else None

        def start(idempotency: Idempotency) -> EvaluationJob:
            design = Design.model_validate(request.model_dump(include=set(Design.model_fields)))
            job: EvaluationJob = Job(
                kind=self.kind,
                caller=caller.id,
                cohort=request.cohort,
                payload=design,
                **idempotency._asdict(),
            )
            if target is None:
                return self._admission.queue_long(job, caller, self._plan(job, design))
            # Say now if the two cohorts do not match.
            translate(self._model_cache.cohort(request.cohort), self._store.cohorts.schema(target.cohort))
            job.model, job.payload = target.model, ExternalDesign()
            return self._admission.queue_long(job, caller)

        return await self._admission.accept_long(self.kind, caller, idempotency_key, request, start)

    def validate_once(self, model: FittedModel, caller: Caller) -> None:
        """Cross-validate a model's method on its cohort, unless that has been done. Never refused."""
        if model.validation:
            return
        design = Design.model_validate({"methods": [model.method], **PUBLISHING_CHECK})
        job: EvaluationJob = Job(
            kind=self.kind, caller=caller.id, cohort=model.cohort, model=model.id, payload=design
        )
        fold_fits = []
        try:
            fold_fits = self._plan(job, design)
        except BadInput as error:
            job.status, job.error, job.finished_at = "failed", str(error), job.created_at
        with suppress(IntegrityError):
            self._admission.queue_long(job, caller, fold_fits, (), validation_link(model.id, job.id))

    def predictions(self, evaluation_id: str, caller: Caller) -> Iterator[pl.DataFrame]:
        """Each held-out patient's outcome and probabilities, in slices."""
        self.find_done(evaluation_id, caller)
        frame = pl.DataFrame(dict(self._store.jobs.arrays(evaluation_id, "predictions")))
        self._audit_log.record(caller, "evaluation.export", evaluation_id)
        return frame.cast({pl.Binary: pl.String}).iter_slices(_EXPORT_ROWS)

    def _delete(self, record: EvaluationJob, *also: Write) -> None:
        model = self._store.models.find(record.model or "")
        if (
            record.result
            and model
            and model.validation == record.id
            and self._store.services.of_model(model.id)
        ):
            raise Conflict("This is a published model's own cross-validation. Withdraw its services first.")
        super()._delete(record, validation_removal(record.id), *also)

    def _plan(self, job: EvaluationJob, design: Design) -> list[Part]:
        return job.split(Kind.FOLD_FIT, count_trials(self._model_cache.cohort(str(job.cohort)), design))
