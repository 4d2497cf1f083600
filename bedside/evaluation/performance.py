"""What every kind of evaluation shares: from scored patients to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from bedside.data import (
    Arrays,
    Cohort,
    Counts,
    Grouping,
    Ints,
    TimedOutcome,
    counted,
    number_text,
    patients_of,
)
from bedside.errors import BadInput
from bedside.evaluation.conclusions import evaluation_conclusion
from bedside.evaluation.folds import grouped_folds
from bedside.evaluation.measures import curves, subgroups
from bedside.evaluation.measures.comparisons import compare, compare_by_patient
from bedside.evaluation.measures.metrics import metrics_of
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.pooling import ScoredMethod, predictions_for
from bedside.evaluation.results import Evaluation, MethodReport, PathsAgainstCart
from bedside.methods import Method

# Below this many events, or non-events, a validation is imprecise (Collins, Ogundimu and Altman 2016).
_ENOUGH_EVENTS = 100
# The papers' tests need folds, so patients who were scored once are dealt into this many parts.
_PARTS = 10
_MIN_AT_HORIZON = 10


class ValidationSample(NamedTuple):
    """The patients who were scored, and how to report on them."""

    cohort: Cohort
    grouping: Grouping | None
    subgroups: Sequence[str]
    thresholds: Sequence[float]

    def scored_once(self, label: str, method: Method, fit: Arrays, model: str | None = None) -> ScoredMethod:
        """For a model that scored all these patients. Its skill is measured against their own rate."""
        patients = patients_of(self.cohort, self.grouping) if self.grouping else None
        predictions = predictions_for(self.cohort, fit["probabilities"], patients.codes if patients else None)
        return ScoredMethod(label, method, [fit], fit["probabilities"], predictions, model)


def measure_performance(
    kind: Literal["cross-validation", "split", "outside"],
    tested: ValidationSample,
    methods: Sequence[ScoredMethod],
    folds: Sequence[Ints] | None = None,
    overlap: float = 0.0,
) -> Evaluation:
    """`folds` lists each fold's predictions, where there are folds. For `overlap` see `paired_difference`."""
    cohort = tested.cohort
    grouping = tested.grouping
    first = methods[0].predictions
    sites = (
        subgroups.divide_by_site(cohort, grouping.name, grouping.codes)
        if grouping and grouping.is_sites
        else []
    )
    names = [name for name in tested.subgroups if not (sites and grouping and name == grouping.name)]
    parts = [part for name in names for part in subgroups.divide_into_subgroups(cohort, name)]
    thresholds = [*curves.DEFAULT_THRESHOLDS, *tested.thresholds]
    evaluation: Evaluation = {
        "conclusion": "",
        "kind": kind,
        "rows": len(cohort),
        "classes": class_counts(cohort),
        "event": cohort.schema.outcome.event,
        "events": int(first.events.sum()) // first.repeats,
        "folding": None,
        "methods": [_method_report(cohort, scored, sites, parts, thresholds) for scored in methods],
        "comparisons": compare(methods, folds, overlap)
        if folds
        else compare_by_patient(methods, _separate_parts(tested)),
        "paths_against_cart": _paths_against_cart(methods),
        "notes": list(_notes(cohort, first, bool(sites))),
    }
    if first.timing:
        evaluation["horizon"] = first.timing.horizon
    if prevalence := cohort.schema.outcome.prevalence:
        evaluation["prevalence"] = prevalence
    evaluation["conclusion"] = evaluation_conclusion(evaluation)
    return evaluation


def check_follow_up(cohort: Cohort, who: str, field: str) -> None:
    """Refuse patients who were followed too briefly to judge a risk at the horizon."""
    outcome = cohort.schema.outcome
    follow_up = cohort.follow_up
    if (
        follow_up is None
        or not isinstance(outcome, TimedOutcome)
        or not follow_up.is_lost(outcome.horizon).any()
    ):
        return
    if (reached := int(follow_up.at_risk(outcome.horizon))) < _MIN_AT_HORIZON:
        raise BadInput(
            f"Of {who}, {counted(reached, 'patient')} reached the horizon of {number_text(outcome.horizon)}, "
            f"and {_MIN_AT_HORIZON} must. Use a shorter horizon, or patients with longer follow-up.",
            field,
        )


