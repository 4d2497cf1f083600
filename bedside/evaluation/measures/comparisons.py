"""Paired comparisons of methods that were scored on the same patients."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bedside.data import Floats, Ints
from bedside.evaluation.measures.accuracy import Statistic
from bedside.evaluation.measures.intervals import estimate, t_quantile, wald
from bedside.evaluation.measures.metrics import METRICS
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.pooling import ScoredMethod
from bedside.evaluation.results import Comparison, Difference

COMPARED_METRICS = ("auc", "log_loss", "brier", "error", "balanced_accuracy", "rci", "cal")


def compare(
    methods: Sequence[ScoredMethod], folds: Sequence[Ints], test_to_training_ratio: float
) -> list[Comparison]:
    """The paired differences over folds, for every pair of methods. `folds` lists each fold's predictions."""
    if len(methods) < 2:
        return []
    scores = [
        np.array([_compared_values(scored.predictions.take(rows)) for rows in folds]) for scored in methods
    ]
    return [
        {
            "first": methods[first].label,
            "second": methods[second].label,
            "differences": {
                name: paired_difference(differences, test_to_training_ratio)
                for name, differences in zip(
                    COMPARED_METRICS, (scores[first] - scores[second]).T, strict=True
                )
            },
        }
        for first, second in combinations(range(len(methods)), 2)
    ]


def compare_by_patient(methods: Sequence[ScoredMethod], parts: Sequence[Ints]) -> list[Comparison]:
    """The paired differences for models that each scored every patient once.

    The estimate, its interval and `corrected_t_p` pair the patients. Only the papers' tests pair the `parts`.
    """
    comparisons = compare(methods, parts, test_to_training_ratio=0.0)
    for name in COMPARED_METRICS if comparisons else ():
        statistics = [METRICS[name].measure(scored.predictions) for scored in methods]
        for comparison, (first, second) in zip(comparisons, combinations(statistics, 2), strict=True):
            if first and second:
                paired = Statistic(first.value - second.value, first.influence - second.influence)
                _test_by_patient(comparison["differences"][name], paired, methods[0].predictions)
    return comparisons


def _test_by_patient(difference: Difference, paired: Statistic, predictions: HeldOutPredictions) -> None:
    """Write a Wald test and interval for `paired` into `difference`. For the AUC this is DeLong's test."""
    from scipy import stats

    interval = estimate(paired, predictions, wald)
    difference["value"] = paired.value
    difference["low"] = interval["low"]
    difference["high"] = interval["high"]
    difference["corrected_t_p"] = None
    if interval["high"] is not None and interval["high"] - paired.value > 1e-12:
        degrees_of_freedom = predictions.cluster_count - 1
        standard_error = (interval["high"] - paired.value) / t_quantile(degrees_of_freedom)
        difference["corrected_t_p"] = float(
            2 * stats.t.sf(abs(paired.value) / standard_error, degrees_of_freedom)
        )


def _compared_values(fold: HeldOutPredictions) -> list[float]:
    """The value of each compared metric in one fold, or NaN where it has none."""
    statistics = (METRICS[name].measure(fold) for name in COMPARED_METRICS)
    return [math.nan if one is None else one.value for one in statistics]


def paired_difference(differences: Floats, test_to_training_ratio: float = 0.0) -> Difference:
    """The mean of paired differences, with Wilcoxon's signed-rank test and the plain and corrected t-tests.

    Folds share their training rows, so the corrected resampled t-test (Nadeau and Bengio 2003) takes the
    variance of the mean as s² × (1 / count + test rows / training rows). That ratio is zero for independent
    pairs. NaN marks a pair with no value.
    """
    from scipy import stats

    # Rounding keeps a tie from being ranked by its last bit.
    differences = differences[~np.isnan(differences)].round(12)
    count = len(differences)
    result: Difference = {
        "value": float(differences.mean()) if count else None,
        "low": None,
        "high": None,
        "folds": count,
        "wilcoxon_p": None,
        "paired_t_p": None,
        "corrected_t_p": None,
    }
    if count < 2:
        return result
    result["wilcoxon_p"] = _wilcoxon_p(differences[differences != 0])
    if np.ptp(differences) == 0:
        return result
    mean = float(differences.mean())
    variance = float(differences.var(ddof=1))
    standard_error = math.sqrt(variance / count)
    corrected_error = math.sqrt(variance * (1 / count + test_to_training_ratio))
    margin = t_quantile(count - 1) * corrected_error
    result["low"] = mean - margin
    result["high"] = mean + margin
    result["paired_t_p"] = float(2 * stats.t.sf(abs(mean) / standard_error, count - 1))
    result["corrected_t_p"] = float(2 * stats.t.sf(abs(mean) / corrected_error, count - 1))
    return result


def _wilcoxon_p(differences: Floats) -> float:
    from scipy import stats

    return float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0
