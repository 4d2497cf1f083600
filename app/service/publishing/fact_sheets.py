"""The figures of a model's fact sheet: what anyone who may use the model may know about it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby

from app.service.access.callers import Caller, Role
from app.service.runtime.context import UseCases
from app.service.runtime.resolver import ResolvedModel
from bedside.data import CohortReport, SampleSize, count_parameters, sample_size_of
from bedside.evaluation import (
    Evaluation,
    RocPoint,
    Subgroup,
    ThresholdRow,
    thresholds_from_columns,
    thresholds_to_show,
    too_good_warning,
)
from models.cohorts import CohortSummary
from models.errors import NotFound
from models.fitted_models import FittedModel
from models.jobs import EvaluationJob, Kind, Status
from models.payloads import as_text
from models.services import Listing, ServiceVersion
from models.validations import ExternalValidation


@dataclass(frozen=True)
class Alerts:
    """What a model's alerts did for the patients of its validation."""

    model: str
    # Of its own cross-validation, or None if it has never had one.
    status: Status | None
    is_recalibrated: bool
    # The service's own thresholds, by the name of their field.
    own: dict[str, float]
    # Empty until there are figures.
    rows: list[ThresholdRow]
    # What the model's answers say of its validations.
    warnings: list[str]
    # What the figures come from. None until there is one.
    evaluation: Evaluation | None = None
    # The warning if its own cross-validation looks too good.
    too_good: str | None = None
    # None for the model's own cross-validation.
    cohort_name: str | None = None

    @property
    def rows_to_show(self) -> list[ThresholdRow]:
        return thresholds_to_show(self.rows, self.own.values())


@dataclass(frozen=True)
class Facts:
    model: FittedModel
    cohort: CohortSummary
    report: CohortReport
    sample_size: SampleSize
    # None for a model that has never been cross-validated.
    validation_status: Status | None
    validation: Evaluation | None
    external: list[ExternalValidation]
    alerts: Alerts


class FactSheets(UseCases):
    def read(self, target: ResolvedModel, caller: Caller) -> Facts:
        """The fact sheet of a resolved model, without the groups that are too small for this caller."""
        model = self._store.models.get(target.model)
        own = self._own_validation(model)
        training = self._model_cache.model(model.id).predictor.cohort
        smallest = self._min_group_rows(model.id, caller)
        return Facts(
            model=model,
            cohort=self._store.cohorts.summary(target.cohort),
            report=self._store.cohorts.report(target.cohort),
            sample_size=sample_size_of(training, count_parameters(training.schema.variables)),
            validation_status=own.shown_status if own else None,
            validation=_without_small_groups(own.result, smallest) if own and own.result else None,
            external=[
                replace(each, evaluation=_without_small_groups(each.evaluation, smallest))
                for each in self._store.validations.of_model(model.id)
            ],
            alerts=self.alerts(model.id, target.service.listing if target.service else Listing(), caller),
        )

    def version(self, name: str, number: int, caller: Caller) -> tuple[ServiceVersion, ResolvedModel | None]:
        """Any version of a service, with its model unless that has been deleted."""
        if not caller.may_use(name):
            raise caller.outside_services()
        if (service := self._store.services.version(name, number)) is None:
            raise NotFound(f"The service {name} has no version {number}.")
        model = self._store.models.find(service.model)
        return service, ResolvedModel(model.id, model.cohort, service) if model else None

    def current(self, service: ServiceVersion | None) -> ServiceVersion | None:
        """The version that this one's name has now."""
        return self._store.services.find(service.name) if service else None

    def alerts(self, model_id: str, listing: Listing, caller: Caller) -> Alerts:
        """What alerts did at each threshold, the listing's among them, for a model this caller may use."""
        model = self._store.models.get(model_id)
        own = self._own_validation(model)
        asked = {"silent_below": listing.silent_below, "warn_above": listing.warn_above}
        thresholds = {name: risk for name, risk in asked.items() if risk is not None and 0 < risk < 1}
        status = own.shown_status if own else None
        warnings = self._store.validations.warnings(model.id)
        alerts = Alerts(model.id, status, bool(model.recalibrates), thresholds, [], warnings)
        if own and own.result:
            alerts = replace(alerts, too_good=too_good_warning(own.result))
        if model.recalibrates:
            # Cross-validation refits the method, so it knows nothing of the recalibration.
            external = self._store.validations.of_model(model.id)
            if not (
                unseen := [each for each in external if each.cohort != model.recalibrated_on] or external
            ):
                return alerts
            alerts = replace(alerts, cohort_name=unseen[0].cohort_name)
            source = unseen[0].evaluation_id
            evaluation = unseen[0].evaluation
        elif own and own.result:
            source = own.id
            evaluation = own.result
        else:
            return alerts
        rows = self._thresholds(source, evaluation, thresholds.values())
        if not caller.has(Role.MODEL):
            rows = _far_apart(
                thresholds_to_show(rows, thresholds.values()),
                thresholds.values(),
                100 * self._min_group_rows(model.id, caller) / evaluation["rows"],
            )
        return replace(alerts, rows=rows, evaluation=evaluation)

    def _thresholds(self, source: str, evaluation: Evaluation, own: Collection[float]) -> list[ThresholdRow]:
        """The table of thresholds with the `own` ones, which the predictions give while they are kept."""
        report = evaluation["methods"][0]
        stored = report["thresholds"]
        if stored and set(own) <= {row["threshold"] for row in stored}:
            return stored
        try:
            columns = as_text(self._store.jobs.arrays(source, "predictions"))
        except NotFound:
            return stored
        return thresholds_from_columns(evaluation, columns, own)

    def _own_validation(self, model: FittedModel) -> EvaluationJob | None:
        return self._store.jobs.get(Kind.EVALUATION, model.validation) if model.validation else None

    def _min_group_rows(self, model_id: str, caller: Caller) -> int:
        """The rows that the smallest group which this caller may see has, on average."""
        if caller.has(Role.MODEL):
            return 1
        model = self._model_cache.model(model_id)
        return model.smallest_group * len(model.cohort) // model.cohort.patient_count


