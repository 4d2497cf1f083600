"""The figures of a model's fact sheet: what anyone who may use the model may know about it."""

from dataclasses import dataclass

from app.service.access.callers import Caller, Role
from app.service.idempotency import validation_key
from app.service.privacy import without_small_groups
from app.service.resolver import ResolvedModel
from bedside.evaluation.report import Evaluation
from bedside.methods.catalogue import read_method
from bedside.methods.method import Method
from models.cohorts import CohortSummary
from models.job import Job, Kind, Status
from models.pages import Paging
from models.store import Store
from worker.settings import Settings


@dataclass(frozen=True)
class Facts:
    method: Method
    fitted_at: float
    notes: list[str]
    cohort: CohortSummary
    classes: dict[str, int]
    # How many of the cohort's rows are blank in each variable.
    missing: dict[str, int]
    # None for a model that has never been published.
    validation_status: Status | None
    validation: Evaluation | None
    outside: list[tuple[CohortSummary, Evaluation]]


class FactSheets:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def read(self, target: ResolvedModel, caller: Caller) -> Facts:
        """For a target that the directory has given to this caller."""
        jobs, cohorts = self._store.jobs, self._store.cohorts
        model = jobs.get(Kind.MODEL, target.model)
        report = cohorts.report(target.cohort)
        validation = jobs.replayed(validation_key(target.model))
        done = jobs.page(Kind.EVALUATION, Paging(), True, model=target.model, status="done").items
        return Facts(
            method=read_method(model.request["method"]),
            fitted_at=model.finished_at or model.created_at,
            notes=model.result["notes"],
            cohort=cohorts.summary(target.cohort),
            classes=report["classes"],
            missing={variable["name"]: variable["missing"] for variable in report["variables"]},
            validation_status=validation.shown_status if validation else None,
            validation=self._shown(validation, caller) if validation and validation.result else None,
            outside=[
                (cohorts.summary(str(job.cohort)), self._shown(job, caller))
                for job in done
                if job.cohort != target.cohort
            ],
        )

    def _shown(self, job: Job, caller: Caller) -> Evaluation:
        evaluation: Evaluation = job.result
        return (
            evaluation
            if caller.has(Role.MODEL)
            else without_small_groups(evaluation, self._settings.smallest_group)
        )