def class_counts(cohort: Cohort) -> Counts:
    return dict(zip(cohort.schema.outcome.statuses, cohort.class_counts.tolist(), strict=True))


def _separate_parts(tested: ValidationSample) -> list[Ints]:
    """Parts that share no patient, each with its share of every class."""
    outcomes = tested.cohort.outcomes
    grouping = tested.grouping
    if grouping and not grouping.is_sites:
        parts = grouped_folds(outcomes, grouping.codes, _PARTS, seed=0)
        return [np.flatnonzero(parts == part) for part in np.unique(parts)]
    by_class = np.argsort(outcomes, kind="stable")
    return [by_class[part::_PARTS] for part in range(min(_PARTS, len(outcomes)))]


def _method_report(
    cohort: Cohort,
    scored: ScoredMethod,
    sites: Sequence[subgroups.SubgroupRows],
    parts: Sequence[subgroups.SubgroupRows],
    thresholds: Sequence[float],
) -> MethodReport:
    def figures(name: str) -> list[float]:
        return [fit[name].item() for fit in scored.fits if name in fit]

    rules = figures("rules")
    fit_seconds = figures("fit_seconds")
    predictions = scored.predictions
    report: MethodReport = {
        "method": scored.label,
        "metrics": metrics_of(predictions),
        "size": {
            "variables": float(np.mean(figures("variables"))),
            "rules": float(np.mean(rules)) if rules else None,
        },
        # A median, since a process's first fit also loads the compiled code.
        "time": {
            "fit_seconds": float(np.median(fit_seconds)) if fit_seconds else None,
            "seconds_per_patient": float(np.median(figures("seconds_per_patient"))),
        },
        "curves": {
            "calibration": curves.calibration_curve(predictions),
            "roc": curves.roc_curve(predictions),
            "decision": curves.decision_curve(predictions),
            "learning": [],
        },
        "thresholds": curves.threshold_table(predictions, thresholds),
        "subgroups": [subgroups.subgroup_report(part, predictions) for part in parts],
    }
    if sites:
        # A site is one group, but within it the patients are independent.
        patients = patients_of(cohort, None)
        clusters = patients.codes if patients else np.arange(len(cohort))
        within = replace(predictions, clusters=np.tile(clusters, predictions.repeats))
        report["metrics"]["auc_within_sites"] = subgroups.auc_within(sites, within)
        report["subgroups"][:0] = [subgroups.subgroup_report(site, within) for site in sites]
    if scored.model:
        report["model"] = scored.model
    return report


def _paths_against_cart(methods: Sequence[ScoredMethod]) -> list[PathsAgainstCart]:
    def checksums(scored: ScoredMethod) -> Ints:
        return np.concatenate([fit["paths"] for fit in scored.fits if "paths" in fit])

    with_paths = [scored for scored in methods if "paths" in scored.fits[0]]
    reports: list[PathsAgainstCart] = []
    for cart in (scored for scored in with_paths if scored.method.name == "cart"):
        for path in (scored for scored in with_paths if scored.method.name == "path"):
            differs = checksums(path) != checksums(cart)
            conditions, variables = differs.mean(axis=0).tolist()
            reports.append(
                {
                    "method": path.label,
                    "cart": cart.label,
                    "patients": len(differs),
                    "other_conditions": conditions,
                    "other_variables": variables,
                }
            )
    return reports


def _notes(cohort: Cohort, predictions: HeldOutPredictions, has_sites: bool) -> Iterator[str]:
    known = int(predictions.known_counts.sum()) // predictions.repeats
    events = int(predictions.events.sum()) // predictions.repeats
    if min(events, known - events) < _ENOUGH_EVENTS:
        yield (
            f"{events:,} of the {len(cohort):,} patients had the event. With under {_ENOUGH_EVENTS} on "
            "either side the figures are rough: go by their intervals."
        )
    if lost := len(cohort) - known:
        yield (
            f"Follow-up ended before the horizon for {counted(lost, 'patient')}. Those who were followed for "
            "longer are weighted to stand for them."
        )
    if predictions.class_weights is not None:
        yield (
            "The cohort was enriched, so patients are weighted to an event rate of "
            f"{100 * predictions.rate:.3g}%. Counts of patients and events are the true ones."
        )
    if has_sites:
        yield (
            "The pooled AUC also compares patients of different sites, so it moves with the sites' "
            "event rates. The AUC within sites does not."
        )
