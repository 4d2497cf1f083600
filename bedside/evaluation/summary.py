"""A cross-validation's finished trials, as a report and as out-of-fold predictions."""

from collections.abc import Sequence

import numpy as np

from bedside.arrays import Arrays, Ints
from bedside.cohort import Cohort
from bedside.evaluation import reporting
from bedside.evaluation.comparisons import compare
from bedside.evaluation.metrics import metrics_of
from bedside.evaluation.plan import Design, Plan
from bedside.evaluation.report import Evaluation, LearningPoint
from bedside.evaluation.reporting import Columns, Scored
from bedside.messages import listing
from bedside.methods.catalogue import method_spec

_CURVE_METRICS = ("auc", "log_loss", "brier", "error", "cal")


def summarise(
    cohort: Cohort, design: Design, trials: Sequence[Arrays], labels: Sequence[str] | None = None
) -> Evaluation:
    """`trials` are in order of index. `labels` name the methods; by default their specs do."""
    plan = Plan(cohort, design)
    methods = _score(plan, trials, labels)
    return {
        "kind": "cross-validation",
        "rows": len(plan.cohort),
        "classes": reporting.class_counts(plan.cohort),
        "event": cohort.schema.outcome.event,
        "folding": {
            "folds": design.folds,
            "repeats": design.repeats,
            "seed": design.seed,
            "group": design.group,
        },
        "methods": [
            reporting.method_report(
                plan.cohort,
                scored,
                plan.subgroup_columns,
                learning_curve(plan, _own(plan, trials, position)[plan.fold_count :]),
            )
            for position, scored in enumerate(methods)
        ],
        "comparisons": compare(methods, _places(plan), overlap=1 / (design.folds - 1)),
        "paths_against_cart": reporting.paths_against_cart(methods),
        "notes": _notes(cohort, plan),
    }


def out_of_fold(
    cohort: Cohort, design: Design, trials: Sequence[Arrays], labels: Sequence[str] | None = None
) -> Columns:
    plan = Plan(cohort, design)
    folds = np.concatenate([plan.folds(repeat) for repeat in range(design.repeats)])
    return reporting.prediction_columns(plan.cohort, _score(plan, trials, labels), folds)


def _own(plan: Plan, trials: Sequence[Arrays], position: int) -> Sequence[Arrays]:
    return trials[position * plan.split_count : (position + 1) * plan.split_count]


def _places(plan: Plan) -> list[Ints]:
    """Where each fold's patients stand among one method's predictions."""
    return [
        plan.split(number).held_out + number // plan.design.folds * len(plan.cohort)
        for number in range(plan.fold_count)
    ]


def _score(plan: Plan, trials: Sequence[Arrays], labels: Sequence[str] | None) -> list[Scored]:
    places = _places(plan)
    methods = []
    for position, method in enumerate(plan.design.methods):
        own = _own(plan, trials, position)[: plan.fold_count]
        label = labels[position] if labels else method_spec(method)
        methods.append(Scored(label, method, own, reporting.pool(plan.cohort, own, places, plan.groups)))
    return methods


def learning_curve(plan: Plan, trials: Sequence[Arrays]) -> list[LearningPoint]:
    """`trials` are one method's, one for each of the curve's sizes."""
    if not plan.curve_sizes:
        return []
    held_out = plan.split(plan.fold_count).held_out
    patients = plan.cohort.take(held_out)
    groups = None if plan.groups is None else plan.groups[held_out]
    points: list[LearningPoint] = []
    for size, trial in zip(plan.curve_sizes, trials, strict=True):
        predictions = reporting.pool(patients, [trial], [np.arange(len(patients))], groups)
        points.append({"training_rows": size, "metrics": metrics_of(predictions, _CURVE_METRICS)})
    return points


def _notes(cohort: Cohort, plan: Plan) -> list[str]:
    design = plan.design
    notes = reporting.few_events_notes(plan.cohort)
    if len(plan.cohort) < len(cohort):
        notes.append(f"A stratified sample of {len(plan.cohort):,} of the {len(cohort):,} rows was used.")
    if rare := [name for name, count in reporting.class_counts(plan.cohort).items() if count < design.folds]:
        notes.append(f"Some folds hold no patient of these small classes: {listing(rare)}.")
    if design.group in cohort.schema.columns:
        notes.append(f"{design.group!r} grouped the folds, so the models did not use it.")
    if design.group is None and cohort.groups:
        notes.append(
            f"Rows share values of {listing(cohort.groups, 5)}. If a patient has several "
            "rows, group the folds by patient: otherwise these figures flatter the model."
        )
    return notes
