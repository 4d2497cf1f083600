"""The figures of a model's fact sheet: what anyone who may use the model may know about it."""

from dataclasses import dataclass, replace

from app.service.access.callers import Caller, Role
from app.service.context import UseCases
from app.service.privacy import without_small_groups
from app.service.resolver import ResolvedModel
from bedside.evaluation.report import Evaluation
from bedside.methods.method import Method
from models.cohorts import CohortSummary
from models.evaluations import ExternalValidation
from models.work import Kind, Status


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
    external: list[ExternalValidation]


class FactSheets(UseCases):
    def read(self, target: ResolvedModel, caller: Caller) -> Facts:
        """For a target that the resolver has given to this caller."""
        model = self._store.models.get(target.model)
        report = self._store.cohorts.report(target.cohort)
        own = self._store.jobs.get(Kind.EVALUATION, model.validation) if model.validation else None
        return Facts(
            method=model.method,
            fitted_at=model.fitted_at,
            notes=model.notes,
            cohort=self._store.cohorts.summary(target.cohort),
            classes=report["classes"],
            missing={variable["name"]: variable["missing"] for variable in report["variables"]},
            validation_status=own.shown_status if own else None,
            validation=self._shown(own.result, caller) if own and own.result else None,
            external=[
                replace(each, evaluation=self._shown(each.evaluation, caller))
                for each in self._store.validations.of_model(model.id)
            ],
        )

    def _shown(self, evaluation: Evaluation, caller: Caller) -> Evaluation:
        if caller.has(Role.MODEL):
            return evaluation
        return without_small_groups(evaluation, self._settings.smallest_group)
