"""Validation on a second cohort, whose rows are already in the model's schema."""

from collections.abc import Sequence

import numpy as np

from bedside.arrays import Arrays, Floats
from bedside.cohort import Cohort
from bedside.evaluation import reporting
from bedside.evaluation.comparisons import compare
from bedside.evaluation.fold_fits import assess, fit_and_assess, has_path_to_compare
from bedside.evaluation.report import Evaluation
from bedside.evaluation.reporting import Columns, Scored
from bedside.evaluation.subgroups import choose_subgroups
from bedside.messages import listing
from bedside.methods.catalogue import method_spec
from bedside.methods.method import Method, Predictor

# Paired tests need pairs: the cohort is dealt into this many parts, which share no patient.
_PARTS = 10


def validate(predictor: Predictor, method: Method, cohort: Cohort) -> tuple[Evaluation, Columns]:
    """A fitted model's report on the cohort, and the columns of its predictions file."""
    trial = assess(predictor, cohort.values)
    subgroups = choose_subgroups(cohort.schema, None)
    return summarise_outside(predictor.cohort, cohort, [method], [trial], [method_spec(method)], subgroups)


def run_outside(training: Cohort, cohort: Cohort, methods: Sequence[Method], index: int) -> Arrays:
    """The trial of a method that is not yet fitted."""
    method = methods[index]
    return fit_and_assess(method, training, cohort.values, has_path_to_compare(method, methods))


def summarise_outside(
    training: Cohort,
    cohort: Cohort,
    methods: Sequence[Method],
    trials: Sequence[Arrays],
    labels: Sequence[str],
    subgroup_columns: Sequence[int],
) -> tuple[Evaluation, Columns]:
    """Each method was fitted on `training`, and its one trial scored all of `cohort`."""
    scored = [
        Scored(label, method, [trial], reporting.pool(cohort, [trial], [np.arange(len(cohort))], None))
        for label, method, trial in zip(labels, methods, trials, strict=True)
    ]
    by_class = np.argsort(cohort.outcomes, kind="stable")
    parts = [by_class[part::_PARTS] for part in range(min(_PARTS, len(cohort)))]
    evaluation: Evaluation = {
        "kind": "outside",
        "rows": len(cohort),
        "classes": reporting.class_counts(cohort),
        "event": cohort.schema.outcome.event,
        "folding": None,
        "methods": [reporting.method_report(cohort, one, subgroup_columns) for one in scored],
        "comparisons": compare(scored, parts, overlap=0.0),
        "paths_against_cart": reporting.paths_against_cart(scored),
        "notes": [
            *_seen_before_notes(training, cohort),
            *_absence_notes(cohort),
            *reporting.few_events_notes(cohort),
        ],
    }
    return evaluation, reporting.prediction_columns(cohort, scored, np.zeros(len(cohort), dtype=np.int64))


def _absence_notes(cohort: Cohort) -> list[str]:
    columns = zip(cohort.schema.columns, cohort.values.T, strict=True)
    absent = [name for name, cells in columns if np.isnan(cells).all()]
    return [f"This cohort has no values of {listing(absent)}, so the model did without."] if absent else []


def _seen_before_notes(training: Cohort, cohort: Cohort) -> list[str]:
    """Warn when the second cohort repeats the first, more than the first's own rows match by chance."""
    learnt = _fingerprints(training)
    _, copies = np.unique(learnt, return_counts=True)
    by_chance = copies[copies > 1].sum() / len(learnt)
    seen = int(np.isin(_fingerprints(cohort), learnt).sum())
    if seen / len(cohort) <= 2 * by_chance + 0.05:
        return []
    return [
        f"{seen:,} of the {len(cohort):,} rows are identical to rows that the model learnt from. "
        "If they are the same patients, this is not an outside validation, and it flatters the model."
    ]


def _fingerprints(cohort: Cohort) -> Floats:
    """A random mix of each row's cells, which differs between any two rows that differ."""
    random = np.random.default_rng(0)
    mix = cohort.outcomes.astype(np.float64)
    for cells in cohort.values.T:
        mix += np.where(np.isnan(cells), random.random(), cells * random.random())
    return mix
