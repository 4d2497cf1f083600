"""Methods set against each other on the same folds."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bedside.data import Floats, Ints
from bedside.evaluation.measures.accuracy import Measured
from bedside.evaluation.measures.intervals import estimate, symmetric, t_quantile
from bedside.evaluation.measures.metrics import METRICS
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.pooling import ScoredMethod
from bedside.evaluation.results import Comparison, Difference

COMPARED = ("auc", "log_loss", "brier", "error", "balanced_accuracy", "rci", "cal")


def compare(methods: Sequence[ScoredMethod], folds: Sequence[Ints], overlap: float) -> list[Comparison]:
    """Every pair of methods. `folds` lists each fold's predictions; for `overlap` see `paired_difference`."""
    if len(methods) < 2:
        return []
    scores = [np.array([_scores(scored.predictions.take(rows)) for rows in folds]) for scored in methods]
    return [
        {
            "first": methods[first].label,
            "second": methods[second].label,
            "differences": {
                name: paired_difference(differences, overlap)
                for name, differences in zip(COMPARED, (scores[first] - scores[second]).T, strict=True)
            },
        }
        for first, second in combinations(range(len(methods)), 2)
    ]


def compare_by_patient(methods: Sequence[ScoredMethod], parts: Sequence[Ints]) -> list[Comparison]:
    """For models that each scored every patient. Pairing patients is more precise than pairing `parts`."""
    comparisons = compare(methods, parts, overlap=0.0)
    for name in COMPARED if comparisons else ():
        measured = [METRICS[name].measure(scored.predictions) for scored in methods]
        for comparison, (first, second) in zip(comparisons, combinations(measured, 2), strict=True):
            if first and second:
                gap = Measured(first.value - second.value, first.influence - second.influence)
                _test_by_patient(comparison["differences"][name], gap, methods[0].predictions)
    return comparisons


def _test_by_patient(difference: Difference, gap: Measured, predictions: HeldOutPredictions) -> None:
    """For the AUC, this is DeLong's test."""
    from scipy import stats

    found = estimate(gap, predictions, symmetric)
    difference["value"] = gap.value
    difference["low"] = found["low"]
    difference["high"] = found["high"]
    difference["corrected_t_p"] = None
    if found["high"] is not None and found["high"] - gap.value > 1e-12:
        degrees = predictions.cluster_count - 1
        error = (found["high"] - gap.value) / t_quantile(degrees)
        difference["corrected_t_p"] = float(2 * stats.t.sf(abs(gap.value) / error, degrees))


def _scores(fold: HeldOutPredictions) -> list[float]:
    measured = (METRICS[name].measure(fold) for name in COMPARED)
    return [math.nan if one is None else one.value for one in measured]


def paired_difference(differences: Floats, overlap: float = 0.0) -> Difference:
    """Test whether paired differences centre on zero. NaN marks a pair with no value.

    `overlap` is test rows over training rows. Folds share their training rows, and Nadeau and Bengio (2003)
    widen the variance by this much to allow for it. It is zero for independent pairs.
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
    result["wilcoxon_p"] = _wilcoxon(differences[differences != 0])
    if np.ptp(differences) == 0:
        return result
    mean = float(differences.mean())
    variance = float(differences.var(ddof=1))
    plain = math.sqrt(variance / count)
    corrected = math.sqrt(variance * (1 / count + overlap))
    margin = t_quantile(count - 1) * corrected
    result["low"] = mean - margin
    result["high"] = mean + margin
    result["paired_t_p"] = float(2 * stats.t.sf(abs(mean) / plain, count - 1))
    result["corrected_t_p"] = float(2 * stats.t.sf(abs(mean) / corrected, count - 1))
    return result


def _wilcoxon(differences: Floats) -> float:
    from scipy import stats

    return float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0