def _far_apart(rows: list[ThresholdRow], own: Collection[float], min_gap: float) -> list[ThresholdRow]:
    """The rows whose alerts per 100 differ by at least `min_gap`, the service's own thresholds first.

    Two thresholds with few patients between them would give those patients' outcomes by subtraction.
    """
    kept: list[ThresholdRow] = []
    for row in sorted(rows, key=lambda row: row["threshold"] not in own):
        gaps = (
            abs(row["alerts_per_100"] - other)
            for other in (0, 100, *(each["alerts_per_100"] for each in kept))
        )
        if not any(1e-9 < gap < min_gap for gap in gaps):
            kept.append(row)
    return sorted(kept, key=lambda row: row["threshold"])


def _without_small_groups(evaluation: Evaluation, smallest: int) -> Evaluation:
    (report,) = evaluation["methods"]
    by_variable = groupby(report["subgroups"], key=lambda group: group["condition"]["variable"])
    subgroups = [group for _, groups in by_variable for group in _large_enough(list(groups), smallest)]
    calibration = [point for point in report["curves"]["calibration"] if point["patients"] >= smallest]
    curves = report["curves"] | {"calibration": calibration}
    if smallest > 1:
        curves["roc"] = _coarse_roc(curves["roc"], evaluation, smallest)
        # A point is shown only if the table of thresholds proves it far enough from the others.
        apart = _far_apart(report["thresholds"], (), 100 * smallest / evaluation["rows"])
        kept = {row["threshold"] for row in apart}
        curves["decision"] = [point for point in curves["decision"] if point["threshold"] in kept]
    return {**evaluation, "methods": [{**report, "subgroups": subgroups, "curves": curves}]}


def _coarse_roc(points: list[RocPoint], evaluation: Evaluation, smallest: int) -> list[RocPoint]:
    """The ROC points that are `smallest` patients apart. A step of one would show that patient's outcome."""
    rows = evaluation["rows"]
    kept = points[:1]
    before = 0
    events = evaluation["events"]
    for point in points[1:-1]:
        flagged = round(point["true_positive_rate"] * events + point["false_positive_rate"] * (rows - events))
        if before + smallest <= flagged <= rows - smallest:
            kept.append(point)
            before = flagged
    return kept + points[-1:]


def _large_enough(groups: list[Subgroup], smallest: int) -> list[Subgroup]:
    """The subgroups of one variable that may be shown. The rest must be many too, or the total gives them."""
    withheld = 0
    kept = sorted(groups, key=lambda group: -group["patients"])
    while kept and (kept[-1]["patients"] < smallest or 0 < withheld < smallest):
        withheld += kept.pop()["patients"]
    return [group for group in groups if group in kept]
