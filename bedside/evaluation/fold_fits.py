"""One method fitted on some rows and scored on others. Fits share nothing, so they can run anywhere."""

import json
import zlib
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from bedside.data import NO_LIMIT, Arrays, Cohort, Evidence, Floats
from bedside.evaluation.splits import SplitPlan
from bedside.explain import score
from bedside.methods import Method, Predictor, fit

# Explaining costs far more than scoring, so sizes and paths come from a sample of each fit's patients.
_SAMPLE_FOR_SIZE = 5
_SAMPLE_FOR_PATHS = 1_000


def run_fold(plan: SplitPlan, index: int) -> Arrays:
    """`index` runs from 0 to `plan.fit_count`: all of the first method's fits, then the next method's."""
    position, number = divmod(index, plan.split_count)
    training, held_out = plan.split(number)
    methods = plan.design.methods
    cohort = methods[position].view(plan.predictors)
    is_first_repeat = number < min(plan.design.folds, plan.fold_count)
    return fit_and_assess(
        methods[position],
        plan.predictors.take(training),
        cohort.values[held_out],
        keep_paths=is_first_repeat and has_path_to_compare(methods[position], methods),
    )


def has_path_to_compare(method: Method, methods: Sequence[Method]) -> bool:
    return method.name in ("path", "cart") and {"path", "cart"} <= {other.name for other in methods}


def fit_and_assess(method: Method, training: Cohort, patients: Floats, keep_paths: bool) -> Arrays:
    start = perf_counter()
    predictor = fit(method, training)
    return {"fit_seconds": np.array(perf_counter() - start), **assess(predictor, patients, keep_paths)}


def assess(predictor: Predictor, patients: Floats, keep_paths: bool = False) -> Arrays:
    start = perf_counter()
    probabilities = score(predictor, patients, NO_LIMIT)
    seconds = perf_counter() - start
    count = min(len(patients), _SAMPLE_FOR_PATHS if keep_paths else _SAMPLE_FOR_SIZE)
    sample = predictor.cohort.ranges.clip(patients[np.arange(count) * len(patients) // count])
    explanations = [predictor.explain(patient) for patient in sample]
    figures = {
        "probabilities": probabilities,
        "base_rates": predictor.base_rates,
        "seconds_per_patient": np.array(seconds / len(patients)),
        "variables": np.array(np.mean([len(explanation.used) for explanation in explanations])),
    }
    if (rules := predictor.rule_set()) is not None:
        figures["rules"] = np.array(len(rules))
    if keep_paths:
        figures["paths"] = np.array([_path_checksums(explanation.evidence) for explanation in explanations])
    return figures


def _path_checksums(evidence: Evidence) -> list[int]:
    """Of the path's conditions, and of its variables, in whatever order they were tested."""
    conditions = [condition for path in evidence["paths"][:1] for condition in path.get("conditions", [])]  # type: ignore[attr-defined]
    tests = {json.dumps(condition, sort_keys=True) for condition in conditions}
    variables = {condition["variable"] for condition in conditions}
    return [zlib.crc32(json.dumps(sorted(part)).encode()) for part in (tests, variables)]
