"""What cross-validation and outside validation share: from scored patients to a report and a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bedside.arrays import Arrays, Floats, Ints
from bedside.cohort import Cohort
from bedside.evaluation import curves
from bedside.evaluation.measures import squared_errors
from bedside.evaluation.metrics import metrics_of
from bedside.evaluation.predictions import Predictions
from bedside.evaluation.report import LearningPoint, MethodReport, PathsAgainstCart
from bedside.evaluation.subgroups import subgroups_of
from bedside.methods.method import Method
from bedside.results import Counts

Columns: TypeAlias = dict[str, NDArray[Any]]

# Below this many events, or non-events, a validation is imprecise (Collins, Ogundimu and Altman 2016).
_ENOUGH_EVENTS = 100


class Scored(NamedTuple):
    """One method's trials, and their predictions for the cohort's rows in order, once for each repeat."""

    label: str
    method: Method
    trials: Sequence[Arrays]
    predictions: Predictions


def pool(
    cohort: Cohort, trials: Sequence[Arrays], places: Sequence[Ints], groups: Ints | None
) -> Predictions:
    """Put each trial's predictions in their `places`, counted through the rows of each repeat in turn."""
    repeats = sum(map(len, places)) // len(cohort)
    outcomes = np.tile(cohort.outcomes, repeats)
    classes = len(cohort.class_counts)
    probabilities: Floats = np.empty((len(outcomes), classes))
    base_errors = np.empty(len(outcomes))
    for trial, rows in zip(trials, places, strict=True):
        probabilities[rows] = trial["probabilities"]
        by_class = squared_errors(np.tile(trial["base_rates"], (classes, 1)), np.arange(classes))
        base_errors[rows] = by_class[outcomes[rows]]
    clusters = np.tile(np.arange(len(cohort)) if groups is None else groups, repeats)
    event = cohort.schema.outcome.event_index
    return Predictions(probabilities, outcomes, event, base_errors, clusters, repeats)


def method_report(
    cohort: Cohort, scored: Scored, subgroup_columns: Sequence[int], learning: Sequence[LearningPoint] = ()
) -> MethodReport:
    def figures(name: str) -> list[float]:
        return [trial[name].item() for trial in scored.trials if name in trial]

    rules, fits = figures("rules"), figures("fit_seconds")
    predictions = scored.predictions
    return {
        "method": scored.label,
        "metrics": metrics_of(predictions),
        "size": {
            "variables": float(np.mean(figures("variables"))),
            "rules": float(np.mean(rules)) if rules else None,
        },
        # A median, since a process's first trial also loads the compiled code.
        "time": {
            "fit_seconds": float(np.median(fits)) if fits else None,
            "seconds_per_patient": float(np.median(figures("seconds_per_patient"))),
        },
        "curves": {
            "calibration": curves.calibration_curve(predictions),
            "roc": curves.roc_curve(predictions),
            "decision": curves.decision_curve(predictions),
            "learning": list(learning),
        },
        "subgroups": subgroups_of(cohort, subgroup_columns, predictions),
    }


def paths_against_cart(methods: Sequence[Scored]) -> list[PathsAgainstCart]:
    def checksums(scored: Scored) -> Ints:
        return np.concatenate([trial["paths"] for trial in scored.trials if "paths" in trial])

    reports: list[PathsAgainstCart] = []
    for cart in (scored for scored in methods if scored.method.name == "cart"):
        for path in (scored for scored in methods if scored.method.name == "path"):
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


def class_counts(cohort: Cohort) -> Counts:
    return dict(zip(cohort.schema.outcome.classes, cohort.class_counts.tolist(), strict=True))


def few_events_notes(cohort: Cohort) -> list[str]:
    events = int(cohort.class_counts[cohort.schema.outcome.event_index])
    if min(events, len(cohort) - events) >= _ENOUGH_EVENTS:
        return []
    return [
        f"{events:,} of the {len(cohort):,} patients had the event. With under {_ENOUGH_EVENTS} on either "
        "side the figures are rough: go by their intervals."
    ]


def prediction_columns(cohort: Cohort, methods: Sequence[Scored], folds: Ints) -> Columns:
    """The predictions file. `folds` has an entry for each of one method's predictions."""
    repeats = len(folds) // len(cohort)
    copies = repeats * len(methods)
    classes = cohort.schema.outcome.classes
    probabilities = np.concatenate([scored.predictions.probabilities for scored in methods])
    columns: Columns = {
        "method": np.repeat(np.array([scored.label for scored in methods], dtype=object), len(folds)),
        "row": np.tile(cohort.positions, copies),
        "fold": np.tile(folds, len(methods)),
        "outcome": np.tile(np.array(classes, dtype=object)[cohort.outcomes], copies),
        **{f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)},
    }
    if repeats > 1:
        columns["repeat"] = np.tile(np.repeat(np.arange(repeats), len(cohort)), len(methods))
    return columns
